"""What a running server consists of, apart from HTTP."""

from pathlib import Path

from gears_local.verbs.writer import World
from sync_server.auth.accounts import MIGRATIONS, Accounts
from sync_server.auth.records import Records
from sync_server.events import Events
from sync_server.sql import SqliteSql
from sync_server.tenants import Tenants

ACCOUNTS_FILE = "accounts.db"


class Server:
    def __init__(self, data: Path, public_url: str = "", world: World | None = None) -> None:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.data = data.absolute()
        self.public_url = public_url  # as devices and browsers reach it, with no slash at the end
        self.world = world or World()
        self.sql = SqliteSql(self.data / ACCOUNTS_FILE, MIGRATIONS)
        self.accounts = Accounts(self.sql, self.world.clock)
        self.records = Records(self.sql, self.world.clock)
        self.events = Events()
        self.tenants = Tenants(self.data / "tenants", self.world, self.events.announce)

    def close(self) -> None:
        self.tenants.close()
        self.sql.close()
