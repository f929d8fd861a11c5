"""The server's log: one JSON object a line, on stderr. It never holds a secret, or a word of anyone's record."""

import logging
import re
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

_logger = logging.getLogger("gears")
_TOKEN = re.compile(r"gears_[\w-]{43}")


def note(event: str, level: int = logging.INFO, error: BaseException | None = None, **fields: Any) -> None:
    _logger.log(level, event, exc_info=error, extra={"fields": fields})


def warn(event: str, error: BaseException | None = None, **fields: Any) -> None:
    note(event, logging.WARNING, error, **fields)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "at": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
        }
        if record.name == _logger.name:
            fields = getattr(record, "fields", {})
            line |= {"event": record.msg} | {name: one for name, one in fields.items() if one is not None}
        else:
            # Libraries quote what they were sent, so only the place that spoke is kept.
            line |= {
                "event": "library",
                "logger": record.name,
                "source": f"{record.filename}:{record.lineno}",
            }
            if record.name.startswith("uvicorn"):
                line["message"] = str(record.msg).strip().partition("\n")[0]
        if record.exc_info and (error := record.exc_info[1]):
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            # An exception's own words can quote a password, so they are left out too.
            line["exception"] = type(error).__name__
            line["stack"] = [
                f"{f.filename}:{f.lineno} {f.name}" for f in traceback.extract_tb(error.__traceback__)
            ]
        return _TOKEN.sub("[token]", orjson.dumps(line, default=str, option=orjson.OPT_UTC_Z).decode())


def start_logging(level: str) -> None:
    """Libraries are heard only when they warn."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _logger.setLevel(level.upper())


_logger.addHandler(logging.NullHandler())  # a command that does not serve says its errors itself
