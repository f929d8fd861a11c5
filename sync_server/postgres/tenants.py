"""One node's tenants, and how it hears of what the other nodes do to them."""

import os
import threading
from functools import partial
from pathlib import Path

import psycopg

from gears_local.verbs.writer import World
from gears_schemas import limits
from gears_schemas.errors import GearsError
from sync_server import logs
from sync_server.events import Events
from sync_server.postgres.connections import Address, Connection, Pool, reason
from sync_server.postgres.follower import Follower
from sync_server.postgres.log import CHANNEL, SharedLog
from sync_server.postgres.schema import VACUUMING_LOCK
from sync_server.tenants import Tenant, Tenants

_CONNECTIONS = 8
_SWEEP_SECONDS = 60
_REWRITE_UP_TO = 32 * limits.MB  # a rewrite holds up every tenant, and this much takes a fraction of a second


class Followers(Tenants):
    def __init__(self, folder: Path, world: World, events: Events, most_open: int, address: Address) -> None:
        super().__init__(folder, world, events.announce, most_open)
        self._address, self._events = address, events
        self._pool = Pool(address, _CONNECTIONS)
        self._node = os.urandom(4).hex()
        self._swept: dict[str, int] = {}  # how many of each account's purges this node has followed
        self._sweep_due = threading.Event()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._listen, self._sweep)]
        for thread in self._threads:
            thread.start()

    def _open(self, account: str) -> Tenant:
        shared = SharedLog(self._pool, account, self._node)
        return Follower(self.path_of(account), self._world, partial(self._announce, account), shared)

    def length(self, account: str) -> int:
        """It opens no replica, so an idle stream costs a node no more than its socket."""
        return SharedLog(self._pool, account, self._node).head().seq

    def _listen(self) -> None:
        pause, is_lost = 0.0, False
        while not self._closing.wait(pause):
            try:
                with self._address.connect() as connection:
                    connection.execute(f"LISTEN {CHANNEL}")
                    if is_lost:
                        logs.note("listening_again")
                    pause, is_lost = 0.0, False
                    # Whatever was said while nobody listened is gone, so ask afresh.
                    self._events.ask_afresh()
                    self._sweep_due.set()
                    while not self._closing.is_set():
                        for message in connection.notifies(timeout=0.1):
                            self._hear(message.payload)
            except psycopg.Error as error:
                if not is_lost:
                    logs.warn("listening_lost", reason=reason(error))
                pause, is_lost = min(2 * pause + 0.05, 1.0), True

    def _hear(self, news: str) -> None:
        match news.split():
            case [node, account, length, purged] if length.isdecimal():
                if node != self._node:
                    self._announce(account, int(length), SharedLog(self._pool, account, self._node).tail)
                if purged == "1":
                    self._sweep_due.set()

    def _sweep(self) -> None:
        """Carry each redaction and restore into replicas that nobody is asking for, and into the table's file."""
        while not self._closing.is_set():
            self._sweep_due.wait(_SWEEP_SECONDS)
            self._sweep_due.clear()
            try:
                with self._pool.connection() as connection:
                    sql = "SELECT account, purges, vacuumed FROM tenants WHERE purges > 0"
                    purged = connection.execute(sql).fetchall()
                for account, purges, _ in purged:
                    if self._swept.get(account) != purges and not self._closing.is_set():
                        self._follow_purge(account, purges)
                if due := [(account, purges) for account, purges, vacuumed in purged if vacuumed < purges]:
                    with self._address.connect() as connection:
                        _vacuum(connection, due)
            except (GearsError, psycopg.Error) as error:
                logs.warn("sweep_failed", error)

    def _follow_purge(self, account: str, purges: int) -> None:
        try:
            if self.path_of(account).exists():
                with self.use(account) as tenant:
                    tenant.cursor()
            self._swept[account] = purges
        except Exception as error:
            logs.warn("sweep_failed", error, account=account)

    def close(self) -> None:
        self._closing.set()
        self._sweep_due.set()
        for thread in self._threads:
            thread.join(5)  # a long VACUUM is left to PostgreSQL
        super().close()
        self._pool.close()


def _vacuum(connection: Connection, due: list[tuple[str, int]]) -> None:
    """Only a rewrite takes old bytes out of the table's file. A plain VACUUM frees them to be written over."""
    sql = "SELECT pg_try_advisory_lock($1), pg_total_relation_size('ops')"
    [(is_ours, size)] = connection.execute(sql, [VACUUMING_LOCK]).fetchall()
    if not is_ours:
        return
    is_small = size <= _REWRITE_UP_TO
    if is_small:
        # Writes queue behind a rewrite that waits, as it would for pg_dump. The next sweep tries again.
        connection.execute("SET lock_timeout = '1s'")
    connection.execute("VACUUM FULL ops" if is_small else "VACUUM ops")
    connection.cursor().executemany("UPDATE tenants SET vacuumed = $2 WHERE account = $1", due)
    logs.note("vacuumed", rewritten=is_small)
