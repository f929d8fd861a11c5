"""Gears as its users run it: a server and devices that are real processes, and records to fill them with."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from itertools import count, islice
from pathlib import Path
from unittest import mock

import orjson
from blake3 import blake3

from bench.common import FIXTURES, Command, Scratch, free_port, wait_for
from bench.workload import Record, records
from gears_local import Workspace, open_workspace
from gears_local.store import schema
from gears_local.workspace.wake import is_daemon_running
from gears_schemas import op
from gears_schemas.errors import Json

GEARS = Path(sys.executable).with_name("gears")
FLOOR_COMMAND = [sys.executable, "-P", "-c", "import click, sqlite3, json, blake3"]
PASSWORD = "correct horse battery"

_FORMAT = blake3(repr((op.VERSION, schema.MIGRATIONS)).encode()).hexdigest(4)
_VIEWS = repr((schema.VIEWS_VERSION, schema.view_statements()))
_HISTORY_MICROSECONDS = 100 * 86_400 * 10**6

Call = tuple[str, Json]  # a verb and its input


def card(record: Record, **more: object) -> Call:
    """The body is split between the story and the one criterion that a card needs."""
    words = {"title": record.title, "story": record.body[:200], "accept": [record.body[200:]]}
    return "create_card", words | {"type": "chore", "state": "todo" if record.open else "done"} | more


def card_arguments(record: Record) -> list[object]:
    """The command that creates the same card."""
    _, given = card(record)
    words = ("--story", given["story"], "--accept", *given["accept"])
    return ["card", "create", given["title"], "--type", given["type"], "--state", given["state"], *words]


def entry(record: Record) -> Call:
    return "add_session_entry", {
        "kind": "next" if record.open else "done",
        "text": record.title + record.body,
    }


def as_batch(calls: Iterable[Call]) -> str:
    return "".join(json.dumps({"verb": verb, "input": given}) + "\n" for verb, given in calls)


def run_all(workspace: Workspace, calls: Iterable[Call]) -> None:
    lines = enumerate({"verb": verb, "input": given} for verb, given in calls)
    while some := list(islice(lines, 5000)):
        workspace.batch(some)


def spread_over_time(workspace: Workspace, calls: Iterable[Call], count: int) -> None:
    """As if these `count` calls had been made evenly over the last 100 days."""
    world, real_clock = workspace.record.world, workspace.record.world.clock
    start, calls = real_clock() - _HISTORY_MICROSECONDS, iter(calls)
    for done in range(0, count, 500):
        world.clock = lambda now=start + _HISTORY_MICROSECONDS * (done + 500) // (count + 500): now
        run_all(workspace, islice(calls, 500))
    world.clock = real_clock


class Device:
    """A git repository bound to the project `bench`."""

    def __init__(self, lab: "Lab", path: Path) -> None:
        self.lab, self.path = lab, path
        self.artifacts = path / ".gears" / "artifacts"

    def command(self, *args: object) -> Command:
        return [GEARS, "-C", self.path, *args]

    def run(self, *args: object, input: str = "") -> str:
        return self.lab.run(self.command(*args), input)

    def json(self, *args: object, input: str = "") -> Json:
        return dict(json.loads(self.run("--json", *args, input=input)))

    def joining(self) -> Command:
        """The command that joins the lab's server: it pushes all that is here, and pulls all that is there."""
        return self.command("init", "--project", "bench", "--prefix", "BENCH")

    def join(self) -> "Device":
        self.lab.run(self.joining())
        return self

    def open(self) -> Workspace:
        return self.lab.enter_context(open_workspace(self.path))

    def count_ops(self) -> int:
        with open_workspace(self.path) as workspace:
            return workspace.replica.log.newest()

    def start_daemon(self) -> subprocess.Popen[bytes]:
        daemon = self.lab.start(self.command("run", "--no-mcp"), stderr=None)
        wait_for(lambda: is_daemon_running(self.path / ".gears" / ".gearbox"))
        return daemon

    def start_mcp(self) -> "Mcp":
        return Mcp(self.lab, self.command("run"))

    def settle(self) -> None:
        """Sync until the files are old enough for a scan to trust their times, as on any ordinary day."""
        self.run("sync")
        time.sleep(2.1)
        self.run("sync")


class Mcp:
    """A client of an MCP server on stdio, too thin to hide the server's cost."""

    def __init__(self, lab: Scratch, command: Command, **options: object) -> None:
        self.process = lab.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self._ids = count(1)
        client = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")

    def _send(self, **message: object) -> None:
        self.process.stdin.write(orjson.dumps({"jsonrpc": "2.0"} | message) + b"\n")
        self.process.stdin.flush()

    def ask(self, method: str, **params: object) -> Json:
        self._send(id=(sent := next(self._ids)), method=method, params=params)
        reply = next(reply for reply in map(orjson.loads, self.process.stdout) if reply.get("id") == sent)
        assert "result" in reply and not reply["result"].get("isError"), reply
        return dict(reply["result"])

    def call(self, verb: str, given: Json) -> Json:
        return self.ask("tools/call", name=verb, arguments=given)


class Lab(Scratch):
    """While it is open, this process has the scratch home folder too."""

    def __init__(self) -> None:
        super().__init__()
        self.enter_context(mock.patch.dict(os.environ, self.env, clear=True))

    def serve(self) -> subprocess.Popen[bytes]:
        self.port = free_port()
        command = [GEARS, "serve", "--data", self.folder("server"), "--port", self.port]
        return self.start(command, self.port, env={"GEARS_OWNER_PASSWORD": PASSWORD})

    def log_in(self, port: int | None = None) -> None:
        self.run([GEARS, "login", f"http://127.0.0.1:{port or self.port}", "--password-stdin"], PASSWORD)

    def repository(self, path: Path) -> Device:
        """With one commit, and not yet bound."""
        self.run(["git", "init", "-q", "-b", "main", path])
        author = ("-c", "user.name=bench", "-c", "user.email=bench@localhost")
        self.run(["git", *author, "commit", "--allow-empty", "-m", "Start"], cwd=path)
        return Device(self, path)

    def device(self, name: str) -> Device:
        return self.repository(self.path / name)

    def filled(
        self, name: str, fill: Callable[[Workspace], object], base: Callable[[], Device] | None = None
    ) -> Device:
        """A device with no server yet. It is kept between runs, for as long as the format stays the same."""

        def build(folder: Path) -> None:
            for outdated in FIXTURES.glob(f"gears-{name}-format-*"):
                shutil.rmtree(outdated)
            if base:
                shutil.copytree(base().path, folder, dirs_exist_ok=True)
            else:
                self.run([*self.repository(folder).joining(), "--local"])
            with open_workspace(folder) as workspace:
                fill(workspace)
                workspace.sync()
                index(workspace)

        def index(workspace: Workspace) -> None:
            with workspace.replica.write():
                workspace.replica.set("benchmark's views", _VIEWS)
            workspace.replica.index()

        kept = FIXTURES / f"gears-{name}-format-{_FORMAT}"
        if kept.exists():
            with open_workspace(kept) as workspace:
                if workspace.replica.setting("benchmark's views") != _VIEWS:
                    workspace.replica.rebuild()
                    index(workspace)
        return Device(self, self.copy_of(kept.name, build, name))

    def holding(self, count: int, as_call: Callable[[Record], Call]) -> Device:
        """A device with this many cards or entries."""
        calls = map(as_call, records(count))
        return self.filled(f"{as_call.__name__}-{count}", lambda into: spread_over_time(into, calls, count))
