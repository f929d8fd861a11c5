"""Watching the artifact folder. Events only say where to look: the scan is the truth, and also runs on a timer."""

import contextlib
import os
import threading
from collections.abc import Callable
from pathlib import Path


def watch(folder: Path, tell: Callable[[set[str]], None], stop: threading.Event) -> None:
    """Tell the names that changed. A folder that is removed and made again is watched anew."""
    import watchfiles

    while not stop.is_set():
        with contextlib.suppress(OSError, RuntimeError):
            inode = folder.stat().st_ino
            for changes in watchfiles.watch(
                folder,
                watch_filter=None,
                debounce=200,
                step=15,
                stop_event=stop,
                rust_timeout=2000,
                yield_on_timeout=True,
                raise_interrupt=False,
                recursive=False,
            ):
                paths = {path for _, path in changes}
                if paths:
                    tell(set(map(os.path.basename, paths)))
                if str(folder) in paths or folder.stat().st_ino != inode:
                    break
        stop.wait(1)
