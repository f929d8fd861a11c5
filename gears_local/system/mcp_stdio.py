"""What both of Gears' MCP servers need: stdio for both protocol families, tool results and list changes.

Importing this module loads the MCP SDK, which takes about a second, so import it late.
"""

import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import anyio
import orjson
from mcp import types
from mcp.server import NotificationOptions, Server
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from gears_local.system.files import is_pipe
from gears_schemas.errors import GearsError, Json

_LAST_REPLIES_SECONDS = 1


def text_result(text: str, structured: Json | None = None, *, is_error: bool = False) -> types.CallToolResult:
    """A tool's result. Most clients show the model only one of the two forms, so each must be complete."""
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=structured, is_error=is_error
    )


def error_result(error: GearsError, *, structured: bool = True) -> types.CallToolResult:
    """A refusal that the model can act on. A tool with an output schema must not send the structured form."""
    return text_result(
        f"Error ({error.code}): {error}", error.to_json() if structured else None, is_error=True
    )


class ToolChanges:
    """Tells a client that the tool list changed. Give `listen` to the server as `on_subscriptions_listen`."""

    def __init__(self) -> None:
        self._bus = InMemorySubscriptionBus()
        self.listen = ListenHandler(self._bus)

    async def announce(self, session: ServerSession) -> None:
        # Each protocol family hears one of these and drops the other.
        await session.send_tool_list_changed()
        await self._bus.publish(ToolsListChanged())


async def serve_stdio(server: Server[Any], *, tools_change: bool = False) -> None:
    """Serve until the client leaves or the task is cancelled. Meanwhile stray prints go to stderr."""
    options = server.create_initialization_options(NotificationOptions(tools_changed=tools_change))
    with _wire() as wire:
        async with stdio_server(wire, wire) as (read, write):
            await server.run(read, write, options)


class _Pipes:
    """Stdin and stdout on the event loop.

    The SDK's own streams cross to a thread three times a call, and a read there cannot be cancelled.
    """

    def __init__(self, source: int, sink: int) -> None:
        self._source = source
        self._sink = sink
        self._unanswered: set[str | int] = set()

    async def __aiter__(self) -> AsyncIterator[str]:
        unfinished = bytearray()
        while True:
            await anyio.wait_readable(self._source)
            chunk = os.read(self._source, 1 << 18)
            unfinished += chunk or b"\n"
            if not chunk or b"\n" in chunk:
                *lines, unfinished = unfinished.split(b"\n")
                for line in filter(bytearray.strip, lines):
                    self._keep_count(line, is_incoming=True)
                    yield line.decode(errors="replace")
            if not chunk:
                break
        # The SDK drops whatever is in flight when stdin ends, which for a script is all that it sent.
        with anyio.move_on_after(_LAST_REPLIES_SECONDS) as patience:
            while owed := len(self._unanswered):
                await anyio.sleep(0.01)
                if len(self._unanswered) < owed:
                    patience.deadline = anyio.current_time() + _LAST_REPLIES_SECONDS

    def _keep_count(self, line: bytearray | bytes, is_incoming: bool) -> None:
        with suppress(orjson.JSONDecodeError):
            match orjson.loads(line):
                case {"method": "notifications/cancelled", "params": {"requestId": str() | int() as id}} if (
                    is_incoming
                ):
                    self._unanswered.discard(id)
                case {"method": method, "id": str() | int() as id}:
                    if is_incoming and method != "subscriptions/listen":
                        self._unanswered.add(id)
                case {"id": str() | int() as id} if not is_incoming:
                    self._unanswered.discard(id)

    async def write(self, text: str) -> None:
        rest = memoryview(line := text.encode())
        while rest:
            try:
                rest = rest[os.write(self._sink, rest) :]
            except BlockingIOError:
                await anyio.wait_writable(self._sink)
            except (BrokenPipeError, ConnectionResetError):
                break  # the client has gone, and the end of stdin will say so
        self._keep_count(line, is_incoming=False)

    async def flush(self) -> None:
        """Nothing is buffered."""


@contextmanager
def _wire() -> Iterator[Any]:
    """Private copies of stdin and stdout, or None where stdin is a file, which an event loop cannot watch."""
    if not is_pipe(0):
        yield None
        return
    sys.stdout.flush()
    source, sink = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    os.set_blocking(sink, not is_pipe(sink))
    try:
        yield _Pipes(source, sink)
    finally:
        sys.stdout.flush()
        os.set_blocking(sink, True)
        for private, standard in ((source, 0), (sink, 1)):
            os.dup2(private, standard)
            os.close(private)
