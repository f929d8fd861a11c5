"""The coding client at the other end of stdio, and the agent that it acts as."""

import os
from pathlib import Path

from gears_local.workspace import Workspace, identity, open_workspace


class Client:
    def __init__(self, agent: str | None, project: str | None) -> None:
        self._folder = Path.cwd()
        self._project = project
        self._agent = agent or os.environ.get("GEARS_AGENT")

    def introduce(self, mcp_name: str) -> None:
        """A known client is an agent of its own, unless the user has named one."""
        if not self._agent and (known := identity.client_agent(mcp_name)):
            self._agent, _ = known

    def open_workspace(self) -> Workspace:
        return open_workspace(self._folder, agent=self._agent, project=self._project)

    def take_over(self, workspace: Workspace) -> None:
        """For a workspace that was opened before the client said its name."""
        if workspace.named_agent != self._agent:
            workspace.named_agent = self._agent
            workspace.refresh()
