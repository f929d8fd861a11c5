"""The line in a result about desk items that arrived since the call before."""

from typing import NamedTuple

from gears_local.render.record_text import inline, short_id
from gears_local.render.text import count
from gears_local.verbs.context import Context
from gears_local.verbs.desk import arrivals
from gears_schemas.errors import Json

_NAMED = 3


class Reply(NamedTuple):
    result: Json
    news: str | None = None


def arrived(ctx: Context, after: int) -> list[Json]:
    """The caller's desk items that came after op number `after`."""
    return list(arrivals(ctx, after, limit=0)["items"]) if ctx.replica.log.newest() > after else []


def news_line(new: list[Json], result: Json) -> str | None:
    """It leaves out what the result shows, and quotes nobody's text."""
    shown = {result.get("id"), *(item["id"] for name in ("items", "desk") for item in result.get(name, ()))}
    items = [item for item in new if item["id"] not in shown]
    if not items:
        return None
    named = [f"{item['type']} {short_id(item['id'])} from {inline(item['from'])}" for item in items[:_NAMED]]
    rest = f" and {count(len(items) - _NAMED, 'other')}" if len(items) > _NAMED else ""
    return f"New on your desk: {', '.join(named)}{rest}. Use read_desk."
