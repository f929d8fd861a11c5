"""The desk, and one item with its thread."""

from gears_schemas.errors import Json
from sync_server.web.visit import PAGE, Visit


def desk(visit: Visit) -> Json:
    found = visit.paged("list_desk", type=visit.query("type"), all=bool(visit.query("all")))
    return {"found": found, "agents": visit.agent_labels()}


def item(visit: Visit, id: str) -> Json:
    found = visit.call("peek_desk", id=id)
    return {"item": found, "thread": found["thread"][::-1][visit.offset : visit.offset + PAGE][::-1]}
