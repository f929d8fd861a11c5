"""The built-in shapes, and how a workspace's own are laid over them.

A list in an override replaces the list under it. So a built-in rule is never an entry of `required`: it
is `minLength` or `minItems` on its own field, and a `default` stands in when that field is absent.
"""

from collections.abc import Mapping
from typing import Any

from gears_schemas.errors import GearsError, Json, near


def _text(advice: str) -> Json:
    return {"default": "", "minLength": 1, "description": advice}


def _fields(**fields: Json) -> Json:
    return {"properties": fields}


def _section(*headings: str) -> Json:
    choices = " or ".join(f'"## {heading}"' for heading in headings)
    return _text(f"Add a section headed {choices}, with text under it.")


_ANY_STORY = {
    "default": {},
    "anyOf": [{"required": ["text"]}, {"required": ["asA", "iWant", "soThat"]}],
    "description": "Say who needs this and why: in one sentence (text), or as asA, iWant and soThat.",
}
_FULL_STORY = {
    "anyOf": None,
    "description": None,
    **_fields(
        asA=_text('Say who wants this: "As a …".'),
        iWant=_text('Say what they want: "I want …".'),
        soThat=_text('Say why they want it: "so that …".'),
    ),
}
_ACCEPTANCE = {
    "default": [],
    "minItems": 1,
    "items": _fields(text=_text("Write the criterion, or remove it.")),
    "description": "An acceptance criterion says how anyone can tell that the work is done.",
}

_BUILT_IN: dict[str, Json] = {
    "card": _fields(
        title=_text("Name the work in a few words."),
        cardData={"default": {}, **_fields(story=_ANY_STORY, acceptance=_ACCEPTANCE)},
    ),
    "card-story": _fields(cardData=_fields(story=_FULL_STORY)),
    "card-defect": {},
    "card-spike": _fields(cardData=_fields(spike=_fields(timeboxMinutes={"type": "integer", "minimum": 1}))),
    "card-chore": {},
    "desk": {},
    "desk-info": _fields(text=_text("Write what the reader should know.")),
    "desk-ask": _fields(text=_text("Write the question.")),
    "desk-event": _fields(text=_text("Say what happened.")),
    "desk-work": _fields(text=_text("Describe the task.")),
    "desk-handoff": _fields(
        tried=_text("Say what you tried."),
        result=_text("Say what came of it."),
        next=_text("Say where the next agent should start."),
    ),
    "adr": _fields(
        sections=_fields(
            context=_section("Context", "Context and Problem Statement"),
            decision=_section("Decision", "Decision Outcome"),
            options=_section("Options Considered", "Alternatives"),
            consequences=_section("Consequences"),
        )
    ),
    "story": _fields(sections=_fields(acceptance=_section("Acceptance Criteria", "Done When"))),
    "idea": _fields(text=_text("Write the idea down.")),
    "index": {},
    "free": {},
}

SHAPE_NAMES = tuple(_BUILT_IN)


def layers(name: str) -> list[str]:
    """The shapes that bear on this one, weakest first."""
    if name not in _BUILT_IN:
        known = f"The shapes are {', '.join(SHAPE_NAMES)}."
        raise GearsError("shape", f"There is no shape named {name!r}.{near(name, SHAPE_NAMES)} {known}")
    family = name.partition("-")[0]
    return [name] if family == name else [family, name]


def in_force(name: str, overrides: Mapping[str, Json]) -> Json:
    """The built-in shape with the overrides laid over it. Treat the lists in it as read-only."""
    names = layers(name)
    shape: Json = {}
    for layer in [_BUILT_IN[each] for each in names] + [overrides.get(each, {}) for each in names]:
        _lay_over(shape, layer)
    return shape


def _lay_over(shape: Json, layer: Mapping[str, Any]) -> None:
    for key, value in layer.items():
        if value is None:
            shape.pop(key, None)
        elif isinstance(value, dict):
            if not isinstance(shape.get(key), dict):
                shape[key] = {}
            _lay_over(shape[key], value)
        else:
            shape[key] = value
