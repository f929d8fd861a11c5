"""How long a warm call to the local MCP takes with 100,000 cards, from the request to the reply.

    .venv/bin/python bench/mcp_calls.py [--cards 100000] [--runs 200] [--gears PATH]

Calls take turns with a bare round trip through the SDK, so a change in the machine's load meets all alike.
Exits 1 if a target is missed.
"""

import argparse
import itertools
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

TARGET_MS = 3
TARGET_LIST_BYTES = 12_000
STORY = "As a member, I want this to work, so that I can get on"
STATES = ("done", "todo", "backlog", "review")


def cards(number: int) -> str:
    chance = random.Random(1)
    words = [f"word{n}" for n in range(5000)]
    inputs = (
        {
            "title": " ".join(chance.choices(words, k=6)),
            "story": STORY,
            "accept": ["It works", "It is tested"],
            "priority": chance.randrange(5),
            "state": chance.choices(STATES, (60, 30, 9, 1))[0],
        }
        for _ in range(number)
    )
    return "".join(json.dumps({"verb": "create_card", "input": given}) + "\n" for given in inputs)


def calls(number: int, replies: dict[str, dict]) -> dict[str, Callable[[], dict]]:
    chance = random.Random(2)

    def key() -> str:
        return f"BENCH-{chance.randint(1, number)}"

    return {
        "get_status": dict,
        "read_card": lambda: {"key": key()},
        "list_cards": lambda: {"ready": True},
        "search_record": lambda: {"query": f"word{chance.randrange(5000)}"},
        "list_desk": dict,
        "add_session_entry": lambda: {"kind": "done", "text": "Timed a call"},
        "comment_card": lambda: {"key": key(), "text": "A comment"},
        "create_card": lambda: {"title": "A new card", "story": STORY, "accept": ["It works"]},
        "claim_card": dict,
        "move_card": lambda: {"key": replies["claim_card"]["key"], "state": "review"},
    }


def cpu_seconds(pid: int) -> float:
    """Of all of a process's threads, by the clock that Linux keeps for it."""
    return time.clock_gettime(~pid << 3 | 2) if sys.platform == "linux" else math.nan


def measure(server: subprocess.Popen, given: argparse.Namespace) -> tuple[int, dict[str, list[float]]]:
    """The size of the tool list; and for each call its median time and the server's CPU time, in ms."""
    ids = itertools.count(1)
    times: dict[str, list[tuple[float, float]]] = {}
    replies: dict[str, dict] = {}

    def ask(method: str, **params: object) -> bytes:
        line = json.dumps({"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}).encode()
        cpu, start = cpu_seconds(server.pid), time.perf_counter()
        server.stdin.write(line + b"\n")
        server.stdin.flush()
        reply = server.stdout.readline()
        name, result = params.get("name", method), json.loads(reply)["result"]
        times.setdefault(name, []).append((time.perf_counter() - start, cpu_seconds(server.pid) - cpu))
        assert not result.get("isError"), reply
        replies[name] = result.get("structuredContent")
        return reply

    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "b", "version": "1"})
    server.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
    size, tools = len(ask("tools/list")), calls(given.cards, replies)
    times.clear()
    for _ in range(given.runs):
        ask("ping")
        for name, inputs in tools.items():
            ask("tools/call", name=name, arguments=inputs())
    return size, {
        name: [1000 * median(kind) for kind in zip(*taken, strict=True)] for name, taken in times.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cards", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--gears", type=os.path.abspath, default=Path(sys.executable).with_name("gears"))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        there = {"cwd": home, "env": {"HOME": home, "PATH": os.environ["PATH"]}}
        for args, stdin in (
            (["init", "--project", "bench"], ""),
            (["batch", "--json"], cards(given.cards)),
            (["search", "word1"], ""),  # the first search finishes the index
        ):
            subprocess.run(
                [given.gears, *args], input=stdin.encode(), stdout=subprocess.DEVNULL, check=True, **there
            )
        with subprocess.Popen(
            [given.gears, "run"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **there
        ) as server:
            size, times = measure(server, given)
    ping, ping_cpu = times.pop("ping")
    print(f"tools/list: {size:,} bytes; target under {TARGET_LIST_BYTES:,}")
    print(f"Medians with {given.cards:,} cards, at a load of {os.getloadavg()[0]:.1f}; target {TARGET_MS} ms")
    print(f"  {'ping':18} {ping:6.2f} ms, CPU {ping_cpu:5.2f} ms")
    for name, (ms, cpu) in times.items():
        print(f"  {name:18} {ms:6.2f} ms, CPU {cpu:5.2f} ms: {'met' if ms <= TARGET_MS else 'MISSED'}")
    return int(size >= TARGET_LIST_BYTES or any(ms > TARGET_MS for ms, _ in times.values()))


if __name__ == "__main__":
    sys.exit(main())
