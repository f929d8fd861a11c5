"""Pushing and cloning 100,000 records, as log entries and as cards; then small syncs."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing

import orjson
import zstandard
from blake3 import blake3

from bench.common import (
    Figures,
    Plan,
    Relay,
    Scratch,
    Timing,
    cpu_seconds,
    megabytes_in,
    peak_megabytes,
    small_syncs,
    timed,
)
from bench.lab import Call, Device, Lab, as_batch, card, entry
from bench.peers import fossil, git, pouchdb
from bench.tables import Comparison, amount, table, wall
from bench.workload import RARE_WORD, Record, records

RECORDS = 100_000
FORMS = {"Gears, entries": entry, "Gears, cards": card}
POUCHDB, GIT, FOSSIL = "PouchDB", "git", "Fossil, a tenth of the records"
STEPS = {
    "push": "push to an empty server",
    "clone": "clone until searchable",
    "send": "send 10 records",
    "receive": "receive 10 records",
    "nothing": "sync of nothing",
}


def per_op_floor(count: int) -> Timing:
    """The least that any replica does with an op: unpack, hash, parse, and insert in a log, a view and an index."""
    lines = [orjson.dumps(record._asdict()) for record in records(count)]
    pages = [zstandard.compress(b"\n".join(lines[start : start + 2000])) for start in range(0, count, 2000)]
    with Scratch() as scratch, closing(sqlite3.connect(scratch.path / "floor.db")) as db:
        db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE log (id BLOB UNIQUE, op BLOB);"
            "CREATE TABLE view (id TEXT, open INT, title TEXT); CREATE VIRTUAL TABLE search USING fts5(title, body)"
        )

        def store() -> None:
            for page in pages:
                ops = zstandard.decompress(page).split(b"\n")
                parsed = list(map(orjson.loads, ops))
                with db:
                    db.executemany(
                        "INSERT INTO log VALUES (?, ?)", [(blake3(op).digest(16), op) for op in ops]
                    )
                    db.executemany("INSERT INTO view VALUES (:id, :open, :title)", parsed)
                    db.executemany("INSERT INTO search VALUES (:title, :body)", parsed)

        return timed(store)


def push_and_clone(lab: Lab, a: Device) -> tuple[Figures, Device]:
    server = lab.serve()
    lab.log_in()
    b, figures = lab.device("b"), {}
    for step, device in (("push", a), ("clone", b)):
        before = cpu_seconds(server)
        figures[step] = lab.measure(device.joining())
        figures[step] |= {"server_cpu": (cpu_seconds(server) - before) * 1000}
    figures["push"]["server_peak_mb"] = peak_megabytes(server)
    for clock, ms in timed(lambda: b.run("search", RARE_WORD)).items():
        figures["clone"][clock] += ms
    figures["clone"]["disk_mb"] = megabytes_in(b.path)
    return figures, b


def _gears(count: int, as_call: Callable[[Record], Call]) -> Figures:
    with Lab() as lab:
        a = lab.holding(count, as_call)
        figures, b = push_and_clone(lab, a)

        def add_ten(seed: int) -> None:
            a.run("batch", input=as_batch(map(as_call, records(10, seed))))

        figures |= small_syncs(7, add_ten, lambda path: Device(lab, path).run("sync"), a.path, b.path)
        here, there = a.open(), b.open()
        assert here.replica.cursor() == there.replica.cursor() and not here.replica.log.pending_count()
        assert there.search_record(query=RARE_WORD)["total"] >= count // 100
        relay = Relay(lab, lab.port)
        lab.log_in(relay.port)
        figures["clone"]["wire_mb"] = relay.megabytes_of(lab.device("counted").join)
        return figures


def measure(plan: Plan) -> Figures:
    count = plan.size(RECORDS)
    tools = {name: _gears(count, as_call) for name, as_call in FORMS.items()}
    floor = per_op_floor(count)
    if plan.peers:
        tools[GIT] = git.replication(count, 3)
        tools[POUCHDB] = pouchdb.replication(count, 5)
        tools[FOSSIL] = fossil.replication(count // 10, 5)
    return {"records": count, "floor": floor, "tools": tools}


def comparisons(figures: Figures) -> Iterator[Comparison]:
    tools, count = figures["tools"], figures["records"]
    targets = {
        "push": {POUCHDB: 10, GIT: 1},
        "clone": {POUCHDB: 10, GIT: 1},
        "send": {POUCHDB: 2},
        "receive": {POUCHDB: 2},
        "nothing": {POUCHDB: 1.5, GIT: None},
    }
    for form in FORMS:
        ours, noun = tools[form], form.partition(", ")[2]
        for step, rivals in targets.items():
            work = f"{STEPS[step]}, {count:,} {noun}"
            for rival in filter(tools.__contains__, rivals):
                yield Comparison(
                    work, ours[step]["wall"], rival, tools[rival][step]["wall"], "ms", rivals[rival]
                )
            if noun == "entries" and step in ("push", "clone"):
                yield Comparison(
                    work, ours[step]["wall"], "per-op floor", figures["floor"]["wall"], "ms", 1 / 3
                )
                yield Comparison(
                    f"{step}: peak memory, {noun}", ours[step]["peak_mb"], "budget", 130, "MB", 1
                )
        for key, what, target in (("peak_mb", "peak memory", 2), ("wire_mb", "bytes on the wire", 4)):
            if POUCHDB in tools:
                theirs = tools[POUCHDB]["clone"][key]
                yield Comparison(f"clone: {what}, {noun}", ours["clone"][key], POUCHDB, theirs, "MB", target)


def section(figures: Figures) -> str:
    tools = figures["tools"]
    rows = [[name, *(wall(tool[step]) for tool in tools.values())] for step, name in STEPS.items()]
    for name, step, key, unit in (
        ("push: client CPU", "push", "cpu", "ms"),
        ("push: server CPU", "push", "server_cpu", "ms"),
        ("clone: client CPU", "clone", "cpu", "ms"),
        ("push: peak memory", "push", "peak_mb", "MB"),
        ("clone: peak memory", "clone", "peak_mb", "MB"),
        ("clone: on the wire", "clone", "wire_mb", "MB"),
        ("clone: on disk", "clone", "disk_mb", "MB"),
    ):
        rows.append([name, *(amount(tool[step].get(key), unit) for tool in tools.values())])
    return f"""## Replication of {figures["records"]:,} records

{table(["", *tools], rows)}

Each step is a whole process. Push and clone run once, and the small syncs are medians. A log entry is one op, and a
card is two: its content and its number. A Gears clone includes a first full-text search. PouchDB's includes one read
by id and builds no text index, and git's yields one JSON Lines file.

The per-op floor unpacks, hashes and parses each record and inserts it in a log, a view and a full-text index, with
no network: {figures["floor"]["wall"] * 1000 / figures["records"]:.0f} µs an op in this run."""
