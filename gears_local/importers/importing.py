"""`gears import`: read a source, then write it in one transaction."""

import contextlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from gears_local.importers import texts
from gears_local.importers.artifacts import write_documents
from gears_local.importers.cards import write_cards
from gears_local.importers.old_tree import MOVED_TO, OldTree
from gears_local.importers.readers import backlog, beads, documents, gears_v2
from gears_local.importers.records import Day, Document, Item, Source
from gears_local.importers.restore import Export, restore
from gears_local.importers.run import Progress, Run
from gears_local.verbs.context import Context
from gears_local.workspace import Workspace, joining
from gears_local.workspace.binding_file import write_binding
from gears_local.workspace.place import BINDING_FILE, project_folder
from gears_schemas.errors import GearsError, Json


class _RolledBack(Exception):
    """A dry run does all that an import does, and then takes it back."""


def import_source(
    workspace: Workspace, format: str, path: Path, dry_run: bool = False, progress: Progress = lambda *_: None
) -> Json:
    if not path.exists():
        raise GearsError("not_found", f"There is no {path}. Check the path.")
    with workspace.folder.lock:
        if format == "gears":
            return _import_export(workspace, Export(path), dry_run, progress)
        source, tree = _read(workspace, format, path)
        if not source.records and not source.deleted:
            message = f"{path} holds nothing to import as {format}. Check the path and the format."
            raise GearsError("bad_source", message, source.skipped[:10])
        in_place = tree if tree and tree.is_in_place else None
        has_files = not dry_run and any(isinstance(record, Document) for record in source.records)
        if has_files and not in_place:
            workspace.folder.run(write=False)  # so that a hand edit is known before its file is written
        result = _transact(workspace, dry_run, lambda ctx: _write(ctx, source, progress))
        if in_place and not dry_run and (moved := in_place.move_aside()):
            result |= {"moved": moved, "movedTo": str(in_place.folder / MOVED_TO)}
        if has_files:
            workspace.folder.run()
        return result


def _read(workspace: Workspace, format: str, path: Path) -> tuple[Source, OldTree | None]:
    with workspace.reading() as ctx:
        now = ctx.now
        zone = ctx.zone if format in ("adr", "notes") else ctx.one_project().zone
    if format == "gears-v2":
        tree = OldTree(workspace, path)
        gears_v2.read(tree.files(), zone, tree.source)
        return tree.source, tree
    readers: dict[str, Callable[[Path], Source]] = {
        "beads": lambda path: beads.read(path, now),
        "backlog": backlog.read,
        "adr": documents.read_decisions,
        "notes": documents.read_notes,
    }
    return readers[format](path), None


def _transact(workspace: Workspace, dry_run: bool, write: Callable[[Context], Json]) -> Json:
    with contextlib.suppress(_RolledBack), workspace.transaction() as ctx:
        result = write(ctx)
        if dry_run:
            result["dryRun"] = True
            raise _RolledBack
    return result


def _write(ctx: Context, source: Source, progress: Progress) -> Json:
    run = Run(ctx, len(source.records) + len(source.deleted), progress)
    run.skipped += source.skipped
    run.notes += source.notes
    differences = write_cards(run, source)
    write_documents(run, source)
    for record in run.each([each for each in source.records if isinstance(each, Day | Item)]):
        if isinstance(record, Day):
            texts.write_day(run, record)
        else:
            texts.write_item(run, record)
    return run.summary() | {"mapping": _mapping(source.mapping), "readyDifferences": differences}


def _mapping(counted: Counter[tuple[str, str, str]]) -> list[Json]:
    ordered = sorted(counted.most_common(), key=lambda row: ("state", "type", "priority").index(row[0][0]))
    return [{"field": field, "from": theirs, "to": ours, "count": n} for (field, theirs, ours), n in ordered]


def _import_export(workspace: Workspace, export: Export, dry_run: bool, progress: Progress) -> Json:
    def write(ctx: Context) -> Json:
        run = Run(ctx, len(export.ops), progress)
        run.skipped += export.skipped
        restore(run, export)
        return run.summary()

    if dry_run:
        return _transact(workspace, True, write)
    workspace.folder.run(write=False)
    result = _transact(workspace, False, write)
    workspace.folder.run()
    top = project_folder(workspace.place.start)
    if workspace.caller.project and (top / BINDING_FILE).is_file():
        write_binding(top, joining.binding_of(workspace, workspace.caller.project))
    return result
