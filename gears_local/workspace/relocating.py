"""`init --join`: moving a project, with its cards, log and files, into another workspace."""

import contextlib
import os
from pathlib import Path

from gears_local.verbs.context import present
from gears_local.verbs.projects import list_projects, prefix_taken, put_project
from gears_local.workspace import credentials, joining, moving, roots
from gears_local.workspace.binding_file import read_binding, write_binding
from gears_local.workspace.init import init_project
from gears_local.workspace.link import server_at
from gears_local.workspace.place import Place, committed_folder, find_place, project_folder
from gears_local.workspace.workspace import Workspace, bound_workspace, open_workspace
from gears_schemas import ids, names
from gears_schemas.errors import GearsError, Json, Unreachable, near
from gears_schemas.op import stored


def join_workspace(folder: Path, name: str, agent: str | None = None) -> Json:
    """Into its root on this machine if there is one; otherwise into the workspace as the server knows it."""
    name = names.checked_label(name, "a workspace")
    with _as_a_project(folder, name, agent) as own:
        project, top = own.caller.project, own.project_top
        assert project and top
        root, kept = roots.find(name, top), None
        if root and root != own.place.root:
            # Under both locks, so that no write falls between the copy and the move.
            with own.folder.lock, own.replica.db.lock:
                _move_to_root(own, Place(root, top, own.place.checkout), project, agent)
                own.close()
                kept = _leave_behind(top, root)
        elif own.place.root == top:
            _move_in_place(own, project, name)
        elif root is None:
            raise GearsError(
                "not_found",
                f"No root on this machine holds {name}. Make one: `gears init --workspace {name}`.",
            )
    with open_workspace(folder, agent=agent) as moved:
        _place_project(moved, project, moved.caller.workspace)
        write_binding(committed_folder(top, moved.place.checkout), joining.binding_of(moved, project))
        try:
            return joining.described(moved, project) | present(sync=moved.sync(), kept=kept)
        except Unreachable as error:
            raise Unreachable(f"The project has moved here. {error.message}", error.code) from error


def _as_a_project(folder: Path, home: str, agent: str | None) -> Workspace:
    """A folder that is no project yet is bound first."""
    if around := bound_workspace(folder, agent):
        if around.caller.project:
            return around
        with around:
            if ids.folded(around.caller.workspace) == ids.folded(home):
                _take_in(around, read_binding(project_folder(folder)).get("project", ""))
    init_project(folder, agent=agent, local=True)
    return open_workspace(folder, agent=agent)


def _take_in(root: Workspace, name: str) -> None:
    """A fresh clone under a root has no replica of its own: its record and files come from the server."""
    with contextlib.suppress(Unreachable):
        root.sync()
    with root.transaction() as ctx:
        project = ctx.projects.get(ids.named(ids.PROJECT, name))
        if project and (source := ids.named(ids.WORKSPACE, project.workspace_name)) != ctx.workspace:
            moving.copy_artifacts(ctx, source)
            put_project(ctx, name, project.prefix, root.caller.workspace, project.timezone)


def _place_project(workspace: Workspace, name: str, home: str) -> None:
    with workspace.transaction() as ctx:
        project = ctx.projects[ids.named(ids.PROJECT, name)]
        put_project(ctx, name, project.prefix, home, project.timezone)


def _move_in_place(own: Workspace, project: str, name: str) -> None:
    with contextlib.suppress(Unreachable):
        if server := server_at(
            own.replica.setting("server") or credentials.latest_url(), *credentials.account_of(own.replica)
        ):
            joining.join(own, server.url)
    with own.reading() as ctx:
        known = {ids.folded(p.workspace_name): p.workspace_name for p in ctx.projects.values()}
    if ids.folded(name) not in known:
        advice = near(name, known.values()) or f" Make its root first: `gears init --workspace {name}`."
        raise GearsError("not_found", f"No workspace named {name} is known here.{advice}")
    _place_project(own, project, known[ids.folded(name)])
    moving.move_folder(own, known[ids.folded(name)])


def _move_to_root(own: Workspace, place: Place, project: str, agent: str | None) -> None:
    own.folder.run()
    with Workspace(place, agent) as root, own.replica.write(), root.transaction() as ctx:
        logs = {one.replica.setting("log") for one in (own, root)} - {None}
        if len(logs) > 1 or (own.replica.setting("has_server") and not root.replica.setting("has_server")):
            raise GearsError(
                "other_server", f"Both must have one server. Run `gears login` in {place.root} first."
            )
        _check_fit(own, project, list_projects(ctx)["projects"])
        for page in own.replica.log.pages():
            ctx.replica.receive([stored(*row[1:]) for row in page])
        ctx.forget_names()
        moving.copy_artifacts(ctx, ids.named(ids.WORKSPACE, own.caller.workspace))
        ctx.replica.set(place.project_setting(place.start), project)


def _check_fit(own: Workspace, name: str, residents: list[Json]) -> None:
    prefix = joining.binding_of(own, name)["prefix"]
    for other in residents:
        if ids.folded(other["name"]) != ids.folded(name):
            if other["prefix"] == prefix:
                raise prefix_taken(prefix, other["name"])
        elif own.replica.setting(f"guessed {name}"):
            raise joining.WhichProject(name, residents)


def _leave_behind(top: Path, root: Path) -> str | None:
    """The old replica and files are set aside, not removed. Gives their folder."""
    old = Place(top, top, None)
    aside = old.gears / f"before-join-{os.urandom(3).hex()}"
    for path in (old.gearbox, old.artifacts):
        if path.is_symlink():
            path.unlink()
        elif path.exists():
            aside.mkdir(exist_ok=True)
            path.rename(aside / path.name)
    nearest = find_place(top)
    if nearest is None or nearest.root != root:
        roots.point(top, root)
    return str(aside) if aside.exists() else None
