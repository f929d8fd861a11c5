"""Listening for the server's news. It only makes sync fast: the poll is what makes it right."""

import base64
import contextlib
import http.client
import threading
from collections.abc import Callable
from typing import NamedTuple

from gears_local.store.replica import Replica
from gears_local.sync.http import Server
from gears_schemas import wire
from gears_schemas.errors import GearsError

SILENCE_SECONDS = 2.5 * wire.HEARTBEAT_SECONDS
_LONGEST_PAUSE = 5.0
_LONGEST_LINE = 2 * wire.STREAMED_BYTES


class News(NamedTuple):
    length: int  # of the server's log
    page: bytes = b""  # in base64, the last ops of that log, if they are few


def listen(
    connect: Callable[[], Server | None], tell: Callable[[News | None], None], stop: threading.Event
) -> None:
    """Tell whatever the server announces, and None on each new connection."""
    pause = 0.1
    while not stop.is_set():
        with contextlib.suppress(GearsError, OSError, ValueError, http.client.HTTPException):
            if server := connect():
                server.timeout = SILENCE_SECONDS
                with (
                    contextlib.closing(server),
                    server.open("GET", "/v1/events?pages=1", "text/event-stream") as events,
                ):
                    tell(None)
                    while (line := events.readline(_LONGEST_LINE)) and not stop.is_set():
                        if line.startswith(b"data:"):
                            length, _, page = line[5:].strip().partition(b" ")
                            tell(News(int(length), page))
                            pause = 0.1
        stop.wait(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)


def take_pages(replica: Replica, pages: list[bytes]) -> None:
    """Store, in one transaction, each of these streamed pages that goes on from the cursor. A pull gets the rest.

    A page may have waited in a buffer for hours, so it says nothing of the server's clock, or of being in sync.
    """
    with replica.write():
        for page in pages:
            try:
                envelope, lines = wire.unpack(base64.b64decode(page))
                end, ops = wire.Cursor.from_json(envelope.get("cursor")), list(map(wire.parse_line, lines))
            except (GearsError, ValueError):
                continue
            here = replica.cursor()
            if here.log == end.log and 0 < end.seq - here.seq <= len(ops):
                ops = ops[here.seq - end.seq :]
                digests = wire.chain(here.digest, (op.id for op in ops))
                if digests[-1] == end.digest:
                    numbers, _ = replica.receive(ops, pending=False)
                    replica.log.extend([numbers[op.id] for op in ops], digests)
