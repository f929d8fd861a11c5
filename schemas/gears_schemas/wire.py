"""Pages and cursors: what a device and a server say to each other. `docs/protocol.md` describes them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import orjson
from blake3 import blake3

from gears_schemas import limits
from gears_schemas.errors import GearsError, Json
from gears_schemas.op import Op, unseal

VERSION = 1
CONTENT_TYPE = "application/x-gears-page"
PLAIN_TARGET = 3 * limits.MB  # ordinary ops of this size pack to a little under one page
HEARTBEAT_SECONDS = 10  # at most this long between events on a stream
STREAMED_OPS, STREAMED_BYTES = 64, 64 * limits.KB  # a log that grows by more is announced without its ops
ECHO = b"="  # then an index: "the op that you sent in that place"
_CHECK = 6  # hex digits of the id that travel with an op, to catch bytes that rotted on a disk


class Cursor(NamedTuple):
    """A place in a tenant's log. The digest covers every op up to it, and their order."""

    log: str = ""
    seq: int = 0
    digest: bytes = b""

    def to_json(self) -> Json:
        return {"log": self.log, "seq": self.seq, "digest": self.digest.hex()}

    @classmethod
    def from_json(cls, value: Any) -> "Cursor":
        try:
            cursor = cls(value["log"], value["seq"], bytes.fromhex(value["digest"]))
            if type(cursor.log) is str and type(cursor.seq) is int and 0 <= cursor.seq < 2**62:
                return cursor
        except (KeyError, TypeError, ValueError):
            pass
        raise GearsError("malformed_page", "A cursor needs a log, a seq and a hex digest.")


def chain(digest: bytes, op_ids: Iterable[str]) -> list[bytes]:
    """The log's digest after each of these ops in turn."""
    digests = []
    for id in op_ids:
        digest = blake3(digest + id.encode()).digest(16)
        digests.append(digest)
    return digests


def line(id: str, header: bytes, body: bytes) -> bytes:
    """Compact JSON holds no raw tab or newline, so these frame it whatever the text says."""
    return b"\t".join((id[:_CHECK].encode(), header, body))


def parse_line(raw: bytes) -> Op:
    parts = raw.split(b"\t")
    if len(parts) != 3:
        raise GearsError("malformed_op", "An op's line needs a check, a header and a body, between tabs.")
    op = unseal(parts[1], parts[2])
    if op.id[:_CHECK].encode() != parts[0]:
        raise GearsError("bad_hash", "The op's bytes do not match its id. Run `gears verify`.")
    return op


def pack(
    envelope: Callable[[int], Json], lines: Sequence[bytes], limit: int = limits.PAGE_BYTES
) -> tuple[bytes, int]:
    """A page of as many lines as fit the limit, but at least one, and how many that is."""
    import zstandard

    compressor = zstandard.ZstdCompressor(level=3, write_checksum=True)
    count = len(lines)
    while True:
        page = compressor.compress(
            b"\n".join((orjson.dumps({"v": VERSION} | envelope(count)), *lines[:count]))
        )
        if len(page) <= limit or count <= 1:
            return page, count
        count = max(1, min(count - 1, count * limit * 19 // (len(page) * 20)))


def unpack(page: bytes, reader: str = "this device", writer: str = "the server") -> tuple[Json, list[bytes]]:
    import zstandard

    try:
        # The frame states its size and the library holds it to that, so a bomb is refused unopened.
        if not 0 < zstandard.frame_content_size(page) <= limits.PAGE_PLAIN_BYTES:
            raise GearsError(
                "too_large", f"A page must state a size of at most {limits.PAGE_PLAIN_BYTES:,} bytes."
            )
        plain = zstandard.ZstdDecompressor().decompress(page, allow_extra_data=False)
        first, *lines = plain.split(b"\n", limits.PAGE_OPS + 1)
        envelope = orjson.loads(first)
        version = envelope["v"]
        behind = reader if version > VERSION else writer
    except (zstandard.ZstdError, ValueError, KeyError, TypeError) as error:
        raise GearsError("malformed_page", "The body is not a Gears page.") from error
    if version != VERSION:
        raise GearsError(
            "version",
            f"The protocol's version is {version} on {writer} and {VERSION} on {reader}. Upgrade Gears on {behind}.",
        )
    if len(lines) > limits.PAGE_OPS:
        raise GearsError("too_large", f"A page holds at most {limits.PAGE_OPS:,} ops.")
    return envelope, lines
