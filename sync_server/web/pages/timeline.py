"""The session log: a lane for each agent, above the entries by day."""

from datetime import datetime
from itertools import groupby

from gears_schemas.errors import Json
from sync_server.web.filters import local
from sync_server.web.visit import Visit


def timeline(visit: Visit) -> Json:
    chosen = {name: visit.query(name) for name in ("by", "kind", "day")}
    found = visit.paged("read_session", all=not chosen["day"], **chosen)
    days = groupby(reversed(found["entries"]), lambda entry: local(entry["at"], visit.zone).date())
    return {
        "found": found,
        "days": [(day, list(entries)) for day, entries in days],
        "lanes": _lanes(found["entries"]),
        "agents": visit.agent_labels(),
        "is_filtered": any(chosen.values()),
    }


def _lanes(entries: list[Json]) -> dict[str, list[tuple[float, Json]]]:
    """Each agent's entries, with how far along the page's span of time each lies, in per cent."""
    seconds = [datetime.fromisoformat(entry["at"]).timestamp() for entry in entries]
    lanes: dict[str, list[tuple[float, Json]]] = {}
    for second, entry in zip(seconds, entries, strict=True):
        along = 100 * (second - seconds[0]) / ((seconds[-1] - seconds[0]) or 1)
        lanes.setdefault(entry.get("agent", ""), []).append((round(along, 2), entry))
    return dict(sorted(lanes.items()))


def entry(visit: Visit, id: str) -> Json:
    return {"entry": visit.call("read_entry", id=id)}
