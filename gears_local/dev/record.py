"""What the workflows put in the Gears record. Outside a Gears project they put nothing."""

from dataclasses import dataclass
from pathlib import Path

from gears_local.workspace import Workspace, open_workspace
from gears_schemas.errors import GearsError, Json

LABEL = "tester"


@dataclass(frozen=True)
class Recorder:
    agent: str | None = None
    project: str | None = None

    def file_defect(self, folder: Path, digest: str, card: Json, problem: str) -> str | None:
        """The key of the bug's one card. The hash in its title finds one that any device filed before."""
        if (workspace := self._open(folder)) is None:
            return None
        with workspace:
            filed = workspace.list_cards(label=LABEL, all=True, limit=0)["cards"]
            key = next((str(other["key"]) for other in filed if digest in other["title"]), None)
            if key is None:
                given = card | {"title": f"{card['title']} [{digest}]", "labels": [LABEL]}
                key = str(workspace.call("create_card", given)["key"])
            if not workspace.read_session(card=key, kind="problem", all=True)["entries"]:
                workspace.add_session_entry(kind="problem", text=f"{problem} ({key})", card=key)
            return key

    def log_done(self, folder: Path, text: str) -> list[str]:
        """Returns a warning if the record refuses: that is no reason to fail a finished run."""
        try:
            if workspace := self._open(folder):
                with workspace:
                    workspace.add_session_entry(kind="done", text=text)
        except GearsError as error:
            return [f"The run is not in the session log. {error}"]
        return []

    def _open(self, folder: Path) -> Workspace | None:
        try:
            return open_workspace(folder, agent=self.agent, project=self.project)
        except GearsError as error:
            if error.code == "no_workspace":
                return None
            raise
