"""A card's content as people and agents give it, turned into the flat fields that ops hold."""

from collections.abc import Callable
from typing import Any

from gears_schemas.errors import GearsError, Json

STORY_PARTS = ("asA", "iWant", "soThat")
CLEARABLE = ("description", "assignee", "parent", "external")
LIST_SECTIONS = ("acceptance", "scenarios", "uat")
SEEDED = {
    "defect": ("expected", "actual", "repro"),
    "spike": ("question", "approach", "findings", "outcome", "followUp"),
    "chore": ("why", "doneWhen"),
}
OFFERED = {"story": ("scenarios", "uat"), "defect": ("scenarios", "uat")}

_KNOWN = (*STORY_PARTS, *LIST_SECTIONS, *SEEDED, *(field for fields in SEEDED.values() for field in fields))
_SPELLINGS = {name.lower(): name for name in (*_KNOWN, "story", "text", "source", "timeboxMinutes")}
_SPELLINGS["acceptancecriteria"] = "acceptance"
_WANTS = (" i want ", " i need ", " i would like ", " i'd like ", " i’d like ")
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


def squeezed(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")


def spelled(name: str) -> str:
    """A built-in section or field, whether it was typed as asA, as_a, as-a or "As a"; any other as it is."""
    return _SPELLINGS.get(squeezed(name), name)


def typed(field: str, value: Any) -> Any:
    """The one built-in field that is a number can be given as text."""
    digits = value.strip() if field == "timeboxMinutes" and isinstance(value, str) else ""
    return int(digits) if digits.isdecimal() and len(digits) < 12 else value


def parse_priority(text: str) -> int:
    """`1`, or `P1` as lists show it. The verb checks its range, along with every other field."""
    digit = text.strip().upper().removeprefix("P").removesuffix(".0")
    if len(digit) != 1 or digit not in "0123456789":
        raise wrong_priority(text)
    return int(digit)


def wrong_priority(given: object) -> GearsError:
    problem = ("priority", "must be from 0 (first) to 4")
    return GearsError("invalid_input", f"{str(given)[:40]!r} is not a priority.", [problem])


def parse_story(sentence: str) -> Json:
    """The three parts of "As a ..., I want ..., so that ..."; or, if it has not all three, its `text`."""
    parts = story_parts(sentence)
    return parts if len(parts) == len(STORY_PARTS) else {"text": sentence.strip()}


def story_parts(sentence: str) -> Json:
    """Those of the three parts that a sentence has."""
    words = " ".join(sentence.split())
    lower = words.translate(_ASCII_LOWER)  # of the same length. Compiling patterns would slow every create

    def first(marks: tuple[str, ...], after: int) -> tuple[int, int] | None:
        spans = ((at, at + len(mark)) for mark in marks if (at := lower.find(mark, after)) >= 0)
        return min(spans, default=None)

    start = next((len(mark) for mark in ("as an ", "as a ", "as ") if lower.startswith(mark)), 0)
    if not (start and (want := first(_WANTS, start))):
        return {}
    so = first((" so that ",), want[1]) or first((" so ",), want[1]) or (len(words), len(words))
    parts = words[start : want[0]], words[want[1] : so[0]], words[so[1] :].rstrip(".")
    return {name: bare for name, part in zip(STORY_PARTS, parts, strict=True) if (bare := part.strip(" ,;"))}


def nested(settings: Json) -> Json:
    """`{"defect.actual": "x"}` as `{"defect": {"actual": "x"}}`. A list section takes one more item."""
    data: Json = {}
    for path, value in settings.items():
        section, _, field = path.removeprefix("cardData.").partition(".")
        section, field = spelled(section), spelled(field)
        if not field and section.lower() in ("title", "type", "state", "priority", "labels", *CLEARABLE):
            problem = ("set", "fills sections, such as defect.actual")
            raise GearsError(
                "invalid_input", f"{section} is a field of the card. Give it by its name.", [problem]
            )
        if not field:
            data[section] = [value] if section in LIST_SECTIONS and not isinstance(value, list) else value
        elif isinstance(data.setdefault(section, {}), dict):
            data[section][field] = typed(field, value)
    return data


def flatten(card_data: Json, current: Json, new_item_id: Callable[[], str], replace: bool = False) -> Json:
    """The fields that merge `card_data` into a card with the fields `current`.

    Objects merge field by field. Lists gain the items that they lack. Nothing is removed, except that a
    story given whole replaces the one there. With `replace`, so does every section that is given.
    """
    fields: Json = {}
    problems = []
    for given, value in card_data.items():
        section = spelled(given) if isinstance(given, str) else ""
        path = f"cardData.{given}"
        if replace and section:
            fields |= _removal(section, current)
        if section == "story" and isinstance(value, str):
            value = parse_story(value)
        elif section in LIST_SECTIONS and isinstance(value, str):
            value = [value]
        if not section or "/" in section:
            problems.append((path, "is not a usable name for a section"))
        elif value is None:
            problems.append((path, "is null. Leave out a field that has no value"))
        elif section == "source":
            fields["source"] = value
        elif isinstance(value, dict) and section not in LIST_SECTIONS:
            problems += [(f"{path}.{name}", "is null. Leave it out") for name in value if value[name] is None]
            fields |= _object_fields(section, value, current)
        elif isinstance(value, list) and section not in ("story", *SEEDED):
            problems += _item_problems(section, value)
            fields |= {} if problems else _list_fields(section, value, current, new_item_id)
        elif section in ("story", *SEEDED, *LIST_SECTIONS):
            problems.append((path, f"must be {'a list' if section in LIST_SECTIONS else 'an object'}"))
        else:
            fields |= _removal(section, current) | {f"data/{section}": value}
    if problems:
        raise GearsError("invalid_input", "The card's data is not right.", problems)
    return fields


def _object_fields(section: str, value: Json, current: Json) -> Json:
    fields = {f"data/{section}/{spelled(str(name))}": inner for name, inner in value.items()}
    given = {spelled(str(name)) for name in value}
    if section == "story" and (given == {"text"} or given >= set(STORY_PARTS)):
        return removal("story", current) | fields
    return fields or {f"data/{section}": {}}


def _item_problems(section: str, items: list[Any]) -> list[tuple[str, str]]:
    def is_sound(item: Any) -> bool:
        if section != "acceptance" or isinstance(item, str):
            return item is not None
        return (
            isinstance(item, dict)
            and isinstance(item.get("text"), str)
            and type(item.get("done", False)) is bool
        )

    wanted = 'must be text, or {"text": ..., "done": true or false}' if section == "acceptance" else "is null"
    return [(f"cardData.{section}.{index}", wanted) for index, item in enumerate(items) if not is_sound(item)]


def _list_fields(section: str, items: list[Any], current: Json, new_item_id: Callable[[], str]) -> Json:
    fields: Json = {} if items or section == "acceptance" else {f"data/{section}": []}
    held = set(item_ids(section, current))
    by_value = {repr(current[f"items/{section}/{id}"]): id for id in sorted(held)}
    for item in items:
        ticked = item if section == "acceptance" and isinstance(item, dict) else {"text": item}
        id = str(ticked.get("id"))
        if id not in held or f"items/{section}/{id}" in fields:  # a copied item is a new one
            id = by_value.get(repr(ticked["text"])) or new_item_id()
        fields[f"items/{section}/{id}"] = ticked["text"]
        if ticked.get("done", bool(current.get(f"done/{id}"))) != bool(current.get(f"done/{id}")):
            fields[f"done/{id}"] = ticked["done"] or None
    return fields


def item_ids(section: str, fields: Json) -> list[str]:
    start = f"items/{section}/"
    return [
        path[len(start) :] for path, value in fields.items() if value is not None and path.startswith(start)
    ]


def removal(path: str, current: Json) -> Json:
    """The fields that remove a section, or one `section.field`, from a card with the fields `current`."""
    target = "/".join(map(spelled, path.removeprefix("cardData.").split(".", 1)))
    return _removal(target, current)


def _removal(target: str, current: Json) -> Json:
    return {
        field: None
        for field, value in current.items()
        if value is not None and f"{field}/".startswith((f"data/{target}/", f"items/{target}/"))
    }


def seeds(card_type: str) -> Json:
    """The type's own section, empty, to invite filling."""
    return {f"data/{card_type}/{field}": "" for field in SEEDED.get(card_type, ())}
