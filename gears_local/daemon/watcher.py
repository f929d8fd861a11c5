"""Watching the artifact folder. Events only say where to look: the scan is the truth, and also runs on a timer."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from queue import Empty, SimpleQueue

from watchdog import events
from watchdog.observers import Observer

_QUIET_SECONDS = 0.015  # after a write, since the file may be only half there
_CLOSED_SECONDS = 0.001  # once its writer has closed it, which Linux tells
_LONGEST_SECONDS = 0.2
_CHECK_SECONDS = 2  # that the folder is still the one being watched
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.FileClosedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
]


class _Changes(events.FileSystemEventHandler):
    def __init__(self) -> None:
        self._heard: SimpleQueue[events.FileSystemEvent] = SimpleQueue()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        self._heard.put(event)

    def next_names(self) -> set[str]:
        """Those of one burst of changes; or none, after a while."""
        names: set[str] = set()
        unclosed: set[str] = set()
        with contextlib.suppress(Empty):
            event = self._heard.get(timeout=_CHECK_SECONDS)
            end = time.monotonic() + _LONGEST_SECONDS
            while True:
                named = {os.path.basename(os.fsdecode(p)) for p in (event.src_path, event.dest_path) if p}
                names |= named
                if isinstance(event, events.FileClosedEvent):
                    unclosed -= named
                else:
                    unclosed |= named
                if time.monotonic() > end:
                    break
                event = self._heard.get(timeout=_QUIET_SECONDS if unclosed else _CLOSED_SECONDS)
        return names


def watch(folder: Path, tell: Callable[[set[str]], None], stop: threading.Event) -> None:
    """Tell the names that changed. A folder that is removed and made again is watched anew."""
    while not stop.is_set():
        with contextlib.suppress(OSError), contextlib.ExitStack() as watching:
            inode, changes, observer = folder.stat().st_ino, _Changes(), Observer()
            observer.schedule(changes, str(folder), event_filter=_CHANGES)
            watching.callback(observer.stop)
            observer.start()
            while folder.stat().st_ino == inode and all(one.is_alive() for one in observer.emitters):
                names = changes.next_names()
                if stop.is_set():
                    return
                if names:
                    tell(names)
        stop.wait(1)
