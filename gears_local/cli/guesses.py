"""`help`, and what to say to a command that other trackers have and Gears spells differently."""

from collections.abc import Iterable

import click

from gears_local.cli.base import Group, command, say
from gears_schemas.errors import near

# By the group that was reached: the words that people try, and the command that does it.
_USUAL = {
    "gears": {
        "ready": "card list --ready",
        "list ls issues tasks": "card list",
        "create new add": "card create",
        "show view read": "card read KEY",
        "update edit": "card update KEY",
        "close done": "card move KEY done",
        "claim": "card claim",
        "log": "session list",
        "pull push": "sync",
    },
    "gears card": {
        "show view get": "card read KEY",
        "edit": "card update KEY",
        "close done finish": "card move KEY done",
        "delete remove rm": "card move KEY dropped",
        "add new": "card create",
        "ls": "card list",
        "ready next": "card list --ready",
    },
    "gears desk": {"show view get": "desk read ID", "add new": "desk send", "reply": "desk answer ID TEXT"},
    "gears artifact": {
        "show view get read cat": "artifact fetch NAME",
        "add new create": "artifact save NAME",
    },
    "gears session": {"add log": "session new", "show read": "session list"},
}


def advice(ctx: click.Context, typed: str, known: Iterable[str]) -> str:
    for words, meant in _USUAL.get(ctx.command_path, {}).items():
        if typed.lower() in words.split():
            return f" Did you mean `gears {meant}`?"
    return near(typed, known, likeness=0.7)


@command("help", example="gears help card create")
@click.argument("words", metavar="[COMMAND]...", nargs=-1)
@click.pass_context
def help_(ctx: click.Context, words: tuple[str, ...]) -> None:
    """Show a command's help, as --help does."""
    ctx = ctx.find_root()
    for word in words:
        if isinstance(ctx.command, Group):
            name, found, _ = ctx.command.resolve_command(ctx, [word.lstrip("-")])
            assert found
            ctx = click.Context(found, ctx, name)
    say(ctx.get_help())
