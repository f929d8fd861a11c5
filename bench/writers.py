"""32 writers that each create cards in one store at once, with no retry."""

import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.common import Command, Figures, Plan, Scratch
from bench.lab import Device, Lab, card, card_arguments
from bench.peers import backlog, fossil
from bench.tables import Comparison, amount, number, table
from bench.workload import records

WRITERS = 32
CLI, PYTHON, FOSSIL, BACKLOG = "Gears, CLI", "Gears, Python", "Fossil", "Backlog.md"

# It warms up with one write, says so, and waits for the others.
WRITER = """
import sys, time, gears_local
with gears_local.open_workspace() as workspace:
    workspace.call(*{call!r})
    print(flush=True)
    sys.stdin.read()
    longest = 0
    for _ in range({writes}):
        start = time.monotonic()
        workspace.call(*{call!r})
        longest = max(longest, time.monotonic() - start)
    print(time.monotonic(), longest)
"""


def _by_command(scratch: Scratch, folder: Path, command: Command, writers: int, writes: int) -> Figures:
    def attempt(_: int) -> tuple[bool, float]:
        start = time.monotonic()
        return scratch.attempt(command, cwd=folder).returncode == 0, time.monotonic() - start

    start = time.monotonic()
    with ThreadPoolExecutor(writers) as pool:
        successes, waits = zip(*pool.map(attempt, range(writers * writes)), strict=True)
    return _outcome(len(successes), sum(successes), time.monotonic() - start, max(waits))


def _by_python(device: Device, writers: int, writes: int) -> Figures:
    script = WRITER.format(call=card(next(records(1, seed=1))), writes=writes)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": None}
    processes = [
        device.lab.start([sys.executable, "-c", script], cwd=device.path, **pipes) for _ in range(writers)
    ]
    for process in processes:
        process.stdout.readline()
    start = time.monotonic()
    for process in processes:
        process.stdin.close()
    reports = [report for process in processes if (report := process.stdout.read().split())]
    ends, waits = zip(*(map(float, report) for report in reports), strict=True)
    return _outcome(writers * writes, len(reports) * writes, max(ends) - start, max(waits))


def _outcome(tried: int, done: int, seconds: float, longest: float) -> Figures:
    return {"tried": tried, "failed": tried - done, "per_second": done / seconds, "longest": longest * 1000}


def measure(plan: Plan) -> Figures:
    writers = plan.size(WRITERS)
    with Lab() as lab:
        device = lab.holding(100, card)
        create = device.command(*card_arguments(next(records(1, seed=1))))
        tools = {
            CLI: _by_command(lab, device.path, create, writers, 10),
            PYTHON: _by_python(device, writers, 200),
        }
        acknowledged = sum(tool["tried"] - tool["failed"] for tool in tools.values())
        keys = device.open().replica.db.value("SELECT count(DISTINCT key) FROM cards")
        assert keys >= 100 + writers + acknowledged, "an acknowledged card is missing, or shares its key"
        if plan.peers:
            for name, (folder, commands), writes in (
                (FOSSIL, fossil.tracker(lab, 100, index=False), 10),
                (BACKLOG, backlog.tracker(lab, 100), 2),
            ):
                tools[name] = _by_command(lab, folder, commands["create"], writers, writes)
    return {"writers": writers, "tools": tools}


def comparisons(figures: Figures) -> Iterator[Comparison]:
    tools = figures["tools"]
    for door, rival, target in ((CLI, BACKLOG, 10), (CLI, FOSSIL, None), (PYTHON, FOSSIL, 100)):
        if rival in tools:
            work = (
                f"{figures['writers']} writers by {door.partition(', ')[2]}, {tools[door]['failed']} failing"
            )
            ours, theirs = (tools[tool]["per_second"] for tool in (door, rival))
            yield Comparison(work, ours, rival, theirs, "a second", target, more_is_better=True)


def section(figures: Figures) -> str:
    rows = [
        [
            name,
            number(tool["per_second"]),
            f"{tool['failed']:,} of {tool['tried']:,}",
            amount(tool["longest"]),
        ]
        for name, tool in figures["tools"].items()
    ]
    return f"""## {figures["writers"]} concurrent writers

{table(["", "successful writes a second", "failed", "slowest write"], rows)}

Each store starts with 100 cards, and no write is retried. A Python writer is a process that is already running. Gears'
cards are counted afterwards: every acknowledged one is there, with a key of its own."""
