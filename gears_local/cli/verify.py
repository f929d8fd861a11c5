"""`gears verify`."""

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
    return "\n".join(lines + [f"  {line}" for line in (*result["problems"], *result["notes"])])


@command(example="gears verify")
def verify() -> int:
    """Check every hash, the views against a fresh fold, and the files. Replicas in sync print one digest."""
    from gears_local.workspace.checking import verify_workspace

    with workspace() as opened:
        result = verify_workspace(opened)
    emit(result, verify_text)
    return int(not result["ok"])
