"""Agents and devices, and search."""

from starlette.responses import Response

from gears_schemas.errors import GearsError, Json
from sync_server.web.html import see_other
from sync_server.web.visit import PAGE, Visit

_HITS = 20  # on a page
_SECTIONS = {"card": "cards", "desk": "desk", "artifact": "artifacts", "entry": "timeline"}


def agents(visit: Visit) -> Json:
    present = visit.call("list_presence", limit=0)["agents"]
    devices = sorted(visit.visitor.devices(), key=lambda device: device["lastSeen"], reverse=True)
    seen = {device["agent"]: device["lastSeen"] for device in reversed(devices)}
    present.sort(key=lambda agent: agent.get("lastWrote") or agent.get("lastLogged", ""), reverse=True)
    shown = slice(visit.offset, visit.offset + PAGE)
    total = max(len(present), len(devices))
    return {"agents": present[shown], "devices": devices[shown], "seen": seen, "total": total}


def search(visit: Visit) -> Json:
    words = visit.query("q")
    asked = {"query": words, "kind": visit.query("kind"), "limit": _HITS, "offset": visit.offset}
    return {"found": words and visit.scoped("search_record", **asked), "sections": _SECTIONS, "size": _HITS}


def nowhere(visit: Visit, rest: str) -> Response:
    if rest.endswith("/"):
        return see_other(visit.here(*rest.rstrip("/").split("/")))
    raise GearsError("not_found", f"There is no page {rest[:80]!r} in {visit.workspace}.")
