"""The daemon beside the local door. It needs no SDK, so it is syncing while that loads."""

import threading
from collections.abc import Callable, Sequence

from gears_local.daemon.chores import Chore
from gears_local.daemon.loop import run_daemon
from gears_local.mcp.client import Client
from gears_local.workspace import Workspace
from gears_local.workspace.wake import wake
from gears_schemas.errors import explained

_RETRY_SECONDS = 1
_LAST_PUSH_SECONDS = 1.5  # clients kill a server two seconds after they close its stdin


class Daemon:
    """On a thread of its own. It outlasts failures, and a folder that is not a workspace yet."""

    def __init__(
        self,
        client: Client,
        report: Callable[[str], None],
        poll: float,
        chores: Sequence[Chore],
    ) -> None:
        self._client, self._report, self._poll = client, report, poll
        self._chores = [client.take_over, *chores]
        self._workspace: Workspace | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "Daemon":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        if self._workspace:
            wake(self._workspace.place.gearbox)
        self._thread.join(_LAST_PUSH_SECONDS)

    def _run(self) -> None:
        said = None
        while not self._stop.is_set():
            try:
                with self._client.open_workspace() as workspace:
                    self._workspace = workspace
                    run_daemon(workspace, self._stop, self._report, self._poll, self._chores)
                    if workspace.replica.setting("server") and workspace.replica.log.pending_count():
                        workspace.link.try_briefly(_LAST_PUSH_SECONDS)
            except Exception as cause:
                if said != (said := str(explained(cause))):
                    self._report(said)
                self._stop.wait(_RETRY_SECONDS)
