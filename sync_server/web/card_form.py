"""The form for a new card. A field is named by its path in the card, as a shape's problems are."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from gears_schemas import card_input
from gears_schemas.errors import Json
from gears_schemas.folds.cards import TYPES
from sync_server.web.visit import Visit

_FIXED = ("story", "acceptance", "source")  # sections that the form always has, or never


class Field(NamedTuple):
    path: str
    kind: str  # a type of JSON Schema
    options: list[Any]


def section_fields(visit: Visit, card_type: str) -> list[Field]:
    """The type's seeded fields, and any others that this workspace's shape names."""
    seeded = [f"cardData.{card_type}.{name}" for name in card_input.SEEDED.get(card_type, ())]
    fields = {path: Field(path, "string", []) for path in seeded}
    shape = visit.call("show_shape", name=f"card-{card_type}")["shape"]
    for section, rule in _named(dict(_named(shape)).get("cardData", {})):
        if section not in _FIXED:
            parts = {f"{section}.{name}": inner for name, inner in _named(rule)} or {section: rule}
            for path, inner in parts.items():
                is_list = path in card_input.LIST_SECTIONS or "items" in inner or "minItems" in inner
                kind = "array" if is_list else str(inner.get("type", "string"))
                if path not in card_input.SEEDED:
                    fields[f"cardData.{path}"] = Field(f"cardData.{path}", kind, inner.get("enum", []))
    return list(fields.values())


def _named(schema: Json) -> Iterator[tuple[str, Json]]:
    for name, rule in (
        dict.fromkeys(schema.get("required", ()), True) | schema.get("properties", {})
    ).items():
        if rule is not False:
            yield name, rule if isinstance(rule, dict) else {}


def inputs(visit: Visit, form: dict[str, str]) -> Json:
    """The input of `create_card`. Each type has its own copy of its fields, and only the chosen one's count."""
    typed = {name: value.strip() for name, value in form.items() if value.strip()}
    card_type = typed.get("type", "story")
    plain = ("title", "state", "description", "assignee", "parent", "external", "project", "fromDesk")
    parts = {
        part: typed[path] for part in card_input.STORY_PARTS if (path := f"cardData.story.{part}") in typed
    }
    settings = {
        field.path: _value(field, typed[name])
        for field in (section_fields(visit, card_type) if card_type in TYPES else ())
        if (name := f"{card_type}:{field.path}") in typed
    }
    return {name: typed.get(name) for name in plain} | {
        "type": card_type,
        "priority": card_input.parse_priority(typed.get("priority", "2")),
        "cardData": {"story": parts} if card_type == "story" and parts else None,
        "story": None if card_type == "story" else typed.get("cardData.story"),
        "accept": _lines(typed.get("cardData.acceptance", "")),
        "set": settings,
        "labels": _listed(typed.get("labels", "")),
        "blockedBy": _listed(typed.get("blockedBy", "").replace(" ", ",")),
        "artifacts": _listed(typed.get("artifacts", "")),
    }


def _value(field: Field, text: str) -> Any:
    """What cannot be read as the field's type stays text, for the shape to refuse."""
    if field.options:
        return next((option for option in field.options if str(option) == text), text)
    if field.kind == "array":
        return _lines(text)
    is_literal = re.fullmatch(r"true|false|-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,15})?", text)
    return orjson.loads(text) if is_literal and field.kind in ("integer", "number", "boolean") else text


def _lines(text: str) -> list[str]:
    """One item a line, without the bullet or the empty box of a pasted list."""
    items = (re.sub(r"^(?:[-*•]|\d+[.)])\s+(?:\[ \]\s*)?", "", line.strip()) for line in text.split("\n"))
    return [item for item in items if item]


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
