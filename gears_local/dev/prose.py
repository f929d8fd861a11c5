"""Small pieces of text handling that the workflows share."""

import re
from pathlib import Path


def squeeze(text: str) -> str:
    return " ".join(text.split())


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def read_source(path: Path) -> str:
    """A source file for searching only, so a stray byte in it does no harm."""
    return path.read_bytes().decode("utf-8-sig", errors="replace")
