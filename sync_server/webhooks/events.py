"""What a delivery says. It comes from strangers, so any part may be absent, huge or of the wrong type."""

import contextlib
import re
import unicodedata
from datetime import datetime
from typing import Any, NamedTuple

from gears_local.render.text import one_line
from gears_schemas import limits, times

SUMMARY_CHARS = 300
LINK_CHARS = 500


class Event(NamedTuple):
    summary: str
    link: str | None
    words: str  # where cards' keys may be mentioned
    at: int | None = None


def event(summary: str, link: str, words: list[str], at: int | None = None) -> Event:
    """One line with nothing invisible in it, and a link that only a browser would follow."""
    shown = (c for c in summary[: 8 * SUMMARY_CHARS] if c.isspace() or unicodedata.category(c)[0] != "C")
    is_link = (
        len(link) <= LINK_CHARS and re.fullmatch(r"(?i)https?://[^\s<>\"]+", link) and link.isprintable()
    )
    line = one_line("".join(shown), SUMMARY_CHARS) or "(no text)"
    return Event(line, link if is_link else None, "\n".join(words)[: limits.MB], at)


def dig(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def first(value: Any, *paths: str) -> str:
    """The first text or number at one of these dotted paths."""
    found = (dig(value, path) for path in paths)
    return next((str(one) for one in found if type(one) in (str, int) and one != ""), "")


def items(value: Any, path: str) -> list[Any]:
    return found if isinstance(found := dig(value, path), list) else []


def moment(written: str) -> int | None:
    """A time in Unix seconds, or in ISO 8601 with a zone."""
    with contextlib.suppress(ValueError, OverflowError):
        if written.isdecimal():
            return int(written) * times.SECOND
        if (when := datetime.fromisoformat(written)).tzinfo:
            return times.to_micros(when)
    return None


def generic_event(payload: Any, body: str) -> Event:
    """An object's usual fields; or else the body itself."""
    title, text = first(payload, "title", "subject"), first(payload, "summary", "text", "message", "body")
    summary = ": ".join(filter(None, (title, text))) or (payload if isinstance(payload, str) else body)
    # In JSON an escaped line break runs into the word after it, which would hide a key.
    return event(summary, first(payload, "link", "url", "html_url"), [summary, body.replace("\\n", "\n")])
