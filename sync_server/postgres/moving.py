"""Moving a server's data from SQLite into PostgreSQL. Logs keep their ids and order, so cursors stay good."""

import shutil
from contextlib import closing
from pathlib import Path

from psycopg import sql

from gears_local.store.replica import Replica
from gears_schemas.errors import GearsError, Json
from sync_server.auth.accounts import MIGRATIONS
from sync_server.backup import flush, problem_in
from sync_server.postgres.connections import Address, Pool
from sync_server.postgres.log import SharedLog
from sync_server.postgres.schema import migrate
from sync_server.server import ACCOUNTS_FILE, REPLICAS, sole_use_of
from sync_server.sql import SqliteSql

KEPT = "before-postgres"


def move_to_postgres(data: Path, url: str) -> Json:
    """Logs, then the mark, then the accounts in one transaction, then the files. A rerun carries on from any of these.

    Between the mark and the last file no server starts on the folder, so neither side can get ahead of the other.
    """
    address, mark, kept = Address(url), data / REPLICAS, data / KEPT
    with sole_use_of(data), closing(Pool(address, 1)) as pool:
        migrate(address)
        with closing(SqliteSql(data / ACCOUNTS_FILE, MIGRATIONS)) as old:
            accounts: dict[str, str] = dict(old.rows("SELECT name, id FROM accounts ORDER BY name"))
            with pool.connection() as connection:
                there = {id for (id,) in connection.execute("SELECT id FROM accounts")}
            if not there and not (kept / "tenants").exists():
                for name, account in accounts.items():
                    _move_log(data / "tenants" / f"{account}.db", SharedLog(pool, account, "move"), name)
                mark.mkdir(exist_ok=True)
                flush(data)
                _move_accounts(old, pool)
            elif not (mark.exists() and there >= set(accounts.values())):
                raise GearsError(
                    "taken",
                    "This folder is halfway into another database. Name that one."
                    if mark.exists() and not there
                    else "That database already has accounts. Move into an empty one.",
                )
        ops = sum(SharedLog(pool, account, "move").head().seq for account in accounts.values())
        kept.mkdir(exist_ok=True)
        for path in (*data.glob("tenants"), *data.glob(f"{ACCOUNTS_FILE}-*"), data / ACCOUNTS_FILE):
            shutil.move(path, kept / path.name)
    return {"accounts": list(accounts), "ops": ops, "kept": str(kept.absolute())}


def _move_log(path: Path, shared: SharedLog, name: str) -> None:
    if not path.exists():
        return
    if problem := problem_in(path):
        raise GearsError("damaged", f"The record of {name} is damaged, so nothing was moved. {problem}")
    shared.head()
    with closing(Replica(path)) as replica, replica.read(), shared.locked():
        shared.replace_with(replica)
        shared.commit()


def _move_accounts(old: SqliteSql, pool: Pool) -> None:
    with pool.connection() as connection, connection.transaction():
        for (table,) in old.rows("SELECT name FROM sqlite_master WHERE type = 'table'"):
            statement = sql.SQL("COPY {} FROM STDIN").format(sql.Identifier(table))
            with connection.cursor().copy(statement) as copy:
                for row in old.rows(f"SELECT * FROM {table}"):
                    copy.write_row(row)
