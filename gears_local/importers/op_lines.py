"""An op as one line of JSON, from which its exact bytes come back."""

from collections.abc import Iterator
from pathlib import Path

import orjson

from gears_schemas import limits
from gears_schemas.errors import GearsError
from gears_schemas.op import Op, unseal

_LONGEST_LINE = 8 * limits.OP_BYTES  # room for every byte to be escaped


def op_line(id: str, header: bytes, body: bytes) -> bytes:
    line = {"id": id, "header": _embedded(header), "body": _embedded(body)}
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


def _embedded(part: bytes) -> object:
    """As an object, which other tools can query; as text, where an object would not give the same bytes."""
    is_plain = part[:1] == b"{" and orjson.dumps(orjson.loads(part)) == part
    return orjson.Fragment(part) if is_plain else part.decode()


def read_ops(file: Path) -> Iterator[tuple[int, Op | None]]:
    """Each line's number and its op, or None where the line does not match its own hash."""
    with file.open("rb") as lines:
        for number, line in enumerate(iter(lambda: lines.readline(_LONGEST_LINE), b""), 1):
            if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                yield number, _op_of(line)


def _op_of(line: bytes) -> Op | None:
    try:
        found = orjson.loads(line)
        parts = (found["header"], found["body"])
        op = unseal(*(part.encode() if isinstance(part, str) else orjson.dumps(part) for part in parts))
        return op if op.id == found["id"] else None
    except (ValueError, KeyError, TypeError, GearsError):
        return None
