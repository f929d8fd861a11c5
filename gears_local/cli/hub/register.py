"""Adding and removing single entries."""

import re
from pathlib import Path

import click

from gears_local.cli.base import emit
from gears_local.cli.hub.base import Words, chosen_scope, command, scope_option, warn
from gears_local.hub.config import TRANSPORTS
from gears_local.hub.manage import bundles, entries
from gears_local.hub.manage.program_skill import add_program
from gears_local.hub.places import checked_name
from gears_schemas.errors import Json, UsageError
from gears_schemas.yaml_text import dump_yaml


@command(
    "add-mcp",
    example="gears hub add-mcp --id fs --command npx --args -y @modelcontextprotocol/server-filesystem .\n"
    "gears hub add-mcp --id docs --type http --url https://example.com/mcp --header 'X-Key=${DOCS_KEY}'",
)
@click.option("--id", "server_id", required=True, metavar="ID", help="The server's name.")
@click.option("--type", "kind", type=click.Choice(TRANSPORTS, case_sensitive=False), help="Default: stdio.")
@click.option("--command", "program", metavar="PROGRAM", help="The program of a stdio server.")
@click.option(
    "--args",
    cls=Words,
    any_word=True,
    metavar="WORD...",
    help="Its arguments, up to the next long option of add-mcp. `--args -- ...` takes all the rest.",
)
@click.option("--url", metavar="URL", help="The address of an sse or http server.")
@click.option("--env", cls=Words, metavar="NAME=VALUE...", help="Variables for a stdio server.")
@click.option("--header", cls=Words, metavar="NAME=VALUE...", help="Headers for an sse or http server.")
@click.option("--disabled", is_flag=True, help="Register it, but never start it.")
@click.option("--allowlist", is_flag=True, help="Only add a global server to the project's allowlist.")
@scope_option
def add_mcp(
    server_id: str,
    kind: str | None,
    program: str | None,
    args: tuple[str, ...],
    url: str | None,
    env: tuple[str, ...],
    header: tuple[str, ...],
    disabled: bool,
    allowlist: bool,
    scope: str,
) -> None:
    """Register an MCP server."""
    checked_name(server_id)
    given = {
        "command": program,
        "args": list(args),
        "url": url,
        "env": _pairs(env),
        "headers": _pairs(header),
    }
    given = {field: value for field, value in given.items() if value}
    if allowlist:
        if scope != "project" or given or kind or disabled:
            raise UsageError("--allowlist defines no server. Give it only --id and `--scope project`.")
        result = entries.allow_server(chosen_scope(scope), server_id)
        emit(result, f"From outside, this project now allows only: {', '.join(result['allowlist'])}")
        return
    _check_transport(kind or "stdio", given)
    entry = {"id": server_id, "type": kind or "stdio"} | given | {"enabled": not disabled}
    entry = entries.anchored(entry) if scope == "global" else entry
    result = entries.add_server(chosen_scope(scope), entry)
    emit(result, f"Added to {result['config']}:\n{dump_yaml([entry]).rstrip()}")


def _pairs(words: tuple[str, ...]) -> dict[str, str]:
    pairs = [word.partition("=") for word in words]
    if not all(equals and re.fullmatch(r"[\w.-]+", name, re.ASCII) for name, equals, _ in pairs):
        raise UsageError("--env and --header take NAME=VALUE, as in 'Authorization=Bearer ${MY_TOKEN}'.")
    return {name: value for name, _, value in pairs}


def _check_transport(kind: str, given: Json) -> None:
    needed, *allowed = ("command", "args", "env") if kind == "stdio" else ("url", "headers")
    if needed not in given or given.keys() - {needed, *allowed}:
        raise UsageError(
            "A stdio server needs --command, and takes --args and --env. "
            "With `--type http` or `--type sse`, a server needs --url, and takes --header."
        )
    if needed == "url" and not re.match(r"https?://.|\$\{", given["url"], re.I):
        raise UsageError("--url must start with http:// or https://.")


@command("add-skill", example="gears hub add-skill ./skills/review --symlink")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--symlink", is_flag=True, help="Link to the directory, so that its edits apply at once.")
@scope_option
def add_skill(path: Path, symlink: bool, scope: str) -> None:
    """Register a directory that holds a SKILL.md."""
    result = bundles.add_skill(chosen_scope(scope), path, link=symlink)
    warn(result["warnings"])
    emit(result, f"{'Linked' if symlink else 'Copied'} skill {result['name']} to {result['path']}")


@command("add-cli", example="gears hub add-cli git")
@click.argument("program")
@scope_option
def add_cli(program: str, scope: str) -> None:
    """Write a skill that describes a command-line program."""
    result = add_program(chosen_scope(scope), program)
    emit(result, f"Wrote skill {result['name']} to {result['path']}")


@command(example="gears hub remove mcp fs\ngears hub remove skill review --scope project")
@click.argument("kind", type=click.Choice(["mcp", "skill", "plugin"], case_sensitive=False))
@click.argument("name")
@scope_option
def remove(kind: str, name: str, scope: str) -> None:
    """Remove a server, a skill or a plugin."""
    removers = {"mcp": entries.remove_server, "skill": bundles.remove_skill, "plugin": bundles.remove_plugin}
    result = removers[kind](chosen_scope(scope), checked_name(name))
    lines = [f"Removed {each}" for each in result["removed"]]
    if "kept" in result:
        lines.append(f"It may be the only copy, so its files are kept in {result['kept']}")
    emit(result, "\n".join(lines))
