"""`gears redact`."""

import click

from gears_local.cli.base import TEXT, command, emit
from gears_local.cli.calling import workspace
from gears_local.render.redaction_text import redaction_text


@command(example="gears redact - < leaked.txt\ngears redact - --yes < leaked.txt")
@click.argument("source", metavar="-", type=click.Choice(["-"]))
@click.option("--yes", is_flag=True, help="Remove it. This cannot be undone.")
def redact(source: str, yes: bool) -> int:
    """Find the text on stdin in the whole record, and with --yes remove it everywhere.

    It is read from stdin so that it stays out of your shell's history.
    """
    from gears_local.workspace.leftovers import files_holding

    text = TEXT.convert(source, None, None)
    with workspace() as opened:
        result = opened.call("redact_text", {"text": text, "confirm": yes})
        if (yes or not result["total"]) and (files := files_holding(opened.place, text)):
            result["stillIn"] = files
    emit(result, redaction_text)
    return int(yes and ("stillIn" in result or "unsearched" in result))
