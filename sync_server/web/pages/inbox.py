"""The inbox: what waits for the developer, and what the agents did."""

from gears_schemas.errors import Json
from sync_server.web.visit import Visit

_SINCE = ("12h", "24h", "3d", "1w")


def inbox(visit: Visit) -> Json:
    since = visit.query("since") or "24h"
    return {
        "inbox": visit.scoped("get_inbox", since=since),
        "conflicts": visit.scoped("list_conflicts"),
        "since": since,
        "spans": dict.fromkeys((*_SINCE, since)),
    }


def waiting(visit: Visit) -> int:
    """The number beside the inbox, on every page."""
    return sum(visit.scoped("get_inbox", since="0s", limit=1)["totals"].values())
