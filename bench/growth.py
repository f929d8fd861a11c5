"""How time and memory grow from 100,000 ops to a million."""

import sys
from collections.abc import Iterator
from functools import partial

from bench.common import Figures, Plan
from bench.everyday import large_record, time_commands
from bench.lab import Device, Lab, entry, spread_over_time
from bench.replication import push_and_clone
from bench.tables import Comparison, amount, table, wall
from bench.workload import records

CARDS = (10_000, 100_000)  # each with ten ops
REBUILD = "import gears_local; gears_local.open_workspace().replica.rebuild()"
SECRET = "not-a-real-token-3f9a"


def _record(lab: Lab, cards: int) -> Device:
    """The everyday record, and seven times as many log entries more."""
    more = 7 * cards
    fill = partial(spread_over_time, calls=map(entry, records(more, seed=3)), count=more)
    return lab.filled(f"long-{cards}", fill, base=partial(large_record, lab, cards))


def _at_size(cards: int) -> Figures:
    with Lab() as lab:
        device = _record(lab, cards)
        ops = device.count_ops()
        device.settle()
        commands = time_commands(device, 3)
        jobs = {"verify": lab.measure(device.command("verify"))}
        jobs |= push_and_clone(lab, device)[0]
        device.run("session", "new", "--kind", "done", f"Used {SECRET}")
        jobs["redact"] = lab.measure(device.command("redact", "-", "--yes"), input=SECRET)
        jobs["rebuild the views"] = lab.measure([sys.executable, "-c", REBUILD], cwd=device.path)
    return {"ops": ops, "jobs": jobs} | commands


def measure(plan: Plan) -> Figures:
    return {"sizes": [_at_size(plan.size(cards)) for cards in CARDS]}


def comparisons(figures: Figures) -> Iterator[Comparison]:
    """Ten times the job may take twelve times as long, which leaves room for a deeper index.

    A command does the same job at both sizes.
    """
    small, large = figures["sizes"]
    tenth = f"{small['ops']:,} ops"
    for kind, what, most in (("jobs", "whole-record job", 12), ("commands", "command", 1.5)):
        name = max(large[kind], key=lambda name: large[kind][name]["wall"] / small[kind][name]["wall"])
        work = f"{large['ops']:,} ops, the {what} that grows most ({name})"
        yield Comparison(work, large[kind][name]["wall"], tenth, small[kind][name]["wall"], "ms", 1 / most)
    for step in ("push", "clone"):
        ours, theirs = (size["jobs"][step]["peak_mb"] for size in (large, small))
        yield Comparison(f"{large['ops']:,} ops, {step}: peak memory", ours, tenth, theirs, "MB", 1 / 1.25)


def section(figures: Figures) -> str:
    small, large = sizes = figures["sizes"]

    def row(name: str, *timings: Figures) -> list[str]:
        peaks = " to ".join(amount(timing["peak_mb"], "MB") for timing in timings if "peak_mb" in timing)
        return [name, *map(wall, timings), f"{timings[1]['wall'] / timings[0]['wall']:.1f}x", peaks]

    rows = [
        row(name, small[kind][name], large[kind][name])
        for kind in ("jobs", "commands")
        for name in small[kind]
    ]
    rows.append(row("start-up floor", small["floor"], large["floor"]))
    return f"""## Growth to a million ops

The larger record is the everyday one with 700,000 more log entries. The smaller has a tenth of everything.

{table(["", *(f"{size['ops']:,} ops" for size in sizes), "growth", "peak memory"], rows)}"""
