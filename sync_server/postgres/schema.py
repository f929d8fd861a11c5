"""The tables, which the first node to start makes or upgrades."""

import psycopg

from gears_schemas.errors import GearsError
from sync_server.auth import accounts
from sync_server.postgres.connections import Address, reason

# One entry for each format version: the statements that lead to it. Never change one that was released.
_LOGS = (
    (
        # A tenant's row is its lock, and the end of its log. `purges` counts its redactions and restores.
        "CREATE TABLE tenants (account TEXT PRIMARY KEY, log TEXT NOT NULL, length BIGINT NOT NULL DEFAULT 0,"
        " digest BYTEA NOT NULL DEFAULT '', purges BIGINT NOT NULL DEFAULT 0, vacuumed BIGINT NOT NULL DEFAULT 0)"
        " WITH (fillfactor = 50)",
        "CREATE INDEX purged_tenants ON tenants (account) WHERE purges > 0",
        "CREATE TABLE ops (account TEXT NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL, digest BYTEA NOT NULL,"
        " header BYTEA NOT NULL, body BYTEA NOT NULL, PRIMARY KEY (account, seq))",
        # The planner's samples would keep a body after its redaction.
        "ALTER TABLE ops ALTER body SET STATISTICS 0, ALTER header SET STATISTICS 0",
        "CREATE TABLE marks (account TEXT NOT NULL, holder TEXT NOT NULL, what TEXT NOT NULL, value TEXT NOT NULL,"
        " PRIMARY KEY (account, holder, what))",
    ),
)

MIGRATING_LOCK, VACUUMING_LOCK = 0x6765617273_01, 0x6765617273_02  # "gears", and a number


def migrate(address: Address) -> None:
    try:
        with address.connect() as connection, connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock($1)", [MIGRATING_LOCK])
            connection.execute(
                "CREATE TABLE IF NOT EXISTS formats (part TEXT PRIMARY KEY, version INT NOT NULL)"
            )
            versions: dict[str, int] = dict(
                connection.execute("SELECT part, version FROM formats").fetchall()
            )
            for part, steps in (("accounts", accounts.MIGRATIONS), ("logs", _LOGS)):
                if versions.get(part, 0) > len(steps):
                    raise GearsError(
                        "version", "A newer Gears wrote this database. Upgrade Gears to open it."
                    )
                for step in steps[versions.get(part, 0) :]:
                    for statement in step:
                        connection.execute(statement)
                connection.execute(
                    "INSERT INTO formats VALUES ($1, $2) ON CONFLICT (part) DO UPDATE SET version = $2",
                    [part, len(steps)],
                )
    except psycopg.Error as error:
        raise GearsError(
            "unreachable",
            f"Cannot use the database: {reason(error)}. It must be running, and be an empty one or Gears' own, "
            "owned by this user.",
        ) from None
