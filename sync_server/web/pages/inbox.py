"""The inbox: what waits for the developer, and what the agents did."""

from collections.abc import Iterator
from contextlib import suppress

from gears_schemas.errors import GearsError, Json
from sync_server.web.visit import Visit

_SINCE = ("12h", "24h", "3d", "1w")


def inbox(visit: Visit) -> Json:
    since = visit.query("since") or "24h"
    found = visit.scoped("get_inbox", since=since)
    return {
        "inbox": found,
        "titles": dict(_titles(visit, {item["card"] for item in found["questions"] if "card" in item})),
        "conflicts": visit.scoped("list_conflicts"),
        "since": since,
        "spans": dict.fromkeys((*_SINCE, since)),
    }


def _titles(visit: Visit, keys: set[str]) -> Iterator[tuple[str, str]]:
    for key in keys:
        with suppress(GearsError):  # a question can arrive before its card
            yield key, visit.call("read_card", key=key)["title"]


def waiting(visit: Visit) -> int:
    """The number beside the inbox, on every page."""
    return sum(visit.scoped("get_inbox", since="0s", limit=1)["totals"].values())
