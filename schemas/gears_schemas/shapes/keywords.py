"""The JSON Schema keywords that a shape may use, by what they hold."""

from collections.abc import Callable
from typing import Any

from gears_schemas.errors import Json

KeyPath = tuple[str | int, ...]

# These apply to the value that their own schema applies to.
IN_PLACE = {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"}

_ONE_SCHEMA = {"not", "if", "then", "else", "items", "contains", "additionalProperties", "propertyNames"}
_SCHEMA_LISTS = {"allOf", "anyOf", "oneOf", "prefixItems"}
_SCHEMA_MAPS = {"properties", "patternProperties", "dependentSchemas"}
_VALUES = {
    *("type", "enum", "const", "required", "dependentRequired", "pattern", "format", "uniqueItems"),
    *("minLength", "maxLength", "minItems", "maxItems", "minContains", "maxContains"),
    *("minProperties", "maxProperties", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "default", "title", "description", "examples", "$comment", "deprecated"),
}
KEYWORDS = _ONE_SCHEMA | _SCHEMA_LISTS | _SCHEMA_MAPS | _VALUES


def map_subschemas(schema: Json, change: Callable[[Any, KeyPath], Any]) -> Json:
    """A copy of `schema` with `change(subschema, steps to it)` in place of each direct subschema."""
    copy = dict(schema)
    for keyword, held in schema.items():
        if keyword in _ONE_SCHEMA:
            copy[keyword] = change(held, (keyword,))
        elif keyword in _SCHEMA_LISTS and isinstance(held, list):
            copy[keyword] = [change(each, (keyword, index)) for index, each in enumerate(held)]
        elif keyword in _SCHEMA_MAPS and isinstance(held, dict):
            copy[keyword] = {name: change(each, (keyword, name)) for name, each in held.items()}
    return copy


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))
