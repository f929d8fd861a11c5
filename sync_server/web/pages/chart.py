"""Work done over time."""

from datetime import date

from gears_local.verbs.context import choice
from gears_schemas.errors import Json
from sync_server.web.visit import Visit

_RANGES = {"2w": ("day", 14), "1m": ("day", 30), "3m": ("week", 13), "1y": ("week", 52)}


def chart(visit: Visit) -> Json:
    chosen = choice(visit.query("range") or "1m", list(_RANGES), "range")
    per, length = _RANGES[chosen]
    periods = visit.scoped("chart_work", per=per, periods=length)["periods"]
    return {
        "ranges": _RANGES,
        "chosen": chosen,
        "per": per,
        "starts": [date.fromisoformat(period["start"]) for period in periods],
        "done": _bars([period["done"] for period in periods]),
        "logged": _bars([{"entries": period["entries"]} for period in periods]),
    }


def _bars(stacks: list[dict[str, int]]) -> Json:
    """`top` is a round number that halves evenly, at or above the tallest bar."""
    sums = [sum(stack.values()) for stack in stacks]
    rounds = (digit * 10**power for power in range(20) for digit in (2, 4, 6, 8, 10))
    return {
        "stacks": stacks,
        "sums": sums,
        "totals": {name: sum(stack[name] for stack in stacks) for name in stacks[0]},
        "top": next(top for top in rounds if top >= max(sums)),
    }
