"""One node's tenants, and how it hears of what the other nodes do to them."""

import os
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psycopg

from gears_local.verbs.writer import World
from gears_schemas.errors import GearsError
from sync_server import logs
from sync_server.events import Events, Tail
from sync_server.postgres.connections import Address, Connection, Pool, reason
from sync_server.postgres.erasing import erase
from sync_server.postgres.follower import Follower
from sync_server.postgres.log import CHANNEL, SharedLog, tail_and_readers
from sync_server.postgres.schema import VACUUMING_LOCK
from sync_server.tenants import Tenant, Tenants

_CONNECTIONS = 8
_SWEEP_SECONDS = 60
_REST = 10  # times as long as an erasing took, before the next


class Followers(Tenants):
    def __init__(
        self,
        folder: Path,
        world: World,
        announce: Callable[[str, int, Tail], None],
        most_open: int,
        events: Events,
        address: Address,
    ) -> None:
        super().__init__(folder, world, announce, most_open)
        self._address, self._events = address, events
        self._pool = Pool(address, _CONNECTIONS)
        self._node = os.urandom(4).hex()
        self._swept: dict[str, int] = {}  # how many of each account's purges this node has followed
        self._rested_at = 0.0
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
                    connection.execute(f"LISTEN {CHANNEL}; SET application_name = 'gears listening'")
                    if is_lost:
                        logs.note("listening_again")
                    pause, is_lost = 0.0, False
                    # Whatever was said while nobody listened is gone, so ask afresh.
                    self._events.ask_afresh()
                    self._sweep_due.set()
                    while not self._closing.is_set():
                        # What arrives while the connection is being asked waits for the next round.
                        for message in list(connection.notifies(timeout=0.1, stop_after=1)):
                            self._hear(connection, message.payload)
            except psycopg.Error as error:
                if not is_lost:
                    logs.warn("listening_lost", reason=reason(error))
                pause, is_lost = min(2 * pause + 0.05, 1.0), True

    def _hear(self, connection: Connection, news: str) -> None:
        match news.split():
            case [node, account, length, purged] if length.isdecimal():
                if node != self._node:
                    tail = partial(tail_and_readers, connection, account, self._world.clock(), int(length))
                    self._events.announce(account, int(length), tail)
                if purged == "1":
                    self._sweep_due.set()

    def _sweep(self) -> None:
        """Carry each redaction and restore into replicas that nobody is asking for, and into the table's file."""
        while not self._closing.is_set():
            rest = self._rested_at - time.monotonic()
            self._sweep_due.wait(min(rest, _SWEEP_SECONDS) if rest > 0 else _SWEEP_SECONDS)
            self._sweep_due.clear()
            try:
                with self._pool.connection() as connection:
                    sql = "SELECT account, purges, vacuumed FROM tenants WHERE purges > 0"
                    purged = connection.execute(sql).fetchall()
                for account, purges, _ in purged:
                    if self._swept.get(account) != purges and not self._closing.is_set():
                        self._follow_purge(account, purges)
                if due := [(account, purges) for account, purges, vacuumed in purged if vacuumed < purges]:
                    self._erase(due)
            except (GearsError, psycopg.Error) as error:
                logs.warn("sweep_failed", error)

    def _erase(self, due: list[tuple[str, int]]) -> None:
        """One node at a time, and with rests, so that a stream of redactions cannot keep the database copying."""
        if (start := time.monotonic()) < self._rested_at:
            return
        with self._address.connect() as connection:
            if not connection.execute("SELECT pg_try_advisory_lock($1)", [VACUUMING_LOCK]).fetchall()[0][0]:
                return
            try:
                erase(connection)
            finally:
                self._rested_at = start + (1 + _REST) * (time.monotonic() - start)
            connection.cursor().executemany("UPDATE tenants SET vacuumed = $2 WHERE account = $1", due)
        logs.note("vacuumed")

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
