"""Times as the record keeps them (microseconds since 1970, UTC) and as people type them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from gears_schemas.errors import GearsError, UsageError

SECOND = 1_000_000
MINUTE = 60 * SECOND
LATEST = 253_000_000_000 * SECOND  # in the year 9987, so that every stamp can be written as a date

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = datetime(1970, 1, 1)  # formats twice as fast, and a long list formats many
_DAYS_BACK = {"today": 0, "yesterday": 1}
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def to_datetime(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def iso(micros: int) -> str:
    return (_NAIVE_EPOCH + timedelta(0, 0, micros)).isoformat("T", "milliseconds") + "Z"


def day_of(micros: int, zone: tzinfo) -> date:
    return to_datetime(micros).astimezone(zone).date()


def midnight(day: date, zone: tzinfo) -> int:
    return to_micros(datetime.combine(day, time(), zone))


def parse_day(text: str, now: int, zone: tzinfo) -> date:
    word = text.strip().lower()
    if word in _DAYS_BACK:
        return day_of(now, zone) - timedelta(_DAYS_BACK[word])
    try:
        year, month, number = map(int, word.replace("/", "-").replace(".", "-").split("-"))
        if 1970 <= year < 9000:
            return date(year, month, number)
    except (ValueError, OverflowError):
        pass
    raise GearsError("invalid_input", f"{text[:40]!r} is not a day. Write 2027-01-31, today or yesterday.")


def parse_duration(text: str) -> int:
    """Seconds in `90s`, `15m`, `12h`, `2d`, `1w`, `1h30m`, or a bare number of seconds."""
    compact = re.sub(r"(?<![0-9 ]) +| +(?![0-9 ])", "", text.strip().lower())  # `1 30m` is not `130m`
    if not re.fullmatch(r"([0-9]{1,9}[smhdw]){1,5}|[0-9]{1,9}", compact):
        raise UsageError(f"{text!r} is not a duration. Write a whole number and a unit: 90s, 15m, 12h or 2d.")
    return sum(int(count) * _UNITS[unit or "s"] for count, unit in re.findall(r"(\d+)(\w?)", compact))


def parse_since(text: str, now: int, zone: tzinfo) -> int:
    """The moment meant by a duration back from now, by a day, or by an ISO time (in `zone` if it has none)."""
    with suppress(GearsError):
        return midnight(parse_day(text, now, zone), zone)
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        if re.search(r"[-/:.]", text):
            raise UsageError(
                f"{text!r} is neither a duration such as 12h nor a date such as 2027-01-31."
            ) from None
        return max(0, now - parse_duration(text) * SECOND)
    return to_micros(moment if moment.tzinfo else moment.replace(tzinfo=zone))
