"""How long each page takes with 100,000 cards and 100,000 entries, from `gears serve` and from `gears web`.

    .venv/bin/python bench/web.py [--size 100000] [--days 365] [--runs 15] [--keep DIR]

Times are whole requests over loopback. Pages take turns, so a change in the machine's load meets all alike;
each is also given as a multiple of the login page, which reads nothing. Exits 1 if a median reaches 50 ms.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median

import httpx2

from gears_local.store.replica import Replica
from gears_local.verbs.context import Caller
from gears_local.verbs.record import Record
from gears_local.verbs.writer import World
from gears_local.workspace.place import find_place

GEARS = str(Path(sys.executable).with_name("gears"))
TARGET_MS = 50
PASSWORD = "bench"
BATCH = 250
AGENTS = [f"agent-{n}" for n in range(6)]
STATES = {"done": 70, "todo": 14, "backlog": 12, "dropped": 2, "review": 1, "doing": 1}
WORDS = [
    f"{a}{b}{c}"
    for a in ("re", "un", "pre", "de")
    for b in "bcdfglmnprst"
    for c in ("ate", "ing", "ion", "or")
]
DOCUMENT = "# Notes\n\n" + "".join(
    f"## Part {n}\n\nSome **text** about part {n}, at length.\n\n" for n in range(80)
)
PAGES = (
    *("", "?since=1w", "board", "board?type=defect", "board?label=area-3", "board?assignee=agent-1"),
    *(
        "cards",
        "cards?state=all",
        "cards?state=ready&offset=5000",
        "cards?label=area-3",
        "cards/WEB-2",
        "new",
    ),
    *(
        "desk",
        "desk?all=1",
        "desk/{item}",
        "timeline",
        "timeline?by=agent-2&kind=problem",
        "timeline?offset=5000",
    ),
    *(
        "timeline/{entry}",
        "artifacts",
        "artifacts/free--0.md",
        "artifacts/free--0.md/diff",
        "artifacts/free--1.md",
    ),
    *("agents", "search?q=rebate+unlor", "search?q=rebate", "search?q=shopper", "chart", "chart?range=1y"),
)


def lines(chance: random.Random, number: int) -> Iterator[tuple[str, dict[str, object]]]:
    """One stretch of work by one agent."""

    def words(count: int) -> str:
        return " ".join(chance.choices(WORDS, k=count))

    for index in range(BATCH):
        card = {
            "title": words(6),
            "type": chance.choice(("story", "story", "defect", "chore")),
            "story": f"As a shopper, I want {words(4)}, so that {words(4)}",
            "accept": [words(5), words(5)],
            "state": chance.choices(list(STATES), list(STATES.values()))[0],
            "priority": chance.randrange(5),
            "labels": [f"area-{chance.randrange(20)}"],
        }
        card |= {"assignee": chance.choice(AGENTS)} if index % 3 == 0 else {}
        card |= {"blockedBy": [f"WEB-{number * BATCH + index}"]} if index % 50 in (1, 2) else {}
        yield "create_card", card
        yield (
            "add_session_entry",
            {"kind": chance.choice(("done", "decision", "problem", "next")), "text": words(14)},
        )
    for kind in ("ask", "info", "work"):
        yield "send_desk", {"type": kind, "text": words(20), "to": "user"}
    yield "save_artifact", {"name": f"free--{number}.md", "body": DOCUMENT}
    yield "save_artifact", {"name": "free--0.md", "body": f"{DOCUMENT}Revision {number}\n", "force": True}


def fill(folder: Path, size: int, days: int) -> None:
    """The work is spread evenly over the days, up to now."""
    place, chance, batches = find_place(folder), random.Random(1), size // BATCH
    assert place
    back = 0
    with closing(Replica(place.database)) as replica:
        record = Record(replica, World(lambda: time.time_ns() // 1000 - back))
        for agent in AGENTS:
            record.call(Caller("user", "", "web", "web"), "add_agent", {"label": agent})
        for number in range(batches):
            back = days * 86400 * 10**6 * (batches - 1 - number) // batches
            given = ({"verb": verb, "input": given} for verb, given in lines(chance, number))
            record.batch(Caller(AGENTS[number % len(AGENTS)], "", "web", "web"), enumerate(given))


class Machine:
    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder / name
        self.folder.mkdir(parents=True, exist_ok=True)
        outside = {name: value for name, value in os.environ.items() if not name.startswith("GEARS_")}
        self.env = outside | {"GEARS_HOME": str(folder / f"{name}-home"), "GEARS_OWNER_PASSWORD": PASSWORD}

    def run(self, *args: str, stdin: str = "") -> dict:
        command = [GEARS, "--json", *args]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, input=stdin, text=True, capture_output=True, check=False
        )
        if done.returncode:
            sys.exit(f"gears {args[0]} failed: {done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    def cpu_seconds(self) -> float:
        """Of the process that is serving. Linux numbers its clock this way; elsewhere it reads as nothing."""
        return time.clock_gettime(~self.pid << 3 | 2) if sys.platform == "linux" else 0.0

    @contextmanager
    def serving(self, *args: str) -> Iterator[str]:
        command = [GEARS, "--json", *args, "--port", "0"]
        with subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE) as process:
            self.pid = process.pid
            try:
                yield json.loads(process.stdout.readline())["url"]
            finally:
                process.terminate()


def populate(laptop: Machine, desktop: Machine, url: str, size: int, days: int) -> None:
    for machine in (laptop, desktop):
        machine.run("init", "--project", "web", "--prefix", "WEB")
    fill(laptop.folder, size, days)
    desktop.run("artifact", "save", "free--1.md", stdin=DOCUMENT.replace("7,", "seven,"))  # a conflict
    desktop.run("login", url, "--password-stdin", stdin=PASSWORD)


def timed(client: httpx2.Client, machine: Machine, path: str) -> tuple[float, float]:
    """Milliseconds on the clock, and of the serving process's CPU."""
    start, used = time.perf_counter(), machine.cpu_seconds()
    client.get(path).raise_for_status()
    return (time.perf_counter() - start) * 1000, (machine.cpu_seconds() - used) * 1000


def medians(samples: list[tuple[float, float]]) -> list[float]:
    """The first request only warms the caches."""
    return [median(column) for column in zip(*samples[1:], strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("size", 100_000), ("days", 365), ("runs", 15)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--keep", type=Path, help="Build the record here, or use the one that is here.")
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = args.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server, laptop, desktop = (
            Machine(folder.absolute(), name) for name in ("server", "laptop", "desktop")
        )
        url = stack.enter_context(server.serving("serve", "--log-level", "warning"))
        if not (laptop.folder / ".gears").exists():
            populate(laptop, desktop, url, args.size, args.days)
        laptop.run("login", url, "--password-stdin", stdin=PASSWORD)
        link = stack.enter_context(laptop.serving("web"))
        served, local, stranger = (
            stack.enter_context(httpx2.Client(base_url=base.partition("/?")[0], timeout=600, trust_env=False))
            for base in (url, link, url)
        )
        served.post("/login", data={"user": "owner", "password": PASSWORD})
        local.get(link)
        item, entry = laptop.run("inbox")["questions"][0], laptop.run("session", "list")["entries"][0]
        paths = {page: "/w/web/" + page.format(item=item["id"], entry=entry["id"]) for page in PAGES}
        floor, taken = [], {page: ([], []) for page in PAGES}
        for _ in range(args.runs + 1):
            for page, path in paths.items():
                floor.append(timed(stranger, server, "/login"))
                taken[page][0].append(timed(served, server, path))
                taken[page][1].append(timed(local, laptop, path))
        cards, login = laptop.run("card", "list", "--all")["total"], medians(floor)[0]
    print(f"{cards:,} cards. The login page takes {login:.1f} ms.")
    print(f"{'median':36}{'gears serve (CPU)':>26}{'gears web (CPU)':>26}")
    for page, both in taken.items():
        cells = (f"{ms:8.1f} ms {ms / login:5.1f}x ({cpu:5.1f})" for ms, cpu in map(medians, both))
        print(f"/{page:35}{''.join(cells)}")
    slowest = max(medians(samples)[0] for both in taken.values() for samples in both)
    print(f"The slowest takes {slowest:.1f} ms; the target is under {TARGET_MS}.")
    return int(slowest >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
