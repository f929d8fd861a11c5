"""One connection to one MCP server, over any of the three transports."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any, TextIO

import anyio
import httpx2
from mcp import ClientSession, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from pydantic import TypeAdapter, ValidationError

from gears_local import __version__
from gears_local.hub import limits
from gears_local.hub.servers import NETWORK_SETTINGS
from gears_local.system.secrets import scrub
from gears_schemas.errors import GearsError, Json, Unreachable

log = logging.getLogger("gears.hub")
# These libraries log URLs and messages, which may hold filled secrets.
for _library in ("mcp", "client", "httpx2", "httpcore2"):
    logging.getLogger(_library).propagate = False
    logging.getLogger(_library).addHandler(logging.NullHandler())

_UNALTERED: TypeAdapter[Any] = TypeAdapter(Json)
_STDERR_BYTES = 16 * 1024


class _Dispatcher(JSONRPCDispatcher[Any]):
    """Says when the server's side closes, which the SDK would only reveal by failing the next call."""

    on_end: Callable[[], None]

    async def run(self, *args: Any, **settings: Any) -> None:
        try:
            await super().run(*args, **settings)
        finally:
            self.on_end()


class Connection:
    """Starts connecting at once, in a task of its own, so that a server that hangs holds up nobody else."""

    def __init__(self, launch: Json, on_tools_changed: Callable[[str], None] | None = None) -> None:
        self.launch = launch
        self.id: str = launch["id"]
        self._on_tools_changed = on_tools_changed
        self._session: ClientSession | None = None
        self._problem = ""
        self._settled = asyncio.Event()  # connected, or given up
        self._ending = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._stderr = b""
        self._refusal = ""  # the HTTP status of the last request, if it failed
        self._heard_at = time.monotonic()
        self.task = asyncio.create_task(self._live())

    @property
    def ended(self) -> bool:
        return self._ending.is_set()

    def end(self) -> None:
        """Begin closing. `task` is done once the server's process has gone."""
        self._ending.set()
        if not self._session:
            self._scope.cancel()

    async def _live(self) -> None:
        log.debug("starting %s", self.id)
        timer = asyncio.get_running_loop().call_later(limits.START_SECONDS, self._give_up)
        try:
            with self._scope:
                async with self._open_session() as session:
                    timer.cancel()
                    self._session = session
                    self._settled.set()
                    log.debug("connected to %s (protocol %s)", self.id, session.protocol_version)
                    await self._ending.wait()
                    self._scope.deadline = anyio.current_time() + 5  # for a remote server's goodbye
        except Exception as error:
            self._problem = self._problem or self._describe(error)
        finally:
            timer.cancel()
            self._ending.set()
            self._settled.set()
            log.debug("closed %s", self.id)

    def _give_up(self) -> None:
        self._problem = f"it did not answer within {limits.START_SECONDS} s"
        self._settled.set()
        self.end()

    @asynccontextmanager
    async def _open_session(self) -> AsyncIterator[ClientSession]:
        async with AsyncExitStack() as stack:
            dispatcher = _Dispatcher(*await self._open_transport(stack))
            dispatcher.on_end = self._ending.set
            client = types.Implementation(name="gears-hub", version=__version__)
            session = await stack.enter_async_context(
                ClientSession(dispatcher=dispatcher, client_info=client, message_handler=self._on_message)
            )
            # The handshake goes first: some older servers exit on a method that they do not know.
            try:
                await session.initialize()
            except MCPError as refusal:
                try:
                    await session.discover()
                except MCPError:
                    raise refusal from None
            yield session

    async def _open_transport(self, stack: AsyncExitStack) -> Any:
        launch = self.launch
        if launch["type"] == "stdio":
            parameters = StdioServerParameters(
                command=os.path.expanduser(launch["command"]),
                args=launch.get("args", []),
                env=launch["env"],
                cwd=launch["cwd"],
            )
            return await stack.enter_async_context(stdio_client(parameters, stack.enter_context(self._tap())))
        if launch["type"] == "sse":
            transport = sse_client(
                launch["url"],
                httpx_client_factory=lambda *_, **__: self._http_client(),
                max_sse_event_size=limits.EVENT_BYTES,
            )
        else:
            transport = streamable_http_client(
                launch["url"],
                http_client=await stack.enter_async_context(self._http_client()),
                max_sse_event_size=limits.EVENT_BYTES,
            )
        return await stack.enter_async_context(transport)

    def _http_client(self) -> httpx2.AsyncClient:
        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST" or self.launch["type"] == "sse":
                self._refusal = f"it answered HTTP {response.status_code}" if response.is_error else ""

        # The library reads its proxy and certificate settings from the environment, as it builds a client.
        for name in NETWORK_SETTINGS:
            os.environ.pop(name, None)
        os.environ.update(self.launch["env"])
        return httpx2.AsyncClient(
            headers=self.launch.get("headers"),
            timeout=httpx2.Timeout(limits.START_SECONDS, read=None),
            event_hooks={"response": [note_status]},
        )

    @contextmanager
    def _tap(self) -> Iterator[TextIO]:
        """A stderr for the server. Its end is kept in memory to explain a failure, and is never stored."""
        source, sink = os.pipe()
        os.set_blocking(source, False)

        def drain() -> None:
            with suppress(BlockingIOError):
                self._stderr = (self._stderr + os.read(source, 1 << 16))[-_STDERR_BYTES:]

        loop = asyncio.get_running_loop()
        loop.add_reader(source, drain)
        try:
            with open(sink, "w") as errlog:
                yield errlog
        finally:
            loop.remove_reader(source)
            drain()
            os.close(source)

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification) and self._on_tools_changed:
            self._on_tools_changed(self.id)

    def _describe(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._refusal:
            return f"{self._refusal} ({error})" if type(error) is MCPError else self._refusal
        if isinstance(error, OSError) and error.filename:
            return f"{error.filename}: {error.strerror}"
        if isinstance(error, ConnectionClosedError):
            return "it closed the connection"
        if isinstance(error, ValidationError):
            fault = error.errors()[0]
            return f"its answer is not valid MCP ({'.'.join(map(str, fault['loc']))}: {fault['msg']})"
        return str(error) or type(error).__name__

    def _unreachable(self, what: str, next_step: str) -> Unreachable:
        # A buffer that has overflowed starts in mid-line, perhaps in mid-secret.
        lines = self._stderr.decode(errors="replace").split("\n")[len(self._stderr) == _STDERR_BYTES :]
        last = [self._scrub(line)[:300] for line in lines if line.strip()][-12:]
        said = "\n  ".join([" Its last output:", *last]) if last else ""
        return Unreachable(f"Server {self.id} {self._scrub(what)}. {next_step}{said}", "backend_unavailable")

    def _scrub(self, text: str) -> str:
        return scrub(text, self.launch["hidden"])

    async def _connected(self) -> ClientSession:
        await self._settled.wait()
        if self._session is None or self.ended:
            where = "command" if self.launch["type"] == "stdio" else "URL"
            problem = (self._problem or "it was closed").rstrip(".")
            raise self._unreachable(f"is unavailable: {problem}", f"Check its {where} in `gears hub status`.")
        return self._session

    async def is_alive(self) -> bool:
        """Whether a call can be sent. A remote server may have restarted, or dropped the session, unseen."""
        session = self._session
        quiet = time.monotonic() - self._heard_at > 1
        if (
            session
            and session.initialize_result
            and self.launch["type"] == "http"
            and quiet
            and not self.ended
        ):
            # A refusal ends the connection. Silence does not: the server may be busy with another call.
            with suppress(GearsError), anyio.move_on_after(2):
                await self._ask(session.send_ping(), "a ping")
        return not self.ended

    async def list_tools(self) -> list[Json]:
        session = await self._connected()
        tools: list[Json] = []
        cursor = None
        with anyio.move_on_after(limits.LIST_SECONDS):
            while True:
                params = types.PaginatedRequestParams(cursor=cursor) if cursor else None
                request = types.ListToolsRequest(params=params)
                page = await self._ask(session.send_request(request, _UNALTERED), "the request for its tools")
                tools += page["tools"]
                if not (cursor := page.get("nextCursor")):
                    return tools
        raise self._unreachable(f"did not list its tools within {limits.LIST_SECONDS} s", "Try again.")

    async def call(
        self, tool: str, arguments: Json, timeout: float, progress: ProgressFnT | None = None
    ) -> Json:
        """The result as the server sent it. The call is sent once, whatever happens."""
        session = await self._connected()
        log.debug("calling %s on %s", tool, self.id)
        request = types.CallToolRequest(params=types.CallToolRequestParams(name=tool, arguments=arguments))
        try:
            reply = session.send_request(request, _UNALTERED, timeout, progress_callback=progress)
            result: Json = await self._ask(reply, f"the call of {tool}")
        except RequestTimeoutError:
            raise GearsError(
                "timeout",
                f"{tool} on server {self.id} did not finish within {timeout:g} s. It was asked to stop, but "
                "may have taken effect. `gears hub call --timeout SECONDS` waits longer.",
            ) from None
        if "content" not in result:
            raise GearsError("unsupported", f"{tool} asks for input in mid-call, which the hub cannot give.")
        return result

    async def _ask(self, reply: Awaitable[Any], what: str) -> Any:
        try:
            return await reply
        except RequestTimeoutError:
            raise
        except (MCPError, ValidationError) as error:
            # An HTTP error may mean a lost session, unless it only wraps a complaint about this request.
            about_request = getattr(error, "code", 0) in (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)
            closed = isinstance(error, ConnectionClosedError | SessionNotFoundError)
            if closed or (self._refusal and not about_request):
                self.end()
                raise self._unreachable(
                    f"was lost during {what}: {self._describe(error)}",
                    "The request was not repeated, and may have taken effect. The next one reconnects.",
                ) from None
            cause = self._scrub(self._describe(error)).rstrip(".")
            if isinstance(error, ValidationError):
                message = f"Server {self.id} failed {what}: {cause}. Update it, or tell its makers."
                raise GearsError("backend_error", message) from None
            raise GearsError(
                "backend_error", f"Server {self.id} refused {what}: {cause}. See `gears hub tools {self.id}`."
            ) from None
        finally:
            self._heard_at = time.monotonic()
