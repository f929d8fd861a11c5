"""`init --join`: moving a project, with its cards, log and files, into another workspace."""

import contextlib
import os
from pathlib import Path

from gears_local.verbs.projects import put_project
from gears_local.workspace import joining, moving, roots
from gears_local.workspace.binding_file import write_binding
from gears_local.workspace.init import init_project
from gears_local.workspace.place import Place, find_place, project_folder
from gears_local.workspace.workspace import Workspace, open_workspace
from gears_schemas import ids, names
from gears_schemas.errors import GearsError, Json, Unreachable, near
from gears_schemas.op import stored


def join_workspace(folder: Path, name: str, agent: str | None = None) -> Json:
    """Into its root on this machine if there is one; otherwise into the workspace as the server knows it."""
    name, top = names.checked_label(name, "a workspace"), project_folder(folder)
    if find_place(top) is None:
        init_project(folder, agent=agent, local=True)
    root = roots.find(name, top)
    with open_workspace(top, agent=agent) as own:
        project = own.caller.project
        if project is None:
            raise GearsError("project_needed", "Run this in a project. `gears init` makes this folder one.")
        has_own_replica = own.place.root == top
        if root and root != own.place.root:
            _move_to_root(own, Place(root, top, own.place.checkout), project, agent)
        elif has_own_replica:
            _move_in_place(own, project, name)
        elif root is None:
            raise GearsError(
                "not_found",
                f"No root on this machine holds {name}. Make one: `gears init --workspace {name}`.",
            )
    if root and root != own.place.root:
        _leave_behind(top, root)
    with open_workspace(top, agent=agent) as moved:
        _place_project(moved, project, moved.caller.workspace)
        binding = joining.binding_of(moved, project)
        write_binding(top, binding)
        del binding["server"]
        try:
            return binding | {
                "root": str(moved.place.root),
                "agent": moved.caller.agent,
                "sync": moved.sync(),
            }
        except Unreachable as error:
            raise Unreachable(f"The project has moved here. {error.message}", error.code) from error


def _place_project(workspace: Workspace, name: str, home: str) -> None:
    with workspace.transaction() as ctx:
        project = ctx.projects[ids.named(ids.PROJECT, name)]
        put_project(ctx, name, project.prefix, home, project.timezone)


def _move_in_place(own: Workspace, project: str, name: str) -> None:
    with contextlib.suppress(Unreachable):
        own.sync()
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
        for page in own.replica.log.pages():
            ctx.replica.receive([stored(*row[1:]) for row in page])
        ctx.forget_names()
        moving.copy_artifacts(ctx, ids.named(ids.WORKSPACE, own.caller.workspace))
        ctx.replica.set(place.project_setting(place.start), project)


def _leave_behind(top: Path, root: Path) -> None:
    """The old replica and files are set aside, not removed."""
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
