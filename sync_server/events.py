"""Telling open streams that a tenant's log has grown. Nothing depends on an event arriving."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable

from gears_schemas import limits, wire
from gears_schemas.errors import GearsError

_UNKNOWN = -1


class Events:
    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._listeners: dict[str, set[asyncio.Event]] = {}
        self._lengths: dict[str, int] = {}  # as last announced

    def announce(self, account: str, length: int) -> None:
        """Safe from any thread."""
        if self._loop and account in self._listeners and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._wake, account, length)

    def ask_afresh(self) -> None:
        """After announcements may have been missed. Safe from any thread."""
        for account in list(self._listeners):
            self.announce(account, _UNKNOWN)

    def count(self) -> int:
        return sum(map(len, list(self._listeners.values())))

    def _wake(self, account: str, length: int) -> None:
        for listener in self._listeners.get(account, ()):
            self._lengths[account] = length
            listener.set()

    def check_room(self, account: str) -> None:
        if len(self._listeners.get(account, ())) >= limits.STREAMS_PER_TENANT:
            raise GearsError(
                "rate_limited", f"This account has {limits.STREAMS_PER_TENANT} streams open. Close some."
            )

    async def lengths(
        self, account: str, check: Callable[[], Awaitable[int | None]]
    ) -> AsyncGenerator[int, None]:
        """The log's length: now, whenever it grows, and at each heartbeat.

        `check` gives it afresh for the start and the heartbeats, or None once the listener may not hear more.
        """
        self._loop = loop = asyncio.get_running_loop()
        woken = asyncio.Event()
        self._listeners.setdefault(account, set()).add(woken)
        try:
            while (length := await check()) is not None:
                yield length
                heartbeat = loop.time() + wire.HEARTBEAT_SECONDS
                while await _is_set_by(woken, heartbeat):
                    woken.clear()
                    if self._lengths[account] < length:  # news that came late, or a restore
                        break
                    yield (length := self._lengths[account])
        finally:
            self._listeners[account].discard(woken)
            if not self._listeners[account]:
                del self._listeners[account]
                self._lengths.pop(account, None)


async def _is_set_by(event: asyncio.Event, deadline: float) -> bool:
    try:
        async with asyncio.timeout_at(deadline):
            return await event.wait() and asyncio.get_running_loop().time() < deadline
    except TimeoutError:
        return False
