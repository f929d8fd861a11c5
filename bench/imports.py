"""`gears import beads` on a made-up file of the size of Beads' own tracker, and on ten copies of it."""

import json
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.common import Figures, Plan, middle, timed
from bench.lab import Lab
from bench.tables import Comparison, table, wall

LINES = 5700
ROUNDS = 3
STEPS = ("first import", "the same again")


def made_up(lines: int) -> list[dict]:
    chance = random.Random(1)
    words = [f"word{n}" for n in range(5000)]
    return [
        {
            "id": f"bd-x{n}",
            "title": " ".join(chance.choices(words, k=6)),
            "description": " ".join(chance.choices(words, k=80)) + "\n\n## Acceptance\n- one\n- two\n",
            "status": chance.choices(["open", "closed", "tombstone"], [3, 39, 58])[0],
            "created_at": "2025-12-01T10:00:00.123456-08:00",
            "dependencies": [{"depends_on_id": f"bd-x{n - 1}", "type": "blocks"}] * (n % 3 == 1),
        }
        for n in range(lines)
    ]


def write_copies(records: list[dict], copies: int, file: Path) -> None:
    with file.open("w") as lines:
        for copy in range(copies):
            for record in records:
                edges = [
                    edge | {"depends_on_id": f"{edge['depends_on_id']}-c{copy}"}
                    for edge in record.get("dependencies", ())
                ]
                print(
                    json.dumps(record | {"id": f"{record['id']}-c{copy}", "dependencies": edges}), file=lines
                )


def measure(plan: Plan) -> Figures:
    records, rounds = made_up(plan.size(LINES)), {1: [], 10: []}
    with Lab() as lab:
        for copies in rounds:
            write_copies(records, copies, lab.path / f"{copies}.jsonl")
        for round in range(ROUNDS):
            for copies, timings in rounds.items():
                device = lab.device(f"{copies}-{round}").join()
                run = partial(device.run, "import", "beads", lab.path / f"{copies}.jsonl", "--json")
                timings.append({step: timed(run) for step in STEPS})
    sizes = [
        {"lines": copies * len(records)} | {step: middle(one[step] for one in timings) for step in STEPS}
        for copies, timings in rounds.items()
    ]
    return {"sizes": sizes}


def comparisons(figures: Figures) -> Iterator[Comparison]:
    (small, fast), (large, slow) = ((size["lines"], size[STEPS[0]]["wall"]) for size in figures["sizes"])
    yield Comparison(f"import {small:,} Beads lines", fast, "budget", 3000, "ms", 1)
    yield Comparison(f"import {large:,} Beads lines", slow, f"{small:,} lines", fast, "ms", 1 / 12)


def section(figures: Figures) -> str:
    rows = [[f"{size['lines']:,}", *(wall(size[step]) for step in STEPS)] for size in figures["sizes"]]
    return f"## Importing from Beads\n\n{table(['lines of a made-up tracker', *STEPS], rows)}"
