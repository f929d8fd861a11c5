"""Times as the record keeps them (microseconds since 1970, UTC) and as people type them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from gears_schemas.errors import UsageError

SECOND = 1_000_000
MINUTE = 60 * SECOND
LATEST = 253_000_000_000 * SECOND  # in the year 9987, so that every stamp can be written as a date

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def to_datetime(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def iso(micros: int) -> str:
    return to_datetime(micros).isoformat(timespec="milliseconds")[:-6] + "Z"


def parse_duration(text: str) -> int:
    """Seconds in `90s`, `15m`, `12h`, `2d`, `1w`, `1h30m`, or a bare number of seconds."""
    compact = re.sub(r"(?<![0-9 ]) +| +(?![0-9 ])", "", text.strip().lower())  # `1 30m` is not `130m`
    if not re.fullmatch(r"([0-9]{1,9}[smhdw]){1,5}|[0-9]{1,9}", compact):
        raise UsageError(f"{text!r} is not a duration. Write a whole number and a unit: 90s, 15m, 12h or 2d.")
    return sum(int(count) * _UNITS[unit or "s"] for count, unit in re.findall(r"(\d+)(\w?)", compact))


def parse_since(text: str, now: int, zone: tzinfo) -> int:
    """The moment meant by a duration back from now, or by an ISO date or time (in `zone` if it has none)."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        if re.search(r"[-/:.]", text):
            raise UsageError(
                f"{text!r} is neither a duration such as 12h nor a date such as 2027-01-31."
            ) from None
        return max(0, now - parse_duration(text) * SECOND)
    return to_micros(moment if moment.tzinfo else moment.replace(tzinfo=zone))
