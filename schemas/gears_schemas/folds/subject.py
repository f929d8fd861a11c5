"""What the fold of one kind of entity consists of."""

from collections.abc import Callable
from typing import Any

from gears_schemas.errors import Json
from gears_schemas.merge import Entity
from gears_schemas.op import Op

Row = tuple[str, tuple[Any, ...]]  # a view's name, and its columns in order
Step = Callable[[Entity, Op, Json], None]


class Subject:
    def __init__(
        self,
        name: str,
        steps: dict[str, Step],
        rows: Callable[[Entity], list[Row]],
        words: Callable[[Entity], tuple[str, str | None]] | None = None,
    ) -> None:
        self.name = name
        self.steps = steps  # by op kind
        self.rows = rows
        self.words = words  # its title and text for search; no text where that lies in chunks
