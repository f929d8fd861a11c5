"""A workspace meets its server. A guessed name neither merges with a stranger nor starts a second record."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from gears_local.verbs.context import Project
from gears_local.verbs.projects import project_json, put_project
from gears_local.workspace import credentials, moving
from gears_local.workspace.binding_file import read_binding, write_binding
from gears_local.workspace.place import committed_folder
from gears_schemas import ids
from gears_schemas.errors import GearsError, Json

if TYPE_CHECKING:
    from gears_local.sync.http import Server
    from gears_local.workspace.workspace import Workspace


class WhichProject(GearsError):
    """`choices` are the server's projects, for a door that can ask. `folder` is the guess's, if that is not here."""

    def __init__(self, guess: str, projects: list[Json], folder: Path | None = None) -> None:
        self.guess, self.folder = guess, folder
        init = f"gears init{f' -C {shlex.quote(str(folder))}' if folder else ''} --project"
        self.choices = sorted({project["name"] for project in projects})
        is_taken = ids.folded(guess) in map(ids.folded, self.choices)
        commands = [(f"it is {name}", f"{init} {shlex.quote(name)}") for name in self.choices]
        commands.append(("it is new", f"{init} {'NEW-NAME' if is_taken else shlex.quote(guess)}"))
        super().__init__(
            "which_project",
            f"The project name {guess!r} was only guessed from the folder, and the server has projects already. "
            "Nothing was pushed. Say which this is:",
            commands,
        )


def binding_of(workspace: "Workspace", name: str) -> Json:
    """What `.gears.yaml` should say of a project."""
    with workspace.reading() as ctx:
        project: Project = ctx.projects[ids.named(ids.PROJECT, name)]
        binding = project_json(project) | {"server": bool(ctx.replica.setting("has_server"))}
    return {"project": binding.pop("name")} | binding


def described(workspace: "Workspace", name: str) -> Json:
    """A project, as `init` reports it."""
    binding = {key: value for key, value in binding_of(workspace, name).items() if key != "server"}
    return binding | {"root": str(workspace.place.root), "agent": workspace.caller.agent}


def join(workspace: "Workspace", url: str) -> Json:
    """From here on the server decides keys and claims. Everything held goes along."""
    with workspace.replica.write():
        if login := credentials.login_at(url, *credentials.account_of(workspace.replica)):
            workspace.replica.set("user", login.get("user"))
        workspace.replica.set("server", url)
        workspace.replica.set("has_server", 1)
    return {"server": url, "sync": workspace.sync()}


def meet(workspace: "Workspace", server: "Server") -> None:
    """Before the first push. Where the server knows a project, its prefix, time zone and workspace stand."""
    replica = workspace.replica
    about = server.json("GET", "/v1/projects")
    remote = {ids.folded(project["name"]): project for project in about["projects"]}
    bound = replica.db.rows(
        "SELECT substr(key, 9), value FROM meta WHERE key LIKE 'project %' AND value IS NOT NULL"
    )
    bound = [(Path(os.path.normpath(workspace.place.root / folder)), name) for folder, name in bound]
    is_unpushed = not moving.may_have_pushed(replica)
    if is_unpushed:
        for folder, name in bound:
            _check_newcomer(workspace, folder, name, remote)
    with replica.write():
        replica.set("server", replica.setting("server") or server.url)
        replica.set("has_server", 1)
        if credentials.from_environment():
            replica.set("agent", about["agent"])
        for _, name in bound:
            replica.set(f"guessed {name}", None)
    workspace.refresh()
    for folder, name in bound:
        if is_unpushed and (theirs := remote.get(ids.folded(name))):
            _agree(workspace, name, theirs)
        files = committed_folder(folder, workspace.place.checkout)
        is_its_file = ids.folded(read_binding(files).get("project", "")) == ids.folded(name)
        if is_its_file and not credentials.from_environment():
            write_binding(files, binding_of(workspace, name))
    with replica.write():
        replica.set("offered", 1)


def _check_newcomer(workspace: "Workspace", folder: Path, name: str, remote: dict[str, Json]) -> None:
    if remote and workspace.replica.setting(f"guessed {name}"):
        is_here = workspace.caller.project == name
        raise WhichProject(name, list(remote.values()), None if is_here else folder)
    if ids.folded(name) not in remote:
        prefix = binding_of(workspace, name)["prefix"]
        if holder := next((other for other in remote.values() if other["prefix"] == prefix), None):
            raise GearsError(
                "taken",
                f"The prefix {prefix} belongs to the server's project {holder['name']}, so nothing was pushed. "
                f"Give {name} another: `gears init --prefix NEW` in {folder}.",
            )


def _agree(workspace: "Workspace", name: str, theirs: Json) -> None:
    home = workspace.caller.workspace
    if not workspace.replica.setting("is_root") and ids.folded(theirs["workspace"]) != ids.folded(home):
        home = theirs["workspace"]
        moving.bind_anew(workspace, name, name, home)
    with workspace.transaction() as ctx:
        put_project(ctx, name, theirs["prefix"], home, theirs["timezone"])
        if ids.folded(theirs["workspace"]) != ids.folded(home):  # a root takes its projects in
            ctx.edit("project.edit", ctx.replica.entity(ids.named(ids.PROJECT, name)), {"workspace": home})
