"""Binding a folder: a lone repository, a root for several, or a project under a root."""

import contextlib
import os
from pathlib import Path

from gears_local.store.replica import Replica
from gears_local.verbs.context import present
from gears_local.verbs.projects import list_projects, prefix_taken, put_project
from gears_local.workspace import credentials, joining, moving, roots
from gears_local.workspace.binding_file import checked_zone, read_binding, write_binding
from gears_local.workspace.instructions import add_instructions, ignore_in_git
from gears_local.workspace.link import PATIENCE_SECONDS, server_at
from gears_local.workspace.place import (
    BINDING_FILE,
    Place,
    committed_folder,
    find_place,
    project_folder,
    standing_at,
)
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
            if known and not (workspace.replica.setting("is_root") and _same(known, name)):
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
        joined = _join(workspace, local)
        return {"workspace": name, "root": str(start), "agent": workspace.caller.agent} | joined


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
    files = committed_folder(top, standing_at(folder)[1])
    committed = read_binding(files)
    place = _place_for(folder, top, committed.get("workspace"))
    place.create()
    with Workspace(place, agent) as workspace:
        if place.checkout:
            ignore_in_git(place.checkout)
        name = _bind(workspace, top, project, prefix, committed, local)
        _name_agent(workspace, agent)
        told = {}
        if instruct:
            write_binding(files, joining.binding_of(workspace, name))
            instructing, left_alone = add_instructions(files)
            told = present(files=[BINDING_FILE, *instructing], leftAlone=left_alone or None)
        joined = _join(workspace, local)
        return joining.described(workspace, name) | joined | told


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
) -> str:
    """Gives the project's name. Every refusal comes before the first write."""
    replica, setting = workspace.replica, workspace.place.project_setting(top)
    if replica.setting("is_root") and top == workspace.place.root:
        raise GearsError(
            "is_root",
            "This folder is a root. Run `gears init` in a repository under it, such as in projects/.",
        )
    bound = replica.setting(setting)
    name, is_guess = _choose_name(replica, top, named, bound, committed.get("project"))
    is_kept = _same(bound, name)
    with workspace.reading() as ctx:
        own = list_projects(ctx)["projects"]
    remote = [] if local else _remote_projects(workspace)
    projects = [*own, *remote] if is_kept else [*remote, *own]
    if is_guess and not bound and projects and replica.setting("log"):
        raise joining.WhichProject(name, projects)  # this root pushes, so a guess cannot be held back
    known = next((project for project in projects if _same(project["name"], name)), {})
    filed = committed if _same(committed.get("project"), name) else {}
    others = [p for p in projects if not (_same(p["name"], name) or _same(p["name"], bound))]
    prefix = _choose_prefix(name, prefix, known, filed, others)
    home = _choose_home(replica, name, is_kept, known, filed)
    # Once bound, the file is the way to change a project's time zone.
    zone = (bound and filed.get("timezone")) or known.get("timezone") or filed.get("timezone")
    if bound and not is_kept:
        moving.bind_anew(workspace, bound, name, home)
    with replica.write():
        replica.set("workspace", home)
        replica.set(setting, known.get("name", name))
        replica.set(f"guessed {name}", int(is_guess) or None)
        if committed.get("server"):
            replica.set("has_server", 1)
        workspace.refresh()
        with workspace.transaction() as ctx:
            put_project(ctx, name, prefix, home, zone or _local_zone())
    return name


def _same(one: str | None, other: str | None) -> bool:
    return bool(one and other and ids.folded(one) == ids.folded(other))


def _choose_name(
    replica: Replica, top: Path, named: str | None, bound: str | None, filed: str | None
) -> tuple[str, bool]:
    """The project's name, and whether it is only a guess."""
    if named:
        return named, False
    if not bound:
        return (filed, False) if filed else (_guess_name(top), True)
    is_guess = bool(replica.setting(f"guessed {bound}"))
    if not filed or _same(filed, bound):
        return bound, is_guess
    if is_guess:  # the file has arrived since, as by a pull
        return filed, False
    raise GearsError(
        "bound",
        f"This folder is bound to the project {bound}, but {BINDING_FILE} names {filed}. "
        "Say which it is with `gears init --project NAME`.",
    )


def _choose_prefix(name: str, named: str | None, known: Json, filed: Json, others: list[Json]) -> str:
    taken = {other["prefix"]: other["name"] for other in others}
    prefix: str = named or known.get("prefix") or filed.get("prefix") or names.guess_prefix(name, set(taken))
    if prefix in taken and (named or not known):
        raise prefix_taken(prefix, taken[prefix])
    return prefix


def _choose_home(replica: Replica, name: str, is_kept: bool, known: Json, filed: Json) -> str:
    """The project's workspace."""
    here: str = replica.setting("workspace")
    if not replica.setting("is_root"):
        return here if is_kept else known.get("workspace") or filed.get("workspace") or name
    if known and not _same(known["workspace"], here):
        raise GearsError(
            "other_workspace",
            f"{name} is in the workspace {known['workspace']}. To move it into {here}, run "
            f"`gears init --join {here}` in this folder.",
        )
    return here


def _remote_projects(workspace: Workspace) -> list[Json]:
    """A job also learns its agent here, before it writes. It cannot begin without its server."""
    url = workspace.replica.setting("server") or credentials.latest_url()
    server = server_at(url, *credentials.account_of(workspace.replica))
    if server is None:
        return []
    is_job = bool(credentials.from_environment())
    server.timeout = PATIENCE_SECONDS if is_job else 5
    try:
        with contextlib.closing(server):
            about = server.json("GET", "/v1/projects")
    except GearsError:
        if is_job:
            raise
        return []  # joining reports it
    if is_job:
        with workspace.replica.write():
            workspace.replica.set("agent", about["agent"])
    return list(about["projects"])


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
