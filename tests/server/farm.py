"""Servers in this process that share their data, and devices whose every request reaches the next of them."""

import itertools
import subprocess
from contextlib import ExitStack

import pytest

from gears_local.verbs.context import Caller
from gears_local.verbs.writer import World
from gears_schemas.errors import GearsError
from sync_server.server import Server
from tests.support.cloud import Clock, Cloud

CHAT = Caller("chat", "one", "web", "web")


class Farm(Cloud):
    """On SQLite its nodes share one folder, as a server and `gears admin` do."""

    def __init__(self, folder, database):
        folder.mkdir(parents=True)
        self.folder, self.database, self.clock, self.closing = folder, database, Clock(), ExitStack()
        self._made, self._turns = itertools.count(), itertools.count()
        self.nodes = [self.node(), self.node()]
        self.account = "a" * 20
        self.nodes[0].sql.run("INSERT INTO accounts VALUES (?, 'owner', 'unset')", self.account)

    def node(self, data=None, **options):
        data = data or self.folder / f"node-{next(self._made) if self.database else 0}"
        server = Server(data, world=World(self.clock), **{"database": self.database} | options)
        self.closing.callback(server.close)
        return server

    def at(self, node):
        with node.tenants.use(self.account) as tenant:
            return tenant  # it stays open, since a farm has few

    @property
    def tenant(self):
        return self.at(self.nodes[next(self._turns) % len(self.nodes)])

    def call(self, verb, /, **given):
        return self.tenant.call(CHAT, verb, given)

    def texts(self):
        return [entry["text"] for entry in self.call("read_session", all=True, limit=0)["entries"]]


def refusal(action, *args, **given):
    with pytest.raises(GearsError) as raised:
        action(*args, **given)
    return raised.value


def files_holding(text, folder):
    """Another process searches, since closing a database's file here would drop SQLite's locks on it."""
    return subprocess.run(["grep", "-rlaF", text, folder], capture_output=True, text=True).stdout.split()
