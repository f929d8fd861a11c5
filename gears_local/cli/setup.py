"""`gears setup`."""

import os
from pathlib import Path

import click

from gears_local.cli.base import command, emit
from gears_schemas.errors import Json

_TARGETS = ("claude", "codex", "opencode", "gemini", "kimi", "service")


@command(example="gears setup\ngears setup claude codex --dry-run\ngears setup service\ngears setup --remove")
@click.argument("targets", nargs=-1, type=click.Choice(_TARGETS, case_sensitive=False))
@click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
@click.option("--remove", is_flag=True, help="Undo the set-up; with no name, all of it.")
@click.option(
    "--auto-log/--no-auto-log", default=None, help="Log each commit, and a session that left no entry."
)
def setup(targets: tuple[str, ...], dry_run: bool, remove: bool, auto_log: bool | None) -> None:
    """Connect coding clients to this project: those named, or else those installed.

    `service` writes a systemd or launchd unit that syncs while no client is open.
    """
    from gears_local.setup.setting_up import set_up, take_out

    if remove:
        emit(take_out(Path(), targets or _TARGETS, dry_run), _text)
    else:
        emit(set_up(Path(), targets, auto_log, dry_run), _text)


def _text(result: Json) -> str:
    lines = []
    for change in result["changes"]:
        path = min(change["path"], os.path.relpath(change["path"]), key=len)
        if result["dryRun"]:
            lines += [f"Would {change['action']} {path}", change["diff"]]
        else:
            lines.append(f"{change['action'].capitalize()}d {path}")
    lines = lines or ["No file needs to change."]
    if not result["dryRun"]:
        lines += [f"{one['client']} acts as {one['agent']}. {one['next']}" for one in result["clients"]]
        if result["clients"] and result["changes"]:
            lines.append("Commit the project's files, so that each git worktree has them.")
    return "\n".join(lines + result["notes"])
