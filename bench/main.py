"""Time Gears beside its peers, merge the figures into bench/results.json, and write docs/performance.md.

With --scale or --no-peers the run is a trial, and its files go to .tools/bench/trial.
"""

import argparse
import importlib
import json
import os
import platform
import resource
import signal
import sqlite3
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

from bench import page
from bench.common import ROOT, TOOLS, Figures, Plan, say, write

HEAD_TO_HEAD = ("commands", "replication", "latency", "files", "writers", "server")
ALONE = ("everyday", "histories", "growth", "crowd", "idle")
FEATURES = ("mcp_calls", "hub", "web", "imports")
GROUPS = {
    "all": (*HEAD_TO_HEAD, *ALONE, *FEATURES),
    "peers": HEAD_TO_HEAD,
    "alone": ALONE,
    "features": FEATURES,
    "page": (),
}


def hardware() -> str:
    model = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip(": \t")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{os.cpu_count()} cores of {model or platform.machine()}, {memory:.0f} GiB, "
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Python {platform.python_version()}, "
        f"SQLite {sqlite3.sqlite_version}"
    )


def run_part(name: str, plan: Plan, commit: str) -> Figures:
    say(f"{name} ...")
    load, start = os.getloadavg()[0], time.monotonic()
    figures = importlib.import_module(f"bench.{name}").measure(plan)
    return {
        "commit": commit,
        "date": datetime.now(UTC).date().isoformat(),
        "hardware": hardware(),
        "load": [load, os.getloadavg()[0]],
        "seconds": time.monotonic() - start,
        "figures": figures,
    }


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    names = [*GROUPS, *GROUPS["all"]]
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(names)}. Default: all.")
    parser.add_argument("--scale", type=float, default=1, help="Multiply every size by this, such as 0.02.")
    parser.add_argument("--no-peers", action="store_true", help="Time Gears alone.")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(names):
        parser.error(f"There is no part {min(unknown)}. There are: {', '.join(names)}.")
    parts = [part for name in given.parts or ["all"] for part in GROUPS.get(name, [name])]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    plan = Plan(given.scale, not given.no_peers)
    if plan.peers and set(parts) & set(HEAD_TO_HEAD):
        subprocess.run([ROOT / "bench" / "peers" / "install"], check=True)

    root = ROOT if plan == Plan() else TOOLS / "bench" / "trial"
    file = root / "bench" / "results.json"
    describe = ["git", "-C", ROOT, "describe", "--always", "--exclude=*", "--dirty=+changes"]
    commit = subprocess.run(describe, capture_output=True, text=True).stdout.strip()

    def publish(new: Figures) -> None:
        results = (json.loads(file.read_text()) if file.exists() else {}) | new
        results = {name: results[name] for name in GROUPS["all"] if name in results}
        write(file, json.dumps(json.loads(json.dumps(results), parse_float=_rounded), indent=1) + "\n")
        page.write_page(results, root / "docs")

    for name in parts:
        result = run_part(name, plan, commit)
        publish({name: result})
        print(page.of_part(name, result), flush=True)
    publish({})
    say(f"Wrote {root / 'docs' / 'performance.md'}")


def _rounded(text: str) -> float:
    return float(f"{float(text):.5g}")


if __name__ == "__main__":
    main()
