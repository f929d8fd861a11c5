"""PouchDB on LevelDB, through one CouchDB node that has no Erlang distribution and so no epmd."""

import base64
import json
import urllib.request
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from bench.common import Command, Figures, Scratch, free_port, megabytes_in, small_syncs, wait_for, write
from bench.peers import PEERS
from bench.workload import Record, records

COUCHDB = PEERS / "forge" / "lib" / "couchdb"
VM_ARGS = (
    "-start_epmd false\n-kernel error_logger silent\n-sasl sasl_error_logger false\n+SDio 16\n+Bd -noinput\n"
)
CONFIG = """\
[couchdb]
single_node = true
database_dir = {data}
view_index_dir = {data}
[chttpd]
bind_address = 127.0.0.1
port = {port}
[log]
level = error
[admins]
bench = bench
"""


def _serve(scratch: Scratch) -> str:
    """The URL of an empty database that needs no login."""
    port, folder = free_port(), scratch.folder("couchdb")
    write(folder / "vm.args", VM_ARGS)
    write(folder / "local.ini", CONFIG.format(data=folder / "data", port=port))
    env = {
        "COUCHDB_ARGS_FILE": str(folder / "vm.args"),
        "COUCHDB_INI_FILES": f"{COUCHDB / 'etc' / 'default.ini'} {folder / 'local.ini'}",
        "ERL_CRASH_DUMP_SECONDS": "0",
    }
    scratch.start([COUCHDB / "bin" / "couchdb"], port, env=env)
    scratch.env["NODE_PATH"] = str(PEERS / "node_modules")
    url, login = (
        f"http://127.0.0.1:{port}/bench",
        {"Authorization": f"Basic {base64.b64encode(b'bench:bench').decode()}"},
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def put(path: str) -> bool:
        with suppress(OSError):
            direct.open(urllib.request.Request(url + path, b"{}", login, method="PUT")).close()
            return True
        return False

    wait_for(partial(put, "?q=2"), every=0.2)
    wait_for(partial(put, "/_security"), every=0.2)
    return url


def _step(*arguments: object) -> Command:
    return ["node", Path(__file__).with_name("pouch.js"), *arguments]


def _as_json(some: Iterable[Record]) -> str:
    return json.dumps([record._asdict() for record in some])


def replication(count: int, runs: int) -> Figures:
    with Scratch() as scratch:
        url, b = _serve(scratch), scratch.path / "b"

        def add(some: Iterable[Record], folder: Path) -> None:
            scratch.run(_step("add", folder), _as_json(some))

        def sync(folder: Path) -> None:
            scratch.run(_step("sync", folder, url))

        a = scratch.copy_of(f"pouchdb-{count}", partial(add, records(count)), "a")
        figures = {}
        for step, folder in (("push", a), ("clone", b)):
            figures[step] = scratch.measure(_step(step, folder, url))
            figures[step] |= json.loads(scratch.last_output)
        figures["clone"]["disk_mb"] = megabytes_in(b)
        for folder in (a, b):  # the first sync walks every change in the other direction
            sync(folder)
        figures |= small_syncs(runs, lambda seed: add(records(10, seed), a), sync, a, b)
        assert json.loads(scratch.run(_step("count", b)))["count"] == count + 10 * runs
        return figures


def latency(writes: int, pause: float) -> list[float]:
    """Milliseconds from before `put` on one live replica until `get` on another, `pause` seconds apart."""
    with Scratch() as scratch:
        command = _step("latency", "a", _serve(scratch), "b", pause)
        delays = json.loads(scratch.run(command, _as_json(records(writes + 1))))["delays"]
        return list(delays[1:])  # the first one waits for the connection
