"""The server on SQLite and on PostgreSQL, with 1 tenant and with 200: writes a second, latency, and idling."""

import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import cycle
from pathlib import Path

from bench.common import Figures, Plan, free_port, percentiles, say, wait_for
from bench.lab import GEARS, PASSWORD, Lab, entry, run_all
from bench.latency import delays_between
from bench.peers import pouchdb
from bench.sizing import sizing
from bench.tables import Comparison, number, table
from bench.workload import records
from gears_local.sync import http
from gears_schemas import limits, wire
from sync_server.server import Server
from tests.support.postgres import Postgres

POUCHDB = "PouchDB"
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
            f"GET /v1/events?pages=1 HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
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


def latency(
    postgres: Postgres | None, tenants: int, writes: int, lines: list[bytes], nodes: int = 1
) -> list[float]:
    """With two nodes each device has its own, so each write crosses LISTEN and NOTIFY."""
    with Site(postgres, tenants) as site:
        ports = [site.node(f"node-{n}")[1] for n in range(nodes)]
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


def upkeep(postgres: Postgres, streams: int, lines: list[bytes]) -> Figures:
    """What a node pays for a replica that it lacks and for a stream, and what an op weighs."""
    with Site(postgres, MANY) as site:
        node, port = site.node()
        writer, lone = site.clients(port, site.tokens[:2])
        for start in range(0, len(lines), limits.PAGE_OPS):
            writer.send(lines[start : start + limits.PAGE_OPS])
        [(stored,)] = postgres.query("SELECT pg_total_relation_size('ops')", url=site.database)

        other, other_port = site.node("node-1")
        (reader := Client(other_port, site.tokens[0])).cursor = writer.cursor
        filling = site.cost(other, len(lines) / 1000, lambda: reader.send([]))

        site.stream(other_port, site.tokens[1])
        wait_for(lambda: site.cost(other, 1, lambda: time.sleep(1))["node"] < 20)  # its indexing is done
        few = lines[: len(lines) // 100]
        delivery = site.cost(
            other, len(few), lambda: [(lone.send([line]), time.sleep(0.005)) for line in few]
        )

        copy = sum(path.stat().st_size for path in (site.path / "node-0" / "replicas").glob("*.db"))
        memory = resident_kilobytes(node.pid)
        for _, token in zip(range(streams), cycle(site.tokens)):
            site.stream(port, token)
        memory = (resident_kilobytes(node.pid) - memory) / streams
        beat = site.cost(node, streams, lambda: time.sleep(wire.HEARTBEAT_SECONDS))
        return {
            "streams": streams,
            "heartbeat": beat,
            "stream_kb": memory,
            "delivery": delivery["node"],
            "filling": filling,
            "stored_bytes": stored / len(lines),
            "copied_bytes": copy / len(lines),
        }


def measure(plan: Plan) -> Figures:
    lines, writes = entries_as_lines(plan.size(20_000)), plan.size(100)
    rates, delays = {}, {}
    with closing(Postgres(durable=True)) as postgres:
        for name, cluster in (("SQLite", None), ("PostgreSQL", postgres)):
            for tenants, most_open in ((1, MANY), (MANY, MANY), (MANY, MANY // 10)):
                say(case := f"{name}, {tenants}" + f", {most_open} open" * (most_open < tenants))
                rates[case] = throughput(cluster, tenants, most_open, lines)
                if most_open >= tenants:
                    delays[case] = percentiles(latency(cluster, tenants, writes, lines))
                    if cluster:
                        delays[f"{case}, across nodes"] = percentiles(
                            latency(cluster, tenants, writes, lines, 2)
                        )
        if plan.peers:
            delays[POUCHDB] = percentiles(pouchdb.latency(writes, PAUSE))
        costs = upkeep(postgres, plan.size(2000), lines)
        [(version,)] = postgres.query("SHOW server_version")
    return {
        "version": version.split()[0],
        "writes": writes,
        "rates": rates,
        "delays": delays,
        "upkeep": costs,
    }


def comparisons(figures: Figures) -> Iterator[Comparison]:
    delays = figures["delays"]
    for case in delays if POUCHDB in delays else ():
        if case.startswith("PostgreSQL"):
            _, tenants, *across = case.split(", ")
            work = ", ".join(["write on A to read on B, p50, PostgreSQL", f"tenants: {tenants}", *across])
            yield Comparison(work, delays[case]["p50"], POUCHDB, delays[POUCHDB]["p50"], "ms", 2)


def _cpu(cost: Figures) -> str:
    return " + ".join(f"{cost[name]:.2f}" for name in ("node", "database") if name in cost)


def section(figures: Figures) -> str:
    costs = figures["upkeep"]
    heads = ["writes a second", "ops a second, 100 a request", "CPU of a write, ms", "CPU of a poll, ms"]
    rates = [
        [
            case,
            *(number(found[kind]["rate"]) for kind in ("write", "bulk")),
            *(_cpu(found[kind]) for kind in ("write", "poll")),
            number(found["memory"]),
        ]
        for case, found in figures["rates"].items()
    ]
    delays = [[case, *map(number, delay.values())] for case, delay in figures["delays"].items()]
    others = [
        [f"a heartbeat of one of {costs['streams']:,} idle streams: CPU, ms", _cpu(costs["heartbeat"])],
        ["an idle stream: memory, kB", number(costs["stream_kb"])],
        ["handing another node's write to a stream: the node's CPU, ms", f"{costs['delivery']:.2f}"],
        ["filling a replica with 1,000 ops: CPU, ms", _cpu(costs["filling"])],
        ["an op of 300 bytes of text: bytes in PostgreSQL", number(costs["stored_bytes"])],
        ["the same op: bytes in a replica", number(costs["copied_bytes"])],
    ]
    return f"""## The server on SQLite and on PostgreSQL

PostgreSQL {figures["version"]} has fsync on, and shares the cores with the nodes and the devices.
{CLIENTS} clients send to one node.
A write is one log entry in one request, and a poll is a sync with nothing new. On PostgreSQL, CPU time is the
node's + the database's. With {MANY // 10} of {MANY} tenants open, every request opens its tenant.

{table(["back end, tenants", *heads, "node's memory, MB"], rates)}

Latency is timed as above, for {figures["writes"]} writes {PAUSE * 1000:.0f} ms apart.
The two devices use one node, as PouchDB's use one CouchDB; "across nodes", each has a node of its own.
With {MANY} tenants, the others each hold a stream and together write {BACKGROUND_WRITES} times a second.

{table(["back end, tenants", "p50, ms", "p99, ms"], delays)}

{table(["on PostgreSQL", "cost"], others)}

{sizing(list(figures["rates"].values())[-1], costs)}"""
