"""The time from a write on one device until it can be read on another, with both under `gears run`."""

from collections.abc import Callable, Iterator

from bench.common import Figures, Plan, live_delays, percentiles
from bench.lab import Lab, entry
from bench.peers import pouchdb, syncthing
from bench.tables import Comparison, amount, table
from bench.workload import records
from gears_local import Workspace

PACES = {0.05: 100, 0.4: 40}  # seconds from one arrival to the next write, and how many writes


def delays_between(here: Workspace, there: Workspace, writes: int, pause: float) -> list[float]:
    calls = list(map(entry, records(writes + 1)))

    def write(number: int) -> Callable[[], object]:
        id = here.call(*calls[number])["id"]
        held = "SELECT 1 FROM ops WHERE entity = ?"  # cheap, so that polling leaves the cores to the daemons
        return lambda: there.replica.db.value(held, id) and there.read_entry(id=id)

    return live_delays(write, writes, pause)


def _gears(writes: int, pause: float) -> list[float]:
    with Lab() as lab:
        lab.serve()
        lab.log_in()
        a, b = (lab.device(name).join() for name in "ab")
        for device in (a, b):
            device.start_daemon()
        return delays_between(a.open(), b.open(), writes, pause)


def measure(plan: Plan) -> Figures:
    tools = {"Gears": _gears} | (
        {"PouchDB": pouchdb.latency, "Syncthing": syncthing.latency} if plan.peers else {}
    )
    return {
        f"{pause * 1000:.0f} ms": {
            "writes": plan.size(writes),
            "tools": {name: percentiles(delays(plan.size(writes), pause)) for name, delays in tools.items()},
        }
        for pause, writes in PACES.items()
    }


def comparisons(figures: Figures) -> Iterator[Comparison]:
    for pause, paced in figures.items():
        for rank, target in (("p50", 2), ("p99", 4)):
            if peers := [(tool[rank], name) for name, tool in paced["tools"].items() if name != "Gears"]:
                theirs, best = min(peers)
                work = f"write on A to read on B, {rank}, {pause} apart"
                yield Comparison(work, paced["tools"]["Gears"][rank], best, theirs, "ms", target)


def section(figures: Figures) -> str:
    rows = [
        [
            f"{paced['writes']} writes, {pause} apart: {rank}",
            *(amount(tool[rank]) for tool in paced["tools"].values()),
        ]
        for pause, paced in figures.items()
        for rank in ("p50", "p99")
    ]
    return f"""## Live latency

{table(["", *next(iter(figures.values()))["tools"]], rows)}

The clock starts before the write on A and stops after the read on B. Gears goes through two daemons and its server,
and PouchDB through CouchDB with `live: true`. Syncthing's devices are joined directly, with `fsWatcherDelayS=0.01`
and `pullerDelayS=0`. Gears and Syncthing are polled every 0.5 ms."""
