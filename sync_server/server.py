"""What a running server consists of, apart from HTTP."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gears_local.system.locks import FileLock
from gears_local.verbs.writer import World
from gears_schemas import limits
from gears_schemas.errors import GearsError
from sync_server.auth.accounts import MIGRATIONS, Accounts
from sync_server.auth.records import Records
from sync_server.events import Events, Tail
from sync_server.sql import Sql, SqliteSql
from sync_server.tenants import Tenants

ACCOUNTS_FILE = "accounts.db"
REPLICAS = "replicas"  # on PostgreSQL, all that a node keeps


class Server:
    """With `database`, a PostgreSQL address, it is one of any number of nodes, and `data` holds only copies."""

    sql: Sql
    tenants: Tenants

    def __init__(
        self,
        data: Path,
        public_url: str = "",
        world: World | None = None,
        database: str | None = None,
        most_open: int = limits.OPEN_TENANTS,
    ) -> None:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.data = data.absolute()
        self.public_url = public_url  # as devices and browsers reach it, with no slash at the end
        self.world = world or World()
        self.events = Events()
        if database:
            self._use_postgres(database, most_open)
        else:
            self._use_sqlite(most_open)
        self.accounts = Accounts(self.sql, self.world.clock)
        self.records = Records(self.sql, self.world.clock)

    def _use_sqlite(self, most_open: int) -> None:
        refuse_a_nodes_folder(self.data)
        _keep_private(self.data / ACCOUNTS_FILE)
        self.sql = SqliteSql(self.data / ACCOUNTS_FILE, MIGRATIONS)
        self.tenants = Tenants(self.data / "tenants", self.world, self._announce, most_open)

    def _use_postgres(self, url: str, most_open: int) -> None:
        from sync_server.postgres.connections import Address
        from sync_server.postgres.schema import migrate
        from sync_server.postgres.sql import PostgresSql
        from sync_server.postgres.tenants import Followers

        if (self.data / ACCOUNTS_FILE).exists():
            raise GearsError(
                "taken",
                f"{self.data} holds a server's data in SQLite. Move that into the database with "
                "`gears admin migrate`, or name another folder with --data.",
            )
        migrate(address := Address(url))
        self.sql = PostgresSql(address)
        self.tenants = Followers(
            self.data / REPLICAS, self.world, self._announce, most_open, self.events, address
        )

    def _announce(self, account: str, length: int, tail: Tail) -> None:
        self.events.announce(account, length, lambda after: (*tail(after), self.accounts.live_ids(account)))

    def close(self) -> None:
        self.tenants.close()
        self.sql.close()


def _keep_private(database: Path) -> None:
    """The data folder may be one that others can read. SQLite gives its side files the database's mode."""
    with suppress(FileExistsError):  # closing a handle on a database in use would drop this process's locks
        database.touch(0o600, exist_ok=False)
    for path in database.parent.glob(f"{database.name}*"):
        with suppress(FileNotFoundError):
            path.chmod(0o600)


def refuse_a_nodes_folder(data: Path) -> None:
    """A forgotten --database must not start a second, empty server."""
    if (data / REPLICAS).exists():
        raise GearsError(
            "not_found",
            f"The server of {data} keeps its data in PostgreSQL. Give --database, or GEARS_DATABASE.",
        )


@contextmanager
def sole_use_of(data: Path) -> Iterator[None]:
    """Two servers on the same SQLite files would not hear of each other's writes, and a move would miss some."""
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(data / "serving.lock")
    if not lock.acquire(wait=False):
        raise GearsError("locked", f"A server is running on {data}. Stop it first.")
    try:
        yield
    finally:
        lock.release()
