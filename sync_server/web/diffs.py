"""A unified diff, laid out side by side."""

import re
from itertools import zip_longest
from typing import NamedTuple

from gears_local.verbs.artifact_reading import alike
from gears_schemas.errors import Json

ROWS = 400  # on one page
_LINE_CHARS = 5000


class Line(NamedTuple):
    number: int
    parts: tuple[str, str, str]  # the middle one is what differs from the line opposite


Row = tuple[str, Line | None, Line | None]  # same, changed or gap; the left line; the right line


def side_by_side(diff: str, offset: int = 0) -> Json:
    """A page of rows; or the verb's `note`, where it found a diff to be of no use."""
    if not diff.startswith("--- "):
        return {"rows": [], "total": 0, "note": diff or "The two are the same."}
    rows: list[tuple[str, tuple[int, str] | None, tuple[int, str] | None]] = []
    gone: list[tuple[int, str]] = []
    come: list[tuple[int, str]] = []
    left = right = 1
    for line in diff.split("\n")[2:]:
        sign, text = line[:1], line[1:]
        if sign == "-":
            gone.append((left, text))
        elif sign == "+":
            come.append((right, text))
        elif sign != "\\":
            rows += [("changed", *pair) for pair in zip_longest(gone, come)]
            gone, come = [], []
            if sign == " ":
                rows.append(("same", (left, text), (right, text)))
            elif hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
                left, right = int(hunk[1]), int(hunk[2])
                rows += [("gap", None, None)] if left > 1 else []
        left, right = left + (sign in ("-", " ")), right + (sign in ("+", " "))
    shown: list[Row] = [
        (kind, _marked(one, other), _marked(other, one)) for kind, one, other in rows[offset : offset + ROWS]
    ]
    return {"rows": shown, "total": len(rows), "size": ROWS}


def _marked(line: tuple[int, str] | None, opposite: tuple[int, str] | None) -> Line | None:
    """The mark runs from the first word that differs to the last."""
    if line is None:
        return None
    number, text = line
    if len(text) > _LINE_CHARS:
        return Line(number, (text[:_LINE_CHARS] + "…", "", ""))
    own, other = (re.findall(r"\w+|\W", one[:_LINE_CHARS]) for one in (text, (opposite or line)[1]))
    start = alike(own, other)
    end = len(own) - alike(own[start:][::-1], other[start:][::-1])
    return Line(number, ("".join(own[:start]), "".join(own[start:end]), "".join(own[end:])))
