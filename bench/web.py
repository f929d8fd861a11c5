"""Each page of the web view with 100,000 cards and 100,000 entries, from `gears serve` and from `gears web`."""

import json
import random
import subprocess
import time
from collections.abc import Iterator
from functools import partial

import httpx2

from bench.common import Figures, Plan, in_turns
from bench.lab import PASSWORD, Lab
from bench.tables import Comparison, table, wall
from gears_local import Workspace
from gears_local.verbs.context import Caller

CARDS = 100_000
DAYS = 365
DOORS = ("`gears serve`", "`gears web`")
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
        "cards/BENCH-2",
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
        card |= {"blockedBy": [f"BENCH-{number * BATCH + index}"]} if index % 50 in (1, 2) else {}
        yield "create_card", card
        yield (
            "add_session_entry",
            {"kind": chance.choice(("done", "decision", "problem", "next")), "text": words(14)},
        )
    for kind in ("ask", "info", "work"):
        yield "send_desk", {"type": kind, "text": words(20), "to": "user"}
    yield "save_artifact", {"name": f"free--{number}.md", "body": DOCUMENT}
    yield "save_artifact", {"name": "free--0.md", "body": f"{DOCUMENT}Revision {number}\n", "force": True}


def _fill(batches: int, workspace: Workspace) -> None:
    """The work is spread evenly over the days, up to now."""
    chance, record = random.Random(1), workspace.record
    for number in range(batches):
        back = DAYS * 86400 * 10**6 * (batches - 1 - number) // batches
        record.world.clock = lambda back=back: time.time_ns() // 1000 - back
        for agent in () if number else AGENTS:
            workspace.add_agent(label=agent)
        given = ({"verb": verb, "input": given} for verb, given in lines(chance, number))
        record.batch(Caller(AGENTS[number % len(AGENTS)], "", "bench", "bench"), enumerate(given))


def measure(plan: Plan) -> Figures:
    batches = plan.size(CARDS // BATCH)
    with Lab() as lab:
        laptop, desktop = lab.filled(f"web-{batches}", partial(_fill, batches)), lab.device("desktop").join()
        desktop.run("artifact", "save", "free--1.md", input=DOCUMENT.replace("7,", "seven,"))  # a conflict
        lab.serve()
        lab.log_in()
        desktop.join()
        laptop.join()
        web = lab.start(laptop.command("--json", "web", "--port", 0), stdout=subprocess.PIPE)
        link = json.loads(web.stdout.readline())["url"]
        served, local = (
            lab.enter_context(httpx2.Client(base_url=url, timeout=600, trust_env=False))
            for url in (f"http://127.0.0.1:{lab.port}", link.partition("/?")[0])
        )
        login = served.post("/login", data={"user": "owner", "password": PASSWORD})
        served.base_url = served.base_url.join(login.headers["location"])
        local.base_url = local.base_url.join(local.get(link).headers["location"])
        item, entry = (
            laptop.json("inbox")["questions"][0]["id"],
            laptop.json("session", "list")["entries"][0]["id"],
        )

        def get(client: httpx2.Client, page: str) -> None:
            client.get("/w/bench/" + page.format(item=item, entry=entry)).raise_for_status()

        doors = {
            door: in_turns(9, {page: partial(get, client, page) for page in PAGES})
            for door, client in zip(DOORS, (served, local), strict=True)
        }
    return {"cards": batches * BATCH, "doors": doors}


def comparisons(figures: Figures) -> Iterator[Comparison]:
    ms, page = max(
        (timing["wall"], page) for door in figures["doors"].values() for page, timing in door.items()
    )
    yield Comparison(f"slowest web page (`/{page}`)", ms, "budget", 50, "ms", 1)


def section(figures: Figures) -> str:
    doors = figures["doors"]
    rows = [[f"`/{page}`", *(wall(door[page]) for door in doors.values())] for page in doors[DOORS[0]]]
    return f"""## Web pages

Whole requests, with {figures["cards"]:,} cards and as many log entries, written by six agents over a year.

{table(["page", *doors], rows)}"""
