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
_RETRY_SECONDS = 1
_CHECK_SECONDS = 2  # that the folder is still the one being watched
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.FileClosedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.EventsLostEvent,
]
EVERY_NAME = ""  # each name begins with it


class _Changes(events.FileSystemEventHandler):
    def __init__(self) -> None:
        self._heard: SimpleQueue[events.FileSystemEvent] = SimpleQueue()
        self._told_at = float("-inf")

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        self._heard.put(event)

    def next_names(self) -> set[str]:
        """Those of one burst of changes; or none, after a while."""
        names: set[str] = set()
        unclosed: set[str] = set()
        with contextlib.suppress(Empty):
            event = self._heard.get(timeout=_CHECK_SECONDS)
            end = time.monotonic() + _LONGEST_SECONDS
            # A script that appends line by line closes its file after each.
            is_a_series = time.monotonic() < self._told_at + _LONGEST_SECONDS
            while True:
                named = {os.path.basename(os.fsdecode(p)) for p in (event.src_path, event.dest_path) if p}
                names |= {EVERY_NAME} if isinstance(event, events.EventsLostEvent) else named
                if isinstance(event, events.FileClosedEvent):
                    unclosed -= named
                else:
                    unclosed |= named
                if time.monotonic() > end:
                    break
                event = self._heard.get(
                    timeout=_QUIET_SECONDS if unclosed or is_a_series else _CLOSED_SECONDS
                )
        if names:
            self._told_at = time.monotonic()
        return names


def watch(folder: Path, tell: Callable[[set[str]], None], stop: threading.Event) -> None:
    """Tell the names that changed. A folder that is removed and made again is watched anew."""
    while not stop.is_set():
        observer, changes = Observer(), _Changes()
        with contextlib.suppress(
            OSError, RuntimeError
        ):  # as when the system's watches or threads are used up
            inode = folder.stat().st_ino
            observer.schedule(changes, str(folder.resolve()), event_filter=_CHANGES)
            observer.start()
            while folder.stat().st_ino == inode and all(one.is_alive() for one in observer.emitters):
                names = changes.next_names()
                if stop.is_set():
                    break
                if names:
                    tell(names)
        # The pause comes first: an observer that is stopped just as it fails to start leaks its handles.
        stop.wait(_RETRY_SECONDS)
        with contextlib.suppress(OSError, RuntimeError):
            observer.stop()
