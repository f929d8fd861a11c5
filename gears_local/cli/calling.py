"""How a command reaches the record."""

from typing import Any

from gears_local.cli.base import options
from gears_local.workspace import Workspace, open_workspace
from gears_schemas.errors import Json


def workspace() -> Workspace:
    """The workspace here, as `--agent` and in `--project`. Use it in a `with` block."""
    chosen = options()
    return open_workspace(".", agent=chosen.agent, project=chosen.project)


def call(verb: str, /, **inputs: Any) -> Json:
    """Run one verb. Inputs that are None are left out."""
    with workspace() as opened:
        opened.replica.db.cache_little()
        return opened.call(verb, {name: value for name, value in inputs.items() if value is not None})
