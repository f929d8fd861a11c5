"""Warm connections. One is reused only for the same definition, directory and filled environment."""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from gears_local.hub.backends.connection import Connection
from gears_schemas.errors import Json


class _Warm:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.users = 0
        self.used_at = time.monotonic()
        self.timer: asyncio.TimerHandle | None = None


class Pool:
    def __init__(
        self,
        on_closed: Callable[[], None] = lambda: None,
        on_tools_changed: Callable[[str], None] | None = None,
    ) -> None:
        self._on_closed = on_closed
        self._on_tools_changed = on_tools_changed
        self._by_launch: dict[str, _Warm] = {}
        self._open: set[_Warm] = set()  # those that are closing too

    def __len__(self) -> int:
        return len(self._open)

    @asynccontextmanager
    async def use(self, launch: Json, idle: float = math.inf) -> AsyncIterator[Connection]:
        """A live connection, which closes once nobody has used it for `idle` seconds."""
        key = json.dumps(launch, sort_keys=True)
        if warm := self._by_launch.get(key):
            await warm.connection.is_alive()
        warm = self._by_launch.get(key)  # another caller may have replaced it meanwhile
        if not warm or warm.connection.ended:
            warm = self._by_launch[key] = self._start(key, launch)
        warm.users += 1
        if warm.timer:
            warm.timer.cancel()
        try:
            yield warm.connection
        finally:
            warm.users -= 1
            warm.used_at = time.monotonic()
            if not warm.users and self._by_launch.get(key) is not warm:
                warm.connection.end()
            elif not warm.users and idle < math.inf:
                warm.timer = asyncio.get_running_loop().call_later(idle, warm.connection.end)

    def _start(self, key: str, launch: Json) -> _Warm:
        warm = _Warm(Connection(launch, self._on_tools_changed))
        self._open.add(warm)

        def forget(_task: object) -> None:
            self._open.remove(warm)
            if self._by_launch.get(key) is warm:
                del self._by_launch[key]
            self._on_closed()

        warm.connection.task.add_done_callback(forget)
        return warm

    def retire(self, chosen: Callable[[Json], bool]) -> None:
        """Give the chosen backends no more calls, and close each once its running calls are over."""
        for key, warm in list(self._by_launch.items()):
            if chosen(warm.connection.launch):
                del self._by_launch[key]
                if not warm.users:
                    warm.connection.end()

    async def close(self) -> None:
        for warm in self._open:
            warm.connection.end()
        if self._open:
            await asyncio.wait([warm.connection.task for warm in self._open])

    def describe(self) -> list[Json]:
        return [
            {key: warm.connection.launch[key] for key in ("id", "type", "origin", "cwd")}
            | {"idle_seconds": 0 if warm.users else round(time.monotonic() - warm.used_at, 1)}
            for warm in self._by_launch.values()
            if not warm.connection.ended
        ]


async def perform(pool: Pool, request: Json) -> Json:
    """Carry out a `call` or `tools` request from the command line."""
    async with pool.use(request["launch"], request["idle"]) as connection:
        if request["do"] == "tools":
            return {"tools": await connection.list_tools()}
        return await connection.call(request["tool"], request["arguments"], request["timeout"])


def perform_once(request: Json) -> Json:
    async def once() -> Json:
        pool = Pool()
        try:
            return await perform(pool, request)
        finally:
            await pool.close()

    return asyncio.run(once())
