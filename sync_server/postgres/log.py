"""One tenant's log and marks, as PostgreSQL holds them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from psycopg import sql

from gears_local.store.log import Log
from gears_local.store.replica import Replica
from gears_schemas import limits, wire
from gears_schemas.errors import GearsError
from gears_schemas.wire import Cursor
from sync_server.auth.accounts import LIVE_IDS
from sync_server.postgres.connections import Connection, Pool
from sync_server.postgres.sql import numbered

CHANNEL = "gears"  # a message is a node, an account, its log's length, and 1 after a purge or else 0

_HEAD = "SELECT log, length, digest FROM tenants WHERE account = $1"
_SOME = """
SELECT id, header, body, digest{also} FROM (
    SELECT *, sum(octet_length(header) + octet_length(body)) OVER (ORDER BY seq) AS size
    FROM ops WHERE account = $1 AND seq > {after} AND seq <= {last}
) AS page WHERE size <= {size} ORDER BY seq"""
_PAGE = _SOME.format(also="", after="$2", last=f"$2 + {limits.PAGE_OPS}", size=wire.PLAIN_TARGET)
_TAIL = _SOME.format(
    also=f", (SELECT log FROM tenants WHERE account = $1), array_to_string(ARRAY({numbered(LIVE_IDS)}), ' ')",
    after="$3",
    last="$4",
    size=wire.STREAMED_BYTES,
)
_APPEND = """
WITH added AS (
    INSERT INTO ops SELECT $1, $2 + place, id, digest, header, body
    FROM unnest($3::text[], $4::bytea[], $5::bytea[], $6::bytea[])
    WITH ORDINALITY AS page (id, digest, header, body, place))
UPDATE tenants SET length = $2 + cardinality($3::text[]), digest = $7 WHERE account = $1 AND length = $2"""


def tail_and_readers(
    connection: Connection, account: str, now: int, last: int, after: int
) -> tuple[Cursor, list[bytes], list[str]]:
    """What a node's streams need of another node's write, in one round trip and with no replica."""
    if not (rows := connection.execute(_TAIL, (account, now, after, last), binary=True).fetchall()):
        return Cursor(), [], []
    *_, digest, log, readers = rows[-1]
    return Cursor(log, after + len(rows), digest), [wire.line(*row[:3]) for row in rows], readers.split()


class SharedLog:
    """Not for two threads at once. All that changes it runs inside `locked()`, and lasts only by `commit()`."""

    def __init__(self, pool: Pool, account: str, node: str) -> None:
        self._pool, self.account, self._node = pool, account, node
        self._held: Connection | None = None
        self._grown_to: int | None = None
        self._has_purged = False
        self.is_committed = False

    def _connection(self) -> AbstractContextManager[Connection]:
        return nullcontext(self._held) if self._held else self._pool.connection()

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._connection() as connection:
            return connection.execute(query, (self.account, *values), binary=True).fetchall()

    def _run(self, query: str, *values: Any) -> int:
        with self._connection() as connection:
            return connection.execute(query, (self.account, *values)).rowcount

    def head(self) -> Cursor:
        while not (rows := self._rows(_HEAD)):
            self._run("INSERT INTO tenants VALUES ($1, $2) ON CONFLICT DO NOTHING", os.urandom(10).hex())
        return Cursor(*rows[0])

    def page_after(self, seq: int) -> list[tuple[str, bytes, bytes, bytes]]:
        """The next ops: each one's id, header and body, and the log's digest up to it."""
        return self._rows(_PAGE, seq)

    @contextmanager
    def locked(self) -> Iterator[Cursor]:
        """Gives the log's end, which no other node can move meanwhile."""
        self._grown_to, self._has_purged, self.is_committed = None, False, False
        with self._pool.connection() as self._held:
            try:
                # Two statements share a round trip only if they have no parameters.
                locking = sql.SQL(f"BEGIN; {_HEAD.replace('$1', '{}')} FOR UPDATE").format(self.account)
                results = self._held.execute(locking, prepare=False)
                results.nextset()
                rows = results.fetchall()
                yield Cursor(*rows[0]) if rows else self.head()
            finally:
                self._held = None

    def append(self, log: Log, start: int, digests: Sequence[bytes]) -> None:
        """Add the ops that a replica has placed after `start`, which have these digests."""
        done = 0
        while done < len(digests):
            _, ids, headers, bodies = map(list, zip(*log.after(start + done), strict=True))
            chain = list(digests[done : done + len(ids)])
            if not self._run(_APPEND, start + done, ids, chain, headers, bodies, chain[-1]):
                raise GearsError(
                    "locked", "The record changed under this write. Nothing was written: try again."
                )
            done += len(ids)
            self._grown_to = start + done

    def drop_bodies(self, dropped: list[tuple[int, bytes]]) -> None:
        """Put what is left of each of these redacted bodies in its place."""
        for seq, body in dropped:
            self._run("UPDATE ops SET body = $3 WHERE account = $1 AND seq = $2 AND body != $3", seq, body)
        self._has_purged = True

    def replace_with(self, replica: Replica) -> None:
        self._has_purged, self._grown_to = bool(self._run("DELETE FROM ops WHERE account = $1")), 0
        self._run("DELETE FROM marks WHERE account = $1")
        self._run(
            "UPDATE tenants SET log = $2, length = 0, digest = '' WHERE account = $1", replica.setting("log")
        )
        digests, done = "SELECT digest FROM log WHERE seq > ? ORDER BY seq LIMIT ?", 0
        while page := replica.db.rows(digests, done, limits.PAGE_OPS):
            self.append(replica.log, done, [digest for (digest,) in page])
            done += len(page)
        for mark in replica.db.rows("SELECT holder, artifact, revision FROM seen"):
            self.set(*mark)

    def commit(self) -> None:
        assert self._held
        ending = sql.Composed([sql.SQL("COMMIT")])
        if self._has_purged:
            self._run("UPDATE tenants SET purges = purges + 1 WHERE account = $1")
        if self._grown_to is not None:
            # Inside the transaction, a NOTIFY would make every tenant's commit wait for every other's disk.
            news = f"{self._node} {self.account} {self._grown_to} {self._has_purged:d}"
            ending += sql.SQL("; NOTIFY {}, {}").format(sql.Identifier(CHANNEL), news)
        self._held.execute(ending, prepare=False)
        self.is_committed = True

    # What each holder has read. The next call of a holder may reach another node, so no replica keeps these.

    def get(self, holder: str, what: str) -> str | None:
        rows = self._rows(
            "SELECT value FROM marks WHERE account = $1 AND holder = $2 AND what = $3", holder, what
        )
        return rows[0][0] if rows else None

    def set(self, holder: str, what: str, value: str) -> None:
        self._run(
            "INSERT INTO marks VALUES ($1, $2, $3, $4) ON CONFLICT (account, holder, what) DO UPDATE SET value = $4",
            *(holder, what, value),
        )

    def marks(self) -> list[tuple[str, str, str]]:
        return self._rows("SELECT holder, what, value FROM marks WHERE account = $1")
