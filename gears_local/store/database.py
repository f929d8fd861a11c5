"""One SQLite connection, with the lock and the settings that make an acknowledged write last."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from gears_local.system.locks import FileLock
from gears_local.system.mounts import shared_file_system
from gears_schemas import limits
from gears_schemas.errors import GearsError

EACH = "(SELECT value FROM json_each(?))"  # binds a whole list, given by `each`, to one parameter


def each(values: Iterable[Any]) -> str:
    return orjson.dumps(list(values)).decode()


class Database:
    """Only SQLite ever opens this file: closing any other handle on it would drop the process's locks.

    Creation, writes and checkpoints all take one kernel lock. That queues writers fairly, and keeps a
    checkpoint from overlapping a write, which corrupts the file on most versions of SQLite.
    """

    def __init__(self, path: Path) -> None:
        if kind := shared_file_system(path.parent):
            raise GearsError(
                "shared_mount",
                f"{path.parent} is on a {kind} mount, where SQLite can be corrupted without warning. Use a folder "
                "on this machine's own disk (in a container, a volume at .gears), and share through `gears serve`.",
            )
        self.path = path
        self.lock = FileLock(path.with_suffix(".lock"))
        self.writing = False
        with self._explained():
            self.connection = sqlite3.connect(
                path, timeout=limits.LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self.connection.executescript(
                "PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA cache_size=-24000;"
                "PRAGMA journal_size_limit=16000000; PRAGMA temp_store=MEMORY"
            )
        self._inode = os.stat(path).st_ino

    def cache_little(self) -> None:
        """For a process that runs one verb. Reusing a few pages is faster than touching new memory for each."""
        self.run("PRAGMA cache_size=-600")

    def migrate(self, steps: Sequence[Sequence[str]]) -> None:
        """Bring the file to the last of these formats. Each is the statements that lead to it."""
        with self._explained():
            version = self.value("PRAGMA user_version")
        if version > len(steps):
            raise GearsError("version", f"A newer Gears wrote {self.path}. Upgrade Gears to open it.")
        if version == len(steps):
            return
        with self.lock, self._explained():
            self.value("PRAGMA journal_mode=WAL")
            with self.write():
                for step in steps[self.value("PRAGMA user_version") :]:
                    for statement in step:
                        self.run(statement)
                self.run(f"PRAGMA user_version={len(steps)}")

    @contextmanager
    def write(self) -> Iterator[None]:
        self.check_in_place()
        with self.lock, self._transaction("BEGIN IMMEDIATE"):
            self.check_in_place()  # whoever held the lock may have removed the file
            self.writing = True
            try:
                yield
            finally:
                self.writing = False

    @contextmanager
    def read(self) -> Iterator[None]:
        with self._transaction("BEGIN"):
            yield

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._explained():
            self.connection.execute(begin)
            try:
                yield
                self.connection.execute("COMMIT")
            finally:
                if self.connection.in_transaction:
                    self.connection.execute("ROLLBACK")

    def check_in_place(self) -> None:
        """A write to a deleted file would succeed, and be lost."""
        try:
            if os.stat(self.path).st_ino == self._inode:
                return
        except FileNotFoundError:
            pass
        raise GearsError("replica_gone", f"{self.path} was removed or replaced while in use. Start again.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                code, advice = "damaged", "Run `gears verify --repair`, which keeps the damaged file."
            elif name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                code, advice = "io", "Nothing was written. Free some space or check the disk, then try again."
            elif name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
                code, advice = (
                    "io",
                    "Gears must be able to write in that folder: check its owner and any sandbox.",
                )
            elif name.startswith("SQLITE_BUSY"):
                code, advice = "locked", "Another program has it open. Close that, then try again."
            else:
                raise
            raise GearsError(code, f"{self.path}: {error}. {advice}") from error

    def run(self, sql: str, *values: Any) -> int:
        return self.connection.execute(sql, values).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self.connection.executemany(sql, rows)

    def rows(self, sql: str, *values: Any) -> list[Any]:
        """Fetched whole: a half-read cursor would pin the WAL."""
        return self.connection.execute(sql, values).fetchall()

    def value(self, sql: str, *values: Any) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def copy_to(self, path: Path) -> None:
        """Write all of it, as of one moment, to a new file."""
        with self._explained():
            self.run("VACUUM INTO ?", str(path))

    def scrub(self) -> bool:
        """Rewrite the file and empty the WAL, so that deleted bytes are gone. False if a reader was in the way."""
        with self.lock, self._explained(), self.spilling():
            self.run("VACUUM")
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def spilling(self) -> Iterator[None]:
        """For work on the whole file, whose scratch data would otherwise grow with it in memory.

        SQLite takes the setting between transactions only.
        """
        if self.connection.in_transaction:
            yield
            return
        self.run("PRAGMA temp_store=FILE")
        try:
            yield
        finally:
            self.run("PRAGMA temp_store=MEMORY")

    def close(self) -> None:
        # The last connection checkpoints as it closes. While another holds the lock, this is not the last.
        try:
            locked = self.lock.acquire(wait=False)
        except OSError:
            locked = False
        self.connection.close()
        if locked:
            self.lock.release()
