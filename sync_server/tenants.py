"""A tenant is a replica that is an authority, and whose ops get their places in the log as they commit."""

import os
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from gears_local.store import search
from gears_local.store.replica import Replica
from gears_local.verbs.context import Caller
from gears_local.verbs.record import Record
from gears_local.verbs.writer import World, Writer
from gears_schemas import limits, wire
from gears_schemas.errors import GearsError, Json
from sync_server import logs
from sync_server.events import Tail

_IDLE_SECONDS = 0.5
_SETTLED_SECONDS = 5  # after its last write, a tenant is indexed even while it is read
_IDLE_BATCH = 2000  # texts; a request that comes meanwhile waits for them


class Turn:
    """A re-entrant lock that calls `begin` whenever a thread takes it anew. `lock` is the same, without that."""

    def __init__(self, begin: Callable[[bool], None]) -> None:
        self.lock = threading.RLock()
        self._begin = begin
        self._depth = 0
        self.left_at = time.monotonic()

    @contextmanager
    def to_write(self) -> Iterator[None]:
        """For a turn that begins with a write, and reads nothing before it."""
        self._take(will_write=True)
        try:
            yield
        finally:
            self.__exit__()

    def __enter__(self) -> None:
        self._take(will_write=False)

    def _take(self, will_write: bool) -> None:
        self.lock.acquire()
        self._depth += 1
        try:
            if self._depth == 1:
                self._begin(will_write)
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        self.left_at = time.monotonic()
        self.lock.release()


class Tenant(Record):
    """Safe from any thread: they take turns. `announce` hears the log's length after each commit that adds to it.

    An op's number here is also its place in the log.
    """

    keeps_pending = False

    def __init__(
        self, path: Path, world: World, announce: Callable[[int, Tail], None] = lambda length, tail: None
    ) -> None:
        self.path, self.world = path, world
        super().__init__(self._open(), world)
        self._announce = announce
        self.turn = Turn(self._catch_up)
        self.ops_written = 0
        self._note_growth()

    def _open(self) -> Replica:
        replica = Replica(self.path)
        if not replica.setting("log"):
            with replica.write():
                replica.set("log", replica.setting("log") or self.world.random(10).hex())
        return replica

    def _catch_up(self, will_write: bool) -> None:
        """Begins each turn. This file is the log itself, so it is never behind, but a restore can replace it."""
        try:
            self.replica.db.check_in_place()
        except GearsError:
            if not self.path.exists():
                raise
            replaced, self.replica = self.replica, self._open()
            replaced.close()

    def _commit(self, start: int, digests: list[bytes]) -> None:
        """The last step of a write, which placed ops after `start`. If it fails, the write is undone."""

    def is_authority(self) -> bool:
        return True

    @contextmanager
    def reading(self) -> Iterator[Writer]:
        with self.turn, super().reading() as writer:
            yield writer

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        with self.turn, super().writing() if self.replica.db.writing else self._placing() as writer:
            yield writer

    @contextmanager
    def _placing(self) -> Iterator[Writer]:
        replica = self.replica
        with replica.write():
            start, digest = replica.log.end()
            with super().writing() as writer:
                yield writer
            rows = replica.rows("SELECT n, id FROM ops WHERE n > ?", start)
            digests = wire.chain(digest, (id for _, id in rows))
            if rows:
                replica.log.extend([n for n, _ in rows], digests)
            self._commit(start, digests)
        if rows:
            self.ops_written += len(rows)
            self._note_growth()
            self._announce(start + len(rows), self.tail)

    def tail(self, after: int) -> tuple[wire.Cursor, list[bytes]]:
        with self.turn, self.replica.read():
            rows = self.replica.log.after(after, wire.STREAMED_BYTES, wire.STREAMED_OPS)
            seq = after + len(rows)
            end = wire.Cursor(self.replica.setting("log"), seq, self.replica.log.digest_at(seq) or b"")
        return end, [wire.line(*row[1:]) for row in rows]

    def call(self, caller: Caller, name: str, given: Mapping[str, Any]) -> Json:
        with self.turn:
            return super().call(caller, name, given)

    def cursor(self) -> wire.Cursor:
        with self.reading():
            return self.replica.cursor()

    def _note_growth(self) -> None:
        self._has_idle_work, self._grew_at = True, time.monotonic()
        self._files_after: int | None = 0

    def work_if_idle(self) -> bool:
        """Index a batch of what a large push queued, so that no searcher has to. True if more is left."""
        idle_from = min(self.turn.left_at + _IDLE_SECONDS, self._grew_at + _SETTLED_SECONDS)
        if not self._has_idle_work or time.monotonic() < idle_from:
            return False
        with self.turn.lock:
            if not self._has_idle_work:  # it was closed meanwhile
                return False
            db, self._has_idle_work = self.replica.db, False
            if search.is_behind(db, search.BACKLOG, files=False) or db.value(
                "SELECT 1 FROM file_queue LIMIT 1"
            ):
                self._files_after = self.replica.index_batch(self._files_after, _IDLE_BATCH)
                self._has_idle_work = self._files_after is not None or search.is_behind(db, files=False)
            if not self._has_idle_work:
                db.run("PRAGMA shrink_memory")
            return self._has_idle_work

    def copy_to(self, path: Path) -> None:
        """Write the tenant, as of one moment, to a new SQLite file."""
        with self.turn:
            self.replica.db.copy_to(path)

    def replace_with(self, path: Path) -> None:
        """Become what that file holds, in one transaction that other processes see whole."""
        with self.turn, self.replica.db.lock, closing(sqlite3.connect(path)) as source:
            source.backup(self.replica.db.connection)

    def close(self) -> None:
        with self.turn.lock:
            self._has_idle_work = False
            self.replica.close()


class _Slot:
    def __init__(self) -> None:
        self.tenant: Tenant | None = None
        self.users = 0
        self.opening = threading.Lock()
        self.ops_counted = 0


class Tenants:
    """One SQLite file for each account. Beyond `most_open`, those longest unused are closed."""

    def __init__(
        self,
        folder: Path,
        world: World,
        announce: Callable[[str, int, Tail], None],
        most_open: int = limits.OPEN_TENANTS,
    ) -> None:
        self.folder, self.most_open = folder, most_open
        self._world, self._announce = world, announce
        self._slots: dict[str, _Slot] = {}  # the last used comes last
        self._counts: Counter[str] = Counter()
        self._guard = threading.Lock()
        self._closing = threading.Event()
        folder.mkdir(exist_ok=True)
        folder.chmod(0o700)
        self._idler = threading.Thread(target=self._work_when_idle, daemon=True)
        self._idler.start()

    def path_of(self, account: str) -> Path:
        return self.folder / f"{account}.db"

    def _open(self, account: str) -> Tenant:
        return Tenant(self.path_of(account), self._world, partial(self._announce, account))

    def _open_for_devices(self, account: str) -> Tenant:
        try:
            return self._open(account)
        except GearsError as error:
            if error.code != "version":
                raise
            advice = "A newer Gears wrote this account's record. Upgrade Gears on the server."
            raise GearsError("version", advice) from error

    @contextmanager
    def use(self, account: str) -> Iterator[Tenant]:
        """The tenant stays open for the block, and must not be used after it."""
        with self._guard:
            slot = self._slots[account] = self._slots.pop(account) if account in self._slots else _Slot()
            slot.users += 1
        try:
            with slot.opening:  # a slow opening holds up no other tenant
                if slot.tenant is None:
                    slot.tenant = self._open_for_devices(account)
                    with self._guard:
                        self._counts["tenants_opened"] += 1
            yield slot.tenant
        finally:
            for tenant in self._release(slot):
                tenant.close()

    def _release(self, slot: _Slot) -> list[Tenant]:
        """Gives the tenants that must now be closed."""
        with self._guard:
            slot.users -= 1
            if slot.tenant:
                written = slot.tenant.ops_written
                self._counts["ops_written"] += written - slot.ops_counted
                slot.ops_counted = written
            surplus = len(self._slots) - self.most_open
            if surplus <= 0:
                return []
            unused = list(islice((account for account, one in self._slots.items() if not one.users), surplus))
            return [tenant for account in unused if (tenant := self._slots.pop(account).tenant)]

    def set_aside(self, account: str, folder: Path) -> None:
        """Move an unreadable file into that folder. Nobody may be using the tenant."""
        with self._guard:
            slot = self._slots.pop(account, None)
        if slot and slot.tenant:
            slot.tenant.close()
        for path in self.folder.glob(f"{account}.db*"):
            os.replace(path, folder / f"damaged-{path.name}")

    def length(self, account: str) -> int:
        with self.use(account) as tenant:
            return tenant.cursor().seq

    def count(self) -> int:
        return len(self._slots)

    def take_counts(self) -> Counter[str]:
        """What has happened since the last call."""
        with self._guard:
            counts, self._counts = self._counts, Counter()
        return counts

    def _work_when_idle(self) -> None:
        more = False
        while not self._closing.wait(0.01 if more else _IDLE_SECONDS):
            with self._guard:
                slots = list(self._slots.items())
            more = False
            for account, slot in slots:
                try:
                    if slot.tenant and not self._closing.is_set():
                        more |= slot.tenant.work_if_idle()
                except Exception as error:
                    logs.warn("indexing_failed", error, account=account)

    def close(self) -> None:
        """It waits for the writes that are under way."""
        self._closing.set()
        self._idler.join()
        with self._guard:
            slots, self._slots = self._slots, {}
        for slot in slots.values():
            if slot.tenant:
                slot.tenant.close()
