"""What stands in for the outside world. All else that runs in a history is the product's own code."""

import os
import sqlite3
import tempfile
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from threading import Event
from types import SimpleNamespace
from unittest.mock import patch

from gears_local.folder.disk import Disk
from gears_local.store import views
from gears_local.store.database import Database
from gears_local.sync import offers
from gears_local.verbs.writer import Writer
from gears_schemas import limits, names, wire
from sync_server import admit


class Crash(BaseException):
    """The process died here. No handler of the product catches it."""


class MemoryDatabase(Database):
    """SQLite in memory. It outlives a crash as a file would, and is reused to keep its compiled statements."""

    def __init__(self, path):
        self.path, self.lock, self.writing = path, nullcontext(), False
        self.connection = sqlite3.connect(":memory:", isolation_level=None, cached_statements=512)
        self.reach = lambda point: None
        self._tables = None

    @contextmanager
    def write(self):
        with super().write():
            yield
            self.reach("commit")
        self.reach("committed")

    def check_in_place(self):
        pass

    def close(self):
        pass

    def tables(self):
        if not self._tables:
            sql = "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
            self._tables = [name for (name,) in self.rows(sql)]
        return self._tables

    def dump(self):
        tables = {name: self.rows(f"SELECT * FROM {name}") for name in self.tables()}
        return tables | {"search": self.rows("SELECT rowid, * FROM search")}

    def load(self, dump):
        for name, rows in dump.items():
            self.run(f"DELETE FROM {name}")
            if rows:
                into = "search (rowid, title, body, entity)" if name == "search" else name
                self.run_many(f"INSERT INTO {into} VALUES ({', '.join('?' * len(rows[0]))})", rows)


class TimedDisk(Disk):
    """Real files, dated by the history's clock. Trouble can strike around each operation."""

    def __init__(self, folder, staging, clock, reach):
        super().__init__(folder, staging)
        self._clock, self._reach = clock, reach

    def date(self, path, seconds_ago=0):
        moment = (self._clock() - seconds_ago * 1_000_000) * 1000 + 1
        os.utime(path, ns=(moment, moment))

    def stat(self, name):
        info = super().stat(name)
        if info is None or name == names.GENERATED_INDEX:
            return info
        return SimpleNamespace(  # the kernel's ctime is the one time that cannot be set
            st_mode=info.st_mode,
            st_size=info.st_size,
            st_ino=info.st_ino,
            st_mtime_ns=info.st_mtime_ns,
            st_ctime_ns=0,
        )

    def age(self, info):
        return abs(self._clock() * 1000 - info.st_mtime_ns) / 1e9

    def _around(self, operation, *arguments):
        self._reach("disk")
        result = operation(*arguments)
        self._reach("disk done")
        return result

    def read(self, path):
        return self._around(super().read, path)

    def draft(self, path, content, like):
        self._around(super().draft, path, content, like)
        self.date(path, 3)
        return os.stat(path)

    def flush(self, paths):
        self._reach("disk")

    def create(self, draft, name):
        return self._around(super().create, draft, name)

    def replace(self, draft, name, displaced):
        return self._around(super().replace, draft, name, displaced)

    def remove(self, name, displaced):
        return self._around(super().remove, name, displaced)


class InlineExecutor(nullcontext):
    """The next page is fetched before this one is stored, as the thread that this replaces may do."""

    def __init__(self, _workers):
        super().__init__(self)

    def submit(self, function, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class NoWaiting(Event):
    """With no second thread, nobody could set it."""

    def wait(self, timeout=None):
        return True


_SIZES = {
    "small pages": [(limits, "PAGE_OPS", 10), (offers, "_MOST", 3), (admit, "_MOST_AHEAD", 2)],
    "light pages": [(wire, "PLAIN_TARGET", 1500), (limits, "PAGE_BYTES", 700)],
    "small chunks": [(limits, "CHUNK_BYTES", 24)],
    "early snapshots": [(views, "SNAPSHOT_FROM", 2)],
}
SIZES = tuple(_SIZES)


@contextmanager
def lowered_limits(features):
    """So that a short history meets page breaks, files of several chunks, and snapshots."""
    changes = [change for name in SIZES if name in features for change in _SIZES[name]]
    before = [(module, name, getattr(module, name)) for module, name, _ in changes]
    try:
        for change in changes:
            setattr(*change)
        yield
    finally:
        for change in before:
            setattr(*change)


class Stage(ExitStack):
    """Puts the stand-ins in place, for any number of histories in turn."""

    def __enter__(self):
        memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="gears-sim-", dir=memory)))
        self.databases = {}
        self.starts = {}  # each node's tables as a history finds them
        self.machine = ""
        self.on_op = lambda op, is_by_server: None
        make = Writer.make

        def watched_make(writer, *arguments, **header):
            self.on_op(op := make(writer, *arguments, **header), not writer.pending)
            return op

        kept = {name: value for name, value in os.environ.items() if not name.startswith("GEARS_")}
        self.enter_context(patch.dict(os.environ, kept | {"GEARS_HOME": str(self.folder)}, clear=True))
        for target, stand_in in {
            "gears_local.store.replica.Database": self.database,
            "gears_local.verbs.writer.Writer.make": watched_make,
            "gears_local.workspace.identity._machine": lambda: self.machine,
            "gears_local.workspace.waiting.time": SimpleNamespace(monotonic=lambda: 0),
            "gears_local.folder.intake.is_as_checked_out": lambda path: False,
            "gears_local.folder.passes.FileLock": lambda path: nullcontext(),
            "gears_local.sync.exchange.Event": NoWaiting,
            "concurrent.futures.ThreadPoolExecutor": InlineExecutor,
        }.items():
            self.enter_context(patch(target, stand_in))
        return self

    def database(self, path):
        if path not in self.databases:
            self.databases[path] = MemoryDatabase(path)
        return self.databases[path]
