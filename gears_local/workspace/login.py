"""Logging this device in and out."""

import contextlib
from pathlib import Path

from gears_local.sync.http import Server, checked_url
from gears_local.system.home import host_name
from gears_local.workspace import credentials, identity, joining
from gears_local.workspace.link import LOG_IN, server_at
from gears_local.workspace.place import find_place
from gears_local.workspace.workspace import Workspace, bound_workspace
from gears_schemas import names
from gears_schemas.errors import GearsError, Json


def log_in(
    folder: Path,
    url: str,
    user: str | None,
    password: str,
    agent: str | None = None,
    insecure: bool = False,
    move: bool = False,
) -> Json:
    """Inside a workspace, this also joins the server with all that it holds, and `user` is by default its own."""
    url = checked_url(url, insecure)
    if credentials.from_environment():
        raise GearsError(
            "is_job", "GEARS_URL and GEARS_TOKEN are set, and come before any login. Unset them to log in."
        )
    with bound_workspace(folder, agent) or contextlib.nullcontext() as workspace:
        label = identity.device_agent(agent, workspace.replica.setting("agent") if workspace else None)
        own = credentials.account_of(workspace.replica)[0] if workspace and not move else None
        request = {
            "user": user or own or "owner",
            "password": password,
            "agent": names.checked_label(label, "an agent"),
        }
        with contextlib.closing(Server(url)) as server:
            login = server.json("POST", "/v1/login", request | {"host": host_name()})
        if not isinstance(login.get("token"), str):
            raise server.not_gears("no token")
        is_other_log = workspace and workspace.replica.setting("log") not in (None, login["log"])
        if is_other_log and not move:
            _revoke(Server(url, login["token"]))
            raise GearsError(
                "other_log",
                "This workspace synced with another server or account. To carry it over to this one, add --move.",
            )
        earlier = credentials.login_at(url, login["user"])
        credentials.keep(url, login)
        if earlier:
            _revoke(Server(url, earlier["token"]))
        result = {"server": url, "user": login["user"], "agent": login["agent"], "device": login["device"]}
        if workspace is None:
            return result
        with workspace.replica.write():
            workspace.replica.set("user", login["user"])
            if agent:
                workspace.replica.set("agent", login["agent"])
            if is_other_log:  # all that it holds is offered to the new log, in the same step as its address
                workspace.replica.log.rewind(0)
                for setting, value in (("log", None), ("synced_at", None), ("offered", 1), ("server", url)):
                    workspace.replica.set(setting, value)
        return result | joining.join(workspace, url)


def _revoke(server: Server) -> None:
    with contextlib.closing(server), contextlib.suppress(GearsError):
        server.json("POST", "/v1/logout", {})


def current_server(folder: Path) -> Server:
    """The server of this workspace, or outside one that of the latest login."""
    server = server_at(credentials.latest_url())
    if place := find_place(folder):
        with Workspace(place) as workspace:
            if url := workspace.replica.setting("server"):
                server = server_at(url, *credentials.account_of(workspace.replica))
    if server is None:
        raise GearsError("not_logged_in", f"This device is not logged in. {LOG_IN}")
    return server


def log_out(folder: Path) -> Json:
    """The token is kept while the server cannot be reached, so that it can still be revoked."""
    with contextlib.closing(current_server(folder)) as server:
        try:
            server.json("POST", "/v1/logout", {})
        except GearsError as error:
            if error.code != "unauthorized":
                raise
    if server.token and not credentials.from_environment():  # a job's token is in no file
        credentials.forget(server.url, server.token)
    return {"server": server.url, "loggedOut": True}
