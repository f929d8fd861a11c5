"""What every daemon does for its own agent, elected or not: the reminder, and telling the developer."""

import subprocess
import time
from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread

import orjson

from gears_local.verbs.desk import arrivals
from gears_local.verbs.session import remind
from gears_local.workspace import Workspace
from gears_schemas import ids
from gears_schemas.errors import Json

Chore = Callable[[Workspace], None]
_NOTIFY_SECONDS = 30


def reminder(seconds: int) -> Chore:
    since: int | None = None
    check_at = time.monotonic() + seconds

    def chore(workspace: Workspace) -> None:
        nonlocal since, check_at
        since = since or workspace.record.world.clock() + (workspace.replica.setting("skew") or 0)
        if time.monotonic() >= check_at:
            check_at = time.monotonic() + min(seconds / 4, 30)
            with workspace.transaction() as ctx:
                remind(ctx, seconds, since)

    return chore


def notifier(command: str, report: Callable[[str], None]) -> Chore:
    """Run the user's command for each new item for `user`. The item goes to its stdin, never into its text."""
    items: SimpleQueue[Json] = SimpleQueue()
    seen: int | None = None

    def deliver() -> None:
        while True:
            try:
                line = orjson.dumps(items.get()) + b"\n"
                subprocess.run(command, shell=True, input=line, stdout=2, timeout=_NOTIFY_SECONDS, check=True)
            except (subprocess.SubprocessError, OSError) as error:
                report(f"The --notify command failed: {error}")

    def chore(workspace: Workspace) -> None:
        nonlocal seen
        if seen == workspace.replica.log.newest():
            return
        with workspace.reading() as ctx:
            news = arrivals(ctx, seen, ids.USER, limit=0)["items"] if seen is not None else []
            seen = workspace.replica.log.newest()
        for item in reversed(news):
            if item.get("to") == "user":
                items.put(item)

    Thread(target=deliver, daemon=True).start()
    return chore
