"""`gears init`."""

import sys
from collections.abc import Callable
from pathlib import Path

import click

from gears_local.cli.base import command, emit, options, say
from gears_local.cli.sync import sync_exit_code, sync_text
from gears_schemas.errors import Json


def asking_which_project(attempt: Callable[[], Json], prefix: str | None = None) -> Json:
    """On a terminal, settle a guessed project name by asking. Elsewhere the refusal lists the commands."""
    from gears_local.workspace.init import init_project
    from gears_local.workspace.joining import WhichProject

    try:
        return attempt()
    except WhichProject as question:
        if not sys.stdin.isatty() or options().json:
            raise
        say(f"The server has these projects: {', '.join(question.choices)}", err=True)
        name = click.prompt(f"Which is {question.folder or 'this'}? Type its name, or a new one", err=True)
        folder = question.folder or Path()
    return asking_which_project(lambda: init_project(folder, name, prefix, options().agent))


def joined_text(result: Json) -> str:
    lines = []
    if "project" in result:
        lines.append(
            f"Project {result['project']} (keys {result['prefix']}-N) in the workspace {result['workspace']}."
        )
    elif "workspace" in result:
        lines.append(
            f"The workspace {result['workspace']} is here. Run `gears init` in each repository below it."
        )
    if "files" in result:
        lines.append(f"Commit {', '.join(result['files'])}. The record is in .gears/, which git ignores.")
    lines += [
        f"{name} is a link that leads out of the project, so it was left as it is."
        for name in result.get("leftAlone", ())
    ]
    if "kept" in result:
        lines.append(f"Its earlier replica and files are kept in {result['kept']}.")
    if "server" in result:
        lines.append(f"Logged in to {result['server']} as the agent {result['agent']}.")
    else:
        lines.append(f"Acting as the agent {result['agent']}. Next: `gears status`.")
    synced = result.get("sync", {})
    if "server" in synced or synced.get("conflicts") or synced.get("refusedFiles"):
        lines.append(sync_text(synced))
    if "files" in result:
        lines.append("`gears setup` connects your coding clients.")
    return "\n".join(lines)


@command(example="gears init\ngears init --project web --prefix WEB\ngears init --workspace acme")
@click.option("--prefix", metavar="WEB", help="What this project's card keys begin with.")
@click.option("--local", is_flag=True, help="Do not join the server, even if this device is logged in.")
@click.option(
    "--workspace", "root_name", metavar="NAME", help="Make this folder a root for several projects."
)
@click.option(
    "--join", metavar="WORKSPACE", help="Move this project, with all that it holds, into that workspace."
)
def init(prefix: str | None, local: bool, root_name: str | None, join: str | None) -> int:
    """Bind this repository or folder to a project. It is safe to repeat."""
    from gears_local.workspace.init import init_project, init_root
    from gears_local.workspace.relocating import join_workspace

    agent, project = options().agent, options().project
    if (root_name is not None) + (join is not None) + bool(project or prefix) > 1:
        raise click.UsageError("Give --workspace, or --join, or --project and --prefix: one step at a time.")
    if root_name is not None:
        result = init_root(Path(), root_name, agent, local)
    elif join is not None:
        result = join_workspace(Path(), join, agent)
    else:
        result = asking_which_project(lambda: init_project(Path(), project, prefix, agent, local), prefix)
    emit(result, joined_text)
    return sync_exit_code(result["sync"]) if "sync" in result else 0
