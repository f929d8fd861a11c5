"""One server and its devices, the wires between them, and the trouble that can strike a step."""

import os
import random
from collections import Counter
from pathlib import Path

from gears_local.verbs import registry
from gears_local.verbs.context import Caller
from gears_local.verbs.projects import put_project
from gears_local.verbs.writer import World
from gears_local.workspace import Workspace
from gears_local.workspace.place import Place
from gears_schemas import names
from gears_schemas.errors import GearsError, Unreachable
from sync_server import admit
from sync_server.tenants import Tenant
from tests.sim.referee import Referee
from tests.sim.seams import Crash, TimedDisk
from tests.sim.witness import Witness

DEVICES = "ABCDE"
AGENTS = dict(zip(DEVICES, ("ann", "bob", "ann", "cy", "bob"), strict=True))
PROJECT = "web"
START = 1_800_000_000_000_000


class Node:
    """What the server and a device have in common: verbs run on it, as one of its lines of work."""

    def __init__(self, cluster, name):
        self.cluster, self.name, self.session = cluster, name, "main"
        self.read = {"main": set(), "second": set()}  # the versions that each line of work fetched or gave

    @property
    def holder(self):
        return self.name, self.session

    def act(self):
        """A workspace can ask at any time which machine and session it runs in."""
        self.cluster.witness.acting = self.holder
        self.cluster.stage.machine, os.environ["GEARS_SESSION"] = self.holder

    def reach(self, point):
        if self.cluster.trouble:
            self.cluster.trouble(self, point)

    def call(self, verb, /, **given):
        return self.run(verb, {registry.camel(name): value for name, value in given.items()})

    def column(self, sql, *values):
        return [row[0] for row in self.db.rows(sql, *values)]

    def op_ids(self):
        return set(self.column("SELECT id FROM ops"))


class Server(Node):
    def __init__(self, cluster):
        super().__init__(cluster, "server")
        self.db = cluster.stage.database(cluster.stage.folder / "tenant.db")
        self.db.reach = self.reach
        self.backups = []

    def start(self):
        self.tenant = Tenant(self.db.path, World(lambda: self.cluster.now, self.cluster.random))
        self.replica = self.tenant.replica
        self.referee = Referee(self)

    def run(self, verb, given):
        with self.referee.watching():
            return self.tenant.call(Caller("web", self.session, PROJECT, PROJECT), verb, given)

    def exchange(self, page, sender=None):
        try:
            with self.referee.watching(sender):
                return admit.exchange(self.tenant, page)
        except Crash:
            self.start()
            raise Unreachable("The server died.") from None


class Wire:
    url = "http://127.0.0.1:1"

    def __init__(self, device):
        self.device, self.server = device, device.cluster.server
        self.online = True
        self.cap = None  # of a proxy, in bytes
        self.requests, self.replies = [], []
        self.substitute = None  # trouble puts this in the place of the next reply
        self.heads = set()  # each length of its log that the server has told this device

    def exchange(self, page):
        self._connect()
        if self.cap and len(page) > self.cap:
            self.device.cluster.counts["pages over a proxy's cap"] += 1
            raise GearsError("request_too_large", "A proxy refused it.")
        self.requests.append(page)
        self.device.reach("request")
        reply = self.server.exchange(page, self.device)
        self.heads.add(self.server.referee.length)
        self.device.reach("reply")
        self.replies.append(reply)
        reply, self.substitute = self.substitute or reply, None
        return reply

    def _connect(self):
        if not self.online:
            raise Unreachable("The network is cut.")

    def json(self, _method, _path):
        self._connect()
        return self.server.tenant.call(Caller("user", "", ""), "list_projects", {})


class Device(Node):
    def __init__(self, cluster, name):
        super().__init__(cluster, name)
        root = cluster.stage.folder / name
        self.place = Place(root, root, None)
        self.db = cluster.stage.database(self.place.database)
        self.db.reach = self.reach
        staging = self.place.gearbox / "staging"
        self.disk = TimedDisk(self.place.artifacts, staging, lambda: cluster.now, self.reach)
        self.wire = Wire(self)
        self.offset = 0  # of its clock
        self.unrecorded = {}  # bytes typed here that the record does not hold yet, and the write that each is
        self.typed = set()  # the hash of all that was ever typed or saved here
        self.covered = {}  # by file name, the hashes that it showed before it was edited or removed by hand
        for folder in (self.disk.folder, staging):
            folder.mkdir(parents=True, exist_ok=True)
            for file in os.listdir(folder):
                os.unlink(f"{folder}/{file}")

    def start(self):
        """A new process, which knows only what the database and the folder hold."""
        self.act()
        world = World(lambda: self.cluster.now + self.offset, self.cluster.random)
        self.workspace = workspace = Workspace(self.place, world=world)
        self.replica = workspace.replica
        workspace.device.disk = self.disk
        workspace.link.server = self._server

    def _server(self, _timeout=None):
        return self.wire if self.is_joined else None

    def sync(self, patient=False):
        self.act()
        return self.workspace.sync(patient=patient)

    @property
    def is_joined(self):
        return bool(self.replica.setting("has_server"))

    def join(self):
        with self.replica.write():
            self.replica.set("server", Wire.url)
            self.replica.set("has_server", 1)

    def run(self, verb, given):
        return self.workspace.call(verb, given)

    def files(self, folder=None):
        folder = folder or self.disk.folder
        found = sorted(name for name in os.listdir(folder) if name != names.GENERATED_INDEX)
        return {name: Path(folder, name).read_bytes() for name in found}


class Cluster:
    def __init__(self, stage, joined, standalone):
        """`joined` and `standalone` name the devices that it begins with."""
        if not stage.starts:
            self._begin(stage)
            self._prepare_starts()
        self._begin(stage)
        self.server.db.load(stage.starts["server"])
        self.server.start()
        for name in sorted(joined + standalone):
            device = self.add_device(name, stage.starts[name, name in joined])
            device.wire.heads.add(self.server.referee.length)

    def _begin(self, stage):
        self.stage, self.now, self.dice = stage, START, random.Random(0)
        self.counts = Counter()
        self.trouble = None
        self.announced = []  # each page that the server streamed, after its log's length
        self.witness = Witness()
        stage.on_op = self.witness.note_op
        self.server, self.devices = Server(self), []

    def _prepare_starts(self):
        """Each device as `init` leaves it, and again once all have joined."""
        self.server.start()
        devices = [Device(self, name) for name in DEVICES]
        for device in devices:
            device.start()
            with device.replica.write():
                for setting in ("workspace", device.place.project_setting(device.place.root)):
                    device.replica.set(setting, PROJECT)
                device.replica.set("agent", AGENTS[device.name])
            device.start()
            with device.workspace.transaction() as ctx:
                put_project(ctx, PROJECT, "WEB", PROJECT, "UTC")
            self.stage.starts[device.name, False] = device.db.dump()
        first = devices[0]
        first.join()
        for agent in ("bob", "cy", "web"):
            first.call("add_agent", label=agent)
        first.sync()
        for device in devices:
            device.db.load(first.db.dump())
            with device.replica.write():
                device.replica.set("agent", AGENTS[device.name])
                device.replica.set("index_file", None)
            self.stage.starts[device.name, True] = device.db.dump()
        self.stage.starts["server"] = self.server.db.dump()

    def add_device(self, name, tables):
        device = Device(self, name)
        device.db.load(tables)
        device.start()
        self.devices.append(device)
        return device

    def random(self, size):
        return self.dice.randbytes(size)

    def fingerprint(self):
        return self.server.replica.cursor().digest.hex()
