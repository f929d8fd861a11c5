"""The little that the accounts need of a database, and SQLite's way of giving it."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from gears_local.store.database import Database


class Sql(Protocol):
    """Safe from any thread. Values stand as `?`, and each statement is a transaction of its own."""

    def rows(self, sql: str, *values: Any) -> list[Any]: ...

    def run(self, sql: str, *values: Any) -> int:
        """How many rows it changed."""

    def check(self) -> None:
        """Raise a GearsError unless the database can be used."""

    def close(self) -> None: ...


class SqliteSql:
    def __init__(self, path: Path, migrations: Sequence[Sequence[str]]) -> None:
        self.db = Database(path)
        self.db.migrate(migrations)
        self._turn = threading.Lock()

    def rows(self, sql: str, *values: Any) -> list[Any]:
        with self._turn, self.db.read():
            return self.db.rows(sql, *values)

    def run(self, sql: str, *values: Any) -> int:
        with self._turn, self.db.write():
            return self.db.run(sql, *values)

    def check(self) -> None:
        self.db.check_in_place()
        self.rows("SELECT 1 FROM accounts LIMIT 1")

    def close(self) -> None:
        with self._turn:
            self.db.close()
