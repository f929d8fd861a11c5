"""Checking what is already written against shapes: for `shape check`, and for the server's admission."""

from collections.abc import Iterator

from gears_local.store.database import EACH, each
from gears_local.verbs import card_reading, desk
from gears_local.verbs.context import Context, listing
from gears_local.verbs.revisions import content_of, live_versions
from gears_local.verbs.shapes import Shape, named_version
from gears_schemas import folds, names, shapes
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import cards
from gears_schemas.op import VERSION, Op

# These are written as ids and checked as names, and a name may have changed since the write.
_RENAMABLE = ("assignee", "from", "to", "card", "project", "parent", "blockedBy")


def check_shapes(ctx: Context, *, limit: int = 50) -> Json:
    """The open cards and items, and the artifacts, that today's shapes would refuse. They all stay valid."""
    misfits, checked = [], 0
    for ref, name, document in _documents(ctx):
        checked += 1
        if name in shapes.SHAPE_NAMES and (faults := shapes.problems(Shape(ctx, name).schema, document)):
            problems = [{"path": path, "message": message} for path, message in faults]
            misfits.append({"ref": ref, "shape": name, "problems": problems})
    return listing("misfits", misfits[: limit or None], len(misfits)) | {
        "checked": checked,
        "ok": not misfits,
    }


def _documents(ctx: Context) -> Iterator[tuple[str, str, Json]]:
    sql = f"SELECT id FROM cards WHERE project IN {EACH} AND {card_reading.OPEN} ORDER BY at"
    for (id,) in ctx.replica.rows(sql, each(project.id for project in ctx.scope())):
        card = ctx.replica.entity(id)
        document = card_reading.document(ctx, card)
        yield cards.shown_key(card), f"card-{document['type']}", document
    here, values = ctx.in_workspace()
    for (id,) in ctx.replica.rows(f"SELECT id FROM desk WHERE open AND {here} ORDER BY at", *values):
        item = ctx.replica.entity(id)
        yield id, f"desk-{item.get('type')}", desk.document(ctx, item.fields(), item.born("agent"))
    for id, name in ctx.replica.rows(
        "SELECT id, name FROM artifacts WHERE workspace = ? ORDER BY name", ctx.workspace
    ):
        kind = names.artifact_type(name)
        if kind in shapes.SHAPE_NAMES and (kind not in ("free", "index") or Shape(ctx, kind).heads):
            yield name, kind, shapes.artifact_document(content_of(ctx, live_versions(ctx, id)[-1]))


def check_create(ctx: Context, op: Op) -> None:
    """Refuse a create that misses the shape that it names. An import names none."""
    version = op.head.get("shape")
    if not version or op.kind not in ("card.create", "desk.create") or op.head["v"] != VERSION or not op.data:
        return
    subject, workspace = op.kind.partition(".")[0], op.head.get("workspace", "")
    name = f"{subject}-{op.data.get('type', 'story')}"
    key = ("named shape", name, workspace, *version)
    if key not in ctx.memo:
        ctx.memo[key] = named_version(ctx, name, workspace, version)
    if ctx.memo[key] is None:
        return
    if subject == "card":
        document = card_reading.document(ctx, folds.fold(op.entity, [op]))
    else:
        document = desk.document(ctx, op.data, op.head.get("agent"))
    faults = [f for f in shapes.problems(ctx.memo[key], document) if f[0].partition(".")[0] not in _RENAMABLE]
    if faults:
        raise GearsError("shape", f"It does not meet the shape {name} that it was written under.", faults)
