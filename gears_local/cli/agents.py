"""`agent`: lasting return addresses."""

from typing import Any

import click

from gears_local.cli.base import group
from gears_local.cli.thin import LABELS, paged, run

_label = click.argument("label", shell_complete=LABELS)


@group(example="gears agent list")
def agent() -> None:
    """List, add, rename and archive agents."""


@agent.command("list", example="gears agent list --all")
@click.option("--all", is_flag=True, help="Add archived agents.")
@paged(200, offset=False)
def list_(**given: Any) -> None:
    """List agents by label."""
    run("list_agents", **given)


@agent.command(example="gears agent add codex-ci --platform codex --host build-1")
@click.argument("label")
@click.option("--platform", metavar="NAME", help="The coding client, such as claude or codex.")
@click.option("--host", metavar="NAME", help="Where it runs.")
def add(**given: Any) -> None:
    """Add an agent, or bring back an archived one."""
    run("add_agent", **given)


@agent.command(example="gears agent rename cli-laptop claude-laptop")
@_label
@click.argument("to", metavar="NEW_LABEL")
def rename(**given: Any) -> None:
    """Give an agent a new label. The old one keeps working."""
    run("rename_agent", **given)


@agent.command(example="gears agent archive codex-ci")
@_label
def archive(label: str) -> None:
    """Take an agent off the list. Its history stays."""
    run("archive_agent", label=label)
