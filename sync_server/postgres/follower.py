"""A tenant whose log is in PostgreSQL, and whose file on this node is only a copy."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from gears_local.store.replica import Replica
from gears_local.verbs.writer import World, Writer
from gears_schemas import wire
from gears_schemas.errors import GearsError
from gears_schemas.op import DROPPED, REDACT, op_id, stored
from gears_schemas.wire import Cursor
from sync_server import logs
from sync_server.events import Tail
from sync_server.postgres.log import SharedLog
from sync_server.tenants import Tenant

_UNUSABLE = ("damaged", "version")
_NEAR = 16  # ops that a replica may lack, and take in while it holds the lock


class Follower(Tenant):
    """Each turn begins at the end of PostgreSQL's log, and each write commits there before it commits here.

    So the replica is always a prefix of that log, unless the log was restored. Then it is filled anew.
    """

    def __init__(
        self, path: Path, world: World, announce: Callable[[int, Tail], None], shared: SharedLog
    ) -> None:
        self._shared = shared
        self._is_unusable = False
        super().__init__(path, world, announce)

    def _open(self) -> Replica:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._is_unusable:
            logs.warn("replica_discarded", account=self._shared.account)
            for suffix in ("-wal", "-shm", ""):
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        try:
            replica = Replica(self.path)
        except GearsError as error:
            if self._is_unusable or error.code not in _UNUSABLE:
                raise
            self._is_unusable = True
            return self._open()
        self._is_unusable = False
        replica.db.run("PRAGMA synchronous=NORMAL")  # what a power cut takes from here is fetched again
        replica.marks = self._shared
        return replica

    def _catch_up(self, will_write: bool) -> None:
        """A write learns the log's end as it takes the lock, which saves asking first."""
        if not self._is_unusable:
            try:
                with self._minding_damage():
                    self.replica.db.check_in_place()
                    return None if will_write and self._is_filled() else self._follow(self._shared.head())
            except GearsError as error:
                if error.code not in (*_UNUSABLE, "replica_gone"):
                    raise
        self.replica.close()
        self.replica = self._open()
        return self._follow(self._shared.head())

    def _is_filled(self) -> bool:
        with self.replica.read():
            return self.replica.log.end()[0] > 0

    @contextmanager
    def _minding_damage(self) -> Iterator[None]:
        try:
            yield
        except GearsError as error:
            self._is_unusable |= error.code in _UNUSABLE
            raise

    def _follow(self, head: Cursor) -> None:
        """Bring the replica to this end of the log, or to a later one."""
        replica, has_restarted = self.replica, False
        with replica.read():
            here = replica.cursor()
        while here != head:
            with replica.write():
                here = replica.cursor()  # another process may be filling the same file
                has_grown = here != head and self._take_page(here, head)
                if here != head and not has_grown:
                    known, head = head, self._shared.head()
                    if head == known:  # so it was not that the end had moved
                        if has_restarted:
                            raise self._broken(here.seq)
                        has_restarted = True
                        self._start_over(head.log)
                here = replica.cursor()
            self._note_growth()
            if has_grown and here.seq > head.seq:
                return

    def _take_page(self, here: Cursor, head: Cursor) -> bool:
        """False if the log does not go on from what the replica holds."""
        rows = self._shared.page_after(here.seq) if here.log == head.log else []
        digests = wire.chain(here.digest, (row[0] for row in rows))
        if not rows or digests[-1] != rows[-1][3]:
            return False
        if any(op_id(header, body) != id for id, header, body, _ in rows):
            raise self._broken(here.seq)
        first = self.replica.append([stored(*row[:3]) for row in rows], pending=False)
        self.replica.log.extend(list(range(first, first + len(rows))), digests)
        return True

    def _broken(self, seq: int) -> GearsError:
        logs.warn("log_damaged", account=self._shared.account, after=seq)
        return GearsError(
            "log_damaged", "This account's log is damaged in the database. Restore it from a backup."
        )

    def _start_over(self, log: str) -> None:
        replica = self.replica
        if length := replica.log.newest():
            logs.warn("replica_diverged", account=self._shared.account, length=length)
            replica.db.run("DELETE FROM log")
            replica.db.run("DELETE FROM ops")
            replica.rebuild()
            replica.set("unscrubbed", 1)  # the new log may redact what the old one held
        replica.set("log", log)

    @contextmanager
    def reading(self) -> Iterator[Writer]:
        with self.turn, self._minding_damage(), super().reading() as writer:
            yield writer

    @contextmanager
    def _locked(self) -> Iterator[Cursor]:
        """A replica that is far behind catches up first, so that the other nodes do not wait for that."""
        with self._shared.locked() as head:
            if 0 <= head.seq - self.replica.log.newest() <= _NEAR:
                yield head
                return
        self._catch_up(will_write=False)
        with self._shared.locked() as head:
            yield head

    @contextmanager
    def _placing(self) -> Iterator[Writer]:
        with self._locked() as head:
            try:
                with self._minding_damage():
                    self._follow(head)
                    with super()._placing() as writer:
                        yield writer
            except GearsError as error:
                if not self._shared.is_committed:
                    raise
                # The write is safe, and a caller who heard that it failed would make it again.
                logs.warn("replica_failed", account=self._shared.account, code=error.code)

    def _commit(self, start: int, digests: list[bytes]) -> None:
        self._shared.append(self.replica.log, start, digests)
        if self.replica.views.dropped_a_body:
            sql = """SELECT n, body FROM ops WHERE n <= ?1 AND substr(body, 1, 1) = ?2
                     AND entity IN (SELECT entity FROM ops WHERE n > ?1 AND kind = ?3)"""
            self._shared.drop_bodies(self.replica.db.rows(sql, start, DROPPED, REDACT))
        self._shared.commit()

    def copy_to(self, path: Path) -> None:
        with self.turn:
            marks = self._shared.marks()  # first, so that none of them is ahead of the copy
            self._catch_up(will_write=False)
            super().copy_to(path)
        with closing(Replica(path)) as copy, copy.write():
            for mark in marks:
                copy.marks.set(*mark)

    def replace_with(self, path: Path) -> None:
        """It does not catch up first, so it can replace a log that is damaged."""
        with self.turn.lock, closing(Replica(path)) as source, source.read():
            self._shared.head()
            with self._shared.locked():
                self._shared.replace_with(source)
                self._shared.commit()
