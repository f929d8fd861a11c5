"""A layer's `config.yaml`, in GearCore's format. It fails closed: a doubtful file stops the command.

The check is a table and one walk, since pydantic's import alone would double the time of a call.
"""

import os
from typing import Any, NamedTuple

from gears_local.hub.places import Scope
from gears_local.hub.reading import read_small
from gears_schemas.errors import GearsError, Json, near

TRANSPORTS = ("stdio", "sse", "http")
_Path = tuple[str | int, ...]


class _Keys(dict[str, Any]):
    """A mapping with known keys. Others are kept with a warning."""


class _OnlyKeys(_Keys):
    """A mapping where a mistyped key would widen what is visible, so it is an error."""


class _Each(NamedTuple):
    """A mapping with keys of the user's choice."""

    value: Any


# In these tables a list is a list of its one item, and a plain tuple is a choice of words.
_SERVER = _Keys(
    id=str,
    type=TRANSPORTS,
    command=str,
    args=[str],
    env=_Each(str),
    url=str,
    headers=_Each(str),
    enabled=bool,
    update_metadata=_Keys(source_path=str, revision=object),
)
_DISCLOSURE = _Keys(core_skills=[str], strategy=("manual", "semantic"), activation_threshold=float)
_CATEGORY = _Keys(
    preferred=str,
    strategy=("namespace", "suppress_others", "unify"),
    namespace_prefix=str,
    unified_name=str,
    tools=[str],
)
_GLOBAL = _Keys(
    version=float,
    registry=_Keys(mcp_servers=[_SERVER], skills_dirs=[str]),
    disclosure=_DISCLOSURE,
    resolution=_Keys(auto_deduplicate=bool, categories=_Each(_CATEGORY)),
)
_ALLOWLIST = _OnlyKeys(include=[str])
_PROJECT = _OnlyKeys(
    version=float,
    context=_Keys(name=str, description=str),
    scope=_OnlyKeys(mcp_servers=_ALLOWLIST, skills=_ALLOWLIST),
    registry=_Keys(mcp_servers=[_SERVER]),
    disclosure=_DISCLOSURE,
)
# GearCore reads YAML 1.1, where these words are booleans too.
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Config(NamedTuple):
    """`raw` is the file as written. `data` has only known keys, of the right types, and no nulls."""

    text: str
    raw: Json
    data: Json
    warnings: list[str]

    @property
    def servers(self) -> list[Json]:
        return list(self.data.get("registry", {}).get("mcp_servers", []))

    def allowlist(self, kind: str) -> list[str] | None:
        names: list[str] | None = self.data.get("scope", {}).get(kind, {}).get("include")
        return names


EMPTY = Config("", {}, {}, [])


def load_config(scope: Scope) -> Config:
    if not os.path.lexists(scope.config):
        misnamed = scope.config.with_suffix(".yml")
        if os.path.exists(misnamed):
            raise GearsError("bad_config", f"The hub reads config.yaml, not {misnamed}. Rename it.")
        return EMPTY
    return parse_config(read_small(scope.config), scope)


def parse_config(text: str, scope: Scope) -> Config:
    from gears_schemas.yaml_text import line_of, parse_yaml

    raw = parse_yaml(text, str(scope.config))
    raw = {} if raw is None else raw
    check = _Check()
    data = check.value(raw, _PROJECT if scope.root else _GLOBAL, ())
    if not check.errors:
        check.document(data)

    def located(path: _Path, message: str) -> tuple[str, str]:
        label = ".".join(map(str, path)) or "the file"
        return f"{scope.config}, line {line_of(text, path) or 1}", f"{label} {message}"

    if check.errors:
        problems = [located(*error) for error in check.errors[:20]]
        raise GearsError(
            "bad_config", f"{scope.config} cannot be used. Correct it, then try again.", problems
        )
    return Config(text, raw, data, [": ".join(located(*warning)) for warning in check.warnings[:20]])


def checked_server(entry: Any, source: str) -> Json:
    """A server entry from outside a config file, held to the same rules."""
    check = _Check()
    checked: Json = check.value(entry, _SERVER, ())
    if not check.errors:
        check.server(checked, ())
    if check.errors:
        problems = [(".".join(map(str, path)), message) for path, message in check.errors]
        raise GearsError("bad_server", f"{source} is not a valid server. Correct it.", problems)
    return checked


class _Check:
    """Collects every problem in one pass. A message never repeats a value, which may be a secret."""

    def __init__(self) -> None:
        self.errors: list[tuple[_Path, str]] = []
        self.warnings: list[tuple[_Path, str]] = []

    def value(self, value: Any, rule: Any, path: _Path) -> Any:
        if isinstance(rule, _Keys | _Each):
            if not isinstance(value, dict):
                return self._wrong(path, "must be a mapping of `key: value` lines.")
            if isinstance(rule, _Keys):
                return self._keys(value, rule, path)
            return {key: self.value(item, rule.value, (*path, key)) for key, item in value.items()}
        if isinstance(rule, list):
            if not isinstance(value, list):
                return self._wrong(path, "must be a list, such as [a, b], or [] for none.")
            return [self.value(item, rule[0], (*path, index)) for index, item in enumerate(value)]
        return self._scalar(value, rule, path)

    def _scalar(self, value: Any, rule: Any, path: _Path) -> Any:
        word = str(value).strip().lower()
        if isinstance(rule, tuple):
            return word if word in rule else self._wrong(path, f"must be one of {', '.join(rule)}.")
        if rule is bool:
            return _BOOLEANS[word] if word in _BOOLEANS else self._wrong(path, "must be true or false.")
        if rule is float:
            is_number = word.replace(".", "", 1).isdecimal() and len(word) < 30
            return float(word) if is_number else self._wrong(path, "must be a number.")
        if rule is str and not isinstance(value, str):
            return self._wrong(path, "must be text. Put it in quotes.")
        if rule is str and "\0" in value:
            return self._wrong(path, "must not hold a NUL character.")
        return value

    def _keys(self, mapping: Json, rule: _Keys, path: _Path) -> Json:
        known = {}
        for key, item in mapping.items():
            if key not in rule:
                # `Enabled: false` must not leave a server running.
                strict = isinstance(rule, _OnlyKeys) or key.strip().lower().replace("-", "_") in rule
                problem = ((*path, key), f"is not a known key.{near(key[:80], rule)}")
                (self.errors if strict else self.warnings).append(problem)
            elif item is not None or key in ("include", "enabled"):  # left bare, these could mean yes or no
                known[key] = self.value(item, rule[key], (*path, key))
        return known

    def _wrong(self, path: _Path, message: str) -> Any:
        self.errors.append((path, message))

    def document(self, data: Json) -> None:
        if data.get("version", 2) != 2:
            self.warnings.append((("version",), "is not 2. The file is read as version 2."))
        seen = set()
        for index, entry in enumerate(data.get("registry", {}).get("mcp_servers", [])):
            path = ("registry", "mcp_servers", index)
            self.server(entry, path)
            if (key := entry.get("id", "").casefold()) and key in seen:
                self._wrong((*path, "id"), "is already taken by an earlier server. Keep one.")
            seen.add(key)

    def server(self, entry: Json, path: _Path) -> None:
        kind = entry.get("type", "stdio")
        needed = "command" if kind == "stdio" else "url"
        if not entry.get("id"):
            self._wrong(path, "needs an id.")
        if not entry.get(needed) and entry.get("enabled", True):
            self._wrong(path, f"needs a {needed}, since its type is {kind}.")
