"""Comments on a card and the thread of a desk item: lists that only grow."""

from gears_local.verbs.context import Context, present
from gears_schemas import times
from gears_schemas.errors import Json
from gears_schemas.merge import Entity, moment, text


def notes_json(ctx: Context, entity: Entity, kind: str) -> list[Json]:
    """Oldest first. Imported notes that share a `source` are one note."""
    if "notes" not in entity.extra:
        return []
    notes: dict[str, tuple[int, Json]] = {}
    for op in ctx.replica.log.history(entity.id, kind):
        if op.data is not None:
            at = moment(op.data.get("at"), op.stamp)
            author = text(op.data.get("author")) or ctx.label(op.head.get("agent"))
            note = present(id=op.id, agent=author, text=text(op.data.get("text"), ""), at=times.iso(at))
            notes.setdefault(text(op.data.get("source"), op.id), (at, note))
    return [note for _, note in sorted(notes.values(), key=lambda timed: timed[0])]
