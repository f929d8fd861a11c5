"""Listening for the server's news. It only makes sync fast: the poll is what makes it right."""

import contextlib
import http.client
import threading
from collections.abc import Callable

from gears_local.sync.http import Server
from gears_schemas import wire
from gears_schemas.errors import GearsError

SILENCE_SECONDS = 2.5 * wire.HEARTBEAT_SECONDS
_LONGEST_PAUSE = 5.0


def listen(
    connect: Callable[[], Server | None], tell: Callable[[int | None], None], stop: threading.Event
) -> None:
    """Tell the length of the server's log whenever it is announced, and None on each new connection."""
    pause = 0.1
    while not stop.is_set():
        with contextlib.suppress(GearsError, OSError, ValueError, http.client.HTTPException):
            if server := connect():
                server.timeout = SILENCE_SECONDS
                with (
                    contextlib.closing(server),
                    server.open("GET", "/v1/events", "text/event-stream") as events,
                ):
                    tell(None)
                    while (line := events.readline(200)) and not stop.is_set():
                        if line.startswith(b"data:"):
                            tell(int(line[5:]))
                            pause = 0.1
        stop.wait(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)
