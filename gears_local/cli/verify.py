"""`gears verify`."""

from pathlib import Path

import click

from gears_local.cli.base import command, emit
from gears_local.cli.calling import workspace
from gears_local.render.text import count
from gears_schemas.errors import Json


def verify_text(result: Json) -> str:
    verdict = (
        "All is sound"
        if result["ok"]
        else "There is damage. `gears verify --repair` keeps a copy, then mends it"
    )
    lines = [f"{verdict}: {count(result['ops'], 'op')}, digest {result['digest']}."]
    if result.get("repaired"):
        lost = count(result["lost"], "op") if "lost" in result else "an unknown number"
        lines.insert(0, f"Carried over {count(result['saved'], 'op')}, and could not read {lost}.")
        lines += [
            f"The damaged file is kept in {result['kept']}.",
            "`gears sync` brings back all that a server has.",
        ]
    return "\n".join(lines + [f"  {line}" for line in (*result["problems"], *result["notes"])])


@command(example="gears verify\ngears verify --repair")
@click.option(
    "--repair", is_flag=True, help="Set a damaged replica aside, and carry over all that can be read."
)
def verify(repair: bool) -> int:
    """Check every hash, the views against a fresh fold, and the files. Replicas in sync print one digest."""
    from gears_local.workspace.checking import verify_workspace
    from gears_local.workspace.repair import repair as repair_workspace

    if repair:
        result = repair_workspace(Path())
    else:
        with workspace() as opened:
            result = verify_workspace(opened)
    emit(result, verify_text)
    return int(not result["ok"])
