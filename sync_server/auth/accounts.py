"""Accounts and their credentials. Passwords and tokens are only ever stored as hashes."""

import hashlib
import secrets
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import argon2
import orjson

from gears_schemas import ids, limits, names
from gears_schemas.errors import GearsError, Json
from gears_schemas.times import MINUTE, SECOND
from sync_server.sql import Sql

# One entry for each format version. The statements are valid on SQLite and on PostgreSQL.
MIGRATIONS = (
    (
        "CREATE TABLE accounts (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, password TEXT NOT NULL)",
        "CREATE TABLE devices (id TEXT PRIMARY KEY, account TEXT NOT NULL, kind TEXT NOT NULL, agent TEXT NOT NULL,"
        " created BIGINT NOT NULL, seen BIGINT NOT NULL, expires BIGINT, details TEXT NOT NULL,"
        " token TEXT NOT NULL UNIQUE)",
        "CREATE INDEX devices_by_account ON devices (account)",
        "CREATE TABLE login_attempts (address TEXT NOT NULL, name TEXT NOT NULL, at BIGINT NOT NULL)",
        "CREATE INDEX login_attempts_by_address ON login_attempts (address)",
        # Small records of the other ways in: OAuth clients and codes, and webhooks.
        "CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, account TEXT, value TEXT NOT NULL,"
        " expires BIGINT, PRIMARY KEY (kind, key))",
    ),
    (
        # Each login and token refresh clears out what has ended, which must not read every account's rows.
        "CREATE INDEX devices_by_end ON devices (expires)",
        "CREATE INDEX records_by_end ON records (expires)",
        "CREATE INDEX records_by_account ON records (account, kind, key)",
    ),
)

_DEVICE = "id, account, kind, agent, created, seen, expires, details"
_LIVE = "(expires IS NULL OR expires > ?)"
LIVE_IDS = f"SELECT id FROM devices WHERE account = ? AND {_LIVE}"
_hasher = argon2.PasswordHasher()
_hashing = threading.Semaphore(2)  # each hash takes 64 MB


class Device(NamedTuple):
    """A credential. Its `account` is also the id of its tenant."""

    id: str
    account: str
    kind: str  # device, web or oauth
    agent: str  # a label
    created: int
    seen: int
    expires: int | None
    details: Json


def hashed(token: str) -> str:
    """Tokens are long and random, so a fast hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def new_secret() -> str:
    return f"gears_{secrets.token_urlsafe(32)}"


def new_password() -> str:
    return "-".join(secrets.token_hex(3) for _ in range(4))


@cache
def _decoy() -> str:
    """Checked in place of an unknown account's password, so that both take as long."""
    return _hasher.hash(new_secret())


def _password_hash(password: str) -> str:
    if not password:
        raise GearsError("bad_password", "The password is empty. Choose one.")
    with _hashing:
        return _hasher.hash(password)


class Accounts:
    def __init__(self, sql: Sql, clock: Callable[[], int]) -> None:
        self.sql = sql
        self._clock = clock

    def names(self) -> dict[str, str]:
        """Each account's id, by name."""
        return dict(self.sql.rows("SELECT name, id FROM accounts ORDER BY name"))

    def add(self, name: str, password: str) -> str:
        name, id = ids.folded(names.checked_label(name, "an account")), secrets.token_hex(10)
        if not self.sql.run(
            "INSERT INTO accounts VALUES (?, ?, ?) ON CONFLICT DO NOTHING", id, name, _password_hash(password)
        ):
            raise GearsError(
                "taken", f"The account {name} exists. `gears admin set-password` changes its password."
            )
        return id

    def set_password(self, name: str, password: str) -> None:
        """Browsers that logged in with the old one must log in again."""
        account = self.names().get(ids.folded(name))
        if account is None:
            raise GearsError(
                "not_found", f"There is no account {name}. There are: {', '.join(self.names())}."
            )
        self.sql.run("UPDATE accounts SET password = ? WHERE id = ?", _password_hash(password), account)
        self.sql.run("DELETE FROM devices WHERE account = ? AND kind = 'web'", account)

    def authenticate(self, name: str, password: str, address: str) -> str:
        """The account's id. An attempt is counted before it is checked, so parallel guesses gain nothing."""
        name, now = ids.folded(name.strip()).replace("\0", "")[: limits.LABEL_CHARS], self._clock()
        self.sql.run("DELETE FROM login_attempts WHERE at < ?", now - limits.LOGIN_WINDOW_SECONDS * SECOND)
        with _hashing:
            tried = [
                one for (one,) in self.sql.rows("SELECT name FROM login_attempts WHERE address = ?", address)
            ]
            if tried.count(name) >= limits.LOGIN_FAILURES or len(tried) >= 5 * limits.LOGIN_FAILURES:
                minutes = limits.LOGIN_WINDOW_SECONDS // 60
                raise GearsError(
                    "rate_limited", f"Too many wrong passwords. Wait {minutes} minutes, then try again."
                )
            self.sql.run("INSERT INTO login_attempts VALUES (?, ?, ?)", address, name, now)
            found = self.sql.rows("SELECT id, password FROM accounts WHERE name = ?", name)
            try:
                _hasher.verify(found[0][1] if found else _decoy(), password)
            except argon2.exceptions.VerificationError:
                raise GearsError("unauthorized", "The account name or the password is wrong.") from None
        self.sql.run("DELETE FROM login_attempts WHERE address = ? AND name = ?", address, name)
        return str(found[0][0])

    def issue(
        self, account: str, kind: str, agent: str, seconds: int | None = None, details: Json | None = None
    ) -> tuple[Device, str]:
        """A new credential and its token, which is never to be had again."""
        now, token = self._clock(), new_secret()
        expires = None if seconds is None else now + seconds * SECOND
        device = Device(secrets.token_hex(10), account, kind, agent, now, now, expires, details or {})
        self.sql.run("DELETE FROM devices WHERE expires <= ?", now)
        stored = (*device[:-1], orjson.dumps(device.details).decode(), hashed(token))
        self.sql.run("INSERT INTO devices VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *stored)
        return device, token

    def rotate(self, token: str, seconds: int) -> str | None:
        """A new token and a new end for the same credential. Of racing callers, one gets it."""
        now, new = self._clock(), new_secret()
        sql = f"UPDATE devices SET token = ?, expires = ? WHERE token = ? AND {_LIVE}"
        return new if self.sql.run(sql, hashed(new), now + seconds * SECOND, hashed(token), now) else None

    def device_for(self, token: str) -> Device | None:
        return self._live_device("token", hashed(token))

    def device(self, id: str) -> Device | None:
        return self._live_device("id", id)

    def _live_device(self, column: str, value: str) -> Device | None:
        now = self._clock()
        rows = self.sql.rows(f"SELECT {_DEVICE} FROM devices WHERE {column} = ? AND {_LIVE}", value, now)
        device = _device(rows[0]) if rows else None
        if device and now - device.seen > MINUTE:
            self.sql.run("UPDATE devices SET seen = ? WHERE id = ?", now, device.id)
        return device

    def devices(self, account: str) -> list[Device]:
        sql = f"SELECT {_DEVICE} FROM devices WHERE account = ? AND {_LIVE} ORDER BY created, id"
        return list(map(_device, self.sql.rows(sql, account, self._clock())))

    def live_ids(self, account: str) -> list[str]:
        return [id for (id,) in self.sql.rows(LIVE_IDS, account, self._clock())]

    def revoke(self, account: str, id_prefix: str) -> str:
        start = id_prefix.strip().lower()
        found = [
            device.id for device in self.devices(account) if len(start) >= 4 and device.id.startswith(start)
        ]
        if len(found) != 1:
            raise GearsError(
                "not_found", f"{id_prefix[:40]!r} is not the id of one device. See `gears device list`."
            )
        self.sql.run("DELETE FROM devices WHERE id = ?", found[0])
        return found[0]


def _device(row: Any) -> Device:
    return Device._make((*row[:-1], orjson.loads(row[-1])))
