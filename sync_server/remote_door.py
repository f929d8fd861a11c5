"""Running a tool call on a tenant. What one call leaves for the next is kept where every node finds it."""

from contextlib import aclosing, suppress
from typing import Any

import anyio
from mcp import types
from starlette.concurrency import run_in_threadpool

from gears_local.mcp import tools
from gears_local.mcp.news import Reply, arrived, news_line
from gears_local.mcp.server import Request
from gears_local.verbs.context import Caller
from gears_schemas import ids
from gears_schemas.errors import GearsError, Json
from sync_server.auth.accounts import Device, hashed
from sync_server.auth.oauth import device_of
from sync_server.server import Server
from sync_server.tenants import Tenant

SESSION_HEADER = "mcp-session-id"
_NEWS_MARK = "news"
_NEWS_LAG = 500  # ops with no news in them, before the mark is worth a write
_CANCELLED_SECONDS = 300


def _attempt(server: Server, request: Request, name: str, given: Json, is_last: bool = True) -> Reply | None:
    """The reply, or None if a verb that waits has nothing yet. It blocks."""
    device = device_of(request.request)
    with server.tenants.use(device.account) as tenant, tenant.turn:
        caller = _caller(tenant, device, name, given)._replace(connection=_connection_of(request))
        try:
            result = tenant.call(caller, name, given)
        except GearsError as refusal:
            if is_last or refusal.code not in ("none_ready", "claimed"):
                raise
            return None
        if result.get("timedOut") and not is_last:
            return None
        with suppress(GearsError):  # the call has succeeded, whatever becomes of the news
            return Reply(result, _news(tenant, caller, result))
        return Reply(result)


def _caller(tenant: Tenant, device: Device, name: str, given: Json) -> Caller:
    """A grant has a default project. A device's token has one only where there is no choice."""
    source = "user" if ids.folded(device.agent) == "user" else "agent"
    caller = Caller(device.agent, device.id, "", platform="mcp", source=source)
    with tenant.context(caller, given.get("project") or device.details.get("project"), writes=False) as ctx:
        projects = [ctx.project] if ctx.project else sorted(ctx.projects.values(), key=lambda p: p.name)
    if len({project.workspace for project in projects}) == 1:
        only = projects[0].name if len(projects) == 1 else None
        return caller._replace(workspace=projects[0].workspace_name, project=only)
    if name == "list_agents":
        return caller
    known = ", ".join(project.name for project in projects)
    advice = f"Name one with `project`: {known}." if known else "Run `gears login` in a workspace first."
    raise GearsError("project_needed", f"This needs a project. {advice}")


def _news(tenant: Tenant, caller: Caller, result: Json) -> str | None:
    with tenant.context(caller, writes=False) as ctx:
        told, newest = ctx.mark(_NEWS_MARK), ctx.replica.log.newest()
        items = arrived(ctx, int(told)) if told else []
    if not told or items or not 0 <= newest - int(told) <= _NEWS_LAG:
        with tenant.context(caller) as ctx:
            ctx.set_mark(_NEWS_MARK, str(newest))
    return news_line(items, result)


def _connection_of(request: Request) -> str:
    """Empty for a stateless client. The grant holds the claims, since some clients connect anew for each call."""
    http: Any = request.request
    return hashed(session)[:16] if (session := http.headers.get(SESSION_HEADER)) else ""


def _call_key(request: Request, call_id: object) -> str:
    return hashed(f"{device_of(request.request).id} {_connection_of(request)} {call_id}")


class RemoteDoor:
    def __init__(self, server: Server) -> None:
        self._server = server

    async def __call__(self, request: Request, name: str, given: Json) -> Reply:
        if tools.waits(name, given):
            return await self._wait(request, name, given)
        reply = await run_in_threadpool(_attempt, self._server, request, name, given)
        assert reply
        return reply

    async def _wait(self, request: Request, name: str, given: Json) -> Reply:
        """Try whenever the log grows. In between it holds no thread, and not the tenant."""
        server, device, started = self._server, device_of(request.request), self._server.world.clock()
        deadline = anyio.current_time() + given["timeout" if name == "wait_desk" else "wait"]

        def attempt(is_last: bool) -> Reply | None:
            if server.accounts.device(device.id) is None:
                raise GearsError("unauthorized", "This connection was revoked. Connect again.")
            cancelled = server.records.get("cancelled", _call_key(request, request.request_id))
            if cancelled and cancelled["at"] >= started:
                raise GearsError("cancelled", "The wait was called off. Call again to go on waiting.")
            return _attempt(server, request, name, given, is_last)

        async def go_on() -> int:
            return 0  # a heartbeat brings an attempt too, since a claim lapses unannounced

        server.events.check_room(device.account)
        async with aclosing(server.events.lengths(device.account, go_on)) as changes:
            while True:
                with anyio.CancelScope(deadline=deadline) as patience:
                    await anext(changes)
                if reply := await run_in_threadpool(attempt, patience.cancel_called):
                    return reply

    async def cancel(self, request: Request, params: types.CancelledNotificationParams) -> None:
        """A handshake client calls a wait off in a request of its own, which any node may get."""
        device, server = device_of(request.request), self._server
        key, value = _call_key(request, params.request_id), {"at": server.world.clock()}
        with anyio.CancelScope(shield=True):  # its transport closes as soon as it has been accepted
            await run_in_threadpool(
                server.records.put, "cancelled", key, value, device.account, _CANCELLED_SECONDS
            )
