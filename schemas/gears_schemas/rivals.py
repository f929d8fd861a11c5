"""Merging rival stand-ins: copies of one op, from which devices that were apart removed different secrets.

The original is gone and the secrets are unknown. The law: each stretch of the result that is no mark and no
filler is in both rivals, so a secret that either removed is not in it.
"""

import re
from typing import Any

from gears_schemas.errors import Json
from gears_schemas.redaction import FILLER, MARK, filler

_START, _END = "\ud800", "\ud801"  # no op can hold these, so they match only each other


def merged_bytes(one: bytes, other: bytes) -> bytes:
    """Two copies of a chunk, of one length. Wherever they differ, one has filler over a secret."""
    difference = (int.from_bytes(one) ^ int.from_bytes(other)).to_bytes(len(one))
    merged = bytearray(one)
    for match in re.finditer(rb"[^\0]+", difference):
        span, length = slice(*match.span()), len(match[0])
        filled = [side[span] for side in (one, other) if side[span] in filler(length + len(FILLER))]
        merged[span] = filled[0] if len(filled) == 1 else filler(length)
    return bytes(merged)


def merged_data(one: Any, other: Any) -> Any:
    if one == other:
        return one
    if type(one) is type(other) is str:
        return _merged_text(one, other)
    if type(one) is type(other) is list:
        return list(map(merged_data, one, other))
    return _merged_fields(one, other) if type(one) is type(other) is dict else None


def _merged_fields(one: Json, other: Json) -> Json:
    """A field's name can hold a secret too, as a label's does. Scrubbing keeps their order."""
    renamed = (name for name in other if name not in one)
    merged = {}
    for name, value in one.items():
        twin = name if name in other else next(renamed, None)
        if twin is not None and (twin == name or MARK in name or MARK in twin):
            merged[merged_data(name, twin)] = merged_data(value, other[twin])
    return merged


def _merged_text(one: str, other: str) -> str:
    """Walk the pieces between the marks of both. What follows a mark starts somewhere in the other's piece.

    It is exact unless the secrets touch or overlap. A little of the text beside them can then go too.
    """
    sides = [[*filter(None, reversed(f"{_START}{text}{_END}".split(MARK)))] for text in (one, other)]
    after_a_mark, kept = [True, True], []
    while all(sides):
        pieces = [side[-1] for side in sides]
        runs = [_shared_run(pieces, side) for side in (0, 1) if after_a_mark[side]]
        length, ends = max(runs, key=lambda run: (run[0] == max(run[1]) > 0, run[0]))
        if length:
            kept.append(pieces[0][ends[0] - length : ends[0]])
            rests = [piece[end:] for piece, end in zip(pieces, ends, strict=True)]
        else:  # a mark hides one of the pieces whole
            hidden = min((0, 1), key=lambda s: (_END in pieces[s], after_a_mark[s], len(pieces[s])))
            rests = [pieces[side] * (side != hidden) for side in (0, 1)]
        for side, rest in enumerate(rests):
            sides[side][-1:] = [rest] * bool(rest)
            after_a_mark[side] = not rest or (after_a_mark[side] and not length)
    text = MARK.join(kept)
    text = text[1:] if text.startswith(_START) else MARK * bool(text) + text
    return text[:-1] if text.endswith(_END) else text + MARK


def _shared_run(pieces: list[str], side: int) -> tuple[int, list[int]]:
    """This side's piece, found in the other's whole or as its ending: the length, and where it ends in each."""
    sought, within = pieces[side], pieces[1 - side]
    start = within.find(sought)
    length = len(sought) if start >= 0 else _overlap(within, sought)
    ends = [length, start + length if start >= 0 else len(within)]
    return length, ends[::-1] if side else ends


def _overlap(first: str, second: str) -> int:
    """The length of the longest end of `first` that begins `second`, in linear time (Knuth, Morris and Pratt)."""
    most = min(len(first), len(second))
    joined, borders = [*second[:most], None, *first[-most:]], [0]
    for letter in joined[1:]:
        length = borders[-1]
        while length and letter != joined[length]:
            length = borders[length - 1]
        borders.append(length + (letter == joined[length]))
    return borders[-1]
