"""Kernel file locks. They end with their process, so there is never a stale one to remove."""

import contextlib
import fcntl
import os
import sys
from pathlib import Path

from gears_schemas import limits
from gears_schemas.errors import GearsError


class FileLock:
    """An exclusive lock, re-entrant for its owner. Threads must each have their own, or take turns."""

    def __init__(self, path: Path, timeout: float = limits.LOCK_WAIT_SECONDS) -> None:
        self.path = path
        self.timeout = timeout
        self._fd = -1
        self._depth = 0

    def acquire(self, wait: bool = True) -> bool:
        if not self._depth:
            fd = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if not wait:
                    os.close(fd)
                    return False
                self._queue_for(fd)
            with contextlib.suppress(OSError):  # a courtesy to waiters; a full disk must not fail the lock
                os.pwrite(fd, f"{os.getpid()} ({os.path.basename(sys.argv[0])})".ljust(64).encode()[:64], 0)
            self._fd = fd
        self._depth += 1
        return True

    def _queue_for(self, fd: int) -> None:
        """Wait in the kernel's queue, which is fair and wakes at once. A thread gives the wait a deadline."""
        import threading

        granted = threading.Event()
        twin = os.dup(fd)  # shares the lock, and lets it go on closing if the caller has given up

        def wait() -> None:
            try:
                fcntl.flock(twin, fcntl.LOCK_EX)
                granted.set()
            finally:
                os.close(twin)

        threading.Thread(target=wait, daemon=True).start()
        try:
            if not granted.wait(self.timeout):
                holder = os.pread(fd, 64, 0).decode(errors="replace").strip() or "unknown"
                raise GearsError(
                    "locked",
                    f"Waited {self.timeout:g} s for {self.path}, which process {holder} holds. "
                    "Nothing was written. Resume or end that process, then try again.",
                )
        except BaseException:
            os.close(fd)
            raise

    def release(self) -> None:
        self._depth -= 1
        if not self._depth:
            fcntl.flock(self._fd, fcntl.LOCK_UN)
            os.close(self._fd)

    def __enter__(self) -> "FileLock":
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
