"""Each everyday command against the start-up floor, on a large record of every kind of thing."""

import random
from collections.abc import Iterator
from functools import partial
from itertools import count, cycle

from bench.common import Figures, Plan, in_turns
from bench.lab import (
    FLOOR_COMMAND,
    Call,
    Device,
    Lab,
    as_batch,
    card,
    card_arguments,
    entry,
    spread_over_time,
)
from bench.tables import FLOOR, Comparison, over_floor, table, wall
from bench.workload import RARE_WORD, prose, records, write_files
from gears_local import Workspace

CARDS = 100_000  # with as many log entries, a tenth as many desk items, and a fiftieth as many artifacts
STATUS_BYTES = 4096


def _calls(cards: int) -> Iterator[Call]:
    chance, kinds = random.Random(0), cycle(("work", "info", "event", "ask"))
    for number, (one, other) in enumerate(zip(records(cards), records(cards, seed=2), strict=True)):
        yield card(one, priority=chance.randrange(5), labels=[f"area-{chance.randrange(20)}"])
        yield entry(other)
        if number % 10 == 0:
            yield "send_desk", {"type": next(kinds), "text": prose(chance, 200)}


def _fill(cards: int, workspace: Workspace) -> None:
    spread_over_time(workspace, _calls(cards), 2 * cards + (cards + 9) // 10)
    write_files(workspace.place.artifacts, max(1, cards // 50))


def large_record(lab: Lab, cards: int) -> Device:
    """About 3.1 ops for each card."""
    return lab.filled(f"mixed-{cards}", partial(_fill, cards))


def time_commands(device: Device, runs: int) -> Figures:
    key, page, item = "BENCH-11", "free--page-0.md", device.json("desk", "send", "work", "Look at this")["id"]
    states, drafts, (new,) = cycle(("review", "todo")), count(), records(1, seed=1)
    lines = [
        ["status"],
        ["brief"],
        ["inbox"],
        ["board"],
        ["history"],
        ["history", key],
        ["search", RARE_WORD],
        ["card", "list"],
        ["card", "list", "--ready"],
        ["card", "list", "--label", "area-3"],
        ["card", "read", key],
        ["card", "comment", key, "Noted"],
        ["card", "claim", "BENCH-1"],
        ["card", "release", "BENCH-1"],
        ["desk", "list"],
        ["desk", "send", "info", "Hello"],
        ["session", "list"],
        ["session", "new", "--kind", "done", "Timed"],
        ["artifact", "list"],
        ["artifact", "fetch", page],
    ]
    run, common = device.run, prose(random.Random(0), 2000).split()
    actions = {FLOOR: partial(device.lab.run, FLOOR_COMMAND)} | {" ".join(a): partial(run, *a) for a in lines}
    actions |= {
        "search, for the commonest word": partial(run, "search", max(set(common), key=common.count)),
        "card create": partial(run, *card_arguments(new)),
        "card move": lambda: run("card", "move", key, next(states)),
        "desk read": partial(run, "desk", "read", item),
        "artifact save": lambda: run("artifact", "save", page, input=f"# Draft {next(drafts)}\n"),
        "batch, of 10 entries": partial(run, "batch", input=as_batch(map(entry, records(10)))),
    }
    timings = in_turns(runs, actions)
    return {"floor": timings.pop(FLOOR), "commands": dict(sorted(timings.items()))}


def measure(plan: Plan) -> Figures:
    cards = plan.size(CARDS)
    with Lab() as lab:
        device = large_record(lab, cards)
        device.settle()
        settings = {"standalone": time_commands(device, 7)}
        lab.serve()
        lab.log_in()
        device.join().start_daemon()
        settings["joined"] = time_commands(device, 7)
        device.settle()
        assert device.json("status")["sync"]["inSync"]
        # Only now is nothing pending, so that `status` goes on to check every file.
        again = in_turns(7, {FLOOR: partial(lab.run, FLOOR_COMMAND), "status": partial(device.run, "status")})
        size = len(device.run("status").encode())
    return {"cards": cards, "settings": settings, "in_sync": again, "status_bytes": size}


def comparisons(figures: Figures) -> Iterator[Comparison]:
    for setting, timed in figures["settings"].items():
        name, slowest = max(timed["commands"].items(), key=lambda pair: pair[1]["wall"])
        work = f"large record, {setting}, worst command ({name})"
        yield Comparison(work, slowest["wall"], FLOOR, timed["floor"]["wall"], "ms", 1 / 1.5)
    status, floor = (figures["in_sync"][name]["wall"] for name in ("status", FLOOR))
    yield Comparison("large record, status when in sync", status, FLOOR, floor, "ms", 1 / 1.5)
    yield Comparison(
        "large record, size of status", figures["status_bytes"], "budget", STATUS_BYTES, "bytes", 1
    )


def section(figures: Figures) -> str:
    cards, settings = figures["cards"], figures["settings"]
    rows = [
        [name, *(over_floor(timed["commands"][name], timed["floor"]) for timed in settings.values())]
        for name in settings["standalone"]["commands"]
    ]
    return f"""## Everyday commands on a large record

The record has {cards:,} cards, {cards:,} log entries, {cards // 10:,} open desk items and {cards // 50:,} artifacts,
written over 100 days. When joined, a server and `gears run` are at work on the same machine, and `card create` and
`card claim` wait for the server's answer.

{table(["", *settings], [[FLOOR, *(wall(timed["floor"]) for timed in settings.values())], *rows])}"""
