"""Single values as other trackers and their users spell them: states, types, priorities, dates and lists."""

import re
import unicodedata
from datetime import UTC, datetime
from typing import Any

import orjson

from gears_local.importers.records import Source
from gears_schemas import times
from gears_schemas.errors import Json
from gears_schemas.folds.cards import DEFAULT_PRIORITY


def _by_word(**words: str) -> dict[str, str]:
    return {word: ours for ours, theirs in words.items() for word in theirs.split()}


_STATES = _by_word(
    backlog="backlog draft deferred pinned blocked onhold hold waiting icebox someday later paused triage",
    todo="todo open ready new planned next notstarted reopened pending",
    doing="doing inprogress hooked started active wip working ongoing",
    review="review inreview codereview needsreview underreview readyforreview testing intesting qa",
    done="done closed complete completed finished resolved fixed shipped released merged",
    dropped="dropped wontdo wontfix cancelled canceled rejected abandoned obsolete duplicate archived",
)
_TYPES = _by_word(
    story="story userstory feature feat enhancement epic",
    defect="defect bug bugfix fix regression",
    spike="spike research investigation question decision",
)
_PRIORITIES = _by_word(
    p0="critical urgent highest blocker", p1="high", p2="medium normal", p3="low", p4="lowest backlog"
)


def word(text: str) -> str:
    """`Won't Do`, `wont_do` and `WONT-DO` are one word."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def text_of(value: Any) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return orjson.dumps(value).decode()


def list_of(value: Any) -> list[str]:
    """A list, or a text that separates its items by commas."""
    items = value if isinstance(value, list) else text_of(value).split(",")
    return list(dict.fromkeys(filter(None, map(text_of, items))))


def state_of(status: str) -> str | None:
    return _STATES.get(word(status))


def type_of(kind: str) -> str:
    return _TYPES.get(word(kind), "chore") if kind else "story"


class Fields:
    """A record's fields. What is never taken, or cannot be understood, is left over and kept."""

    def __init__(self, ref: str, values: Json, source: Source, day_first: bool | None = None) -> None:
        self.ref = ref
        self.source = source
        self.day_first = day_first
        self.left = dict(values)
        self._names = {word(name): name for name in values}

    def peek(self, *names: str) -> Any:
        return self.left.get(self._name(names))

    def take(self, *names: str) -> Any:
        return self.left.pop(self._name(names), None)

    def text(self, *names: str) -> str:
        return text_of(self.take(*names))

    def kept(self) -> Json:
        return {name: value for name, value in self.left.items() if value not in (None, "", [], {})}

    def note_unknown_status(self, status: str, state: str) -> None:
        if state == "backlog" and word(status) and state_of(status) is None:
            self.source.notes.append(
                (self.ref, f"Gears has no state {status[:40]!r}, so it is in the backlog.")
            )

    def priority(self) -> int:
        written = text_of(self.peek("priority"))
        found = re.fullmatch(r"p?([0-4])(?:\.0)?", _PRIORITIES.get(word(written), written.casefold()))
        priority = int(found[1]) if found else DEFAULT_PRIORITY
        if found:
            self.take("priority")
        elif written:
            self.source.notes.append((self.ref, f"The priority {written[:40]!r} is unknown, so it is 2."))
        self.source.mapping["priority", written, str(priority)] += 1
        return priority

    def date(self, *names: str) -> int | None:
        written = text_of(self.peek(*names))
        moment = moment_of(written, self.day_first) if written else None
        if moment is not None:
            self.take(*names)
        elif written:
            remark = f"{self._name(names)} {written[:40]!r} is not one clear date, so it is kept as text."
            self.source.notes.append((self.ref, f"{remark} Write it as 2027-01-31 and import again."))
        return moment

    def _name(self, names: tuple[str, ...]) -> str:
        return next((self._names[name] for name in names if name in self._names), "")


def moment_of(text: str, day_first: bool | None = None) -> int | None:
    """A date or time, in UTC unless it names a zone. None if it is unreadable or could be two dates."""
    try:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _spelt_moment(text[:80], day_first)
        micros = times.to_micros(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        return None
    return micros if 0 <= micros <= times.LATEST else None


def _spelt_moment(text: str, day_first: bool | None) -> datetime:
    if re.fullmatch(r"\d{10}|\d{13}", text):
        return datetime.fromtimestamp(int(text) / 10 ** (len(text) - 10), UTC)
    clock = re.search(
        r"(?i)(?:T|,? +(?:at )?)(\d\d?)(:\d\d(?::[\d.]+)?) ?([ap]m)? ?(z|utc|gmt)?([-+][\d:]+)?$", text
    )
    day = _spelt_day(text[: clock.start()] if clock else text, day_first).date()
    if not clock:
        return datetime.fromisoformat(str(day))
    hour = int(clock[1]) % 12 + 12 * (clock[3].lower() == "pm") if clock[3] else int(clock[1])
    return datetime.fromisoformat(f"{day}T{hour:02}{clock[2]}{clock[5] or ''}")


def _spelt_day(text: str, day_first: bool | None) -> datetime:
    parts = re.findall(r"[a-z]+|\d+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.lower()))
    parts = [part[:3] if part.isalpha() else part for part in parts]
    if len(parts) == 4 and parts[0] in ("mon", "tue", "wed", "thu", "fri", "sat", "sun"):
        del parts[0]
    layouts = ["%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y"]
    layouts += ["%d %m %Y", "%m %d %Y"] if len(parts) == 3 and len(parts[2]) == 4 else []
    layouts += ["%d %m %y"] if day_first else []
    readings = {}
    for layout in layouts:
        try:
            readings[datetime.strptime(" ".join(parts), layout)] = layout
        except ValueError:
            continue
    if len(readings) > 1 and day_first is not None:
        return next(day for day, layout in readings.items() if layout.startswith("%d") == day_first)
    (only,) = readings
    return only
