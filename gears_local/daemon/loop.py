"""Any number of daemons may run in a workspace. A kernel lock elects the one that syncs."""

import threading
from collections.abc import Callable, Sequence

from gears_local.daemon.chores import Chore
from gears_local.daemon.syncer import Syncer
from gears_local.system.locks import FileLock
from gears_local.workspace import Workspace
from gears_schemas.errors import GearsError

POLL_SECONDS = 30
_TICK_SECONDS = 0.5


def run_daemon(
    workspace: Workspace,
    stop: threading.Event,
    report: Callable[[str], None],
    poll: float = POLL_SECONDS,
    chores: Sequence[Chore] = (),
) -> None:
    """Until `stop` is set, or the replica is gone. The workspace must be this thread's own."""
    election = FileLock(workspace.place.gearbox / "daemon.lock")
    syncer = None
    try:
        while not stop.is_set():
            workspace.replica.db.check_in_place()
            for chore in chores:
                try:
                    chore(workspace)
                except (GearsError, OSError) as error:
                    report(str(error))
            if syncer is None and election.acquire(wait=False):
                syncer = Syncer(workspace, poll, report)
            if syncer:
                syncer.wait(_TICK_SECONDS)
                syncer.step()
            else:
                stop.wait(_TICK_SECONDS)
    finally:
        if syncer:
            syncer.close()
            election.release()
