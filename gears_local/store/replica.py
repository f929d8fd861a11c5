"""A replica: the log, and the views that each transaction keeps in step with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gears_local.store import cycles, schema, search
from gears_local.store.database import Database
from gears_local.store.log import Log, Numbered
from gears_local.store.marks import LocalMarks, Marks
from gears_local.store.views import Views
from gears_schemas import ids, wire
from gears_schemas.authority import Held, held_by
from gears_schemas.errors import GearsError
from gears_schemas.merge import Entity
from gears_schemas.op import Op

_GROUP = 200  # entities that are folded together: few enough to stay in the processor's cache


class Replica:
    """Not for two threads at once. Entities and views are read inside `read()` or `write()`."""

    def __init__(self, path: Path) -> None:
        self.db = Database(path)
        self.log = Log(self.db)
        self.views = Views(self.db, self.log)
        self.marks: Marks = LocalMarks(self.db)
        self.touched_cards: dict[str, Held] = {}  # since the authority last decided, with what each held
        self._depth = 0
        self._meta: dict[str, Any] | None = None
        try:
            self.db.migrate(schema.MIGRATIONS)
            with self.read():
                current = self.setting("views") == schema.VIEWS_VERSION
            if not current:
                self.rebuild(unless_current=True)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def read(self) -> Iterator[None]:
        """One unchanging state of the record."""
        if self._depth:
            yield
            return
        with self._session(), self.db.read():
            yield

    @contextmanager
    def write(self) -> Iterator[None]:
        """All or nothing, and on disk when it returns. Inside another write, it is part of that one."""
        if self._depth:
            assert self.db.writing, "a read cannot become a write"
            yield
            return
        with self._session(), self.db.write():
            if self.setting("views") != schema.VIEWS_VERSION:
                raise GearsError("version", "Another version of Gears has opened this record. Start again.")
            yield
            self.views.flush()
            if self.views.dropped_a_body:
                self.set("unscrubbed", 1)
            unscrubbed = self.setting("unscrubbed")
        if unscrubbed:
            self._scrub()

    @contextmanager
    def _session(self) -> Iterator[None]:
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            self._meta = None
            self.touched_cards = {}
            self.views.forget()

    def setting(self, key: str) -> Any:
        """A value that is this replica's own, and never syncs."""
        if not self._depth:
            return self.db.value("SELECT value FROM meta WHERE key = ?", key)
        if self._meta is None:
            self._meta = dict(self.db.rows("SELECT key, value FROM meta"))
        return self._meta.get(key)

    def set(self, key: str, value: Any) -> None:
        if self.setting(key) != value:
            self.db.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)
            self._meta = None

    def cursor(self) -> wire.Cursor:
        return wire.Cursor(self.setting("log") or "", *self.log.end())

    def entity(self, id: str) -> Entity:
        return self.views.entity(id)

    def rows(self, sql: str, *values: Any) -> list[Any]:
        """Query the views, with all of this transaction's writes in them."""
        self.views.flush()
        return self.db.rows(sql, *values)

    def value(self, sql: str, *values: Any) -> Any:
        self.views.flush()
        return self.db.value(sql, *values)

    def append(self, ops: list[Op], pending: bool = True, lets_go: bool = False) -> int:
        """Store and fold ops that are not held yet, and give the number of the first.

        With `lets_go`, the caller holds no entity, so those of a long page need not all stay in memory.
        """
        first, decides = self.log.newest() + 1, not self.setting("has_server")
        groups = _in_groups(ops, first)
        for numbered in groups:
            entities = dict.fromkeys(op.entity for _, op in numbered)
            loaded = self.views.load(entities)
            for id in entities if decides else ():
                if id[-1] == ids.CARD and id not in self.touched_cards:
                    self.touched_cards[id] = held_by(self.entity(id))
            self.log.insert(numbered)
            self.views.take(numbered, loaded)
            if len(groups) > 1 and lets_go and not decides:
                self.views.let_go()
            elif len(groups) > 1 and all(
                "keys" in self.entity(id).extra for id in entities if id[-1] == ids.CARD
            ):
                self.views.flush()  # a card that is about to get its key would be written twice
        if pending:
            self.log.make_pending(enumerate((op.kind for op in ops), first))
        return first

    def receive(self, ops: list[Op], pending: bool = True) -> tuple[dict[str, int], list[Op]]:
        """Store those of these ops that are new. Gives the number of each op by its id, and the new ones."""
        numbers = self.log.numbers(ops) if ops else {}
        new = list({op.id: op for op in ops if op.id not in numbers}.values())
        if new:
            numbers.update((op.id, n) for n, op in enumerate(new, self.append(new, pending, lets_go=True)))
            if relinked := cycles.relinked_by(new):
                self.views.flush()
                self.set("cycles", cycles.with_those_through(self.db, relinked, self.setting("cycles")))
        return numbers, new

    def index(self, backlog: int = 0, files: bool = True) -> None:
        """Bring the search index up to date, if it is more than `backlog` texts behind.

        Writes and syncs leave `files` to the next search or an idle daemon: their text is long.
        """
        self.views.flush()
        if not search.is_behind(self.db, backlog, files):
            return
        after = 0 if files else None
        while after is not None or search.is_behind(self.db, files=False):
            after = self.index_batch(after)

    def index_batch(self, after: int | None, texts: int = search.BATCH) -> int | None:
        """One step of that. `after` is the last file that was read, or None once no more are to be."""
        with self._session_write():
            if after is not None:
                after = search.read_some_files(self.db, self.log, self.views, after, texts // 20)
            search.index_some(self.db, texts)
        return after

    @contextmanager
    def _session_write(self) -> Iterator[None]:
        """A write to views and caches alone, which adds no op."""
        if self._depth:
            yield
        else:
            with self._session(), self.db.write():
                yield

    def rebuild(self, unless_current: bool = False) -> None:
        """Drop the views and fold them again from the log."""
        with self.db.spilling(), self._session_write():
            if unless_current and self.setting("views") == schema.VIEWS_VERSION:
                return
            for statement in schema.view_statements():
                self.db.run(statement)
            self.views.forget()
            self.views.rebuild()
            self.set("views", schema.VIEWS_VERSION)

    def _scrub(self) -> None:
        """After a redaction, leave no trace in the search index, in free pages or in the WAL."""
        import shutil

        with self.db.lock:
            # The hub's copies of shared skills.
            shutil.rmtree(self.db.path.with_suffix(".unpacked"), ignore_errors=True)
            self.index()
            with self.db.spilling(), self._session_write():
                self.db.run("DELETE FROM search WHERE rowid IN (SELECT n FROM file_queue)")
                self.db.run("INSERT INTO search (search) VALUES ('rebuild')")
            if self.db.scrub():
                with self._session_write():
                    self.set("unscrubbed", None)


def _in_groups(ops: list[Op], first: int) -> list[Numbered]:
    """All the ops of one entity are in one group, so that it is refolded once at most."""
    if len(ops) <= _GROUP:
        return [list(enumerate(ops, first))]
    groups: list[Numbered] = []
    group_of: dict[str, Numbered] = {}
    for numbered in enumerate(ops, first):
        entity = numbered[1].entity
        if entity not in group_of:
            if len(group_of) % _GROUP == 0:
                groups.append([])
            group_of[entity] = groups[-1]
        group_of[entity].append(numbered)
    return groups
