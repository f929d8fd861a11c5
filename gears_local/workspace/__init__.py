"""A workspace on a device: finding it, binding it, and the verbs with their folder and their server."""

from gears_local.workspace.workspace import Workspace, open_workspace

__all__ = ["Workspace", "open_workspace"]
