"""What `gears run` costs while nothing happens."""

import time
from collections.abc import Iterator

from bench.common import Figures, Plan, cpu_seconds, peak_megabytes
from bench.lab import Lab, card
from bench.tables import Comparison, amount, table
from bench.workload import write_files

SECONDS = 60  # two of its timed passes


def measure(plan: Plan) -> Figures:
    cards, files, seconds = plan.size(10_000), plan.size(2000), plan.size(SECONDS)
    with Lab() as lab:
        server = lab.serve()
        a = lab.holding(cards, card)
        write_files(a.artifacts, files)
        lab.log_in()
        a.join()
        b = lab.device("b").join()
        for device in (a, b):
            device.settle()
        processes = {
            "`gears run --no-mcp`": a.start_daemon(),
            "`gears run`, serving MCP": b.start_mcp().process,
        }
        processes["their server"] = server
        time.sleep(3)  # the first pass
        before = {name: cpu_seconds(process) for name, process in processes.items()}
        time.sleep(seconds)
        used = {
            name: {
                "percent": 100 * (cpu_seconds(process) - before[name]) / seconds,
                "peak_mb": peak_megabytes(process),
            }
            for name, process in processes.items()
        }
    return {"cards": cards, "files": files, "seconds": seconds, "processes": used}


def comparisons(figures: Figures) -> Iterator[Comparison]:
    most = max(used["percent"] for name, used in figures["processes"].items() if "gears run" in name)
    yield Comparison("an idle `gears run`", most, "budget", 0.5, "% of a core", 1)


def section(figures: Figures) -> str:
    rows = [
        [name, f"{used['percent']:.2f}%", amount(used["peak_mb"], "MB")]
        for name, used in figures["processes"].items()
    ]
    return f"""## At rest

Over {figures["seconds"]} s, connected to a server, with {figures["cards"]:,} cards and {figures["files"]:,} files.

{table(["", "of one core", "peak memory"], rows)}"""
