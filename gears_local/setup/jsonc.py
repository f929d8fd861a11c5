"""Changing JSON that a person wrote, comments and trailing commas included. All else keeps its bytes."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gears_schemas import limits

Key = str | int
KeyPath = tuple[Key, ...]

_TOKEN = re.compile(r'(\s+|//[^\r\n]*|/\*.*?\*/)|"(?:[^"\\]++|\\.)*+"|[\w.+-]+|.', re.DOTALL)
_CLOSING = {"{": "}", "[": "]"}


@dataclass
class _Node:
    start: int
    end: int
    value: Any
    key: Key = 0
    lead: int = 0  # where its key starts, or in a list the value itself
    comma: int | None = None
    members: list["_Node"] = field(default_factory=list)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens: Iterator[re.Match[str]] = (token for token in _TOKEN.finditer(text) if not token[1])
        self.word, self.at = "", 0
        self._advance()

    def _advance(self) -> None:
        token = next(self._tokens, None)
        self.word, self.at = (token[0], token.start()) if token else ("", len(self._text))

    def fault(self, wanted: str) -> ValueError:
        line = self._text.count("\n", 0, self.at) + 1
        return ValueError(f"expected {wanted} on line {line}")

    def value(self, depth: int = 0) -> _Node:
        if depth > limits.NESTING:
            raise self.fault(f"at most {limits.NESTING} levels")
        if self.word in _CLOSING:
            node = self._container(depth)
        else:
            try:
                node = _Node(self.at, self.at + len(self.word), json.loads(self.word))
            except ValueError:
                raise self.fault("a value") from None
        self._advance()
        return node

    def _container(self, depth: int) -> _Node:
        start, closing, members = self.at, _CLOSING[self.word], list[_Node]()
        self._advance()
        while self.word != closing:
            lead, key = self.at, self._key() if closing == "}" else len(members)
            members.append(member := self.value(depth + 1))
            member.lead, member.key = lead, key
            if self.word == ",":
                member.comma = self.at
                self._advance()
            elif self.word != closing:
                raise self.fault(f"a comma or {closing}")
        values = {member.key: member.value for member in members}
        return _Node(start, self.at + 1, values if closing == "}" else list(values.values()), members=members)

    def _key(self) -> Key:
        if not self.word.startswith('"'):
            raise self.fault("a name in double quotes")
        key: str = self.value().value
        if self.word != ":":
            raise self.fault("a colon")
        self._advance()
        return key


class JsonText:
    """A fault in the text, or a value of the wrong type on a path, raises ValueError."""

    def __init__(self, text: str, newline: str = "\n") -> None:
        self._newline = newline
        if not _Parser(text).word:
            text += newline * bool(text and not text.endswith("\n")) + "{}" + newline
        self._load(text)
        indent = re.search(r'(?m)^([ \t]+)"', text)
        self._step = indent[1] if indent else "  "

    def _load(self, text: str) -> None:
        parser = _Parser(text)
        self.text, self._root = text, parser.value()
        if parser.word:
            raise parser.fault("the end")

    def _find(self, path: KeyPath) -> _Node | None:
        node: _Node | None = self._root
        for depth, key in enumerate(path):
            if node is None:
                break
            if not isinstance(node.value, dict if isinstance(key, str) else list):
                kind = "an object" if isinstance(key, str) else "a list"
                raise ValueError(f"{'.'.join(map(str, path[:depth])) or 'the whole'} must be {kind}")
            node = next((member for member in reversed(node.members) if member.key == key), None)
        return node

    def get(self, path: KeyPath) -> Any:
        node = self._find(path)
        return node and node.value

    def is_empty(self, path: KeyPath) -> bool:
        """Whether an object or list holds nothing, not even a comment."""
        node = self._find(path)
        text = (self.text[node.start : node.end] if path else self.text) if node else ""
        return "".join(text.split()) in ("{}", "[]")

    def set(self, path: KeyPath, value: Any) -> None:
        """What is missing on the way is made. A list takes the index after its last."""
        if node := self._find(path):
            if node.value != value:
                self._splice((node.start, node.end, json.dumps(value, ensure_ascii=False)))
        elif parent := self._find(path[:-1]):
            self._add(parent, path[-1], value)
        else:
            self.set(path[:-1], {path[-1]: value} if isinstance(path[-1], str) else [value])

    def _add(self, parent: _Node, key: Key, value: Any) -> None:
        closing, last = parent.end - 1, parent.members[-1] if parent.members else None
        at = len(self.text[:closing].rstrip())
        name = f"{json.dumps(key)}: " if isinstance(key, str) else ""
        if last and "\n" not in self.text[parent.start : parent.end]:
            added = f" {name}{json.dumps(value, ensure_ascii=False)}"
        else:
            outer = self._newline + self._indent_at(parent.start)
            inner = self._newline + self._indent_at(last.lead) if last else outer + self._step
            added = inner + name + self._spelled(value).replace("\n", inner)
            added += outer * (not last and "\n" not in self.text[at:closing])
        if last and last.comma is None:
            self._splice((last.end, last.end, ","), (at, at, added))
        else:
            self._splice((at, at, added + "," * bool(last)))

    def _spelled(self, value: Any) -> str:
        """Indented as the file is, with lists of words on one line."""
        text = json.dumps(value, indent=self._step, ensure_ascii=False)
        words = re.compile(r'\[\n(?:\s*".*",?\n)+\s*\]')
        return words.sub(lambda found: json.dumps(json.loads(found[0]), ensure_ascii=False), text)

    def _indent_at(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip())]

    def remove(self, path: KeyPath) -> None:
        node, parent = self._find(path), self._find(path[:-1])
        if not (node and parent):
            return
        start = len(self.text[: node.lead].rstrip())
        rest = self.text[node.end :].lstrip(", \t")
        if "\n" in self.text[start : node.lead] and not rest.startswith(("\r", "\n")):
            start = node.lead  # this line break may end a comment, so what follows needs it
        cuts = [(start, node.end, "")]
        if node.comma is not None:
            cuts.append((node.comma, node.comma + 1, ""))
        elif len(parent.members) > 1 and (comma := parent.members[-2].comma):
            cuts.insert(0, (comma, comma + 1, ""))
        self._splice(*cuts)
        if (left := self._find(path[:-1])) and not self.text[left.start + 1 : left.end - 1].strip():
            self._splice((left.start + 1, left.end - 1, ""))

    def _splice(self, *changes: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, new in reversed(changes):
            text = text[:start] + new + text[end:]
        self._load(text)
