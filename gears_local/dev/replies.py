"""What every workflow's replies are made of, and how a faulty one is refused."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

from gears_local.system.files import read_text
from gears_schemas import limits
from gears_schemas.errors import GearsError

REPLY_BYTES = 1 * limits.MB
FILE_BYTES = 64 * limits.KB  # a context, test or draft that a model writes

Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=400)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]


class Reply(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)


class Written(Reply):
    """The work is in the output file, so the reply is an empty object."""


class Answer(Reply):
    answer: Text


class Faults(Exception):
    """What is wrong with a reply, as (path, message) pairs."""

    def __init__(self, problems: Iterable[tuple[str, str]]) -> None:
        self.problems = list(problems)


def refuse(problems: Iterable[tuple[str, str]]) -> None:
    if found := list(problems):
        raise Faults(found)


def read_written(path: Path, field: str = "output") -> str:
    """A file that the model was asked to write."""
    if not path.is_file() or not 0 < path.stat().st_size <= FILE_BYTES:
        raise Faults([(field, f"Write {path}, with between 1 and {FILE_BYTES:,} bytes.")])
    try:
        return "".join(io.StringIO(read_text(path), newline=None))
    except GearsError as error:
        raise Faults([(field, error.message)]) from error
