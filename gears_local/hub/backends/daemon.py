"""The background process that keeps backends warm. It reads no config: each request says what to start.

On each connection it sends a greeting, reads one request and sends one reply, each a line of JSON. Once it
has greeted a caller it stays until that caller has its reply, so a request is never sent into the void.
"""

import asyncio
import json
import os
import signal
import socket
import sys
import time
from contextlib import suppress

from gears_local import __version__
from gears_local.hub import limits
from gears_local.hub.backends.pool import Pool, perform
from gears_schemas.errors import GearsError, Json

_FIRST_CALLER_SECONDS = 10
_LINE_BYTES = 8 * limits.ARGUMENT_BYTES  # escapes can make arguments six times as long


class Daemon:
    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self._path: str = listener.getsockname()
        self._inode = os.stat(self._path).st_ino
        self._pool = Pool(on_closed=self._leave_if_unused)
        self._callers = 0
        self._used_at = time.monotonic()
        self._listening = True
        self._finished = asyncio.Event()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._finished.set)
        loop.call_later(_FIRST_CALLER_SECONDS, self._leave_if_unused)
        self._server = await asyncio.start_unix_server(self._serve, sock=self._listener, limit=_LINE_BYTES)
        await self._finished.wait()
        self._stop_listening()
        await self._pool.close()

    def _stop_listening(self) -> None:
        if self._listening:
            self._listening = False
            # Unlink before closing: while the socket answers, no caller takes it for stale and replaces it.
            with suppress(OSError):
                if os.stat(self._path).st_ino == self._inode:
                    os.unlink(self._path)
            self._server.close()

    def _leave_if_unused(self) -> None:
        if not self._callers and not len(self._pool):
            self._stop_listening()
            self._finished.set()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def send(message: Json) -> None:
            writer.write(json.dumps(message).encode() + b"\n")
            await writer.drain()

        self._callers += 1
        try:
            with suppress(OSError, ValueError):  # the caller left, which is its right
                if not self._listening:
                    return
                await send({"version": __version__, "pid": os.getpid()})
                work = asyncio.create_task(self._reply(json.loads(await reader.readline())))
                hang_up = asyncio.create_task(reader.read(1))
                await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
                hang_up.cancel()
                if not work.cancel():
                    await send(work.result())
                    writer.close()
                    await writer.wait_closed()
        finally:
            writer.close()
            self._callers -= 1
            self._leave_if_unused()

    async def _reply(self, request: Json) -> Json:
        try:
            return {"result": await self._do(request)}
        except GearsError as error:
            return error.to_json() | {"exit_code": error.exit_code}

    async def _do(self, request: Json) -> Json:
        match request["do"]:
            case "status":
                idle = round(time.monotonic() - self._used_at, 1)
                return {"pid": os.getpid(), "idle_seconds": idle, "backends": self._pool.describe()}
            case "close":
                self._pool.retire(lambda launch: [launch["id"], launch["origin"]] == request["server"])
            case "retire":  # every version must keep this request, and the greeting
                self._stop_listening()
                self._pool.retire(lambda _launch: True)
            case "stop":
                self._stop_listening()
                await self._pool.close()
            case _:
                try:
                    return await perform(self._pool, request if self._listening else request | {"idle": 0})
                finally:
                    self._used_at = time.monotonic()
        return {"pid": os.getpid()}


def main() -> None:
    listener = socket.socket(fileno=int(sys.argv[1]))
    listener.set_inheritable(False)
    asyncio.run(Daemon(listener).run())


if __name__ == "__main__":
    main()
