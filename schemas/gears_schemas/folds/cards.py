"""A card is a set of fields, each a register of its own, with a key, a claim and comments.

Nested values lie flat, so that edits to different parts never meet:

    labels/NAME, blockedBy/ID, artifacts/NAME, aliases/KEY    members of sets
    data/SECTION/FIELD, or data/SECTION for a plain value     cardData
    items/SECTION/ID                                          an item of a list in cardData
    done/ID                                                   the tick of an acceptance item
"""

from typing import Any

import orjson

from gears_schemas import merge
from gears_schemas.errors import Json
from gears_schemas.folds import claims
from gears_schemas.folds.subject import Row, Subject
from gears_schemas.ids import folded
from gears_schemas.merge import Entity, moment, text, whole, written
from gears_schemas.op import Op

TYPES = ("story", "defect", "spike", "chore")
STATES = ("backlog", "todo", "doing", "review", "done", "dropped")
OPEN_STATES = STATES[:4]
CLAIMABLE_STATES = ("todo", "doing")
DEFAULT_PRIORITY = 2

Key = tuple[str, int]  # prefix and number


def _key(card: Entity, op: Op, data: Json) -> None:
    prefix, number = text(data.get("prefix")), whole(data.get("number"))
    if prefix and number:
        key = [prefix.upper(), number]
        extra = card.extra
        extra["keys"] = written(extra.get("keys", []), op, key)
        extra.setdefault("everyKey", []).append(key)
        extra.setdefault("author", op.head.get("agent"))


def _edit(card: Entity, op: Op, data: Json) -> None:
    """Where the work stands in git is a note on the latest move, and not a field to clash over."""
    if "git" in data:
        card.extra["git"] = data["git"]
        data = {field: value for field, value in data.items() if field != "git"}
    merge.edit(card, op, data)


def keys(card: Entity) -> list[Key]:
    """Its unreplaced keys. The last one shows."""
    return [(prefix, number) for _, _, (prefix, number) in card.extra.get("keys", ())]


def every_key(card: Entity) -> list[Key]:
    return list(dict.fromkeys(map(tuple, card.extra.get("everyKey", ()))))


def key_text(key: Key) -> str:
    return f"{key[0]}-{key[1]}"


def shown_key(card: Entity) -> str:
    if register := card.extra.get("keys"):
        return key_text(register[-1][2])
    return str(text(card.base.get("provisional"), card.id))


def state_of(card: Entity) -> str:
    state = card.get("state")
    return str(state) if state in STATES else "todo"


def card_data(fields: Json) -> Json:
    """`cardData`, put together again from the flat fields."""
    data: Json = {"source": text(fields.get("source"), "agent"), "story": {}, "acceptance": []}
    for path, value in fields.items():
        area, _, rest = path.partition("/")
        if value is None or area not in ("data", "items"):
            continue
        section, inner, name = rest.partition("/")
        if not inner:
            data.setdefault(section, value.copy() if isinstance(value, dict | list) else value)
            continue
        container = list if area == "items" else dict
        if type(data.get(section)) is not container:
            data[section] = container()
        if area == "data":
            data[section][name] = value
        elif section == "acceptance":
            data[section].append(
                {"id": name, "text": text(value, ""), "done": bool(fields.get(f"done/{name}"))}
            )
        else:
            data[section].append(value)
    return data


def _sets(fields: Json) -> dict[str, list[str]]:
    """The members of each set that has any."""
    sets: dict[str, list[str]] = {}
    for path in fields:
        if "/" in path and path.startswith(merge.SETS) and fields[path]:
            name, _, member = path.partition("/")
            sets.setdefault(name, []).append(member)
    return sets


def document(card: Entity) -> Json:
    """The card's own content, as a shape checks it."""
    fields = card.fields()
    sets = _sets(fields)
    found = {
        "type": text(fields.get("type"), "story"),
        "title": text(fields.get("title"), ""),
        "state": state_of(card),
        "priority": whole(fields.get("priority"), DEFAULT_PRIORITY),
        "labels": sorted(sets.get("labels", ())),
        "description": text(fields.get("description")),
        "assignee": text(fields.get("assignee")),
        "cardData": card_data(fields),
        "blockedBy": sets.get("blockedBy", []),
        "parent": text(fields.get("parent")),
        "artifacts": sets.get("artifacts", []),
        "external": text(fields.get("external")),
    }
    return {name: value for name, value in found.items() if value is not None}


_LINKS = {"labels": "label", "blockedBy": "blocker", "artifacts": "artifact", "aliases": "alias"}


def rows(card: Entity) -> list[Row]:
    found: list[Row] = []
    if "keys" in card.extra:  # † a key op reserves its number even before its card arrives
        current = tuple(card.extra["keys"][-1][2])
        for key in every_key(card):
            found.append(("keys", (*key, card.id, 1 if key == current else 0)))
    if card.created is None:
        return found
    fields = card.fields()
    sets = _sets(fields)
    links = {(_LINKS[name], folded(member)) for name in sets for member in sets[name]} if sets else set()
    if provisional := text(card.base.get("provisional")):
        links.add(("alias", folded(provisional)))
    if parent := text(fields.get("parent")):
        links.add(("parent", parent))
    if links:
        found += [("links", (kind, target, card.id)) for kind, target in links]
    at = card.at()
    moves = card.edits.get("state")
    claim = claims.standing(card) if "requests" in card.extra or "grants" in card.extra else None
    row = (
        card.id,
        card.created.get("project", ""),
        shown_key(card),
        text(fields.get("type"), "story"),
        text(fields.get("title"), ""),
        state_of(card),
        whole(fields.get("priority"), DEFAULT_PRIORITY),
        text(fields.get("assignee")),
        parent,
        orjson.dumps(sorted(sets["labels"])).decode() if "labels" in sets else None,
        orjson.dumps(sets["blockedBy"]).decode() if "blockedBy" in sets else None,
        at,
        moves[-1][1] if moves else moment(fields.get("movedAt"), at),
        len(card.clashes()) if card.edits else 0,
        *(
            (claim["agent"], claim["holder"], claim["until"], int(claim["confirmed"]), claim["seconds"])
            if claim
            else _UNCLAIMED
        ),
    )
    found.append(("cards", row))
    return found


_UNCLAIMED = (None,) * 5


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [
            found
            for item in (value.values() if isinstance(value, dict) else value)
            for found in _strings(item)
        ]
    return [value] if type(value) is str else []


def words(card: Entity) -> tuple[str, str]:
    fields = card.fields()
    parts = [text(fields.get("description"), ""), text(fields.get("external"), "")]
    for path, value in fields.items():
        if value and "/" in path:
            if path.startswith(("data/", "items/")):
                parts += [value] if type(value) is str else _strings(value)
            elif path.startswith("labels/"):
                parts.append(path[7:])
    return text(fields.get("title"), ""), "\n".join(filter(None, parts))


SUBJECT = Subject(
    "card",
    {
        "card.create": merge.create,
        "card.edit": _edit,
        "card.note": merge.append,
        "card.key": _key,
        "card.claim": claims.request,
        "card.release": claims.release,
        "card.grant": claims.grant,
    },
    rows,
    words,
)
