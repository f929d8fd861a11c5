"""The commands that work through a list of items: onboarding, updating and installing."""

from pathlib import Path

import click

from gears_local.cli.hub.base import (
    Words,
    chosen_scope,
    command,
    dry_run_option,
    open_catalog,
    report,
    scope_option,
)
from gears_local.hub.manage import install as self_skill
from gears_local.hub.manage import onboard as onboarding
from gears_local.hub.manage import update as updating
from gears_local.hub.places import checked_name
from gears_schemas.errors import UsageError

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
tool_option = click.option(
    "--tool",
    "clients",
    cls=Words,
    type=click.Choice(list(self_skill.CLIENTS), case_sensitive=False),
    help="The clients to install for (default: those on PATH).",
)
source_option = click.option(
    "--source-path", type=_FOLDER, metavar="PATH", help="Take it from here from now on."
)


@command(example="gears hub onboard ~/src/my-package --dry-run")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--mcp-id", metavar="ID", help="The server's id.")
@click.option("--mcp-script", metavar="NAME", help="The script to serve, if there are several.")
@click.option("--copy-skills", is_flag=True, help="Copy the skills instead of linking to them.")
@tool_option
@click.option("--no-install", "--no-sync", is_flag=True, help="Do not install the self-skill afterwards.")
@dry_run_option
@scope_option
def onboard(
    path: Path,
    mcp_id: str | None,
    mcp_script: str | None,
    copy_skills: bool,
    clients: tuple[str, ...],
    no_install: bool,
    dry_run: bool,
    scope: str,
) -> int:
    """Register everything that a package offers."""
    choices = onboarding.Choices(None if mcp_id is None else checked_name(mcp_id), mcp_script, copy_skills)
    warnings = open_catalog().warnings
    items = onboarding.onboard(chosen_scope(scope), path, choices, dry_run=dry_run)
    if not no_install:
        items += self_skill.install(clients, warnings, dry_run=dry_run)
    return report(items, dry_run=dry_run, warnings=warnings)


@command(example="gears hub update\ngears hub update skill review --source-path ~/src/review")
@click.argument(
    "kind", required=False, type=click.Choice(["mcp", "skill", "superpowers"], case_sensitive=False)
)
@click.argument("name", required=False)
@source_option
@dry_run_option
def update(kind: str | None, name: str | None, source_path: Path | None, dry_run: bool) -> int:
    """Refresh entries from their sources."""
    if kind == "superpowers" and name is not None:
        raise UsageError("`update superpowers` takes no name. Leave it out.")
    if source_path and kind != "superpowers" and not name:
        raise UsageError("--source-path is the source of one item. Give its kind and name.")
    catalog = open_catalog(with_shared=False)  # shared entries are updated where they were defined
    items = list(updating.update(catalog, kind, name, source_path, dry_run=dry_run))
    if kind is None:
        items += self_skill.install((), catalog.warnings, dry_run=dry_run)
    return report(items, dry_run=dry_run, warnings=catalog.warnings)


@command("update-superpowers", example="gears hub update-superpowers --dry-run")
@source_option
@dry_run_option
@click.pass_context
def update_superpowers(ctx: click.Context, /, source_path: Path | None, dry_run: bool) -> int:
    """The same as `update superpowers`."""
    code: int = ctx.invoke(update, kind="superpowers", name=None, source_path=source_path, dry_run=dry_run)
    return code


@command(example="gears hub install\ngears hub install --tool claude codex")
@tool_option
@dry_run_option
@click.option("--remove", is_flag=True, help="Remove what install added.")
def install(clients: tuple[str, ...], dry_run: bool, remove: bool) -> int:
    """Teach your coding clients to use the hub."""
    warnings: list[str] = []
    if remove:
        items = self_skill.uninstall(clients, dry_run=dry_run)
    else:
        items = self_skill.install(clients, warnings, dry_run=dry_run)
    return report(items, dry_run=dry_run, warnings=warnings)
