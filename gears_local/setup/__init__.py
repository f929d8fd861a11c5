"""Connecting coding clients to a workspace: their MCP entries, their hooks, and a service."""

from pathlib import Path


def remove_all(folder: Path) -> list[str]:
    """Undo every `gears setup` of this folder. Gives the paths that changed."""
    from gears_local.setup.setting_up import TARGETS, take_out  # hooks import this package, and must be quick

    return [change["path"] for change in take_out(Path(folder), TARGETS)["changes"]]
