"""Small pieces of text that every rendering shares."""

import re

# C0 and C1 controls but tab and newline, and the marks that reorder what a terminal shows.
_CONTROLS = [*range(9), *range(11, 32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_VISIBLE = {code: f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}" for code in _CONTROLS}


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that it cannot drive a terminal."""
    if text.replace("\n", "").isprintable():  # much faster than translating text that is not all ASCII
        return text
    return text.replace("\r\n", "\n").translate(_VISIBLE)


def one_line(text: str, width: int = 100) -> str:
    """The text on one line of at most `width` characters."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1] + "…"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
