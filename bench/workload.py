"""The seeded records and files that every tool is given."""

import random
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from bench.common import write

RARE_WORD = "zeppelin"  # in one record of a hundred


class Record(NamedTuple):
    id: str
    open: bool  # one of ten
    title: str  # 40 bytes
    body: str  # 260 bytes


@cache
def _vocabulary() -> tuple[list[str], list[float]]:
    """English-like words, and cumulative Zipf weights under which the short ones are the common ones."""
    chance = random.Random(0)
    syllables = [
        start + end for start in "bcdfghlmnprstw" for end in ("a", "e", "i", "o", "en", "er", "at", "is")
    ]
    words = sorted({"".join(chance.choices(syllables, k=chance.randint(1, 4))) for _ in range(8000)})
    words.sort(key=lambda word: len(word) + 4 * chance.random())
    return words, list(accumulate(1 / rank for rank in range(1, len(words) + 1)))


def prose(chance: random.Random, size: int) -> str:
    words, weights = _vocabulary()
    return " ".join(chance.choices(words, cum_weights=weights, k=size // 3 + 1))[: size - 1].rstrip() + "."


def records(count: int, seed: int = 0) -> Iterator[Record]:
    chance = random.Random(seed)
    for number in range(count):
        body = f"{RARE_WORD} {prose(chance, 251)}" if number % 100 == 50 else prose(chance, 260)
        yield Record(chance.randbytes(20).hex(), number % 10 == 0, prose(chance, 40), body)


def write_files(folder: Path, count: int) -> Path:
    """Markdown files of 4 KB. Gives the first one's name."""
    chance = random.Random(0)
    for number in range(count):
        lines = "".join(prose(chance, 79) + "\n" for _ in range(51))
        write(folder / f"free--page-{number}.md", f"# Page {number}\n\n{lines}")
    return Path("free--page-0.md")


def append_line(file: Path) -> None:
    with file.open("a") as lines:
        lines.write("One more line.\n")


def check_same_files(one: Path, other: Path) -> None:
    def pages(folder: Path) -> dict[Path, bytes]:
        return {file.relative_to(folder): file.read_bytes() for file in folder.glob("free--page-*.md")}

    assert pages(one) == pages(other) != {}, f"{one} and {other} differ"
