"""Writing documents as artifacts, days as log entries, and threads as desk items."""

from gears_local.importers.readers.files import distinct_name
from gears_local.importers.records import Day, Document, Item, Source
from gears_local.importers.run import Run, as_newer, digest_of, item_ids
from gears_local.verbs.context import present
from gears_local.verbs.revisions import live_versions, write_revision
from gears_local.verbs.shapes import Shape
from gears_schemas import ids, markdown, names, shapes
from gears_schemas.errors import Json
from gears_schemas.folds.artifacts import REVISION

_ENTRY_GAP = 1000  # microseconds, which keeps a day's entries in the order of its file


def write_document(run: Run, source: Source, document: Document, taken: set[str]) -> None:
    """A newer file replaces the revision that was last imported, and so conflicts with an edit made since."""
    ctx, name = run.ctx, document.name
    content_hash = ids.content_hash(document.content)
    if ids.folded(name) in taken or _is_anothers(_revisions(run, name), source, document, content_hash):
        name = distinct_name(name, document.ref if ids.folded(name) in taken else source.name)
        run.notes.append((document.ref, f"Another file has the name {document.name}, so this is {name}."))
    taken.add(ids.folded(name))
    revisions = _revisions(run, name)
    is_new = all(revision.get("hash") != content_hash for revision in revisions)
    if is_new:
        last = [revision for revision in revisions if "imported" in revision][-1:]
        replaced = {revision["revision"]: revision.get("hash") for revision in last}
        ctx.part_ways()
        write_revision(ctx, name, document.content, replaced, document.supersedes, source.name)
        if len(live_versions(ctx, ids.artifact_id(ctx.workspace, name))) > 1:
            advice = f"Both are kept: run `gears artifact resolve {name}`."
            run.notes.append((document.ref, f"It differs from what was written in Gears. {advice}"))
    run.count("artifacts", bool(revisions), is_new)
    shape = Shape(ctx, names.artifact_type(name)).schema
    run.kinds["unshaped"] += bool(
        shape and shapes.problems(shape, shapes.artifact_document(document.content))
    )


def _revisions(run: Run, name: str) -> list[Json]:
    history = run.ctx.replica.log.history(ids.artifact_id(run.ctx.workspace, name), REVISION)
    return [op.data for op in history if op.data]


def _is_anothers(revisions: list[Json], source: Source, document: Document, content_hash: str) -> bool:
    """Many folders hold a README.md. One from another folder, with another title, is not a newer state."""
    imported = [revision for revision in revisions if "imported" in revision]
    title = markdown.title_of(document.content[:16384].decode("utf-8-sig", "replace"))[:120]
    return bool(imported) and not any(
        each["imported"] == source.name or each.get("hash") == content_hash or each.get("title") == title
        for each in imported
    )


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
