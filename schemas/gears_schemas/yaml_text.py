"""The one YAML reader and writer. It deals in JSON types, and changes nothing that a person typed.

Importing this module loads PyYAML, so import it late.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from gears_schemas import limits
from gears_schemas.errors import GearsError

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in (("true", True), ("false", False), ("null", None))
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,19}")
_DECIMAL = re.compile(r"-?[0-9]{1,17}\.[0-9]{1,24}(e[-+][0-9]{2,3})?")

KeyPath = tuple[str | int, ...]


def parse_yaml(text: str, source: str, *, strings: bool = False) -> Any:
    """The value in `text`, or None if it holds none. `source` names the text in a refusal.

    Only true, false, null and numbers that print back as they were typed are not strings, so `no`, `0123`,
    `12:30`, `1.10` and dates stay as they are. With `strings`, every scalar is one.
    """
    return _Reader(text, source, strings).document()


def line_of(text: str, path: Sequence[str | int] | str) -> int | None:
    """The line (from 1) of a key or list item, given as its parts or as a dotted path."""
    reader = _Reader(text, "", strings=True)
    try:
        reader.document()
    except GearsError:
        return None
    wanted = path if isinstance(path, str) else _dotted(path)
    return next((line for found, line in reader.lines if _dotted(found) == wanted), None)


def dump_yaml(value: Any) -> str:
    """YAML that `parse_yaml`, and any other reader, takes back as `value`."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)


def _dotted(path: Sequence[str | int]) -> str:
    return ".".join(map(str, path))


def _plain_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**64:  # all that our JSON holds
        return int(text)
    if _DECIMAL.fullmatch(text) and repr(float(text)) == text.replace(".0e", "e"):
        return float(text)
    return text


class _Reader:
    """Builds values straight from the parser's events, so that a limit stops the work where it is passed."""

    def __init__(self, text: str, source: str, strings: bool) -> None:
        self.text = text.removeprefix("\ufeff")
        self.source = source
        self.strings = strings
        self.events: Iterator[Any] = yaml.parse(self.text, Loader=_Loader)
        self.lines: list[tuple[KeyPath, int]] = []

    def document(self) -> Any:
        if len(self.text.encode(errors="replace")) > limits.YAML_BYTES:
            size = limits.YAML_BYTES // limits.MB
            raise GearsError("bad_yaml", f"{self.source} is over the limit of {size} MB of YAML. Shorten it.")
        try:
            return self._only_document()
        except yaml.MarkedYAMLError as error:
            reason = ", ".join(filter(None, (error.context, error.problem)))
            advice = "Check the indentation (spaces only), and quote text that holds : # @ or brackets."
            raise self._refusal(error.problem_mark, f"this is not valid YAML ({reason}). {advice}") from None
        except (yaml.YAMLError, ValueError):
            found = yaml.reader.Reader.NON_PRINTABLE.search(self.text)
            line = self.text.count("\n", 0, found.start() if found else 0) + 1
            message = "this holds a character that YAML forbids. Remove it, and save the file as UTF-8."
            raise GearsError("bad_yaml", f"{self.source}, line {line}: {message}") from None

    def _only_document(self) -> Any:
        value, seen = None, False
        for event in self.events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            if isinstance(event, yaml.ScalarEvent) and not event.value and not event.style:
                continue  # a stray --- with nothing after it
            if seen:
                raise self._refusal(event.start_mark, "a second document starts here. Remove the --- line.")
            value, seen = self._value(event, ()), True
        return value

    def _value(self, event: Any, path: KeyPath) -> Any:
        self._refuse_indirection(event)
        if isinstance(event, yaml.ScalarEvent):
            return event.value if self.strings or event.style else _plain_scalar(event.value)
        if len(path) >= limits.NESTING:
            raise self._refusal(event.start_mark, f"this is nested over {limits.NESTING} deep. Flatten it.")
        return self._list(path) if isinstance(event, yaml.SequenceStartEvent) else self._mapping(path)

    def _list(self, path: KeyPath) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self._value(event, self._note(path, len(items), event)))
        return items

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        pairs: dict[str, Any] = {}
        while not isinstance(key := next(self.events), yaml.MappingEndEvent):
            self._refuse_indirection(key)
            if not isinstance(key, yaml.ScalarEvent):
                raise self._refusal(key.start_mark, "a key must be text. Quote text that starts with { or [.")
            if key.value in pairs:
                raise self._refusal(key.start_mark, f"the key {key.value[:80]!r} is repeated. Keep one.")
            pairs[key.value] = self._value(next(self.events), self._note(path, key.value, key))
        return pairs

    def _note(self, parent: KeyPath, step: str | int, event: Any) -> KeyPath:
        path = (*parent, step)
        self.lines.append((path, event.start_mark.line + 1))
        return path

    def _refuse_indirection(self, event: Any) -> None:
        if event.anchor is not None:
            advice = "Write the value out, or quote text that starts with * or &."
            raise self._refusal(event.start_mark, f"aliases and anchors are not allowed. {advice}")
        if event.tag is not None:
            raise self._refusal(event.start_mark, "tags are not allowed. Quote text that starts with !.")

    def _refusal(self, mark: Any, message: str) -> GearsError:
        return GearsError("bad_yaml", f"{self.source}, line {mark.line + 1 if mark else 1}: {message}")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # Readers fold Unicode's other line breaks unless they are escaped.
    style = '"' if re.search("[\x85\u2028\u2029]", text) else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
