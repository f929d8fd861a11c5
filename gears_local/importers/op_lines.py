"""An op as one line of JSON, from which its exact bytes come back."""

from collections.abc import Iterator
from pathlib import Path

import orjson

from gears_schemas import limits
from gears_schemas.errors import GearsError
from gears_schemas.op import Op, unseal

_LONGEST_LINE = 8 * limits.OP_BYTES  # room for every byte to be escaped


def op_line(id: str, header: bytes, body: bytes) -> bytes:
    """Header and body are held as text, so that a tool which reformats JSON cannot break their hash."""
    line = {"id": id, "header": header.decode(), "body": body.decode()}
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


def read_ops(file: Path) -> Iterator[tuple[int, Op | None]]:
    """Each line's number and its op, or None where the line does not match its own hash."""
    with file.open("rb") as lines:
        for number, line in enumerate(iter(lambda: lines.readline(_LONGEST_LINE), b""), 1):
            if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                yield number, _op_of(line)


def _op_of(line: bytes) -> Op | None:
    try:
        found = orjson.loads(line)
        op = unseal(str.encode(found["header"]), str.encode(found["body"]))
        return op if op.id == found["id"] else None
    except (ValueError, KeyError, TypeError, GearsError):
        return None
