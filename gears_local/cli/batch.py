"""`batch`: many verbs in one transaction."""

import sys
from typing import Any

import click
import orjson

from gears_local.cli.base import command, emit, read_input
from gears_local.cli.calling import workspace
from gears_local.system.files import decode
from gears_schemas import limits
from gears_schemas.errors import GearsError, Json, UsageError

_SHOWN_PROBLEMS = 20
_EXAMPLE = """gears batch <<'END'
{"verb": "send_desk", "input": {"type": "work", "text": "Tidy the logs"}, "as": "a"}
{"verb": "append_desk", "input": {"id": "@a", "text": "Start with auth.log"}}
END"""


@command(example=_EXAMPLE)
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True), default="-")
def batch(file: str) -> None:
    """Run JSON Lines of {"verb", "input"} from stdin or FILE: all of them, or none.

    A line with "as": "a" can be named by later lines as "@a".
    """
    if file == "-" and sys.stdin.isatty():
        raise UsageError("Pipe JSON Lines to `gears batch`, or name a file. See `gears batch --help`.")
    # All of it is read first, so that a slow pipe never holds the write lock.
    lines = _parsed(decode(read_input(file, limits.BATCH_BYTES), "The batch"))
    with workspace() as opened:
        result = opened.batch(lines)

    def as_text(done: Json) -> str:
        from gears_local.render.results import render

        texts = (render(line["verb"], one) for (_, line), one in zip(lines, done["results"], strict=True))
        return "\n".join(texts) or "The batch was empty."

    emit(result, as_text)


def _parsed(text: str) -> list[tuple[int, Any]]:
    lines, problems = [], []
    # Not splitlines(), which also splits at characters that a JSON string may hold.
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if not line or line.isspace():
            continue
        try:
            lines.append((number, orjson.loads(line.removeprefix("\ufeff"))))
        except orjson.JSONDecodeError as error:
            problems.append((f"line {number}", f"is not JSON: {error.msg}, at column {error.colno}"))
            if len(problems) == _SHOWN_PROBLEMS:
                break
    if problems:
        advice = "A batch is one JSON object on each line. Nothing was written."
        raise GearsError("invalid_input", advice, problems)
    return lines
