"""Finds what is wrong with an override, so that one which is saved does what it says and is cheap to run."""

import difflib
from typing import Any

import jsonschema_rs

from gears_schemas import limits
from gears_schemas.errors import Json, near
from gears_schemas.shapes.built_in import in_force
from gears_schemas.shapes.documents import USUAL_SECTIONS, section_name
from gears_schemas.shapes.keywords import IN_PLACE, KEYWORDS, KeyPath, dotted, map_subschemas
from gears_schemas.shapes.validator import compile_schema

MAX_RULES = 1000  # subschemas and field names, with every $ref written out
MAX_PATTERNS = 50

_DEFINITIONS = ("$defs", "definitions")
# These reach other documents, can take exponential time, or would be ignored.
_UNSUPPORTED = {
    *("$id", "$anchor", "$dynamicRef", "$dynamicAnchor", "$recursiveRef", "$recursiveAnchor", "$vocabulary"),
    *("unevaluatedProperties", "unevaluatedItems", "contentSchema", "contentEncoding", "contentMediaType"),
    *("$schema", *_DEFINITIONS),
}

# The fields at each place in a document, by family.
_CARD = (
    "id key type title state priority labels project description assignee cardData blockedBy parent children "
    "artifacts external claim comments clashes aliases"
)
_FIELDS: dict[str, dict[KeyPath, list[str]]] = {
    "card": {
        (): _CARD.split(),
        ("cardData",): ["source", "story", "acceptance", "scenarios", "uat", "defect", "spike", "chore"],
        ("cardData", "story"): ["asA", "iWant", "soThat", "text"],
        ("cardData", "acceptance", 0): ["id", "text", "done"],
        ("cardData", "defect"): ["expected", "actual", "repro"],
        ("cardData", "spike"): ["question", "timeboxMinutes", "approach", "findings", "outcome", "followUp"],
        ("cardData", "chore"): ["why", "doneWhen"],
    },
    "desk": {(): ["type", "from", "to", "text", "tried", "result", "next", "card"]},
    "markdown": {(): ["title", "sections", "text"], ("sections",): list(USUAL_SECTIONS)},
}


def vet(name: str, written: Any) -> tuple[Json, list[tuple[str, str]]]:
    """The override as it will be applied, and its faults as (path in the file, message)."""
    if not isinstance(written, dict):
        return {}, [("", "A shape is a mapping of keywords, such as `required: [description]`.")]
    vetting = _Vetting(name, written)
    rules = {key: value for key, value in written.items() if key not in ("$schema", *_DEFINITIONS)}
    try:
        override: Json = vetting.schema(rules, (), (), ())
    except _TooLarge as error:
        return {}, [("", str(error))]
    return override, list(dict.fromkeys(vetting.faults)) or _compile_faults(in_force(name, {name: override}))


def _compile_faults(shape: Json) -> list[tuple[str, str]]:
    try:
        compile_schema(shape)
    except jsonschema_rs.ValidationError as error:
        path = tuple(error.instance_path or error.schema_path)
        advice = ""
        if {"pattern", "patternProperties"} & set(path):
            advice = " A pattern cannot look around, refer back, or repeat thousands of times."
        return [(dotted(path), f"{error.message[:300]}.{advice}")]
    return []


class _TooLarge(Exception):
    pass


class _Vetting:
    def __init__(self, name: str, written: Json) -> None:
        family = name.partition("-")[0]
        self.family = family if family in _FIELDS else "markdown"
        self.definitions = {
            f"#/{group}/{label}": ((group, label), schema)
            for group in _DEFINITIONS
            if isinstance(written.get(group), dict)
            for label, schema in written[group].items()
        }
        self.faults: list[tuple[str, str]] = []
        self.rules = self.patterns = 0

    def schema(self, schema: Any, at: KeyPath, field: KeyPath | None, via: tuple[str, ...]) -> Any:
        """Vets the schema written `at` a place in the file, for `field`, reached `via` keywords and refs."""
        self._count(schema, depth=len(via))
        if not isinstance(schema, dict):
            return schema
        for keyword in schema:
            if keyword not in KEYWORDS and keyword != "$ref":
                self._fault((*at, keyword), self._why_unknown(keyword, field))

        def vet_part(part: Any, steps: KeyPath) -> Any:
            return self.schema(part, at + steps, self._field_under(field, steps), (*via, str(steps[0])))

        vetted = self._with_true_names(map_subschemas(schema, vet_part), at, field)
        if "$ref" not in vetted:
            return vetted
        target = self._referred(vetted.pop("$ref"), (*at, "$ref"), field, via)
        if isinstance(target, dict) and not target.keys() & vetted.keys():
            return target | vetted
        return {"allOf": [target, vetted]}

    def _referred(self, ref: Any, at: KeyPath, field: KeyPath | None, via: tuple[str, ...]) -> Any:
        if not isinstance(ref, str) or ref not in self.definitions:
            close = near(str(ref)[:200], self.definitions)
            self._fault(at, f"must name an entry of this file's $defs, in quotes: '#/$defs/NAME'.{close}")
        elif ref in via:
            self._fault(at, "leads back to itself. Remove the cycle.")
        else:
            place, schema = self.definitions[ref]
            return self.schema(schema, place, field, (*via, ref))
        return {}

    def _count(self, schema: Any, depth: int) -> None:
        self.rules += 1
        if isinstance(schema, dict):
            by_pattern = schema.get("patternProperties")
            self.patterns += ("pattern" in schema) + (len(by_pattern) if isinstance(by_pattern, dict) else 0)
        if self.rules > MAX_RULES or self.patterns > MAX_PATTERNS or depth > limits.NESTING:
            raise _TooLarge(
                f"With each $ref written out, a shape may have {MAX_RULES} rules, {MAX_PATTERNS} patterns "
                f"and {limits.NESTING} levels. Simplify it."
            )

    def _why_unknown(self, keyword: str, field: KeyPath | None) -> str:
        if keyword in _UNSUPPORTED:
            return "is not supported here. Remove it."
        if field is not None and keyword in _FIELDS[self.family].get(field, ()):
            return "is a field, not a keyword. Put it under `properties:`."
        return f"is not a keyword of a shape.{near(keyword[:200], sorted(KEYWORDS))}"

    def _field_under(self, field: KeyPath | None, steps: KeyPath) -> KeyPath | None:
        if field is None or steps[0] in IN_PLACE:
            return field
        if steps[0] == "properties":
            return (*field, steps[1])
        return (*field, 0) if steps[0] in ("items", "contains") else None

    def _with_true_names(self, schema: Json, at: KeyPath, field: KeyPath | None) -> Json:
        if field is None or field not in _FIELDS[self.family]:
            return schema
        fields, required = schema.get("properties"), schema.get("required")
        if isinstance(fields, dict):
            schema["properties"] = {
                self._true_name(name, (*at, "properties", name), field): rule for name, rule in fields.items()
            }
        if isinstance(required, list) and all(isinstance(name, str) for name in required):
            names = (self._true_name(name, (*at, "required", n), field) for n, name in enumerate(required))
            schema["required"] = list(dict.fromkeys(names))
        return schema

    def _true_name(self, name: str, at: KeyPath, field: KeyPath) -> str:
        """A misspelt field would make a rule do nothing, or refuse everything."""
        self._count(None, depth=0)
        places = _FIELDS[self.family]
        if field == ("sections",):
            name = section_name(name)
        if name in places[field]:
            return name
        # Front matter, headings and card sections are open to new names, so only a near miss is refused.
        closed = not field and self.family != "markdown"
        known = {each.casefold(): each for each in places[field]}
        close = difflib.get_close_matches(name[:200].casefold(), known, n=1, cutoff=0.6 if closed else 0.85)
        home = next((place for place, names in places.items() if name in names and place), None)
        if closed and home:
            self._fault(at, f"{name} is not at the top. Put it under {dotted(home)}, through `properties:`.")
        elif close:
            self._fault(at, f"There is no field {name!r}. Did you mean {known[close[0]]}?")
        elif closed:
            self._fault(at, f"There is no field {name!r}. The fields are {', '.join(places[field])}.")
        return name

    def _fault(self, at: KeyPath, message: str) -> None:
        self._count(None, depth=0)  # a file full of faults is refused as quickly as one full of rules
        self.faults.append((dotted(at), message))
