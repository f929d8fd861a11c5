"""Small records that live beside the accounts, each of a kind and perhaps with an end."""

from collections.abc import Callable

import orjson

from gears_schemas.errors import Json
from gears_schemas.times import SECOND
from sync_server.sql import Sql

_LIVE = "(expires IS NULL OR expires > ?)"


class Records:
    def __init__(self, sql: Sql, clock: Callable[[], int]) -> None:
        self._sql = sql
        self._clock = clock

    def put(
        self, kind: str, key: str, value: Json, account: str | None = None, seconds: int | None = None
    ) -> None:
        now = self._clock()
        self._sql.run("DELETE FROM records WHERE expires <= ?", now)
        self._sql.run(
            "INSERT INTO records VALUES (?, ?, ?, ?, ?) ON CONFLICT (kind, key) DO UPDATE"
            " SET account = excluded.account, value = excluded.value, expires = excluded.expires",
            *(
                kind,
                key,
                account,
                orjson.dumps(value).decode(),
                None if seconds is None else now + seconds * SECOND,
            ),
        )

    def keep(self, kind: str, key: str, value: Json) -> Json:
        """Put it for good, unless one is there. Any number of racing keepers get the same one back."""
        sql = "INSERT INTO records VALUES (?, ?, NULL, ?, NULL) ON CONFLICT DO NOTHING"
        self._sql.run(sql, kind, key, orjson.dumps(value).decode())
        return self.get(kind, key) or value

    def get(self, kind: str, key: str) -> Json | None:
        sql = f"SELECT value FROM records WHERE kind = ? AND key = ? AND {_LIVE}"
        rows = self._sql.rows(sql, kind, key.replace("\0", ""), self._clock())
        return orjson.loads(rows[0][0]) if rows else None

    def take(self, kind: str, key: str) -> Json | None:
        """Get and remove. Of any number of racing takers, one gets it."""
        value = self.get(kind, key)
        taken = value is not None and self._sql.run(
            "DELETE FROM records WHERE kind = ? AND key = ?", kind, key
        )
        return value if taken else None

    def of_account(self, kind: str, account: str) -> dict[str, Json]:
        sql = f"SELECT key, value FROM records WHERE kind = ? AND account = ? AND {_LIVE} ORDER BY key"
        return {key: orjson.loads(value) for key, value in self._sql.rows(sql, kind, account, self._clock())}
