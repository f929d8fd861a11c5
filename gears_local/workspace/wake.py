"""The pipe through which any process wakes the daemon that syncs. It has a reader only while one runs."""

import contextlib
import os
import stat
from pathlib import Path

WROTE = b"w"


def pipe_in(gearbox: Path) -> Path:
    return gearbox / "wake"


def wake(gearbox: Path, message: bytes = WROTE) -> bool:
    """Whether a daemon is there to hear it. It never waits."""
    try:
        fd = os.open(pipe_in(gearbox), os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        if not stat.S_ISFIFO(os.fstat(fd).st_mode):
            return False
        with contextlib.suppress(OSError):  # a full pipe already holds a wake-up
            os.write(fd, message)
        return True
    finally:
        os.close(fd)


def is_daemon_running(gearbox: Path) -> bool:
    return wake(gearbox, b"")
