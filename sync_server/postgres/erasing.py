"""Taking redacted bodies out of the files of the table `ops`. Only writing the table anew does that."""

import psycopg
from psycopg import sql

from gears_schemas import limits
from sync_server.postgres.connections import Connection

_IN_PLACE_UP_TO = (
    32 * limits.MB
)  # `VACUUM FULL` holds up every tenant, for a fraction of a second at this size
_TRIES = 30  # for the lock that the swap needs, before the copy is given up

Copied = dict[str, tuple[int, int]]  # by account: the length of its log, and how many purges it had had


def erase(connection: Connection) -> None:
    """Writes queue behind whatever waits for the table, as for a pg_dump, so no lock is waited for long."""
    connection.execute("SET lock_timeout = '1s'")
    connection.execute("DROP TABLE IF EXISTS ops_anew")  # of a node that died
    # Logical replication would not follow a new table.
    query = "SELECT pg_total_relation_size('ops') <= $1 OR EXISTS (SELECT FROM pg_publication)"
    if connection.execute(query, [_IN_PLACE_UP_TO]).fetchall()[0][0]:
        connection.execute("VACUUM FULL ops")
        return
    try:
        _copy_and_swap(connection)
    finally:
        connection.execute("DROP TABLE IF EXISTS ops_anew")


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
    """The new table gets the old one's owner and grants, which a backup's role may need."""
    query = """
    SELECT format('ALTER TABLE ops OWNER TO %s', relowner::regrole) FROM pg_class WHERE oid = 'ops'::regclass
    UNION ALL
    SELECT format('GRANT %s ON ops TO %s', privilege_type, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
    FROM pg_class, aclexplode(relacl) WHERE oid = 'ops'::regclass"""
    rights = [statement for (statement,) in connection.execute(query).fetchall()]
    renaming = ("ALTER TABLE ops_anew RENAME TO ops", "ALTER INDEX ops_anew_pkey RENAME TO ops_pkey")
    for statement in ("DROP TABLE ops", *renaming, *rights):
        connection.execute(sql.SQL(statement), prepare=False)
