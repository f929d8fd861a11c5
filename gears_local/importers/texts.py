"""Writing days as log entries, and threads as desk items."""

from gears_local.importers.records import Day, Item
from gears_local.importers.run import Run, as_newer, digest_of, item_ids
from gears_local.verbs.context import present
from gears_schemas import ids

_ENTRY_GAP = 1000  # microseconds, which keeps a day's entries in the order of its file


def write_day(run: Run, day: Day) -> None:
    project = run.ctx.one_project().id
    parts = item_ids([f"{kind}\0{text}" for kind, text in day.entries])
    entry_ids = [ids.derived(ids.ENTRY, project, ids.folded(day.ref), part) for part in parts]
    run.ctx.replica.views.load(entry_ids)
    ops = [
        run.op("entry.create", id, {"kind": kind, "text": text, "at": day.start + place * _ENTRY_GAP})
        for place, (id, (kind, text)) in enumerate(zip(entry_ids, day.entries, strict=True))
        if run.ctx.replica.entity(id).created is None
    ]
    run.store(ops)
    run.count("days", existed=len(ops) < len(entry_ids) or not ops, changed=bool(ops))
    run.kinds["entries"] += len(entry_ids)


def write_item(run: Run, item: Item) -> None:
    entity = run.ctx.replica.entity(ids.derived(ids.DESK, run.ctx.one_project().id, item.identity))
    existed = entity.created is not None
    opening, *thread = item.thread
    closing = {"ask": "answer", "work": "done"}[item.type] if item.closed else None
    fields = present(type=item.type, text=opening.text, at=opening.at, closed=closing)
    digest = digest_of(fields)
    ops = []
    if digest != entity.base.get("digest"):
        ops.append(run.op("desk.create", entity.id, as_newer(entity, fields, digest)))
    ops += run.new_notes(item.ref, entity, thread, opening.at)
    run.store(ops)
    run.count("desk", existed, bool(ops))
