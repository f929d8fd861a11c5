"""Reading whatever can still be read from a copy of a damaged replica."""

import mmap
import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from gears_schemas import limits
from gears_schemas.errors import GearsError
from gears_schemas.op import Op, unseal

# An op that fits one page lies there in one piece, shortly after its id.
_STORED_OP = rb'(?s)(\{"v":\d+,"kind":"[^}]{1,2000}\})(\{.{0,4096}?"nonce":"[0-9a-f]+"\}|#[0-9a-f]{64})'
_ID_WITHIN = 128
_FIRST_STEP = 1024


class Salvage:
    def __init__(self, copy: Path) -> None:
        self._copy = copy
        self._connection = sqlite3.connect(copy)
        self._connection.text_factory = lambda raw: raw.decode(errors="replace")
        with suppress(sqlite3.Error):
            self._connection.execute("PRAGMA writable_schema=ON")
        self._met_damage = False

    def close(self) -> None:
        self._connection.close()

    def rows(self, sql: str, *values: Any) -> list[Any] | None:
        """None if the query meets damage."""
        try:
            return self._connection.execute(sql, values).fetchall()
        except (sqlite3.Error, UnicodeDecodeError):
            self._met_damage = True
            return None

    def highest(self) -> int:
        """The highest op number that any table still knows of."""
        tables = ("ops", "pending", "log", "ops INDEXED BY ops_by_stamp WHERE stamp >= 0")
        found = [row[0] for table in tables for row in self.rows(f"SELECT max(n) FROM {table}") or ()]
        most = self._copy.stat().st_size  # a damaged number can be anything
        return max((n for n in found if isinstance(n, int) and n <= most), default=0)

    def expected(self) -> int:
        """How many ops the replica held, as far as that can be told."""
        counts = (self.rows(f"SELECT count(*) FROM {table}") for table in ("log", "pending", "parked"))
        known = [rows[0][0] for rows in counts if rows]
        return int(sum(known)) if len(known) == 3 else self.highest()

    def ops(self) -> Iterator[list[Op]]:
        """Every op whose bytes still match its id, a page at a time. Some may come twice."""
        for first in range(1, self.highest() + 1, _FIRST_STEP):
            yield from self._between(first, first + _FIRST_STEP - 1)
        if self._met_damage:
            yield from self._carved()

    def _between(self, first: int, last: int) -> Iterator[list[Op]]:
        size = self.rows("SELECT sum(length(body)) FROM ops WHERE n BETWEEN ? AND ?", first, last)
        is_small = size and (size[0][0] or 0) <= 16 * limits.MB
        rows = (
            self.rows("SELECT id, header, body FROM ops WHERE n BETWEEN ? AND ?", first, last)
            if is_small
            else None
        )
        if rows is not None:
            sound = [op for id, header, body in rows if (op := _checked(header, body)) and op.id == id]
            self._met_damage |= len(sound) < len(rows)
            yield sound
        elif first < last:
            middle = (first + last) // 2
            yield from self._between(first, middle)
            yield from self._between(middle + 1, last)

    def _carved(self) -> Iterator[list[Op]]:
        """Ops on sound pages that SQLite cannot reach, because the damage is in the pages that lead to them."""
        self.close()  # which folds in the WAL if it can
        for path in (self._copy, Path(f"{self._copy}-wal")):
            if not path.exists() or not path.stat().st_size:
                continue
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as raw:
                page = []
                for found in re.finditer(_STORED_OP, raw):
                    op = _checked(found[1], found[2])
                    if op and op.id.encode() in raw[max(0, found.start() - _ID_WITHIN) : found.start()]:
                        page.append(op)
                    if len(page) == limits.PAGE_OPS:
                        yield page
                        page = []
                yield page


def _checked(header: Any, body: Any) -> Op | None:
    try:
        return unseal(header, body)
    except GearsError:
        return None
