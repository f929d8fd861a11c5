"""A fixture's replica and server store, opened side by side, and all that they read as."""

import tarfile
from contextlib import closing
from pathlib import Path

from gears_local.verbs.context import Caller
from gears_local.verbs.writer import World
from gears_schemas import ids
from gears_schemas.folds import SUBJECTS
from gears_schemas.op import REDACT
from sync_server.server import Server
from tests.support.cloud import Cloud, Device

FIXTURES = Path(__file__).with_name("fixtures")
KINDS = {kind for subject in SUBJECTS.values() for kind in subject.steps} | {REDACT}


class Stores(Cloud):
    """A cloud whose tenant is the account `owner` of a whole server's data."""

    def __init__(self, folder, clock=None):
        super().__init__(folder)
        self.tenant.close()
        self.clock = clock or self.clock

    def serve(self, password=None):
        self.server = self.closing.enter_context(
            closing(Server(self.folder / "server", "", World(self.clock)))
        )
        self.account = self.server.accounts.names().get("owner") or self.server.accounts.add(
            "owner", password
        )
        self.tenant = self.closing.enter_context(self.server.tenants.use(self.account))

    def unpack(self, archive):
        """Gives the device."""
        with tarfile.open(archive) as packed:
            packed.extractall(self.folder, filter="data")
        self.serve()
        return Device(self, self.folder / "laptop", "laptop", self.clock)

    def on_server(self, verb, given):
        return self.tenant.call(Caller("laptop", "", "web", "web"), verb, given)


def readings(stores, device):
    return {
        "replica": _record(device.replica, device.run) | {"files": _files(device)},
        "server": _record(stores.tenant.replica, stores.on_server),
    }


def _files(device):
    return {name: ids.content_hash(content) for name, content in device.files().items()}


def _record(replica, call):
    def read(verb, **given):
        return {key: value for key, value in call(verb, given).items() if key != "path"}

    def content(name, revision):
        fetched = read("fetch_artifact", name=name, revision=revision)
        return ids.content_hash(fetched["body"].encode())

    revisions = {
        one["name"]: read("list_revisions", name=one["name"])["revisions"]
        for one in read("list_artifacts")["artifacts"]
    }
    return {
        "cursor": replica.cursor().to_json(),
        "ops": dict(replica.db.rows("SELECT kind, count(*) FROM ops GROUP BY kind")),
        "pending": replica.log.pending_count(),
        "parked": replica.log.parked_count(),
        "projects": read("list_projects")["projects"],
        "agents": read("list_agents", all=True)["agents"],
        "cards": [read("read_card", key=one["id"]) for one in read("list_cards", all=True)["cards"]],
        "desk": [read("peek_desk", id=one["id"]) for one in read("list_desk", all=True)["items"]],
        "entries": read("read_session", all=True)["entries"],
        "revisions": revisions,
        "contents": {
            one["revision"]: content(name, one["revision"])
            for name, history in revisions.items()
            for one in history
            if "deleted" not in one
        },
        "shared": read("list_shared")["shared"],
        "found": sorted(one["ref"] for one in read("search_record", query="checkout")["results"]),
    }
