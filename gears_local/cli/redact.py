"""`gears redact`."""

import click

from gears_local.cli.base import TEXT, command, emit
from gears_local.cli.calling import call
from gears_local.render.redaction_text import redaction_text


@command(example="gears redact - < leaked.txt\ngears redact - --yes < leaked.txt")
@click.argument("source", metavar="-", type=click.Choice(["-"]))
@click.option("--yes", is_flag=True, help="Remove it. This cannot be undone.")
def redact(source: str, yes: bool) -> None:
    """Find the text on stdin in the whole record, and with --yes remove it everywhere.

    It is read from stdin so that it stays out of your shell's history.
    """
    emit(call("redact_text", text=TEXT.convert(source, None, None), confirm=yes), redaction_text)
