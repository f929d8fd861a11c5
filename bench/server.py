"""The server on SQLite and on PostgreSQL, with 1 tenant and with 200: writes a second, latency, and what idling costs.

    .venv/bin/python -m bench.server [--scale 0.2] [--no-peers]

It prints the tables of docs/server.md, and exits 1 if PostgreSQL's median latency is over half of PouchDB's.
"""

import argparse
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import cycle
from pathlib import Path

from bench.common import Figures, Plan, free_port, percentiles, say
from bench.lab import GEARS, PASSWORD, Lab, entry, run_all
from bench.latency import delays_between
from bench.main import hardware
from bench.peers import pouchdb
from bench.tables import number, table
from bench.workload import records
from gears_local.sync import http
from gears_schemas import limits, wire
from sync_server.server import Server
from tests.support.postgres import Postgres

CLIENTS = 8
MANY = 200
PAUSE = 0.05  # from one arrival to the next write
BACKGROUND_WRITES = 20  # a second, by the other tenants, while latency is measured


def cpu_of(pid: int) -> float:
    """Seconds, with those of its living children."""
    with suppress(OSError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return time.clock_gettime(~pid << 3 | 2) + sum(cpu_of(int(child)) for child in children)
    return 0


def resident_kilobytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0])


class Client:
    """A device's side of the wire, with none of its storing, so that the cores are left to the server."""

    def __init__(self, port: int, token: str) -> None:
        self.server, self.cursor = http.Server(f"http://127.0.0.1:{port}", token), wire.Cursor().to_json()

    def send(self, lines: list[bytes]) -> None:
        while True:
            page, count = wire.pack(lambda _: {"cursor": self.cursor}, lines)
            envelope, _ = wire.unpack(self.server.exchange(page))
            assert not envelope["refused"], envelope
            self.cursor, lines = envelope["cursor"], lines[count:]
            if not lines and self.cursor["seq"] == envelope["head"]:
                return


class Site(Lab):
    def __init__(self, postgres: Postgres | None, tenants: int) -> None:
        super().__init__()
        self.postgres, self.database = postgres, postgres and postgres.new_database()
        with closing(Server(self.folder("node-0"), database=self.database)) as server:
            accounts = [server.accounts.add("owner", PASSWORD), *(f"{n:020}" for n in range(1, tenants))]
            self.tokens = [server.accounts.issue(account, "device", "bench")[1] for account in accounts]

    def node(self, name: str = "node-0", *options: object) -> tuple[subprocess.Popen[bytes], int]:
        command = [GEARS, "serve", "--data", self.folder(name), "--port", port := free_port(), *options]
        process = self.start(command, port, env={"GEARS_DATABASE": self.database} if self.database else {})
        with closing(http.Server(f"http://127.0.0.1:{port}")) as probe:
            probe.json("GET", "/healthz")
        return process, port

    def clients(self, port: int, tokens: list[str]) -> list[Client]:
        clients = [Client(port, token) for token in tokens]
        for client in clients:
            self.callback(client.server.close)
            client.send([])
        return clients

    def stream(self, port: int, token: str) -> None:
        stream = self.enter_context(socket.create_connection(("127.0.0.1", port)))
        stream.sendall(
            f"GET /v1/events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
        )
        assert stream.recv(4096).startswith(b"HTTP/1.1 200")

    def cost(self, node: subprocess.Popen[bytes], count: float, action: Callable[[], object]) -> Figures:
        """How many a second, and the milliseconds of CPU for each in the node and in PostgreSQL."""
        pids = {"node": node.pid} | ({"database": self.postgres.process.pid} if self.postgres else {})
        before, start = {name: cpu_of(pid) for name, pid in pids.items()}, time.perf_counter()
        action()
        rate = count / (time.perf_counter() - start)
        return {"rate": rate} | {
            name: (cpu_of(pid) - before[name]) * 1000 / count for name, pid in pids.items()
        }


def entries_as_lines(count: int) -> list[bytes]:
    with Lab() as lab:
        lab.run([*(device := lab.device("author")).joining(), "--local"])
        run_all(workspace := device.open(), map(entry, records(count)))
        return [wire.line(*row[1:]) for page in workspace.replica.log.pages() for row in page]


def together(clients: list[Client], pages: list[list[bytes]]) -> None:
    """Each thread has some of the clients, and sends its share of the pages by each in turn."""

    def work(thread: int) -> None:
        for client, page in zip(cycle(clients[thread::CLIENTS]), pages[thread::CLIENTS]):
            client.send(page)

    with ThreadPoolExecutor(CLIENTS) as threads:
        list(threads.map(work, range(CLIENTS)))


def throughput(postgres: Postgres | None, tenants: int, most_open: int, lines: list[bytes]) -> Figures:
    with Site(postgres, tenants) as site:
        node, port = site.node("node-0", "--open-tenants", most_open)
        clients = site.clients(port, site.tokens * (CLIENTS if tenants == 1 else 1))
        singles = [[line] for line in lines[: len(lines) // 10]]
        figures = {"write": site.cost(node, len(singles), lambda: together(clients, singles))}
        together(clients, [[]] * len(clients))
        figures["poll"] = site.cost(node, len(singles), lambda: together(clients, [[]] * len(singles)))
        bulk = [lines[start : start + 100] for start in range(len(singles), len(lines), 100)]
        figures["bulk"] = site.cost(node, len(lines) - len(singles), lambda: together(clients, bulk))
        return figures | {"memory": resident_kilobytes(node.pid) / 1000}


@contextmanager
def writing_slowly(clients: list[Client], lines: list[bytes]) -> Iterator[None]:
    def work() -> None:
        for client, line in zip(cycle(clients), lines):
            if done.wait(1 / BACKGROUND_WRITES):
                return
            client.send([line])

    done = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(work)
        try:
            yield
        finally:
            done.set()
        writing.result()


def latency(postgres: Postgres | None, tenants: int, writes: int, lines: list[bytes]) -> list[float]:
    """On PostgreSQL the two devices use different nodes, so each write crosses LISTEN and NOTIFY."""
    with Site(postgres, tenants) as site:
        ports = [site.node(f"node-{n}")[1] for n in range(2 if postgres else 1)]
        workspaces = []
        for name, port in zip("ab", cycle(ports)):
            site.run([*(device := site.device(name)).joining(), "--local"])
            device.run("login", f"http://127.0.0.1:{port}", "--password-stdin", input=PASSWORD)
            device.start_daemon()
            workspaces.append(device.open())
        for token in site.tokens[1:]:
            site.stream(ports[-1], token)
        with writing_slowly(site.clients(ports[0], site.tokens[1:]), lines):
            return delays_between(*workspaces, writes, PAUSE)


def upkeep(postgres: Postgres, streams: int, lines: list[bytes]) -> list[list[str]]:
    """What a node pays for a stream that hears nothing and for a replica that it lacks, and what an op weighs."""
    with Site(postgres, MANY) as site:
        node, port = site.node()
        (writer,) = site.clients(port, site.tokens[:1])
        for start in range(0, len(lines), limits.PAGE_OPS):
            writer.send(lines[start : start + limits.PAGE_OPS])
        [(stored,)] = postgres.query("SELECT pg_total_relation_size('ops')", url=site.database)

        other, other_port = site.node("node-1")
        (reader := Client(other_port, site.tokens[0])).cursor = writer.cursor
        filling = site.cost(other, len(lines) / 1000, lambda: reader.send([]))

        memory = resident_kilobytes(node.pid)
        for _, token in zip(range(streams), cycle(site.tokens)):
            site.stream(port, token)
        memory = (resident_kilobytes(node.pid) - memory) / streams
        beat = site.cost(node, streams, lambda: time.sleep(wire.HEARTBEAT_SECONDS))
        copy = sum(path.stat().st_size for path in (site.path / "node-0" / "replicas").glob("*.db"))
        return [
            [f"A heartbeat of one of {streams:,} idle streams: CPU of node + database, ms", _cpu(beat)],
            ["An idle stream: memory, kB", number(memory)],
            ["Filling a replica: CPU of node + database for 1,000 ops, ms", _cpu(filling)],
            ["An op of 300 bytes of text: bytes in PostgreSQL", number(stored / len(lines))],
            ["The same op: bytes in a replica, with its search index", number(copy / len(lines))],
        ]


def _cpu(cost: Figures) -> str:
    return " + ".join(f"{cost[name]:.2f}" for name in ("node", "database") if name in cost)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="Multiply every size by this.")
    parser.add_argument("--no-peers", action="store_true", help="Leave PouchDB out.")
    given = parser.parse_args()
    plan, load = Plan(given.scale, not given.no_peers), os.getloadavg()[0]
    lines, writes = entries_as_lines(plan.size(20_000)), plan.size(100)
    rates, delays = [], {}
    with closing(Postgres(durable=True)) as postgres:
        for name, cluster in (("SQLite", None), ("PostgreSQL", postgres)):
            for tenants, most_open in ((1, MANY), (MANY, MANY), (MANY, MANY // 10)):
                say(case := f"{name}, {tenants}" + f", {most_open} open" * (most_open < tenants))
                found = throughput(cluster, tenants, most_open, lines)
                costs = [_cpu(found[kind]) for kind in ("write", "poll")]
                speeds = [number(found[kind]["rate"]) for kind in ("write", "bulk")]
                rates.append([case, *speeds, *costs, number(found["memory"])])
                if most_open >= tenants:
                    delays[case] = percentiles(latency(cluster, tenants, writes, lines))
        if plan.peers:
            peer = delays["PouchDB with CouchDB, 1"] = percentiles(pouchdb.latency(writes, PAUSE))
        others = upkeep(postgres, plan.size(2000), lines)
        [(version,)] = postgres.query("SHOW server_version")
    heads = [
        "Writes/s",
        "Ops/s, 100 a request",
        "CPU of a write, ms",
        "CPU of a poll, ms",
        "Node's memory, MB",
    ]
    print(f"{hardware()}, PostgreSQL {version}. Load: {load:.1f} before, {os.getloadavg()[0]:.1f} after.")
    print(table(["Back end, tenants", *heads], rates), end="\n\n")
    rows = [[case, number(delay["p50"]), number(delay["p99"])] for case, delay in delays.items()]
    print(table(["Back end, tenants", "Median, ms", "p99, ms"], rows), end="\n\n")
    print(table(["On PostgreSQL", "Cost"], others))
    slowest = max(delay["p50"] for case, delay in delays.items() if case.startswith("PostgreSQL"))
    return int(plan.peers and 2 * slowest > peer["p50"])


if __name__ == "__main__":
    sys.exit(main())
