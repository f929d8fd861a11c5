"""The op: a JSON header and a JSON body, made once and never re-encoded."""

from typing import Any, NamedTuple

import orjson
from blake3 import blake3

from gears_schemas import limits, times
from gears_schemas.errors import GearsError, Json

VERSION = 1
REDACT = "redact"
DROPPED = b"#"  # a redacted body is this mark and the body's hash in hex

_OPTIONAL_TEXTS = ("workspace", "project", "agent", "holder", "txn")
_new = tuple.__new__  # skips the Python-level constructor of a named tuple


class Op(NamedTuple):
    """`head` and `data` are `header` and `body`, parsed. An op whose body was dropped has no data."""

    stamp: int  # stamp and id come first, so that ops sort in the order in which they fold
    id: str
    kind: str
    entity: str
    head: Json
    data: Json | None
    header: bytes
    body: bytes

    @property
    def transaction(self) -> str:
        """A transaction is known by the id of its first op, which the later ones name."""
        named = self.head.get("txn")
        return named if isinstance(named, str) else self.id

    @property
    def replaces(self) -> list[str]:
        named = self.head.get("replaces")
        return named if isinstance(named, list) else []


def op_id(header: bytes, body: bytes) -> str:
    """The id covers the body through its hash, so it can still be checked once the body is dropped."""
    body_hash = bytes.fromhex(body[1:].decode()) if body[:1] == DROPPED else blake3(body).digest()
    return blake3(header + body_hash).hexdigest(16)


def dropped(body: bytes) -> bytes:
    return body if body[:1] == DROPPED else DROPPED + blake3(body).hexdigest().encode()


def seal(head: Json, data: Json) -> Op:
    """Make an op's bytes. `head` has at least v, kind, entity and stamp, and `data` has its nonce."""
    try:
        header, body = orjson.dumps(head), orjson.dumps(data)
    except orjson.JSONEncodeError as error:
        raise GearsError("invalid_input", f"This cannot be stored ({error}). Nothing was written.") from error
    _check_limits(header, body, data)
    return Op(head["stamp"], op_id(header, body), head["kind"], head["entity"], head, data, header, body)


def stored(id: str, header: bytes, body: bytes) -> Op:
    """An op that was checked before it was stored."""
    head = orjson.loads(header)
    data = None if body[:1] == DROPPED else orjson.loads(body)
    return _new(Op, (head["stamp"], id, head["kind"], head["entity"], head, data, header, body))


def unseal(header: bytes, body: bytes) -> Op:
    """Check and parse bytes from elsewhere. Of a newer version, only what every version has is checked."""
    try:
        op = stored(op_id(header, body), header, body)
        head = op.head
        sound = (
            type(op.stamp) is int
            and 0 <= op.stamp <= times.LATEST
            and type(op.kind) is str
            and type(op.entity) is str
            and 1 < len(op.entity) <= 64
            and type(head["v"]) is int
            and (type(op.data) is dict or (body[:1] == DROPPED and len(body) == 65))
            and (head["v"] != VERSION or _has_sound_options(head))
        )
    except (ValueError, KeyError, TypeError):
        sound = False
    if not sound:
        raise GearsError("malformed_op", "The op is not a JSON header and body of the documented form.")
    _check_limits(header, body, op.data)
    return op


def _has_sound_options(head: Json) -> bool:
    for name in _OPTIONAL_TEXTS:
        if type(head.get(name, "")) is not str:
            return False
    for name in ("replaces", "shape"):
        if name in head and (type(head[name]) is not list or any(type(id) is not str for id in head[name])):
            return False
    return True


def _check_limits(header: bytes, body: bytes, data: Json | None) -> None:
    size = len(header) + len(body)
    if size > limits.OP_BYTES:
        raise GearsError(
            "too_large",
            f"This write is {size:,} bytes, and one write holds at most {limits.OP_BYTES:,}. "
            "Save long text as an artifact.",
        )
    if body.count(b"[") + body.count(b"{") > limits.NESTING and too_deep(data):
        raise GearsError("too_deep", f"This write nests more than {limits.NESTING} levels deep. Flatten it.")


def too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return False
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    return True
