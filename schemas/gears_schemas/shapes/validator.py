"""The JSON Schema validator, set up safely, with its findings put in plain words."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import jsonschema_rs

from gears_schemas import limits
from gears_schemas.errors import Json
from gears_schemas.shapes.keywords import KeyPath, dotted, map_subschemas

_PATTERN_BYTES = 1 * limits.MB  # compiled; this bounds the work per character

_MISSING = "is missing or empty."
_NO_FORM = "fits none of the forms that the shape allows."
_WORDING = {
    "minLength": "needs at least {} characters.",
    "maxLength": "may have at most {} characters.",
    "minItems": "needs at least {} items.",
    "maxItems": "may have at most {} items.",
    "minProperties": "needs at least {} fields.",
    "maxProperties": "may have at most {} fields.",
    "minimum": "must be at least {}.",
    "maximum": "must be at most {}.",
    "exclusiveMinimum": "must be above {}.",
    "exclusiveMaximum": "must be below {}.",
    "multipleOf": "must be a multiple of {}.",
    "type": "must be of type {}.",
    "enum": "must be one of: {}.",
    "const": "must be {}.",
    "pattern": "must match the pattern {}.",
    "format": "must be a valid {}.",
    "uniqueItems": "must not repeat an item.",
    "contains": "needs an item that fits {}.",
    "minContains": "needs at least {} items of the kind that the shape names.",
    "maxContains": "may have at most {} items of the kind that the shape names.",
    "not": "must not fit {}.",
    "anyOf": _NO_FORM,
    "oneOf": "must fit exactly one of the forms that the shape allows.",
}


def compile_schema(schema: Json) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(
        schema,
        offline=True,
        validate_formats=True,
        ignore_unknown_formats=False,
        pattern_options=jsonschema_rs.RegexOptions(size_limit=_PATTERN_BYTES),
    )


def faults(shape: Json, document: Json) -> list[tuple[str, str]]:
    strict, validator = _compiled(json.dumps(shape))
    found: dict[tuple[str, str], None] = {}
    for error in validator.iter_errors(document):
        for path, message, advice in _explain(error, shape, strict):
            found[dotted(path), f"{message} {advice or _advice_at(shape, path)}".strip()] = None
    return sorted(found, key=lambda fault: _place(shape, fault[0]))


@lru_cache(maxsize=64)
def _compiled(shape_json: str) -> tuple[Json, jsonschema_rs.Validator]:
    strict = _required_means_filled(json.loads(shape_json))
    return strict, compile_schema(strict)


def _required_means_filled(schema: Any, _steps: KeyPath = ()) -> Any:
    """Seeded fields and lists are always there, so to require one must mean that it is not empty."""
    if not isinstance(schema, dict):
        return schema
    strict = map_subschemas(schema, _required_means_filled)
    if names := schema.get("required"):
        filled = {"properties": {name: {"minLength": 1, "minItems": 1} for name in names}}
        strict["allOf"] = [*strict.get("allOf", []), filled]
    return strict


def _explain(
    error: jsonschema_rs.ValidationError, shape: Json, strict: Json
) -> Iterator[tuple[KeyPath, str, str]]:
    """(path, message, the rule's own advice) for each field that an error is about."""
    path, kind = tuple(error.instance_path), error.kind
    if isinstance(kind, jsonschema_rs.ValidationErrorKind.Required):
        yield (*path, kind.property), _MISSING, ""
    elif isinstance(kind, jsonschema_rs.ValidationErrorKind.AdditionalProperties):
        yield from (((*path, name), "is not allowed by the shape.", "") for name in kind.unexpected)
    else:
        *steps, keyword = error.schema_path or [""]
        rules = _follow(strict, steps)
        # The shape's own words are quoted, where it has them, and not what was added for `required`.
        rule = _follow(shape, steps).get(str(keyword), rules.get(str(keyword)))
        wording = "is not allowed by the shape." if kind.name == "falseSchema" else _WORDING.get(str(keyword))
        if keyword in ("minLength", "minItems") and rule == 1:
            wording = _MISSING
        elif keyword == "anyOf" and all(isinstance(form, dict) and "required" in form for form in rule or ()):
            wording = "is missing or incomplete." if "description" in rules else _NO_FORM
        message = (wording or "breaks a rule of the shape.").format(_show(rule))
        yield path, message, rules.get("description", "")


def _show(rule: Any) -> str:
    if isinstance(rule, list):
        return ", ".join(map(_show, rule))
    return rule if isinstance(rule, str) else json.dumps(rule, ensure_ascii=False)


def _follow(schema: Any, steps: list[str | int]) -> Json:
    for step in steps:
        if isinstance(schema, list) and isinstance(step, int) and step < len(schema):
            schema = schema[step]
        else:
            schema = schema.get(str(step)) if isinstance(schema, dict) else None
    return schema if isinstance(schema, dict) else {}


def _advice_at(shape: Json, path: KeyPath) -> str:
    steps = [part for step in path for part in (["items"] if isinstance(step, int) else ["properties", step])]
    advice = _follow(shape, list(steps)).get("description", "") if path else ""
    if not advice and len(path) == 2 and path[0] == "sections":
        return f'This is the text under the heading "## {str(path[1]).capitalize()}".'
    return str(advice)


def _place(shape: Json, path: str) -> list[int]:
    """Sorts faults as the shape orders its fields."""
    place = []
    for name in path.split("."):
        names = list(shape.get("properties", ()))
        place.append(names.index(name) if name in names else len(names))
        shape = _follow(shape, ["properties", name])
    return place
