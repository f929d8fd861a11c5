"""The work of the elected daemon: sync whenever a process writes, the server announces, or a timer is due."""

import contextlib
import os
import select
import threading
import time
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any

from gears_local.daemon.watcher import watch
from gears_local.folder.ledger import Only
from gears_local.store.schema import VIEWS_VERSION
from gears_local.sync.stream import News, listen, take_pages
from gears_local.workspace import Workspace
from gears_local.workspace.link import server_at
from gears_local.workspace.wake import pipe_in, wake
from gears_schemas import ids, names
from gears_schemas.errors import GearsError

_RESTING_SECONDS = 1.0  # before a file that was missing or half written is looked at again
_INDEX_AFTER_SECONDS = 0.25
_LONGEST_RETRY_SECONDS = 10.0
_FEW = 50  # names; for more, a pass looks at the whole folder
_MOST_PAGES = 64  # kept from the stream while this daemon is busy; it pulls the rest


class Syncer:
    def __init__(self, workspace: Workspace, poll: float, report: Callable[[str], None]) -> None:
        self._workspace, self._poll, self._report = workspace, poll, report
        self._stop = threading.Event()
        self._changed_names: SimpleQueue[set[str]] = SimpleQueue()
        self._announcements: SimpleQueue[News | None] = SimpleQueue()
        self._exchange_at = self._scan_at = 0.0
        self._index_at = float("inf")
        self._retry_in = 0.0  # above zero while the server is failing
        self._seen = 0  # the newest op that the folder has been brought up to
        self._said: dict[str, str | None] = {}
        self._path = pipe_in(workspace.place.gearbox)
        self._path.unlink(missing_ok=True)
        os.mkfifo(self._path, 0o600)
        self._pipe = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)
        watching = workspace.place.artifacts, self._telling(self._changed_names), self._stop
        threading.Thread(target=watch, args=watching, daemon=True).start()
        self._deafen = threading.Event()
        self._listen()

    def _listen(self) -> None:
        """To the server that the replica names now, in place of any before it."""
        self._deafen.set()
        self._deafen = threading.Event()
        self._heard = login = self._workspace.link.login()
        listening = lambda: server_at(*login), self._tell_news, self._deafen
        threading.Thread(target=listen, args=listening, daemon=True).start()

    def close(self) -> None:
        self._stop.set()
        self._deafen.set()
        self._path.unlink(missing_ok=True)
        os.close(self._pipe)

    def _telling(self, queue: SimpleQueue[Any]) -> Callable[[Any], None]:
        def tell(news: Any) -> None:
            queue.put(news)
            wake(self._workspace.place.gearbox)

        return tell

    def _tell_news(self, news: News | None) -> None:
        if news and self._announcements.qsize() >= _MOST_PAGES:
            news = News(news.length)
        self._telling(self._announcements)(news)

    def wait(self, at_most: float) -> None:
        due = min(self._exchange_at, self._scan_at, self._index_at) - time.monotonic()
        if select.select([self._pipe], [], [], max(0, min(at_most, due)))[0]:
            with contextlib.suppress(BlockingIOError):
                os.read(self._pipe, 65536)

    def step(self) -> None:
        """Do whatever is due. A failure is said once, and tried again."""
        with self._reporting("news"):
            self._hear()
        with self._reporting("folder"):
            self._scan()
        if self._is_exchange_due():
            self._retry_in = min(max(0.25, self._retry_in * 2), _LONGEST_RETRY_SECONDS, self._poll)
            with self._reporting("server"):
                self._exchange()
                self._retry_in = 0
            self._exchange_at = time.monotonic() + (self._retry_in or self._poll)
        with self._reporting("files"):
            self._write_what_arrived()
        if self._workspace.link.login() != self._heard:
            self._listen()

    @contextlib.contextmanager
    def _reporting(self, topic: str) -> Iterator[None]:
        try:
            yield
            message = None
        except (GearsError, OSError) as error:
            self._workspace.replica.db.check_in_place()
            if self._workspace.replica.setting("views") != VIEWS_VERSION:  # another version has taken over
                raise
            message = str(error)
        if message != self._said.get(topic) and (message or topic == "server"):
            self._report(message or "Syncing again.")
        self._said[topic] = message

    def _scan(self) -> None:
        changed: set[str] = set()
        while not self._changed_names.empty():
            changed |= self._changed_names.get()
        changed = {name for name in changed if name != names.GENERATED_INDEX and not names.is_scratch(name)}
        if self._workspace.keep_up() or time.monotonic() >= self._scan_at:
            self._scan_at = time.monotonic() + self._poll
            self._workspace.refresh()
            self._pass(None, restore=True)
        elif changed:
            # An editor may have moved the file aside in order to save it, so a missing one is left for now.
            self._pass(_narrowed(changed), restore=False)

    def _pass(self, only: Only, restore: bool) -> None:
        outcome = self._workspace.folder.run(only, patient=True, restore=restore)
        for name in outcome.newly_refused:
            self._report(f"Not saved: {outcome.refused.get(name, name)}")
        for name in outcome.rewound:
            self._report(f"{name} held an old revision, which is no edit. It shows the current one again.")
        if outcome.unsettled:
            self._scan_at = min(self._scan_at, time.monotonic() + _RESTING_SECONDS)

    def _hear(self) -> None:
        """Store the ops that the stream brought. If the server has more, an exchange is due."""
        heard = [self._announcements.get() for _ in range(self._announcements.qsize())]
        if not heard:
            return
        replica = self._workspace.replica
        held = replica.log.end()[0]
        try:
            if pages := [news.page for news in heard if news and news.page and news.length > held]:
                take_pages(replica, pages)
                held = replica.log.end()[0]
                self._workspace.link.follow_project()
        finally:
            if any(news is None or news.length > held for news in heard):
                self._exchange_at = 0

    def _is_exchange_due(self) -> bool:
        replica, is_due = self._workspace.replica, time.monotonic() >= self._exchange_at
        if is_due or self._retry_in:
            return is_due
        return bool(replica.db.value("SELECT 1 FROM pending LIMIT 1") and replica.setting("has_server"))

    def _exchange(self) -> None:
        exchange = self._workspace.link.exchange()
        if exchange is None:
            # As its own authority, it tells the holders of lapsed claims.
            with self._workspace.record.writing():
                return
        if exchange.healed:
            self._report("The server had lost part of its history. This device has offered it again.")
        if exchange.newly_parked:
            self._report(f"The server refused {exchange.newly_parked} ops. See `gears parked list`.")

    def _write_what_arrived(self) -> None:
        """Whichever process pulled them."""
        replica = self._workspace.replica
        seen, self._seen = self._seen, replica.log.newest()
        if seen != self._seen:
            self._index_at = time.monotonic() + _INDEX_AFTER_SECONDS
            sql = """SELECT name FROM ops LEFT JOIN artifacts ON artifacts.id = entity
                     WHERE n > ? AND substr(entity, -1) IN (?, ?) LIMIT ?"""
            if revised := replica.db.rows(sql, seen, ids.ARTIFACT, ids.CHUNK, _FEW):
                if len(revised) < _FEW:  # these are found much sooner than all that may be behind
                    self._write_behind(tuple(ids.folded(name) for (name,) in revised if name))
                self._write_behind(None)
        elif time.monotonic() >= self._index_at:
            self._index_at = float("inf")
            replica.index()

    def _write_behind(self, among: Only) -> None:
        workspace = ids.named(ids.WORKSPACE, self._workspace.caller.workspace)
        if behind := self._workspace.folder.ledger.behind(workspace, among):
            self._pass(_narrowed({name for _, name in behind}), restore=False)


def _narrowed(some: set[str]) -> Only:
    return tuple(map(ids.folded, some)) if len(some) < _FEW else None
