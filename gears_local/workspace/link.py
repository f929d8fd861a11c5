"""A workspace's tie to its server: who it is, and a whole sync."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from gears_local.store import search
from gears_local.verbs.context import present
from gears_local.workspace import credentials
from gears_schemas import ids
from gears_schemas.errors import GearsError, Json, Unreachable
from gears_schemas.times import SECOND

if TYPE_CHECKING:
    from gears_local.folder.passes import Report
    from gears_local.sync.exchange import Exchange
    from gears_local.sync.http import Server
    from gears_local.workspace.workspace import Workspace

PATIENCE_SECONDS = 30
LOG_IN = "Run `gears login URL`."


def server_at(url: str | None, user: str | None = None, log: str | None = None) -> "Server | None":
    """A new connection with this device's token for that address. A job's address and token come first."""
    login = credentials.login_at(url, user, log) if url else None
    found = credentials.from_environment() or (url and login and (url, login["token"]))
    if not found:
        return None
    from gears_local.sync.http import Server

    return Server(*found)


class Link:
    def __init__(self, workspace: "Workspace") -> None:
        self._workspace = workspace
        self._replica = workspace.replica
        self._server: Server | None = None

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._server = None

    def login(self) -> tuple[str | None, str | None, str | None]:
        """The server's address and the account, as `server_at` takes them."""
        with self._replica.read():
            return self._replica.setting("server"), *credentials.account_of(self._replica)

    def server(self, timeout: float = PATIENCE_SECONDS) -> "Server | None":
        """None for a workspace that has never had one. The connection is kept while its token is current."""
        url, *account = self.login()
        fresh = server_at(url, *account)
        if fresh is None:
            if not self._replica.setting("has_server"):
                return None
            advice = f"Run `gears login {url}`." if url else LOG_IN
            raise GearsError(
                "not_logged_in", f"This workspace has a server, and this device has no token for it. {advice}"
            )
        kept = self._server
        if kept is None or (kept.url, kept.token, kept.timeout) != (fresh.url, fresh.token, timeout):
            self.close()
            fresh.timeout = timeout
            self._server = kept = fresh
        return kept

    def exchange(self, timeout: float = PATIENCE_SECONDS, **options: Any) -> "Exchange | None":
        """Push and pull, leaving the folder alone. `options` are those of `Exchange`."""
        server = self.server(timeout)
        if server is None:
            return None
        from gears_local.sync.exchange import Exchange

        if not self._replica.setting("log"):
            from gears_local.workspace.joining import meet

            meet(self._workspace, server)
        exchange = Exchange(self._replica, server, self._workspace.record.world.clock, **options)
        exchange.run()
        self.follow_project()
        return exchange

    def try_briefly(self, timeout: float = 2, **options: Any) -> bool:
        """Exchange the record's small ops if the server answers soon, and say whether it did."""
        try:
            return self.exchange(timeout, files=False, **options) is not None
        except GearsError:
            return False

    def follow_project(self) -> None:
        """A lone repository goes where its project goes, when another device moves that to a workspace."""
        workspace = self._workspace
        workspace.keep_up()
        if workspace.caller.project and not self._replica.setting("is_root"):
            sql = "SELECT workspace, workspace_name FROM projects WHERE id = ?"
            for id, name in self._replica.db.rows(sql, ids.named(ids.PROJECT, workspace.caller.project)):
                if id != ids.named(ids.WORKSPACE, workspace.caller.workspace):
                    from gears_local.workspace.moving import move_folder

                    move_folder(workspace, name)

    def sync(self, progress: Callable[[int, int], None] | None = None, patient: bool = False) -> Json:
        workspace, replica = self._workspace, self._replica
        reports = [workspace.folder.run(patient=patient)]
        newest = replica.log.newest()
        exchange = self.exchange(**present(progress=progress))
        if exchange is None:
            with workspace.transaction():  # as its own authority, it tells the holders of lapsed claims
                pass
        elif replica.log.newest() != newest:
            workspace.keep_up()
            reports.append(workspace.folder.run(patient=patient))
        replica.index(search.BACKLOG, files=False)
        with workspace.reading() as ctx:
            return self._traffic(exchange) | self._files(ctx.workspace, reports)

    def _traffic(self, exchange: "Exchange | None") -> Json:
        log, skew = self._replica.log, self._replica.setting("skew")
        return present(
            server=self._server.url if exchange and self._server else None,
            pushed=exchange.pushed if exchange else 0,
            pulled=exchange.pulled if exchange else 0,
            pending=log.pending_count(),
            parked=log.parked_count(),
            newlyParked=exchange.newly_parked if exchange else 0,
            healed=(exchange and exchange.healed) or None,
            clockSkewSeconds=round(skew / SECOND) if skew else None,
        )

    def _files(self, workspace_id: str, reports: "list[Report]") -> Json:
        def artifacts(condition: str) -> list[str]:
            sql = f"SELECT name FROM artifacts WHERE workspace = ? AND {condition} ORDER BY name"
            return [name for (name,) in self._replica.rows(sql, workspace_id)]

        newly_refused = {name for report in reports for name in report.newly_refused}
        return {
            "conflicts": artifacts("versions > 1"),
            "refusedFiles": [
                {"name": name, "reason": reason, "new": name in newly_refused}
                for name, (_, reason) in self._workspace.folder.ledger.refusals().items()
            ],
            "keptDespiteDelete": artifacts("overruled_delete"),
            "rewound": sorted({name for report in reports for name in report.rewound}),
        }

    @contextlib.contextmanager
    def around_a_job(self, writes: bool) -> Iterator[None]:
        """A job's replica ends with the job, so a write succeeds only once the server has taken it."""
        try:
            self.sync()
        except Unreachable:
            if not self._replica.setting("synced_at"):  # it would answer from an empty record
                raise
        newest = self._replica.log.newest()
        yield
        if not writes or self._replica.log.newest() == newest:
            return
        try:
            self.sync()
        except GearsError as error:
            message = f"The write is done here, but is not sent: do not repeat it. {error.message}"
            raise (
                Unreachable(message) if isinstance(error, Unreachable) else GearsError(error.code, message)
            ) from error
        if self._replica.db.value("SELECT 1 FROM parked WHERE n > ?", newest):
            raise GearsError("parked", "The server refused this write. `gears parked list` says why.")
