"""How a redact op stands in for the body of its target. It is on the target's entity."""

from gears_schemas.errors import Json
from gears_schemas.merge import text
from gears_schemas.op import REDACT, VERSION, Op


def target_of(op: Op) -> str | None:
    """The id of the op that this one redacts. It is in the header, so it outlives this op's own body."""
    return text(op.head.get("target")) if op.kind == REDACT and op.head["v"] == VERSION else None


def with_stand_ins(ops: list[Op]) -> list[Op]:
    """One entity's sorted ops, each redacted one carrying its latest stand-in in place of its own data."""
    stand_ins: dict[str, Json | None] = {}
    for op in ops:
        if target := target_of(op):
            stand_in = op.data.get("body") if op.data else None
            stand_ins[target] = stand_in if type(stand_in) is dict else stand_ins.get(target)
    if not stand_ins:
        return ops
    return [op._replace(data=stand_ins[op.id]) if op.id in stand_ins else op for op in ops]
