"""Secrets in a server's definition: `${VAR}` references, and the literal values that should be references."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from gears_local.system.secrets import ISSUED_TOKEN, MASK, SECRET_NAME
from gears_schemas.errors import GearsError, Json

_FILLED_FIELDS = ("args", "url", "env", "headers")
_REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
# A name and value that plainly hold none, as in `--max-tokens 100` and `AUTH_ENABLED=false`.
_SETTING = re.compile(r".* (true|false)|.*(tokens|port|timeout|ttl|limit)\W* \d{1,7}", re.I)
_URL_PASSWORD = re.compile(r"(://[^/?#\s:]*+:)([^/?#\s]+)(?=@)")
_URL_PARAMETER = re.compile(r"([?&;#][\w.\[\]-]++=)([^&;#\s]+)")
_FLAG = re.compile(r"(--[\w.-]+)(?:=(.+))?", re.S)
# The `TOKEN=x` and `Authorization: x` that wrappers such as docker pass on.
_PASSED_ON = re.compile(r"([\w-]+(?:=|:(?!//) ?))((?:\w+ )?\S+)")


def _with_texts(definition: Json, change: Callable[[str, Any, str], str]) -> Json:
    """The definition with `change(field, key, text)` applied to each text that may hold a reference."""
    changed = dict(definition)
    for field in _FILLED_FIELDS:
        value = definition.get(field)
        if isinstance(value, dict):
            changed[field] = {key: change(field, key, text) for key, text in value.items()}
        elif isinstance(value, list):
            changed[field] = [change(field, index, text) for index, text in enumerate(value)]
        elif value:
            changed[field] = change(field, None, value)
    return changed


def variables(definition: Json) -> list[str]:
    """The names of the variables that the definition reads."""
    names: list[str] = []

    def collect(_field: str, _key: Any, text: str) -> str:
        names.extend(_REFERENCE.findall(text))
        return text

    _with_texts(definition, collect)
    return list(dict.fromkeys(names))


def fill(server_id: str, definition: Json, environment: Mapping[str, str]) -> Json:
    if unset := [name for name in variables(definition) if name not in environment]:
        raise GearsError(
            "unset_variable",
            f"Server {server_id} needs {', '.join(unset)} in the environment. Export it, then try again.",
        )
    return _with_texts(definition, lambda _f, _k, text: _REFERENCE.sub(lambda m: environment[m[1]], text))


class Literals:
    """A definition's literal secrets: `places` names them, and `masked` is the definition without them."""

    def __init__(self, definition: Json) -> None:
        self._args: list[str] = definition.get("args", [])
        self.places: list[str] = []
        self.values: list[str] = []
        self.masked = _with_texts(definition, self._mask)

    def _mask(self, field: str, key: Any, text: str) -> str:
        masked = self._mask_argument(key, text) if field == "args" else self._hide(key or "", text)
        if "://" in masked or field == "url":
            masked = _URL_PASSWORD.sub(lambda m: m[1] + self._hide("password", m[2]), masked)
            masked = _URL_PARAMETER.sub(lambda m: m[1] + self._hide(m[1], m[2]), masked)
        masked = ISSUED_TOKEN.sub(lambda m: self._hide("token", m[0]), masked)
        if masked != text:
            self.places.append(field if key is None else f"{field}.{key}")
        return masked

    def _mask_argument(self, index: int, word: str) -> str:
        if (flag := _FLAG.fullmatch(word)) and flag[2]:
            return f"{flag[1]}={self._mask_value(flag[1], flag[2])}"
        flag = _FLAG.fullmatch(self._args[index - 1]) if index and not word.startswith("-") else None
        return self._mask_value(flag[1] if flag and not flag[2] else "", word)

    def _mask_value(self, flag: str, value: str) -> str:
        if not SECRET_NAME.search(flag) and (passed := _PASSED_ON.fullmatch(value)):
            return passed[1] + self._hide(passed[1], passed[2])
        return self._hide(flag, value)

    def _hide(self, name: str, value: str) -> str:
        if not value or not SECRET_NAME.search(name) or _REFERENCE.search(value):
            return value
        if _SETTING.fullmatch(f"{name[-20:]} {value}") and " " not in value:
            return value
        self.values.append(value)
        return MASK


def refuse_literals(server_id: str, definition: Json) -> None:
    if places := Literals(definition).places:
        raise GearsError(
            "literal_secret",
            f"Server {server_id} holds a literal secret. Export it as a variable and write a reference in "
            "its place, in single quotes on a command line: '${MY_TOKEN}'.",
            [(place, "an issued token, or a literal value under a secret's name") for place in places],
        )


def stand_ins(definition: Json, environment: Mapping[str, str]) -> dict[str, str]:
    """What to print in place of each value that must stay out of the hub's messages."""
    hidden = dict.fromkeys(Literals(definition).values, MASK)
    return hidden | {environment[name]: f"${{{name}}}" for name in variables(definition) if environment[name]}
