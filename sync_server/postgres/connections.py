"""Reaching PostgreSQL. No error from here repeats the address that was given, as it can hold a password."""

import re
import select
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from gears_schemas import limits
from gears_schemas.errors import GearsError
from sync_server import logs

Connection = psycopg.Connection[tuple[Any, ...]]

# A node that freezes while it holds a tenant's lock is cut off after this long.
_HOLD_SECONDS = limits.LOCK_WAIT_SECONDS // 2

_DEFAULTS = {
    "application_name": "gears",
    "connect_timeout": "5",
    "target_session_attrs": "read-write",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
_SESSION = f"""
SET client_encoding = 'UTF8';
SET default_transaction_isolation = 'read committed';
SET lock_timeout = '{limits.LOCK_WAIT_SECONDS}s';
SET idle_in_transaction_session_timeout = '{_HOLD_SECONDS}s';
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"""


class Address:
    def __init__(self, url: str) -> None:
        url = url.strip()
        try:
            # After a bare @ or / in a password, libpq takes the rest for a host, and quotes it in its errors.
            if not re.fullmatch(r"postgres(ql)?://([^@/]*@)?[^@]*", url):
                raise psycopg.ProgrammingError
            self._settings: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            raise GearsError(
                "bad_url",
                "That is not a PostgreSQL address. Write it as postgresql://USER:PASSWORD@HOST/DATABASE, "
                "with any @, / or % in the password as %40, %2F or %25.",
            ) from None

    def connect(self) -> Connection:
        """Each statement commits by itself, unless it is inside a BEGIN. Values stand as $1, $2 and so on."""
        connection = psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **self._settings)
        try:
            connection.execute(_SESSION)
        except BaseException:
            connection.close()
            raise
        return connection


def reason(error: psycopg.Error) -> str:
    """Only the first line: the later ones can quote a row."""
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")


class Pool:
    """It connects when asked, so it fails at once while the database is down, and works at once when it is back."""

    def __init__(self, address: Address, size: int) -> None:
        self._address = address
        self._room = threading.Semaphore(size)
        self._idle: list[Connection] = []
        self._is_closed = False
        self._trouble: str | None = None

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """A transaction that the block leaves open is rolled back."""
        if not self._room.acquire(timeout=limits.LOCK_WAIT_SECONDS):
            raise GearsError("unreachable", "The server's database is too busy. Try again later.")
        try:
            connection = self._take()
            try:
                yield connection
            except psycopg.Error:
                connection.close()
                raise
            finally:
                self._give_back(connection)
            self._trouble = None
        except psycopg.Error as error:
            if self._trouble != (trouble := reason(error)):
                self._trouble = trouble
                logs.warn("database_failed", reason=trouble)
            raise GearsError(
                "unreachable",
                "The server's database did not answer. Try again later; a write may have been kept.",
            ) from error
        finally:
            self._room.release()

    def _take(self) -> Connection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return self._address.connect()
            # All that PostgreSQL says to an idle connection is goodbye.
            poll = select.poll()
            poll.register(connection.fileno(), select.POLLIN)
            if not poll.poll(0):
                return connection
            connection.close()

    def _give_back(self, connection: Connection) -> None:
        try:
            if not connection.closed:
                connection.rollback()
        except psycopg.Error:
            connection.close()
        if self._is_closed:
            connection.close()
        elif not connection.closed:
            self._idle.append(connection)

    def close(self) -> None:
        self._is_closed = True
        while self._idle:
            self._idle.pop().close()
