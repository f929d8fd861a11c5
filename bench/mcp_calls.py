"""Warm calls to the local MCP with 100,000 cards, from the request to the reply."""

import random
from collections.abc import Iterator
from functools import partial

import orjson

from bench.common import Figures, Plan, in_turns
from bench.lab import Lab, card, entry
from bench.tables import Comparison, table, wall
from bench.workload import RARE_WORD, records

CARDS = 100_000


def measure(plan: Plan) -> Figures:
    cards, chance, (new,) = plan.size(CARDS), random.Random(2), records(1, seed=1)

    def key() -> str:
        return f"BENCH-{chance.randint(1, cards)}"

    inputs = {
        "get_status": dict,
        "read_card": lambda: {"key": key()},
        "list_cards": lambda: {"ready": True},
        "search_record": lambda: {"query": RARE_WORD},
        "list_desk": dict,
        "add_session_entry": lambda: entry(new)[1],
        "comment_card": lambda: {"key": key(), "text": "A comment"},
        "create_card": lambda: card(new)[1],
        "claim_card": dict,
    }
    with Lab() as lab:
        mcp = lab.holding(cards, card).start_mcp()
        calls = {name: lambda name=name: mcp.call(name, inputs[name]()) for name in inputs}
        timings = in_turns(plan.size(200), {"ping": partial(mcp.ask, "ping")} | calls)
        return {"cards": cards, "calls": timings, "list_bytes": len(orjson.dumps(mcp.ask("tools/list")))}


def comparisons(figures: Figures) -> Iterator[Comparison]:
    name, slowest = max(figures["calls"].items(), key=lambda pair: pair[1]["wall"])
    yield Comparison(f"slowest warm MCP call ({name})", slowest["wall"], "budget", 3, "ms", 1)
    yield Comparison("size of the MCP's tool list", figures["list_bytes"], "budget", 12_000, "bytes", 1)


def section(figures: Figures) -> str:
    rows = [[name, wall(timing)] for name, timing in figures["calls"].items()]
    return f"""## Warm MCP calls with {figures["cards"]:,} cards

{table(["call", "median"], rows)}

The search matches one card in a hundred."""
