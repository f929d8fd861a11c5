"""Reading an export back: its ops are taken in as a sync would take them."""

from pathlib import Path

from gears_local.importers.export import read_manifest
from gears_local.importers.export_files import OPS
from gears_local.importers.op_lines import read_ops
from gears_local.importers.run import Run
from gears_local.verbs.context import Context
from gears_local.verbs.projects import put_project
from gears_schemas import folds, ids
from gears_schemas.errors import GearsError, Json
from gears_schemas.merge import Entity, text
from gears_schemas.op import REDACT, Op
from gears_schemas.rebinding import Rebinding

_COUNTED = {ids.CARD: "cards", ids.DESK: "desk", ids.ENTRY: "entries", ids.ARTIFACT: "artifacts"}
_PAGE = 2000


class Export:
    def __init__(self, path: Path) -> None:
        file = path / OPS if path.is_dir() else path
        if not file.is_file():
            raise GearsError(
                "not_found", f"{path} holds no {OPS}. Make one with `gears export --format jsonl`."
            )
        self.manifest: Json = read_manifest(file.parent)
        self.ops: list[Op] = []
        self.skipped: list[tuple[str, str]] = []
        for number, op in read_ops(file):
            if op:
                self.ops.append(op)
            else:
                self.skipped.append((f"{file.name}:{number}", "It is not an op, or does not match its hash."))
        if not self.ops:
            raise GearsError("bad_source", f"{file} holds no op of a Gears export.", self.skipped[:5])
        expected = self.manifest.get("counts", {}).get("ops")
        if isinstance(expected, int) and (missing := expected - len(self.ops) - len(self.skipped)) > 0:
            self.skipped.append(
                (file.name, f"It lacks {missing:,} of the {expected:,} ops exported. Copy it again.")
            )


def restore(run: Run, export: Export) -> None:
    ctx = run.ctx
    own = ctx.project
    had_cards = bool(own and ctx.replica.value("SELECT 1 FROM cards WHERE project = ?", own.id))
    ops, home = _under_these_names(ctx, export)
    counted = {op.entity for op in ops if op.entity[-1] in _COUNTED}
    ctx.replica.views.load(counted)
    existed = {id for id in counted if ctx.replica.entity(id).created}
    changed: set[str] = set()
    for start in range(0, len(ops), _PAGE):
        page = ops[start : start + _PAGE]
        changed.update(op.entity for op in ctx.replica.receive(page, ctx.writer.pending)[1])
        run.advance(len(page))
    for id in counted:
        if ctx.replica.entity(id).created:
            run.count(_COUNTED[id[-1]], id in existed, id in changed)

    ctx.forget_names()
    exported = _projects(ops)
    for project in list(ctx.projects.values()):
        if own and project.id == own.id and own.id in exported:
            # An empty project takes the exported one's place. One that has cards keeps its own settings.
            prefix, zone = (text(exported[own.id].get(field)) for field in ("prefix", "timezone"))
            settings = (
                (own.prefix, own.timezone) if had_cards else (prefix or own.prefix, zone or own.timezone)
            )
            put_project(ctx, project.name, settings[0], own.workspace_name, settings[1])
        elif home and project.workspace == ids.named(ids.WORKSPACE, home):
            put_project(ctx, project.name, project.prefix, ctx.caller.workspace, project.timezone)


def _projects(ops: list[Op]) -> dict[str, Entity]:
    by_project: dict[str, list[Op]] = {}
    for op in ops:
        if op.entity[-1] == ids.PROJECT:
            by_project.setdefault(op.entity, []).append(op)
    return {id: folds.fold(id, found) for id, found in by_project.items()}


def _under_these_names(ctx: Context, export: Export) -> tuple[list[Op], str | None]:
    """The ops, with the exported project and workspace renamed to these; and that workspace's old name.

    Where the names agree, or this record already holds the exported project, no byte changes.
    """
    projects = _projects(export.ops)
    here = ctx.project.id if ctx.project else ""
    named = ids.named(ids.PROJECT, text(export.manifest.get("project"), ""))
    only = next(iter(projects)) if len(projects) == 1 else ""
    chosen = next((projects[id] for id in (here, named, only) if id in projects), None)
    if ctx.project and chosen is None:
        known = ", ".join(sorted(text(project.get("name"), "?") for project in projects.values()))
        raise GearsError(
            "project_needed",
            f"The export holds the projects {known or 'of no name'}. Import it at a root (`gears init "
            "--workspace NAME`), or in a folder bound to one of them (`gears init --project NAME`).",
        )
    old = text(chosen.get("name"), "") if chosen else ""
    home = text(chosen.get("workspace") if chosen else export.manifest.get("workspace"), old)
    new = ctx.project.name if ctx.project else old
    is_same = ids.folded(old) == ids.folded(new) and ids.named(ids.WORKSPACE, home) == ctx.workspace
    is_held = ctx.replica.log.numbers(op for op in export.ops if op.entity in projects).keys() & {
        op.id for op in export.ops if op.entity in projects
    }
    if is_same or is_held or not home:
        return export.ops, None
    rebinding = Rebinding(old, new, home, ctx.caller.workspace)
    ordered = sorted(export.ops)  # so that each op comes after those that it names
    try:
        for op in ordered:
            if op.kind == REDACT:
                rebinding.learn(op)
        return [rebinding.rewrite(op) for op in ordered], home
    except (KeyError, TypeError, AttributeError) as error:
        advice = f"Import it into a project of its own name: `gears init --project {old}`."
        raise GearsError("bad_source", f"An op of the export cannot be renamed. {advice}") from error
