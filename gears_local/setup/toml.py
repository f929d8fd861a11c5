"""Changing one table of a TOML file. All else keeps its bytes."""

import contextlib
import re
import tomllib
from itertools import count
from typing import Any

import tomlkit

from gears_local.setup.jsonc import KeyPath


class TomlText:
    """As `JsonText`. A whole table is added and cut as text where that gives the right value.

    tomlkit counts the comments above one table as the end of the table before, and would remove them with it.
    """

    def __init__(self, text: str, newline: str = "\n") -> None:
        self.text, self._newline = text, newline
        self._values = tomllib.loads(text)

    def get(self, path: KeyPath) -> Any:
        value: Any = self._values
        for depth, key in enumerate(path):
            if type(value) is not (dict if isinstance(key, str) else list):
                kind = "a table" if isinstance(key, str) else "a list"
                raise ValueError(f"{'.'.join(map(str, path[:depth]))} must be {kind}")
            members: dict[Any, Any] = value if isinstance(value, dict) else dict(enumerate(value))
            if (value := members.get(key)) is None:
                break
        return value

    def is_empty(self, path: KeyPath) -> bool:
        return not path and not self.text.strip()

    def set(self, path: KeyPath, value: Any) -> None:
        """A list takes the index after its last."""
        if self.get(path) == value:
            return
        if isinstance(value, dict):
            table = f"{_header(path)}\n{tomlkit.dumps(value).rstrip()}"
            body = self.text.removesuffix(self._newline)
            ending = self.text[len(body) :] if self.text else self._newline
            with contextlib.suppress(tomllib.TOMLDecodeError):  # no header may extend an inline table or list
                self._load(body + ("\n\n" * bool(self.text) + table).replace("\n", self._newline) + ending)
                return
        document, parent = self._parent_of(path)
        if isinstance(parent, list):
            parent.append(value)
        else:
            parent[path[-1]] = value
        self._load(tomlkit.dumps(document))

    def remove(self, path: KeyPath) -> None:
        document, parent = self._parent_of(path)
        del parent[path[-1]]
        text = tomlkit.dumps(document)
        header = re.escape(_header(path)[:-1]) + r"(?:\.[^\]\n]+)?\][^\r\n]*"  # its sub-tables too
        entries = r"(?:(?:\r?\n[ \t]*(?:#[^\r\n]*)?)*\r?\n[ \t]*[^\s\[#][^\r\n]*)*"
        places = count()
        cut = re.sub(
            r"(?:\A|(?:\r?\n){1,2})[ \t]*" + header + entries,
            lambda table: "" if isinstance(path[-1], str) or next(places) == path[-1] else table[0],
            self.text,
        )
        with contextlib.suppress(tomllib.TOMLDecodeError):
            if _filled(tomllib.loads(cut)) == _filled(tomllib.loads(text)):
                text = cut if self.text[0].isspace() else cut.lstrip("\r\n")
        self._load(text)

    def _parent_of(self, path: KeyPath) -> tuple[tomlkit.TOMLDocument, Any]:
        document = tomlkit.parse(self.text)
        parent: Any = document
        for key in path[:-1]:
            parent = parent[key]
        return document, parent

    def _load(self, text: str) -> None:
        self.text, self._values = text, tomllib.loads(text)


def _header(path: KeyPath) -> str:
    name = ".".join(key for key in path if isinstance(key, str))
    return f"[{name}]" if isinstance(path[-1], str) else f"[[{name}]]"


def _filled(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in ({}, [])}
