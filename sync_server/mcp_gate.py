"""The way in to remote MCP and OAuth. The SDK loads on the first request, so nothing else waits for it."""

import asyncio
import importlib
import sys
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from sync_server.http import LOOPBACK_HOSTS
from sync_server.server import Server

_PATHS = (
    "/mcp",
    "/authorize",
    "/consent",
    "/token",
    "/register",
    "/revoke",
    "/.well-known/oauth-{rest:path}",
)


def address_for(host: str, public_url: str) -> str | None:
    """The server's address for a request with this Host, or None for a name that is not the server's.

    Clients check that discovery names the address they asked, so each spelling of loopback is one.
    """
    public, host = urlsplit(public_url), host.lower()
    name, colon, port = host.rpartition(":")
    if not (colon and port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 65536):
        name = host
    default_port = ":443" if public.scheme == "https" else ":80"
    if host.removesuffix(default_port) == public.netloc.removesuffix(default_port):
        return public_url
    if name not in LOOPBACK_HOSTS:
        return None
    return public_url if public.scheme == "https" else f"http://{host}"  # a proxy may pass its own Host


def _import_remote_mcp() -> None:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(0.0002)  # the threads that serve devices get the interpreter back at once
    try:
        importlib.import_module("sync_server.remote_mcp")
    finally:
        sys.setswitchinterval(usual)


class Gate:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._loading: asyncio.Task[None] | None = None
        self._loaded = asyncio.Event()

    def routes(self) -> list[Route]:
        return [Route(path, self) for path in _PATHS]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Request(scope).headers
        address = address_for(headers.get("host", ""), self._server.public_url)
        app: ASGIApp
        if address is None:
            words = "This server does not go by that name. Give its address to `gears serve --public-url`."
            app = PlainTextResponse(words, 421)
        elif scope["path"] == "/mcp" and headers.get("origin", address).lower() != address:
            app = PlainTextResponse("Pages of other sites may not call this.", 403)
        else:
            if self._loading is None or self._loading.done():
                self._loading = asyncio.create_task(self._load())
            await self._loaded.wait()
            app = self._remote.app_at(address)
        await app(scope, receive, send)

    async def _load(self) -> None:
        """It lasts as long as the event loop."""
        try:
            await run_in_threadpool(_import_remote_mcp)
            from sync_server.remote_mcp import RemoteMcp

            self._remote = RemoteMcp(self._server)
            async with self._remote.running():
                self._loaded.set()
                await asyncio.Future()
        finally:
            self._loaded.set()  # a request then fails, where it would have hung
            self._loaded.clear()
