"""Checks a document against a shape."""

from typing import Any

from gears_schemas.errors import Json

# A document may say under this key what could not be read of its file. That explains other problems.
UNREAD = "$unread"

_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}


def problems(shape: Json, document: Json) -> list[tuple[str, str]]:
    """Every fault, as (dotted path, message).

    A message depends on the rule alone, never on the value, so the faults that an update adds are a set
    difference.
    """
    checked = _as_checked(shape, document)
    unread = checked.pop(UNREAD, None)
    if plainly_fits(shape, checked):
        return []
    from gears_schemas.shapes.validator import faults

    found = faults(shape, checked)
    return [("", str(unread)), *found] if found and unread else found


def _as_checked(schema: Any, value: Any) -> Any:
    """A copy with texts trimmed, and with defaults standing in for absent fields."""
    if isinstance(value, str):
        return value.strip()
    rules = schema if isinstance(schema, dict) else {}
    if isinstance(value, list):
        return [_as_checked(rules.get("items"), item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = rules.get("properties", {})
    copy = {name: _as_checked(fields.get(name), item) for name, item in value.items() if item is not None}
    for name, field in fields.items():
        if name not in copy and isinstance(field, dict) and "default" in field:
            copy[name] = _as_checked(field, field["default"])
    return copy


def plainly_fits(schema: Any, value: Any) -> bool:
    """True only where the validator would find nothing. False means "ask the validator".

    Loading the validator takes a third as long as starting Python, which a good write need not pay.
    """
    return isinstance(schema, dict) and all(_meets(*rule, value) for rule in schema.items())


def _meets(keyword: str, rule: Any, value: Any) -> bool:
    match keyword, value:
        case "description" | "default" | "title", _:
            return True
        case "properties", dict():
            return all(plainly_fits(field, value[name]) for name, field in rule.items() if name in value)
        case "required", dict():
            return all(value.get(name, "") not in ("", []) for name in rule)
        case ("minLength", str()) | ("minItems", list()):
            return bool(len(value) >= rule)
        case ("maxLength", str()) | ("maxItems", list()):
            return bool(len(value) <= rule)
        case "items", list():
            return all(plainly_fits(rule, item) for item in value)
        case "anyOf", _:
            return any(plainly_fits(form, value) for form in rule)
        case "enum", str():
            return value in rule
        case "minimum", int():
            return bool(value >= rule)
        case "type", _:
            return isinstance(rule, str) and type(value) is _TYPES.get(rule)
    return False
