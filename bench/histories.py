"""Awkward shapes of record, each at two sizes: deep chains, long histories, and ops that arrive in reverse."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import cycle

from bench.common import Figures, Plan, in_turns, timed
from bench.lab import Device, Lab, as_batch, card, run_all
from bench.tables import Comparison, table, wall
from bench.workload import records
from gears_local import Workspace
from gears_local.store.replica import Replica
from gears_schemas.op import stored

FIRST = "BENCH-1"


def _commands(device: Device, *lines: list[str]) -> Figures:
    return in_turns(3, {" ".join(line[:2]): partial(device.run, *line) for line in lines})


def _moving(device: Device, key: str) -> Callable[[], object]:
    states = cycle(("done", "todo"))
    return lambda: device.run("card", "move", key, next(states))


def _whole(device: Device, workspace: Workspace) -> Figures:
    """What reads every op. A new replica gets the pages last first, and each page's ops last first."""
    pages = [[stored(*row[1:]) for row in reversed(page)] for page in workspace.replica.log.pages()]

    def receive() -> None:
        with closing(Replica(device.path / "reversed.db")) as replica:
            for ops in reversed(pages):
                with replica.write():
                    replica.receive(ops, pending=False)

    return {
        "verify": timed(partial(device.run, "verify")),
        "rebuild the views": timed(workspace.replica.rebuild),
        "receive in reverse": timed(receive),
    }


def _chain(link: Callable[[str], Figures], device: Device, workspace: Workspace, size: int) -> Figures:
    calls = (
        card(record, state="todo", **link(f"BENCH-{number}") if number else {})
        for number, record in enumerate(records(size))
    )
    timings = {"write it in one batch": timed(partial(device.run, "batch", input=as_batch(calls)))}
    timings |= _commands(device, ["status"], ["card", "list", "--ready"], ["card", "read", f"BENCH-{size}"])
    for end, key in (("first", FIRST), ("last", f"BENCH-{size}")):
        move = _moving(device, key)
        timings |= in_turns(
            1, {f"close and reopen the {end}": lambda move=move: (move(), move())}, warm=False
        )
    return timings


def _edits(device: Device, workspace: Workspace, size: int) -> Figures:
    workspace.call(*card(next(records(1))))
    edits = (("update_card", {"key": FIRST, "title": record.title}) for record in records(size, seed=1))
    timings = {"write it in one batch": timed(partial(device.run, "batch", input=as_batch(edits)))}
    timings |= _commands(
        device, ["card", "read", FIRST], ["history", FIRST], ["card", "comment", FIRST, "Noted"]
    )
    return timings | in_turns(3, {"card move": _moving(device, FIRST)})


def _revisions(device: Device, workspace: Workspace, size: int) -> Figures:
    name, drafts = "free--draft.md", (record.body * 15 for record in records(size + 4))
    saves = [("save_artifact", {"name": name, "body": next(drafts)}) for _ in range(size)]
    timings = {"write it in one batch": timed(partial(run_all, workspace, saves))}
    timings |= _commands(
        device, *(["artifact", verb, name] for verb in ("fetch", "revisions", "diff")), ["history", name]
    )
    return timings | in_turns(
        3, {"artifact save": lambda: device.run("artifact", "save", name, input=next(drafts))}
    )


SHAPES = {
    "cards, each blocked by the one before": (5000, partial(_chain, lambda key: {"blockedBy": [key]})),
    "cards, each a child of the one before": (1000, partial(_chain, lambda key: {"parent": key})),
    "edits of one card": (10_000, _edits),
    "revisions of one file": (1000, _revisions),
}


def measure(plan: Plan) -> Figures:
    figures: Figures = {}
    for shape, (full, exercise) in SHAPES.items():
        for size in (plan.size(full // 10), plan.size(full)):
            with Lab() as lab:
                device = lab.device("a").join()
                workspace = device.open()
                steps = exercise(device, workspace, size) | _whole(device, workspace)
            figures.setdefault(shape, []).append({"size": size, "steps": steps})
    return figures


def _growth(small: Figures, large: Figures) -> dict[str, float]:
    return {step: timing["wall"] / small["steps"][step]["wall"] for step, timing in large["steps"].items()}


def comparisons(figures: Figures) -> Iterator[Comparison]:
    for shape, (small, large) in figures.items():
        growth = _growth(small, large)
        step = max(growth, key=growth.__getitem__)
        ours, theirs = (size["steps"][step]["wall"] for size in (large, small))
        work = f"{large['size']:,} {shape}, what grows most ({step})"
        yield Comparison(work, ours, f"{small['size']:,} of them", theirs, "ms", 1 / 12)


def section(figures: Figures) -> str:
    blocks = ["## Deep chains and long histories"]
    for shape, sizes in figures.items():
        rows = [
            [step, *(wall(size["steps"][step]) for size in sizes), f"{growth:.1f}x"]
            for step, growth in _growth(*sizes).items()
        ]
        blocks.append(table([shape, *(f"{size['size']:,}" for size in sizes), "growth"], rows))
    return "\n\n".join(blocks)
