"""PostgreSQL's way of giving what the accounts need of a database."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sync_server.postgres.connections import Address, Pool

_CONNECTIONS = 4


class PostgresSql:
    """Its pool is its own, so a write that holds a tenant's connection can always ask about an account."""

    def __init__(self, address: Address) -> None:
        self.pool = Pool(address, _CONNECTIONS)

    def rows(self, sql: str, *values: Any) -> list[Any]:
        with self.pool.connection() as connection:
            return connection.execute(numbered(sql), _storable(values)).fetchall()

    def run(self, sql: str, *values: Any) -> int:
        with self.pool.connection() as connection:
            return connection.execute(numbered(sql), _storable(values)).rowcount

    def check(self) -> None:
        self.run("DELETE FROM accounts WHERE false")  # a standby refuses even this

    def close(self) -> None:
        self.pool.close()


@lru_cache(256)
def numbered(sql: str) -> str:
    first, *rest = sql.split("?")
    return first + "".join(f"${place}{part}" for place, part in enumerate(rest, 1))


def _storable(values: Sequence[Any]) -> list[Any]:
    """PostgreSQL refuses NUL in a text, where a look-up should simply find nothing."""
    return [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in values]
