"""The local door: stdio, on this device's replica."""

import asyncio
import secrets
import signal
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import uvloop
from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult

from gears_local.mcp import tools
from gears_local.mcp.client import Client
from gears_local.mcp.news import Reply, arrived, news_line
from gears_local.mcp.server import Request, build_server
from gears_local.system.mcp_stdio import serve_stdio
from gears_local.workspace import Workspace
from gears_schemas.errors import GearsError, Json

_WAITS_AT_ONCE = 64
_REFRESH_SECONDS = 1  # how long a call may go by what the last one found of the agent and the project


class _Own(threading.local):
    workspace: Workspace | None = None
    refresh_at = 0.0


class LocalDoor:
    """Calls run one by one in the order they came, except that each wait has a thread to itself."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._in_order = ThreadPoolExecutor(1)
        self._waiting = ThreadPoolExecutor(_WAITS_AT_ONCE)
        self._own = _Own()
        self._connection = secrets.token_hex(8)  # two sessions in one worktree have read different revisions
        self._told: int | None = None  # the newest op at the last call
        self._telling = threading.Lock()

    def server(self) -> Server[Any]:
        server = build_server(self._run)
        server.middleware.append(self._hear_name)
        return server

    async def _hear_name(self, ctx: Request, call_next: CallNext) -> HandlerResult:
        """On any message, since the reminder must find the agent of a client that calls no tool."""
        if ctx.session.client_params:
            self._client.introduce(ctx.session.client_params.client_info.name)
        return await call_next(ctx)

    async def _run(self, _request: Request, name: str, given: Json) -> Reply:
        lane, cancelled = self._waiting if tools.waits(name, given) else self._in_order, threading.Event()
        try:
            return await asyncio.wrap_future(lane.submit(self._call, name, given, cancelled))
        finally:
            cancelled.set()

    def _call(self, name: str, given: Json, cancelled: threading.Event) -> Reply:
        def pause(seconds: float) -> None:
            if cancelled.wait(seconds):
                raise CancelledError

        workspace = self._workspace()
        workspace.pause = pause
        workspace.caller = workspace.caller._replace(connection=self._connection)
        if self._told is None:
            self._told = workspace.replica.log.newest()
        result = workspace.call(name, given)
        with suppress(GearsError):  # the call has succeeded, whatever becomes of the news
            return Reply(result, self._news(workspace, result))
        return Reply(result)

    def _workspace(self) -> Workspace:
        """This thread's own. It follows a replica that is made, or repaired, while the client runs."""
        own = self._own
        if own.workspace:
            try:
                own.workspace.replica.db.check_in_place()
            except GearsError:
                gone, own.workspace, self._told = own.workspace, None, None
                gone.close()
        if own.workspace is None:
            own.workspace = self._client.open_workspace()
        elif time.monotonic() >= own.refresh_at:
            own.refresh_at = time.monotonic() + _REFRESH_SECONDS
            own.workspace.refresh()
        self._client.take_over(own.workspace)
        return own.workspace

    def _news(self, workspace: Workspace, result: Json) -> str | None:
        with self._telling:
            if workspace.replica.log.newest() == self._told:
                return None
            with workspace.reading() as ctx:
                after, self._told = self._told or 0, ctx.replica.log.newest()
                return news_line(arrived(ctx, after), result)

    def close(self) -> None:
        for lane in (self._in_order, self._waiting):
            lane.shutdown(wait=False, cancel_futures=True)


def serve(client: Client) -> None:
    """Until the client closes stdin, or a signal comes."""
    door = LocalDoor(client)

    async def until_signalled() -> None:
        serving = asyncio.create_task(serve_stdio(door.server()))
        for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(ending, serving.cancel)
        with suppress(asyncio.CancelledError):
            await serving

    try:
        uvloop.run(until_signalled())
    finally:
        door.close()
