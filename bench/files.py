"""2,000 Markdown files from one device through the server to another; then one changed file."""

import time
from collections.abc import Iterator

from bench.common import Figures, Plan, in_turns, middle, timed, wait_for
from bench.lab import Lab
from bench.peers import fossil, git, unison
from bench.tables import Comparison, table, wall
from bench.workload import append_line, check_same_files, write_files

FILES = 2000
ROUNDS = 3
STEPS = {
    "first": "first sync",
    "nothing": "sync of nothing",
    "changed": "one changed file, by commands",
    "live": "one changed file, under `gears run`",
}


def _gears(count: int, runs: int) -> Figures:
    with Lab() as lab:
        lab.serve()
        lab.log_in()
        a, b = (lab.device(name).join() for name in "ab")
        page = write_files(a.artifacts, count)
        timings = {"first": timed(lambda: (a.run("sync"), b.run("sync")))}
        steps = {
            "changed": lambda: (append_line(a.artifacts / page), a.run("sync"), b.run("sync")),
            "nothing": lambda: b.run("sync"),
        }
        timings |= in_turns(runs, steps)

        def change_and_wait() -> None:
            append_line(a.artifacts / page)
            size = (a.artifacts / page).stat().st_size
            wait_for(lambda: (b.artifacts / page).stat().st_size == size, every=0.0005)

        for device in (a, b):
            device.start_daemon()
        live = []
        for _ in range(runs + 1):
            live.append(timed(change_and_wait))
            time.sleep(0.4)
        check_same_files(a.artifacts, b.artifacts)
        return timings | {"live": middle(live[1:])}


def measure(plan: Plan) -> Figures:
    tools = {"Gears": _gears}
    if plan.peers:
        tools |= {"Unison": unison.files, "git": git.files, "Fossil": fossil.files}
    count = plan.size(FILES)
    rounds = [{name: files(count, 3) for name, files in tools.items()} for _ in range(ROUNDS)]
    medians = {
        name: {step: middle(round[name][step] for round in rounds) for step in rounds[0][name]}
        for name in tools
    }
    return {"files": count, "tools": medians}


def comparisons(figures: Figures) -> Iterator[Comparison]:
    ours, theirs = figures["tools"]["Gears"], figures["tools"].get("Unison")
    if theirs:
        first = f"{figures['files']:,} files, A to server to B"
        yield Comparison(first, ours["first"]["wall"], "Unison", theirs["first"]["wall"], "ms", 1)
        for step, target in (("live", 2), ("changed", None)):
            yield Comparison(
                STEPS[step], ours[step]["wall"], "Unison", theirs["changed"]["wall"], "ms", target
            )


def section(figures: Figures) -> str:
    tools = figures["tools"]
    rows = [[name, *(wall(tool.get(step)) for tool in tools.values())] for step, name in STEPS.items()]
    return f"""## {figures["files"]:,} files of 4 KB

{table(["", *tools], rows)}

Files go from A through a server to B, and are compared at the end. Medians of {ROUNDS} rounds. Unison keeps no
history. Gears indexes the text later, at its next search or idle moment, which is not timed here."""
