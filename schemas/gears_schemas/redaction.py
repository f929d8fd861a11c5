"""How a redact op stands in for the body of its target. It is on the target's entity."""

from typing import Any

import orjson

from gears_schemas.errors import Json
from gears_schemas.ids import folded
from gears_schemas.merge import text
from gears_schemas.op import REDACT, VERSION, Op

MARK = "[redacted]"
FILLER = b"REDACTED"
SCRUBBED = "scrubbed"  # the field that marks a chunk which a redaction made

_STRUCTURAL = frozenset(
    (
        *("nonce", "type", "state", "kind", "closed", "provisional", "prefix"),
        *("to", "card", "assignee", "parent", "replyTo", "promotedTo", "claim", "answers", "ends"),
        *("revision", "parents", "hash", "chunk", "chunks", "definition"),
    )
)


def target_of(op: Op) -> str | None:
    """The id of the op that this one redacts. It is in the header, so it outlives this op's own body."""
    return text(op.head.get("target")) if op.kind == REDACT and op.head["v"] == VERSION else None


def is_part_of_one(op: Op) -> bool:
    """Whether a redaction wrote this op."""
    return op.kind in (REDACT, "chunk.successor") or (
        op.kind == "chunk.create" and SCRUBBED in (op.data or ())
    )


def with_stand_ins(ops: list[Op]) -> list[Op]:
    """One entity's sorted ops, each redacted one carrying its latest stand-in in place of its own data."""
    redactions = [(op, target) for op in ops if (target := target_of(op))]
    if not redactions:
        return ops
    stand_ins: dict[str, Json | None] = {target: None for _, target in redactions}
    for op, target in redactions:
        # A redact op that is redacted in turn gives nothing, whether or not its body is dropped yet.
        if op.data and op.id not in stand_ins and type(op.data.get("body")) is dict:
            stand_ins[target] = op.data["body"]
    return [op._replace(data=stand_ins[op.id]) if op.id in stand_ins else op for op in ops]


def scrubbed(value: Any, secret: str, field: str = "") -> Any:
    """An op's data without the secret. Ids and fixed words are left, so that the op still means the same."""
    if field in _STRUCTURAL:
        return value
    if isinstance(value, str):
        return value.replace(secret, MARK)
    if isinstance(value, list):
        return [scrubbed(item, secret, "*") for item in value]
    if not isinstance(value, dict):
        return value
    return {
        _scrubbed_path(name, secret, field): scrubbed(inner, secret, "*" if field else name)
        for name, inner in value.items()
    }


def _scrubbed_path(path: str, secret: str, field: str) -> str:
    if field:
        return str(scrubbed(path, secret, "*"))
    area, slash, rest = path.partition("/")
    if area == "labels":  # they are stored in one letter case
        rest = scrubbed(rest, folded(secret), "*")
    return area + slash + (rest if area == "blockedBy" else scrubbed(rest, secret, "*"))


def filler(length: int) -> bytes:
    """In a file, the secret's bytes are overwritten in place. Letters keep JSON, YAML and offsets valid."""
    return (FILLER * (length // len(FILLER) + 1))[:length]


def fitted(data: Json, room: int) -> Json:
    """The data, cut to this many bytes from its largest fields. A mark can be longer than its secret."""
    while (excess := len(orjson.dumps(data)) - room) > 0:
        largest = max((len(orjson.dumps(value)), field) for field, value in data.items())[1]
        value, data = data[largest], dict(data)
        if isinstance(value, str) and len(value) > len(MARK):
            data[largest] = value[: -excess - len(MARK)] + MARK
        else:
            del data[largest]
    return data
