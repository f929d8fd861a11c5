"""How long `gears import beads` takes on a file, and on ten copies of it under different ids.

    .venv/bin/python bench/imports.py [FILE] [--runs 3] [--gears PATH]

With no file it makes up one of the size of Beads' own tracker. Exits 1 if a target is missed.
"""

import argparse
import gzip
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

TARGET_SECONDS = 3
TARGET_GROWTH = 12  # for ten times the input


def made_up(lines: int = 5700) -> list[dict]:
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


def measure(gears: str, file: Path, scratch: Path) -> list[tuple[float, float]]:
    """(wall, CPU) seconds of a first import, and of the same import again."""
    folder = tempfile.mkdtemp(dir=scratch)
    environment = {"HOME": folder, "PATH": os.environ["PATH"]}

    def run(*args: str) -> tuple[float, float]:
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run([gears, *args], cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return (
            time.perf_counter() - start,
            after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
        )

    run("init", "--project", "bench", "--local")
    return [run("import", "beads", str(file), "--json") for _ in range(2)]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--gears", default=str(Path(sys.executable).with_name("gears")))
    args = parser.parse_args()
    records = made_up()
    if args.file:
        with (gzip.open if args.file.suffix == ".gz" else open)(args.file, "rb") as lines:
            records = [json.loads(line) for line in lines]

    with tempfile.TemporaryDirectory() as scratch:
        files = {copies: Path(scratch, f"{copies}.jsonl") for copies in (1, 10)}
        for copies, file in files.items():
            write_copies(records, copies, file)
        # The sizes take turns, so a change in the machine's load meets both alike.
        runs = [
            {n: measure(args.gears, file, Path(scratch)) for n, file in files.items()}
            for _ in range(args.runs)
        ]

    first = {}
    for copies in files:
        medians = [[median(run[copies][step][clock] for run in runs) for clock in (0, 1)] for step in (0, 1)]
        first[copies] = medians[0]
        said = [f"{wall:.2f} s ({cpu:.2f} s CPU)" for wall, cpu in medians]
        print(f"{copies * len(records):>7,} lines: import {said[0]}, again {said[1]}")
    growth = first[10][1] / first[1][1]
    print(f"Ten times the input takes {growth:.1f} times the CPU.")
    print(f"Targets: under {TARGET_SECONDS} s, and at most {TARGET_GROWTH} times.")
    return int(first[1][0] >= TARGET_SECONDS or growth > TARGET_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
