"""Telling open streams that a tenant's log has grown. Nothing depends on an event arriving."""

import asyncio
import base64
from collections import Counter, deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection
from contextlib import suppress

from gears_schemas import limits, wire
from gears_schemas.errors import GearsError
from gears_schemas.wire import Cursor

_UNKNOWN = -1
_MOST_WAITING = 64  # pages for one stream; a device that misses one pulls

# Reads about `wire.STREAMED_BYTES` of the log after a place: where that ends, and its lines.
Tail = Callable[[int], tuple[Cursor, list[bytes]]]
# The same, and the devices that may read them: as of then or later, so that no op outruns a revocation.
TailAndReaders = Callable[[int], tuple[Cursor, list[bytes], Collection[str]]]


class Listener:
    """With `device`, it is also handed the ops themselves, for as long as that device may read them."""

    def __init__(self, device: str | None = None) -> None:
        self.device = device
        self.woken = asyncio.Event()
        self.pages: deque[tuple[int, bytes]] = deque(maxlen=_MOST_WAITING)  # the log's length, and base64


class Events:
    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._listeners: dict[str, set[Listener]] = {}
        self._readers: Counter[str] = Counter()  # of each account, the listeners that take pages
        self._lengths: dict[str, int] = {}  # as last announced

    def announce(self, account: str, length: int, tail: TailAndReaders | None = None) -> None:
        """Safe from any thread. With `tail` it may ask the database, so it must be off the event loop."""
        if not (self._loop and account in self._listeners and not self._loop.is_closed()):
            return
        page, readers = b"", frozenset[str]()
        known = self._lengths.get(account, _UNKNOWN)
        if tail and self._readers[account] and 0 <= known < length <= known + wire.STREAMED_OPS:
            with suppress(GearsError):  # the write stands, and the length alone makes a device pull it
                end, lines, devices = tail(known)
                if end.seq == length and sum(map(len, lines)) <= wire.STREAMED_BYTES:
                    readers = frozenset(devices)
                    page = base64.b64encode(wire.pack(lambda _: {"cursor": end.to_json()}, lines)[0])
        self._loop.call_soon_threadsafe(self._wake, account, length, page, readers)

    def ask_afresh(self) -> None:
        """After announcements may have been missed. Safe from any thread."""
        for account in list(self._listeners):
            self.announce(account, _UNKNOWN)

    def count(self) -> int:
        return sum(map(len, list(self._listeners.values())))

    def _wake(self, account: str, length: int, page: bytes, readers: frozenset[str]) -> None:
        if (
            account in self._listeners
        ):  # a length that falls came late, or after a restore: only a check can tell
            self._lengths[account] = length if length >= self._lengths.get(account, 0) else _UNKNOWN
        for listener in self._listeners.get(account, ()):
            if listener.device in readers:
                listener.pages.append((length, page))
            listener.woken.set()

    def check_room(self, account: str) -> None:
        if len(self._listeners.get(account, ())) >= limits.STREAMS_PER_TENANT:
            raise GearsError(
                "rate_limited", f"This account has {limits.STREAMS_PER_TENANT} streams open. Close some."
            )

    async def lengths(
        self, account: str, check: Callable[[], Awaitable[int | None]], listener: Listener | None = None
    ) -> AsyncGenerator[int, None]:
        """The log's length: now, whenever it grows, and at each heartbeat.

        `check` gives it afresh for the start and the heartbeats, or None once the listener may not hear more.
        """
        self._loop = loop = asyncio.get_running_loop()
        listener = listener or Listener()
        self._listeners.setdefault(account, set()).add(listener)
        if listener.device:
            self._readers[account] += 1
        try:
            while (length := await check()) is not None:
                if not listener.woken.is_set():
                    self._lengths[account] = length  # where the next page starts
                yield length
                heartbeat = loop.time() + wire.HEARTBEAT_SECONDS
                while await _is_set_by(listener.woken, heartbeat):
                    listener.woken.clear()
                    if self._lengths[account] < length:  # news that came late, or a restore
                        break
                    yield (length := self._lengths[account])
        finally:
            if listener.device:
                self._readers[account] -= 1
            self._listeners[account].discard(listener)
            if not self._listeners[account]:
                del self._listeners[account], self._readers[account]
                self._lengths.pop(account, None)


async def _is_set_by(event: asyncio.Event, deadline: float) -> bool:
    try:
        async with asyncio.timeout_at(deadline):
            return await event.wait() and asyncio.get_running_loop().time() < deadline
    except TimeoutError:
        return False
