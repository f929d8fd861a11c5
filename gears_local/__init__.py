"""Gears on a device: the replica, its verbs and the doors to them."""

__version__ = "0.1.0"
__all__ = ["GearsError", "Workspace", "open_workspace"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gears_local.workspace import Workspace, open_workspace
    from gears_schemas.errors import GearsError


def __getattr__(name: str) -> object:
    """The Python API loads on first use, so that a command pays only for what it needs."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import importlib

    home = "gears_schemas.errors" if name == "GearsError" else "gears_local.workspace"
    return getattr(importlib.import_module(home), name)
