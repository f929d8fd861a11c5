"""`session`: the log that all agents append to."""

import sys
from typing import Any

import click

from gears_local.cli.base import TEXT, emit, group, options, say, say_json
from gears_local.cli.calling import workspace
from gears_local.cli.thin import (
    TextCommand,
    agent_option,
    ask,
    key_option,
    paged,
    run,
    show,
    since_option,
    word_option,
)
from gears_schemas.errors import UsageError
from gears_schemas.folds.session import KINDS

_day = click.option("--day", metavar="DAY", help="2027-01-31, today or yesterday. Default: the latest.")


@group(example="gears session list")
def session() -> None:
    """Write and read the session log."""


@session.command(cls=TextCommand, example='gears session new --kind done "Added reset.py" --card WEB-12')
@click.argument("text", type=TEXT, required=False)
@word_option("--kind", KINDS, "What the entry is")
@key_option("--card", help="The card that it is about.")
def new(text: str | None, kind: str | None, card: str | None) -> None:
    """Add an entry. On a terminal it asks for what is missing."""
    if sys.stdin.isatty():
        kind = kind or click.prompt("Kind", type=click.Choice(KINDS, case_sensitive=False), err=True)
        text = text or click.prompt("Text", err=True)
    run("add_session_entry", kind=kind, text=text, card=card)


@session.command("list", example="gears session list --since 12h\ngears session list --follow")
@_day
@since_option()
@click.option("--all", is_flag=True, help="Every day.")
@word_option("--kind", KINDS, "Only this kind")
@agent_option("--by", help="Only this agent's.")
@key_option("--card", help="Only those about this card, on any day.")
@click.option(
    "--follow", is_flag=True, help="Then print entries as they come; with --json, one object a line."
)
@paged(200)
def list_(follow: bool, **given: Any) -> None:
    """List entries, oldest first. A limit keeps the latest."""
    if not follow:
        run("read_session", **given)
        return
    if given["day"]:
        raise UsageError("--follow goes on past any one day. Use it with --since or --all, or alone.")
    from gears_local.render.record_text import entry_line

    with workspace() as opened:
        coming = opened.follow_session(kind=given["kind"], by=given["by"], card=given["card"])
        log = ask("read_session", **given)
        show("read_session", log)
        listed = {entry["id"] for entry in log["entries"]}
        for entry in coming:
            if entry["id"] not in listed:
                emit(entry, entry_line)


@session.command(example="gears session export --day yesterday > log.md")
@_day
def export(day: str | None) -> None:
    """Print a day as Markdown, with times in the project's time zone."""
    from gears_local.render.session_markdown import day_markdown

    log = ask("read_session", day=day, limit=0)
    if options().json:
        say_json(log | {"markdown": day_markdown(log)})
    else:
        say(day_markdown(log).removesuffix("\n"))
