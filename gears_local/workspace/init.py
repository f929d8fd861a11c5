"""Binding a folder: a lone repository, a root for several, or a project under a root."""

import contextlib
import os
from pathlib import Path

from gears_local.store.replica import Replica
from gears_local.verbs.projects import prefix_taken, project_json, put_project
from gears_local.workspace import credentials, joining, moving, roots
from gears_local.workspace.binding_file import checked_zone, read_binding, write_binding
from gears_local.workspace.instructions import add_instructions, ignore_in_git
from gears_local.workspace.link import server_at
from gears_local.workspace.place import Place, find_place, project_folder, standing_at
from gears_local.workspace.workspace import Workspace
from gears_schemas import ids, names
from gears_schemas.errors import GearsError, Json, Unreachable


def init_root(folder: Path, name: str, agent: str | None = None, local: bool = False) -> Json:
    name = names.checked_label(name, "a workspace")
    start, checkout = standing_at(folder)
    if checkout and checkout.top == start:
        raise GearsError(
            "is_repository", "A root holds repositories, and is not one. Run this in the folder above them."
        )
    place = Place(start, start, None)
    place.create()
    with Workspace(place, agent) as workspace:
        with workspace.replica.write():
            known = workspace.replica.setting("workspace")
            if known and not (workspace.replica.setting("is_root") and ids.folded(known) == ids.folded(name)):
                raise GearsError(
                    "bound", f"This folder already holds the workspace {known}. Choose another folder."
                )
            workspace.replica.set("workspace", known or name)
            workspace.replica.set("is_root", 1)
        (start / "projects").mkdir(exist_ok=True)
        roots.remember(name, start)
        if checkout:
            ignore_in_git(checkout)
        _name_agent(workspace, agent)
        return {"workspace": name, "root": str(start), "agent": workspace.caller.agent} | _join(
            workspace, local
        )


def init_project(
    folder: Path,
    project: str | None = None,
    prefix: str | None = None,
    agent: str | None = None,
    local: bool = False,
    instruct: bool = True,
) -> Json:
    """Safe to repeat. What is named wins, then what is bound, then `.gears.yaml`, then the server, then a guess."""
    project = project if project is None else names.checked_label(project, "a project")
    prefix = prefix if prefix is None else names.checked_prefix(prefix)
    agent = agent if agent is None else names.checked_label(agent, "an agent")
    top = project_folder(folder)
    committed = read_binding(top)
    place = _place_for(folder, top, committed.get("workspace"))
    place.create()
    with Workspace(place, agent) as workspace:
        binding = _bind(workspace, top, project, prefix, committed, local)
        if place.checkout:
            ignore_in_git(place.checkout)
        _name_agent(workspace, agent)
        if instruct:
            write_binding(top, binding)
            add_instructions(top)
        joined = _join(workspace, local)
        shown = {
            key: value
            for key, value in joining.binding_of(workspace, binding["project"]).items()
            if key != "server"
        }
        return shown | {"root": str(place.root), "agent": workspace.caller.agent} | joined


def _place_for(folder: Path, top: Path, workspace_name: str | None) -> Place:
    """Its own replica, else that of its root, else a new one."""
    _, checkout = standing_at(folder)
    found = find_place(top)
    if found and found.root == top:
        return Place(top, top, checkout)
    if found:
        with contextlib.closing(Replica(found.database)) as replica:
            if replica.setting("is_root"):
                return Place(found.root, top, checkout)
    if workspace_name and (root := roots.find(workspace_name)) and roots.is_bound_at(root, top):
        roots.point(top, root)  # `git clean` removes the link of a project that lies away from its root
        return Place(root, top, checkout)
    return Place(top, top, checkout)


def _bind(
    workspace: Workspace, top: Path, named: str | None, prefix: str | None, committed: Json, local: bool
) -> Json:
    replica, setting = workspace.replica, workspace.place.project_setting(top)
    is_root, bound = replica.setting("is_root"), replica.setting(setting)
    if is_root and top == workspace.place.root:
        raise GearsError(
            "is_root",
            "This folder is a root. Run `gears init` in a repository under it, such as in projects/.",
        )
    name = named or bound or committed.get("project") or _guess_name(top)
    is_guess = not named and (replica.setting(f"guessed {bound}") if bound else "project" not in committed)
    if ids.folded(committed.get("project", "")) != ids.folded(name):
        committed = {"server": committed.get("server", False)}
    remote = [] if local else _remote_projects(workspace)
    with workspace.reading() as ctx:
        own = [project_json(project) for project in ctx.projects.values()]
    is_renamed = bound and ids.folded(bound) != ids.folded(name)
    others = [
        p
        for p in (*own, *remote)
        if ids.folded(p["name"]) not in (ids.folded(name), ids.folded(bound or name))
    ]
    if is_guess and not bound and replica.setting("log"):
        raise joining.WhichProject(name, [*own, *remote])  # this root pushes, so a guess cannot be held back
    known = next((p for p in (*remote, *own) if ids.folded(p["name"]) == ids.folded(name)), {})
    if not is_renamed and bound:
        known = next((p for p in own if ids.folded(p["name"]) == ids.folded(name)), known)
    taken = {other["prefix"]: other["name"] for other in others}
    if prefix and prefix in taken:
        raise prefix_taken(prefix, taken[prefix])
    home = replica.setting("workspace") if is_root or (bound and not is_renamed) else None
    home = home or known.get("workspace") or committed.get("workspace") or name
    if is_root and ids.folded(known.get("workspace", home)) != ids.folded(home):
        raise GearsError(
            "other_workspace",
            f"{name} is in the workspace {known['workspace']}. Move it with `gears init --join {home}`.",
        )
    # Once bound, the file is the way to change a project's time zone.
    zone = (
        (committed.get("timezone") if bound else None) or known.get("timezone") or committed.get("timezone")
    )
    prefix = prefix or known.get("prefix") or committed.get("prefix") or names.guess_prefix(name, set(taken))
    if is_renamed:
        moving.bind_anew(workspace, bound, name, home)
    with replica.write():
        replica.set("workspace", home)
        replica.set(setting, known.get("name", name))
        replica.set(f"guessed {name}", int(bool(is_guess)) or None)
        if committed["server"]:
            replica.set("has_server", 1)
        workspace.refresh()
        with workspace.transaction() as ctx:
            put_project(ctx, name, prefix, home, zone or _local_zone())
    return joining.binding_of(workspace, name)


def _remote_projects(workspace: Workspace) -> list[Json]:
    server = server_at(workspace.replica.setting("server") or credentials.latest_url())
    if server is None:
        return []
    server.timeout = 5
    with contextlib.closing(server), contextlib.suppress(GearsError):  # joining reports it
        return list(server.json("GET", "/v1/projects")["projects"])
    return []


def _name_agent(workspace: Workspace, agent: str | None) -> None:
    if agent:
        with workspace.replica.write():
            workspace.replica.set("agent", agent)
    workspace.refresh()
    with workspace.transaction() as ctx:
        ctx.introduce_agent()


def _join(workspace: Workspace, local: bool) -> Json:
    url = workspace.replica.setting("server") or credentials.latest_url()
    if local or not (server := server_at(url)):
        workspace.folder.run()
        return {}
    try:
        return joining.join(workspace, server.url)
    except Unreachable as error:
        raise Unreachable(f"The folder is bound, and works offline. {error.message}", error.code) from error


def _guess_name(top: Path) -> str:
    printable = "".join(filter(str.isprintable, top.name)).strip().lstrip("-@")
    return names.checked_label(printable[:64] or "project", "a project")


def _local_zone() -> str:
    name = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    name = name.rpartition("zoneinfo/")[2].removeprefix("Etc/")
    try:
        return checked_zone(name, "This machine")
    except GearsError:
        return "UTC"
