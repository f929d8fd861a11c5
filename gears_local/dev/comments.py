"""Telling comments from code. It works on fragments, and on syntax newer than this interpreter's."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

Span = tuple[int, int]

_DOUBLE = r'"(?:\\.|[^"\\\n])*+"'
_SINGLE = r"'(?:\\.|[^'\\\n])*+'"
_TRIPLE = r'"""(?:\\.|[^\\])*?"""' + r"|'''(?:\\.|[^\\])*?'''"
_SLASHES = r"(?P<comment>//[^\r\n]*|/\*.*?(?:\*/|\Z))"

_RUST = (
    r"(?P<comment>//[^\r\n]*)|(?P<nested>/\*)"
    r'|\b[bc]?r(?P<fence>#*)".*?"(?P=fence)|"(?:\\.|[^"\\])*+"'
    r"|'(?:\\.|[^'\\])'"
)
_PYTHON = (
    rf"(?P<comment>#[^\r\n]*)|(?P<string>(?:\b[rRuU])?(?:{_TRIPLE}|{_DOUBLE}|{_SINGLE}))"
    r"|(?P<open>[(\[{])|(?P<close>[)\]}])"
)
_C = rf"{_SLASHES}|{_DOUBLE}|{_SINGLE}|`[^`]*`"
_HASH = rf"(?P<comment>(?<!\S)#[^\r\n]*)|{_DOUBLE}|{_SINGLE}"
_FAMILIES = {
    _RUST: "rs",
    _PYTHON: "py pyi",
    _C: "sol c h cc cpp hpp cs go java kt scala swift dart js jsx mjs cjs ts tsx css scss php proto zig json",
    _HASH: "sh bash zsh rb pl r ex exs nix tf toml yaml yml ini cfg conf mk cmake dockerfile makefile",
    rf"(?P<comment>--[^\r\n]*|/\*.*?(?:\*/|\Z))|{_DOUBLE}|{_SINGLE}": "sql lua hs elm",
    r"(?P<comment><!--.*?(?:-->|\Z))": "html xml svg md vue svelte",
}
_BY_SUFFIX = {suffix: pattern for pattern, suffixes in _FAMILIES.items() for suffix in suffixes.split()}
_UNKNOWN = rf"(?P<comment>(?<!\S)(?://|#(?=\s))[^\r\n]*)|{_DOUBLE}|{_SINGLE}"
_STATEMENT_END = re.compile(r"[ \t]*(?:[#;\r\n]|\Z)")
_NESTING = re.compile(r"/\*|\*/")


def spans(text: str, path: str) -> Iterator[Span]:
    """Where the comments and docstrings are, in a file of the language that `path` suggests."""
    suffix = PurePosixPath(path).name.rpartition(".")[2].lower()
    token = re.compile(_BY_SUFFIX.get(suffix, _UNKNOWN), re.DOTALL)
    position = depth = 0
    while found := token.search(text, position):
        start, position = found.span()
        if found.lastgroup == "nested":
            position = _end_of_nested(text, start)
        depth = max(0, depth + (found.lastgroup == "open") - (found.lastgroup == "close"))
        is_docstring = found.lastgroup == "string" and not depth and _stands_alone(text, start, position)
        if is_docstring or found.lastgroup in ("comment", "nested"):
            yield start, position


def _end_of_nested(text: str, start: int) -> int:
    depth = 0
    for mark in _NESTING.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(text)


def _stands_alone(text: str, start: int, end: int) -> bool:
    if not _STATEMENT_END.match(text, end):
        return False
    line = text.rfind("\n", 0, start) + 1
    return not text[line:start].strip() and not text.endswith(("\\\n", "\\\r\n"), 0, line)


def split(text: str, path: str) -> tuple[str, str]:
    """The code alone and the comments alone. Both keep the text's line breaks, and so its numbering."""
    code, comments, position = [], [], 0
    for start, end in [*spans(text, path), (len(text), len(text))]:
        code += [text[position:start], " " + "\n" * text.count("\n", start, end)]
        comments += [" " + "\n" * text.count("\n", position, start), text[start:end]]
        position = end
    return "".join(code), "".join(comments)
