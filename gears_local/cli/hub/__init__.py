"""`gears hub`: one registry of skills and MCP servers for every coding client."""

import sys

import click

from gears_local.cli.base import say
from gears_local.cli.hub.base import HubGroup

_COMMANDS = {
    "status": "status:status",
    "list": "status:list_",
    "list-skills": "use:list_skills",
    "request-skill": "use:request_skill",
    "tools": "use:tools",
    "call": "use:call",
    "serve": "use:serve",
    "add-mcp": "register:add_mcp",
    "add-skill": "register:add_skill",
    "add-cli": "register:add_cli",
    "remove": "register:remove",
    "onboard": "upkeep:onboard",
    "update": "upkeep:update",
    "update-superpowers": "upkeep:update_superpowers",
    "install": "upkeep:install",
    "share": "trust:share",
    "approve": "trust:approve",
    "daemon": "status:daemon",
}


@click.group(
    cls=HubGroup,
    lazy={name: f"{__name__}.{place}" for name, place in _COMMANDS.items()},
    invoke_without_command=True,
    example="gears hub add-skill ./skills/review\ngears hub install\ngears hub list-skills",
)
@click.pass_context
def hub(ctx: click.Context) -> None:
    """Register skills and MCP servers once, for every client.

    With no command and a pipe on stdin, this is `gears hub serve`.
    """
    if ctx.invoked_subcommand:
        return
    if sys.stdin.isatty():
        say(ctx.get_help())
    else:
        from gears_local.cli.hub.use import serve

        ctx.invoke(serve)
