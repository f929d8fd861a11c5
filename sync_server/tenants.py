"""A tenant is a replica that is an authority, and whose ops get their places in the log as they commit."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from gears_local.store.replica import Replica
from gears_local.verbs.context import Caller
from gears_local.verbs.record import Record
from gears_local.verbs.writer import World, Writer
from gears_schemas import wire
from gears_schemas.errors import Json


class Tenant(Record):
    """Safe from any thread: they take turns. `announce` hears the log's length after each commit that adds to it."""

    keeps_pending = False

    def __init__(
        self, path: Path, world: World, announce: Callable[[int], None] = lambda length: None
    ) -> None:
        super().__init__(Replica(path), world)
        self._announce = announce
        self.turn = threading.RLock()
        if not self.replica.setting("log"):
            with self.replica.write():
                self.replica.set("log", self.replica.setting("log") or world.random(10).hex())

    def is_authority(self) -> bool:
        return True

    @contextmanager
    def reading(self) -> Iterator[Writer]:
        with self.turn, super().reading() as writer:
            yield writer

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        with self.turn:
            with self.replica.write():
                newest = self.replica.log.newest()
                with super().writing() as writer:
                    yield writer
                length = self._place_ops_after(newest)
            if length:
                self._announce(length)

    def _place_ops_after(self, newest: int) -> int | None:
        rows = self.replica.db.rows("SELECT n, id FROM ops WHERE n > ?", newest)
        if not rows:
            return None
        length, digest = self.replica.log.end()
        self.replica.log.extend([n for n, _ in rows], wire.chain(digest, (id for _, id in rows)))
        return length + len(rows)

    def call(self, caller: Caller, name: str, given: Mapping[str, Any]) -> Json:
        with self.turn:
            return super().call(caller, name, given)

    def cursor(self) -> wire.Cursor:
        with self.reading():
            return self.replica.cursor()

    def copy_to(self, path: Path) -> None:
        """Write the tenant, as of one moment, to a new SQLite file."""
        with self.turn:
            self.replica.db.run("VACUUM INTO ?", str(path))

    def replace_with(self, path: Path) -> None:
        """Become what that file holds, in one transaction that other processes see whole."""
        with self.turn, self.replica.db.lock, closing(sqlite3.connect(path)) as source:
            source.backup(self.replica.db.connection)

    def close(self) -> None:
        with self.turn:
            self.replica.close()


class Tenants:
    """The open tenants: one SQLite file for each account."""

    def __init__(self, folder: Path, world: World, announce: Callable[[str, int], None]) -> None:
        self.folder = folder
        self._world, self._announce = world, announce
        self._open: dict[str, Tenant] = {}
        self._opening = threading.Lock()
        folder.mkdir(exist_ok=True)

    @contextmanager
    def use(self, account: str) -> Iterator[Tenant]:
        with self._opening:
            if account not in self._open:
                path = self.folder / f"{account}.db"
                self._open[account] = Tenant(
                    path, self._world, lambda length: self._announce(account, length)
                )
        yield self._open[account]

    def close(self) -> None:
        with self._opening:
            while self._open:
                self._open.popitem()[1].close()
