"""What the server refused: listing it, offering it again, or giving it up."""

from pathlib import Path

import orjson

from gears_local.store.database import EACH, each
from gears_local.system.files import write_atomically
from gears_local.verbs.context import Context, listing
from gears_local.verbs.history import event_json
from gears_local.verbs.stand_ins import version_in
from gears_schemas.errors import GearsError, Json
from gears_schemas.op import REDACT, Op, stored
from gears_schemas.parking import Refused
from gears_schemas.redaction import is_part_of_one


def list_parked(ctx: Context, limit: int = 50) -> Json:
    parked = ctx.replica.log.parked()
    shown = [
        event_json(ctx, op) | {"code": code, "reason": why} for _, op, code, why in parked[: limit or None]
    ]
    return listing("parked", shown, len(parked))


def _chosen(ctx: Context, op_ids: list[str]) -> dict[int, Op]:
    """The parked ops that these ids begin, or all, with those that depend on them; by number."""
    parked = {n: op for n, op, _, _ in ctx.replica.log.parked()}
    if not op_ids:
        return parked
    named = []
    for start in op_ids:
        found = [op for op in parked.values() if len(start) >= 4 and op.id.startswith(start.lower())]
        if len(found) != 1:
            raise GearsError(
                "not_found", f"{start!r} is not the id of one parked op. See `gears parked list`."
            )
        named += found
    fallen = Refused(named).dependants(list(parked.values()))
    return {n: op for n, op in parked.items() if op.id in fallen}


def retry(ctx: Context, op_ids: list[str]) -> Json:
    chosen = _chosen(ctx, op_ids)
    for n, op in chosen.items():
        ctx.replica.log.unpark(n, op.kind)
    return {"retried": len(chosen)}


def _unsent_dependants(ctx: Context, refused: list[Op]) -> dict[int, Op]:
    """The next sync would park these. Left behind by a drop, they would be sent without what they need."""
    rows = (
        ctx.replica.db.rows("SELECT n, id, header, body FROM pending JOIN ops USING (n)") if refused else []
    )
    unsent = {n: stored(*raw) for n, *raw in rows}
    fallen = Refused(refused).dependants(list(unsent.values()))
    return {n: op for n, op in unsent.items() if op.id in fallen}


def _chunks_of_stand_ins(ctx: Context, leaving: set[str]) -> set[str]:
    """An op without its body was not parked with its chunks, and so would outlive them."""
    rows = ctx.replica.db.rows("SELECT id, header, body FROM ops WHERE kind = ?", REDACT) if leaving else []
    versions = filter(None, (version_in(stored(*row)) for row in rows))
    return {chunk for version in versions if version.target not in leaving for chunk in version.chunks}


def drop(ctx: Context, op_ids: list[str], folder: Path) -> Json:
    """Take parked ops out of this replica, once they are safe in a file."""
    chosen = _chosen(ctx, op_ids)
    chosen |= _unsent_dependants(ctx, list(chosen.values()))
    # A redaction cannot be taken back: the body that it replaced is gone from here, and not from elsewhere.
    needed = _chunks_of_stand_ins(ctx, {op.id for op in chosen.values()})
    chosen = {n: op for n, op in chosen.items() if not (is_part_of_one(op) or op.entity in needed)}
    if not chosen:
        return {"dropped": 0}
    path = folder / f"{next(iter(chosen.values())).id}.jsonl"
    lines = (
        orjson.dumps({"id": op.id, "header": op.head, "body": op.data}) + b"\n" for op in chosen.values()
    )
    write_atomically(path, b"".join(lines), 0o600)
    # Whoever waits for news remembers an op's number, so none is given out again.
    ctx.replica.set("dropped", ctx.replica.log.newest() + 1)
    for table in ("parked", "pending", "ops"):
        ctx.replica.db.run(f"DELETE FROM {table} WHERE n IN {EACH}", each(chosen))
    ctx.replica.rebuild()
    return {"dropped": len(chosen), "file": str(path)}
