"""Checks a document against a shape."""

from typing import Any

from gears_schemas.errors import Json

# A document may say under this key what could not be read of its file. That explains other problems.
UNREAD = "$unread"

_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}
_NO_RULE = frozenset(("description", "default", "title"))
_LEAST, _MOST = {("minLength", str), ("minItems", list)}, {("maxLength", str), ("maxItems", list)}


def problems(shape: Json, document: Json) -> list[tuple[str, str]]:
    """Every fault, as (dotted path, message).

    A message depends on the rule alone, never on the value, so the faults that an update adds are a set
    difference.
    """
    if UNREAD not in document and plainly_fits(shape, document):
        return []
    from gears_schemas.shapes.validator import faults

    checked = _as_checked(shape, document)
    unread = checked.pop(UNREAD, None)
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
    """True only where the validator would find nothing in the value as checked. False means "ask it".

    Loading the validator takes a third as long as starting Python, which a good write need not pay.
    """
    if type(schema) is not dict:
        return False
    kind = type(value)
    if kind is str:
        value = value.strip()
    for keyword, rule in schema.items():
        if keyword in _NO_RULE:
            continue
        if keyword == "properties" and kind is dict:
            for name, field in rule.items():
                inner = value.get(name)
                if inner is None and type(field) is dict:
                    if "default" not in field:
                        continue
                    inner = field["default"]
                if not plainly_fits(field, inner):
                    return False
        elif not _meets(keyword, rule, value, kind):
            return False
    return True


def _meets(keyword: str, rule: Any, value: Any, kind: type) -> bool:
    if (keyword, kind) in _LEAST:
        return bool(len(value) >= rule)
    if (keyword, kind) in _MOST:
        return bool(len(value) <= rule)
    if keyword == "items" and kind is list:
        return all(plainly_fits(rule, item) for item in value)
    if keyword == "required" and kind is dict:
        return all(_is_filled(value.get(name)) for name in rule)
    if keyword == "anyOf":  # a form's other rules would have to see the defaults that lie outside it
        return any(
            type(form) is dict and form.keys() == {"required"} and plainly_fits(form, value) for form in rule
        )
    if keyword == "enum" and kind is str:
        return value in rule
    if keyword == "minimum" and kind is int:
        return bool(value >= rule)
    return keyword == "type" and type(rule) is str and kind is _TYPES.get(rule)


def _is_filled(value: Any) -> bool:
    return (value.strip() if type(value) is str else value) not in (None, "", [])
