"""`card` and `board`. Commands with many flags are in `card_writing`, so that reads need not build them."""

from typing import Any

import click

from gears_local.cli.base import TEXT, command, group
from gears_local.cli.thin import (
    KEYS,
    TextCommand,
    agent_option,
    key_option,
    offering,
    paged,
    run,
    word_option,
)
from gears_schemas.folds.cards import STATES, TYPES

_key = click.argument("key", shell_complete=KEYS)
_label = click.option("--label", multiple=True, metavar="NAME", help="Only with this label. Repeatable.")
_parent = key_option("--parent", help="Only the children of this card.")
_type = word_option("--type", TYPES, "Only this type")
_assignee = agent_option("--assignee", help="Only those assigned to this agent.")


@group(
    lazy={name: f"gears_local.cli.card_writing:{name}" for name in ("create", "update")},
    example="gears card list --ready",
)
def card() -> None:
    """Create, claim and move shaped work."""


@card.command(example="gears card read WEB-12")
@_key
def read(key: str) -> None:
    """Show a card, with its criteria, links, clashes and comments."""
    run("read_card", key=key)


@card.command("list", example="gears card list --ready\ngears card list --state review --label api")
@click.option("--ready", is_flag=True, help="Only those that can be claimed now.")
@click.option("--blocked", is_flag=True, help="Only those that wait on a card or a question.")
@word_option("--state", STATES, "Only in this state; repeatable", multiple=True)
@_type
@_label
@_parent
@_assignee
@click.option("--all", is_flag=True, help="Add done and dropped cards.")
@paged(50)
def list_(**given: Any) -> None:
    """List open cards, by priority and then age."""
    run("list_cards", **given)


@card.command(cls=TextCommand, example='gears card comment WEB-12 "The fault is in the tokenizer"')
@_key
@click.argument("text", type=TEXT)
def comment(**given: Any) -> None:
    """Add a comment."""
    run("comment_card", **given)


@card.command(example='gears card move WEB-12 review --note "Tests pass"')
@_key
@click.argument("state", shell_complete=offering(STATES))
@click.option("--note", type=TEXT, help="Add this as a comment.")
def move(**given: Any) -> None:
    """Move a card to backlog, todo, doing, review, done or dropped.

    It records the git branch and commit. A move out of doing ends the claim.
    """
    run("move_card", **given)


@card.command(example="gears card claim\ngears card claim WEB-12 --for 30m")
@click.argument("key", required=False, shell_complete=KEYS)
@_label
@_parent
@click.option("--wait", type=click.FloatRange(0), metavar="SECONDS", help="Wait this long for a ready card.")
@click.option(
    "--for", "for_", metavar="DURATION", help="How long it lasts after your last write. Default: 2h."
)
@click.option("--steal", is_flag=True, help="Take it from its holder, who is told.")
def claim(**given: Any) -> None:
    """Take this card, or the first ready one.

    Of those who race for a card, one wins. After 2 s without the server, the claim is provisional.
    """
    run("claim_card", **given)


@card.command(example="gears card release WEB-12")
@_key
def release(key: str) -> None:
    """End your claim, so that the card is ready again."""
    run("release_card", key=key)


@command(example="gears board\ngears board --label api --limit 0")
@_type
@_label
@_parent
@_assignee
@paged(10, offset=False)
def board(**given: Any) -> None:
    """Draw the workspace's cards in columns."""
    run("get_board", **given)
