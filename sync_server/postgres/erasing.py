"""Taking redacted bodies out of the files of the table `ops`. Only writing the table anew does that."""

import time

import psycopg
from psycopg import sql

from gears_schemas import limits
from gears_schemas.errors import GearsError
from sync_server.postgres.connections import Connection

# `VACUUM FULL` holds up every tenant, for a fraction of a second at this size.
_IN_PLACE_UP_TO = 32 * limits.MB
_TRIES = 30  # for the lock that the swap needs, before the copy is given up
_PATIENCE_SECONDS = 2  # for older transactions to end

# An operator's publication, view, foreign key, trigger or policy would not follow a new table.
_MUST_STAY = """
SELECT EXISTS (SELECT FROM pg_publication) OR EXISTS (
    SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = 'ops'::regclass
    AND (deptype = 'n' OR classid IN ('pg_trigger'::regclass, 'pg_policy'::regclass)))"""
# This statement's own snapshot is among them, and that reaches back to the oldest write still open.
_OLDER = """
SELECT EXISTS (SELECT FROM (
    SELECT backend_xmin FROM pg_stat_activity WHERE datname = current_database() OR datname IS NULL
    UNION ALL SELECT xmin FROM pg_replication_slots
) AS readers (oldest) WHERE age(oldest) > age($1::text::xid))"""

Copied = dict[str, tuple[int, int]]  # by account: the length of its log, and how many purges it had had


def erase(connection: Connection) -> None:
    """Writes queue behind whatever waits for the table, as for a pg_dump, so no lock is waited for long."""
    connection.execute("SET lock_timeout = '1s'")
    connection.execute("DROP TABLE IF EXISTS ops_anew")  # of a node that died
    query = f"{_MUST_STAY}, pg_total_relation_size('ops')"
    [(must_stay, size)] = connection.execute(query).fetchall()
    if (must_stay or size <= _IN_PLACE_UP_TO) and _outlast_older_transactions(connection):
        connection.execute("VACUUM FULL ops")
        return
    if must_stay:
        raise GearsError("locked", "An open transaction keeps redacted rows in the table `ops` for now.")
    try:
        _copy_and_swap(connection)
    finally:
        connection.execute("DROP TABLE IF EXISTS ops_anew")


def _outlast_older_transactions(connection: Connection) -> bool:
    """`VACUUM FULL` keeps each old row that one of them could see, even if it is another tenant's write."""
    [(now,)] = connection.execute("SELECT pg_snapshot_xmax(pg_current_snapshot())::xid::text").fetchall()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while connection.execute(_OLDER, [now]).fetchall()[0][0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _copy_and_swap(connection: Connection) -> None:
    """Tenants go on writing during the copy, and wait only while what they wrote last is added."""
    connection.execute(
        "CREATE TABLE ops_anew (LIKE ops INCLUDING ALL);"
        "ALTER TABLE ops_anew ALTER body SET STATISTICS 0, ALTER header SET STATISTICS 0",
        prepare=False,
    )
    copied = _catch_up(connection, {})
    for tries_left in reversed(range(_TRIES)):
        copied = _catch_up(connection, copied)
        try:
            with connection.transaction():
                connection.execute("LOCK TABLE ops")
                _catch_up(connection, copied)
                _swap(connection)
            return
        except psycopg.errors.LockNotAvailable:
            if not tries_left:
                raise


def _catch_up(connection: Connection, copied: Copied) -> Copied:
    """A log only grows between purges. One that is purged meanwhile is copied again, and is due again."""
    rows = connection.execute("SELECT account, length, purges FROM tenants").fetchall()
    for account, length, purges in rows:
        start, known = copied.get(account, (0, purges))
        if known != purges:
            start = 0
            connection.execute("DELETE FROM ops_anew WHERE account = $1", [account])
        if start < length:
            query = "INSERT INTO ops_anew SELECT * FROM ops WHERE account = $1 AND seq > $2 AND seq <= $3"
            connection.execute(query, [account, start, length])
    return {account: (length, purges) for account, length, purges in rows}


def _swap(connection: Connection) -> None:
    """The new table gets the old one's owner and grants, which a backup's role may need, and no others."""
    query = """
    WITH rights AS (
        SELECT oid, privilege_type, is_grantable, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC') AS who
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid IN ('ops'::regclass, 'ops_anew'::regclass))
    SELECT 1, format('REVOKE ALL ON ops FROM %s', who) FROM rights WHERE oid = 'ops_anew'::regclass
    UNION
    SELECT 2, format('ALTER TABLE ops OWNER TO %s', relowner::regrole) FROM pg_class WHERE oid = 'ops'::regclass
    UNION
    SELECT 3, format('GRANT %s ON ops TO %s%s', privilege_type, who, repeat(' WITH GRANT OPTION', is_grantable::int))
    FROM rights WHERE oid = 'ops'::regclass ORDER BY 1"""
    rights = [statement for _, statement in connection.execute(query).fetchall()]
    renaming = ("ALTER TABLE ops_anew RENAME TO ops", "ALTER INDEX ops_anew_pkey RENAME TO ops_pkey")
    for statement in ("DROP TABLE ops", *renaming, *rights):
        connection.execute(sql.SQL(statement), prepare=False)
