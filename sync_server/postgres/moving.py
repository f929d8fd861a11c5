"""Moving a server's data from SQLite into PostgreSQL. Logs keep their ids and order, so cursors stay good."""

import shutil
from contextlib import closing
from pathlib import Path

from psycopg import sql

from gears_local.store.replica import Replica
from gears_schemas.errors import GearsError, Json
from sync_server.backup import problem_in
from sync_server.postgres.connections import Address, Pool
from sync_server.postgres.log import SharedLog
from sync_server.postgres.schema import migrate
from sync_server.server import ACCOUNTS_FILE, REPLICAS, Server, sole_use_of

KEPT = "before-postgres"


def move_to_postgres(data: Path, url: str) -> Json:
    """The accounts go last, in one transaction, so a move that broke off can simply be run again."""
    address = Address(url)
    with sole_use_of(data), closing(Pool(address, 1)) as pool:
        migrate(address)
        with pool.connection() as connection:
            if connection.execute("SELECT 1 FROM accounts LIMIT 1").fetchall():
                raise GearsError("taken", "That database already has accounts. Move into an empty one.")
        with closing(Server(data)) as server:
            accounts = server.accounts.names()
            ops = sum(_move_log(server, pool, name, account) for name, account in accounts.items())
            _move_accounts(server, pool)
        # From here on, this folder refuses to serve the old data.
        (data / REPLICAS).mkdir(exist_ok=True)
        (data / KEPT).mkdir(exist_ok=True)
        for path in (*data.glob(f"{ACCOUNTS_FILE}*"), server.tenants.folder):
            shutil.move(path, data / KEPT)
    return {"accounts": list(accounts), "ops": ops, "kept": str(server.data / KEPT)}


def _move_log(server: Server, pool: Pool, name: str, account: str) -> int:
    path, shared = server.tenants.path_of(account), SharedLog(pool, account, "move")
    if not path.exists():
        return 0
    if problem := problem_in(path):
        raise GearsError("damaged", f"The record of {name} is damaged, so nothing was moved. {problem}")
    shared.head()
    with closing(Replica(path)) as replica, replica.read(), shared.locked():
        shared.replace_with(replica)
        shared.commit()
        return replica.cursor().seq


def _move_accounts(server: Server, pool: Pool) -> None:
    with pool.connection() as connection, connection.transaction():
        for (table,) in server.sql.rows("SELECT name FROM sqlite_master WHERE type = 'table'"):
            with connection.cursor().copy(
                sql.SQL("COPY {} FROM STDIN").format(sql.Identifier(table))
            ) as copy:
                for row in server.sql.rows(f"SELECT * FROM {table}"):
                    copy.write_row(row)
