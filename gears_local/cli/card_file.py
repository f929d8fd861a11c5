"""`--file`: a card in JSON or YAML, as someone typed it or as `card read --json` printed it."""

import json
from collections import Counter
from typing import Any

from gears_local.cli.base import read_input
from gears_local.system.files import decode
from gears_schemas import card_input, limits
from gears_schemas.errors import GearsError, Json, near

_TEXTS = ("title", "type", "state", "source", "project", "version", *card_input.CLEARABLE)
_LISTS = ("labels", "blockedBy", "artifacts")
_SECTIONS = ("story", *card_input.LIST_SECTIONS, *card_input.SEEDED)
# What `card read` works out, and no write sets.
_DERIVED = (
    *("id", "key", "aliases", "provisional", "formerHolders", "agent", "at", "git", "parked", "unshaped"),
    *("ready", "claim", "lastHeldBy", "waitingOn", "openBlockers", "children", "related", "questions"),
    *("cycle", "comments", "clashes", "offered", "unticked", "nowReady", "warning"),
)
_FIELDS = (*_TEXTS, *_LISTS, *_SECTIONS, *card_input.STORY_PARTS, "priority", "cardData")
_NAMES = {name.lower(): name for name in (*_FIELDS, *_DERIVED)} | {
    "accept": "acceptance",
    "acceptancecriteria": "acceptance",
    "label": "labels",
    "artifact": "artifacts",
}


def with_file(path: str, flags: Json, updating: bool) -> Json:
    """A verb's input: the file's card, under the flags. Lists take the items of both."""
    source = "The input" if path == "-" else path
    fields = _named(_parsed(decode(read_input(path, limits.YAML_BYTES), source), source), source)
    if "claim" in fields and fields.get("state") == "doing":
        del fields["state"]  # that is how a claimed card shows
    if "id" in fields or updating:
        fields.pop("project", None)
    if not updating:
        fields.pop("version", None)
    given = _verb_input(fields, updating)
    data = given["cardData"]
    if "story" in flags:
        data.pop("story", None)
    for name in _LISTS:
        if name in flags and isinstance(given.get(name), list):
            flags = flags | {name: [*given[name], *flags[name]]}
    return given | flags | ({"replace": True} if updating else {})


def _parsed(text: str, source: str) -> Any:
    def once_each(pairs: list[tuple[str, Any]]) -> Json:
        for name, times in Counter(name for name, _ in pairs).most_common(1):
            if times > 1:
                raise GearsError("invalid_input", f"{source} gives {name[:80]!r} twice. Keep one of them.")
        return dict(pairs)

    try:
        return json.loads(text, object_pairs_hook=once_each, parse_constant=str)
    except (ValueError, RecursionError) as error:
        not_json = error
    from gears_schemas.yaml_text import parse_yaml

    try:
        return parse_yaml(text, source)
    except GearsError:
        if text.lstrip().startswith("{") and isinstance(not_json, json.JSONDecodeError):
            raise GearsError("invalid_input", f"{source} is not valid JSON: {not_json}.") from None
        raise


def _named(document: Any, source: str) -> Json:
    """The fields under their own names, however they were spelt."""
    if not isinstance(document, dict):
        raise GearsError(
            "invalid_input",
            f"{source} must hold one card, with fields such as title, story and acceptance. "
            "For several cards, use `gears batch`.",
        )
    fields, problems = {}, []
    for typed, value in document.items():
        name = _NAMES.get(card_input.squeezed(str(typed)))
        if name is None:
            advice = near(str(typed), _FIELDS) + " A section of your own goes under cardData."
            problems.append((str(typed), f"is not a field of a card.{advice}"))
        elif name in fields:
            problems.append((str(typed), f"gives {name} a second time"))
        else:
            fields[name] = value
    inner = fields.get("cardData") or {}
    if not isinstance(inner, dict):
        problems.append(("cardData", "must be an object"))
        inner = {}
    sections = [card_input.spelled(str(name)) for name in inner]
    sections += [name for name in _SECTIONS if name in fields]
    sections += [] if fields.keys().isdisjoint(card_input.STORY_PARTS) else ["story"]
    problems += [(name, "is given in two places") for name, times in Counter(sections).items() if times > 1]
    if problems:
        raise GearsError("invalid_input", f"{source} is not a card as it stands.", problems)
    return fields


def _verb_input(fields: Json, updating: bool) -> Json:
    given: Json = {}
    data = {card_input.spelled(str(name)): value for name, value in (fields.get("cardData") or {}).items()}
    for name, value in fields.items():
        if value is None:
            if updating and name in (*card_input.CLEARABLE, *_LISTS):
                given[name] = [] if name in _LISTS else ""
        elif name in _TEXTS:
            given[name] = _text(value)
        elif name in _LISTS:
            items = value.split(",") if isinstance(value, str) else value if type(value) is list else [value]
            given[name] = [item.strip() if type(item) is str else _text(item) for item in items if item != ""]
        elif name == "priority":
            given[name] = card_input.parse_priority(str(value))
        elif name in card_input.STORY_PARTS:
            data.setdefault("story", {})[name] = value
        elif name in _SECTIONS:
            data[name] = value
    sections = {name: _section(name, value) for name, value in data.items() if value is not None}
    return given | {"cardData": sections}


def _section(name: str, value: Any) -> Any:
    """A field left blank in a template is no value, and a number where text belongs is that text."""
    if isinstance(value, dict):
        fields = {
            card_input.spelled(str(field)): inner for field, inner in value.items() if inner is not None
        }
        if name in _SECTIONS:
            return {field: card_input.typed(field, _text(inner)) for field, inner in fields.items()}
        return fields
    if isinstance(value, list) and name in _SECTIONS:
        return [_text(item) for item in value if item is not None]
    return value


def _text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, int | float) else value
