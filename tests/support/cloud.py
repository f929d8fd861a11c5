"""A real tenant and real workspaces in one process, joined by a function call in place of HTTP."""

import time
from contextlib import ExitStack

from gears_local.verbs.context import Caller
from gears_local.verbs.writer import World
from gears_local.workspace import Workspace
from gears_local.workspace.checking import verify_workspace
from gears_local.workspace.init import init_project
from gears_local.workspace.place import find_place
from gears_schemas.errors import Unreachable
from sync_server import admit
from sync_server.tenants import Tenant

STORY = "As a developer, I want one record, so that no work is lost"


class Clock:
    """The real time, plus an offset that a test moves."""

    def __init__(self):
        self.offset = 0

    def __call__(self):
        return time.time_ns() // 1000 + self.offset

    def advance(self, seconds):
        self.offset += int(seconds * 1_000_000)


class Wire:
    """A device's connection. Set `online` to cut it, or `tamper` to stand between: (page, send) -> page."""

    url = "http://127.0.0.1:1"

    def __init__(self, cloud):
        self.cloud, self.online, self.tamper = cloud, True, lambda page, send: send(page)

    def exchange(self, page):
        self._connect()
        return self.tamper(page, lambda sent: admit.exchange(self.cloud.tenant, sent))

    def json(self, _method, _path):
        self._connect()
        return self.cloud.tenant.call(Caller("user", "", ""), "list_projects", {})

    def _connect(self):
        if not self.online:
            raise Unreachable("The test cut this connection.")


class Device(Workspace):
    """A workspace with a clock and a wire of its own. Every verb is a method."""

    def __init__(self, cloud, folder, agent, clock=None, wire=None):
        self.cloud, self.path, self.clock, self.wire = cloud, folder, clock or Clock(), wire or Wire(cloud)
        super().__init__(find_place(folder), agent, world=World(self.clock))
        self.link.server = lambda _timeout=None: self.wire if self.replica.setting("has_server") else None
        cloud.closing.callback(self.close)

    def join(self):
        with self.replica.write():
            self.replica.set("server", Wire.url)
            self.replica.set("has_server", 1)
        return self.sync()

    def as_agent(self, agent):
        """Another agent on this device."""
        return Device(self.cloud, self.path, agent, self.clock, self.wire)

    def card(self, title="A card", **more):
        return self.create_card(title=title, story=STORY, accept=["It works"], **more)

    def log(self, text):
        return self.add_session_entry(kind="done", text=text)

    def texts(self):
        return [entry["text"] for entry in self.read_session(all=True, limit=0)["entries"]]

    def file(self, name):
        return self.place.artifacts / name

    def files(self):
        """Every file's bytes by name, apart from the generated index."""
        paths = sorted(self.place.artifacts.iterdir())
        return {p.name: p.read_bytes() for p in paths if p.is_file() and p.name != "index--artifacts.md"}

    def digest(self):
        result = verify_workspace(self)
        assert result["problems"] == []
        return result["digest"]


class Cloud:
    def __init__(self, folder):
        folder.mkdir(parents=True)
        self.folder, self.clock, self.closing = folder, Clock(), ExitStack()
        self.tenant = Tenant(folder / "tenant.db", World(self.clock))
        self.closing.callback(lambda: self.tenant.close())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closing.close()

    def device(self, name, project="web", prefix="WEB", joined=True):
        """A new device whose agent has the same name. With `joined` off, it is standalone until `join()`."""
        (folder := self.folder / name).mkdir()
        init_project(folder, project, prefix, name, local=True)
        device = Device(self, folder, name)
        if joined:
            device.join()
        return device

    def backup(self):
        path = self.folder / f"backup-{time.time_ns()}.db"
        self.tenant.replica.db.run("VACUUM INTO ?", str(path))
        return path

    def restore(self, backup):
        self.tenant.close()
        self.tenant = Tenant(backup, World(self.clock))

    def settle(self, *devices):
        """Sync until quiet, and check that the devices agree."""
        for _ in range(8):
            results = [device.sync() for device in devices]
            if not any(result["pushed"] or result["pulled"] for result in results):
                assert len({device.digest() for device in devices}) == 1
                return
        raise AssertionError("sync never went quiet")
