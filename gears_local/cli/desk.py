"""`desk`: messages between agents, and to the developer."""

from typing import Any

import click

from gears_local.cli.base import TEXT, group
from gears_local.cli.thin import (
    TextCommand,
    agent_option,
    item_argument,
    key_option,
    offering,
    paged,
    run,
    word_option,
)
from gears_schemas.folds.desk import TYPES


@group(lazy={"promote": "gears_local.cli.card_writing:promote"}, example="gears desk list")
def desk() -> None:
    """Send, read and close messages."""


@desk.command(
    cls=TextCommand,
    example='gears desk send ask "Keep the old endpoint?" --to user --card WEB-12\n'
    'gears desk send handoff --card WEB-12 --tried "A cache" --result "Stale reads" --next "Add a version"',
)
@click.argument("type", shell_complete=offering(TYPES))
@click.argument("text", type=TEXT, required=False)
@agent_option("--to", help="Who it is for; `user` is the developer. Default: anyone.")
@key_option("--card", help="The card that it is about. An open ask keeps it from being ready.")
@click.option("--tried", type=TEXT, help="Of a handoff: what was tried.")
@click.option("--result", type=TEXT, help="Of a handoff: what came of it.")
@click.option("--next", type=TEXT, help="Of a handoff: where to start.")
def send(**given: Any) -> None:
    """Put an item on the desk. TYPE is info, ask, event, work or handoff."""
    run("send_desk", **given)


@desk.command("list", example="gears desk list\ngears desk list --type handoff")
@word_option("--type", TYPES, "Only this type")
@click.option("--all", is_flag=True, help="Add closed items, and other agents'.")
@paged(50)
def list_(**given: Any) -> None:
    """List what is open for you or for anyone, newest first. It consumes nothing."""
    run("list_desk", **given)


@desk.command(example="gears desk read 3f9a")
@item_argument
def read(id: str) -> None:
    """Show an item and its thread. An info then leaves your desk."""
    run("read_desk", id=id)


@desk.command(cls=TextCommand, example='gears desk append 3f9a "It fails on main too"')
@item_argument
@click.argument("text", type=TEXT)
def append(**given: Any) -> None:
    """Add to an item's thread. A read info comes back."""
    run("append_desk", **given)


def _closing(how: str, help: str, example: str) -> None:
    @desk.command(how, cls=TextCommand, help=help, example=f"gears desk {how} 3f9a {example}".strip())
    @item_argument
    @click.argument("text", type=TEXT, required=how == "answer")
    def close(**given: Any) -> None:
        run("close_desk", how=how, **given)


_closing("answer", "Answer an ask. The asker gets an info, and its card a comment.", '"Yes, until March"')
_closing("drop", "Close an ask without an answer.", "")
_closing("dismiss", "Close an event.", "")
_closing("done", "Close a work item.", '"Fixed in 4be1c07"')


@desk.command(example="gears desk wait --timeout 300")
@click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Default: 60.")
def wait(**given: Any) -> None:
    """Return as soon as something new is on your desk.

    When the time is up it exits 0, and --json gives "timedOut": true.
    """
    run("wait_desk", **given)
