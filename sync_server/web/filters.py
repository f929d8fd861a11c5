"""The small words and numbers that templates print."""

import re
import zlib
from collections.abc import Callable
from datetime import datetime, tzinfo
from typing import Any

import orjson
from markupsafe import Markup, escape

from gears_local.render.results import size_text
from gears_local.render.text import count, one_line
from gears_schemas.folds import cards, desk, session
from gears_schemas.names import PREFIXES
from sync_server.web import prose
from sync_server.web.visit import PAGE

_HUES = 9  # the stylesheet has as many
_SPANS = ((365 * 86400, "y"), (86400, "d"), (3600, "h"), (60, "m"))


def local(moment: str, zone: tzinfo) -> datetime:
    return datetime.fromisoformat(moment).astimezone(zone)


def span(seconds: float, whole: Callable[[float], int] = int) -> str:
    return next((f"{whole(seconds / size)}{unit}" for size, unit in _SPANS if seconds >= size), "under 1m")


def ago(moment: str, now: datetime) -> str:
    """What is still to come is rounded, so that a fresh claim of two hours does not end in one."""
    seconds = (now - datetime.fromisoformat(moment)).total_seconds()
    if abs(seconds) < 60:
        return "just now"
    return f"{span(seconds)} ago" if seconds > 0 else f"in {span(-seconds, round)}"


def words(name: str) -> str:
    """`cardData.spike.followUp` as `Follow up`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.rpartition(".")[2])
    return spaced.upper() if spaced in ("adr", "uat") else spaced.capitalize()


def with_code(message: str) -> Markup:
    """One of Gears' own messages, whose commands stand between backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(message))))


def preview(text: str, width: int) -> Markup:
    """The start of some Markdown on one line. It has no links, so it can stand inside one."""
    return with_code(re.sub(r"\*\*(\w[^*]*)\*\*", r"\1", one_line(text, width)))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def marked(text: str, query: str) -> Markup:
    """The text, with the words that begin as the query's do picked out."""
    starts = "|".join(map(re.escape, re.findall(r"\w+", query)[:32]))
    parts = re.split(rf"(?i)\b((?:{starts})\w*)", text) if starts else [text]
    return Markup().join(
        Markup("<mark>%s</mark>") % part if index % 2 else part for index, part in enumerate(parts)
    )


FILTERS: dict[str, Callable[..., Any]] = {
    "ago": ago,
    "as_text": as_text,
    "count_of": count,
    "hue": lambda name: zlib.crc32(str(name).encode()) % _HUES,
    "is_web_address": prose.is_web_address,
    "local": local,
    "marked": marked,
    "number": "{:,}".format,
    "one_line": one_line,
    "paired": lambda values: [(value, value) for value in values],
    "preview": preview,
    "prose": prose.rendered,
    "size": size_text,
    "span": span,
    "with_code": with_code,
    "words": words,
}
GLOBALS = {
    "ARTIFACT_TYPES": PREFIXES,
    "CARD_TYPES": cards.TYPES,
    "CLOSED": {
        "answer": "answered",
        "drop": "dropped",
        "dismiss": "dismissed",
        "done": "done",
        "promote": "promoted",
    },
    "DESK_TYPES": desk.TYPES,
    "ENTRY_KINDS": session.KINDS,
    "PAGE": PAGE,
    "PRIORITIES": dict(enumerate(("P0 · first", "P1 · high", "P2 · normal", "P3 · low", "P4 · last"))),
    "STATES": cards.STATES,
}
