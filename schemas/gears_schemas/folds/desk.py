"""A desk item is a message with a thread. Its type is its lifecycle."""

from gears_schemas import merge
from gears_schemas.errors import Json
from gears_schemas.folds.subject import Row, Subject
from gears_schemas.merge import Entity, text, whole
from gears_schemas.op import Op

TYPES = ("info", "ask", "event", "work", "handoff")
TEXTS = ("text", "tried", "result", "next")


def _read(item: Entity, op: Op, data: Json) -> None:
    """A reading says how long the thread was. Threads only grow, so a longer one has something unread."""
    item.extra.setdefault("firstRead", op.stamp)
    _note_reading(item, op, whole(data.get("notes")))


def _note(item: Entity, op: Op, data: Json) -> None:
    merge.append(item, op, data)
    _note_reading(item, op, whole(data.get("notes")))  # its author has read the thread up to its own note


def _note_reading(item: Entity, op: Op, notes: int) -> None:
    reads, agent = item.extra.setdefault("reads", {}), op.head.get("agent", "")
    reads[agent] = max(reads.get(agent, 0), notes)


def readers(item: Entity) -> list[str]:
    """The agents that have read all of it."""
    notes = item.extra.get("notes", 0)
    return [agent for agent, seen in item.extra.get("reads", {}).items() if seen >= notes]


def waiting_on(item: Entity) -> list[str]:
    """Whose desks it lies on: agents' ids, or "" for anyone's."""
    kind, to = item.get("type"), text(item.get("to"), "")
    if item.get("closed") or kind == "handoff":
        return []
    if kind != "info" or not to:
        return [to]
    # A reply in the thread of an addressed info is news to its sender.
    concerned = {to, item.born("agent") or to} if "notes" in item.extra else {to}
    return sorted(concerned.difference(readers(item)))


def rows(item: Entity) -> list[Row]:
    if item.created is None:
        return []
    kind, to, card = text(item.get("type"), "info"), text(item.get("to")), text(item.get("card"))
    workspace, project, at = item.born("workspace"), item.born("project"), item.at()
    desks = waiting_on(item)
    is_open = int(bool(desks) or kind == "handoff")
    found: list[Row] = [
        ("desk", (item.id, workspace, project, kind, item.born("agent"), to, card, at, is_open))
    ]
    found += [
        ("desk_open", (agent, at, item.id, kind, workspace, project, item.extra.get("firstRead")))
        for agent in desks
    ]
    if desks and item.get("reminder"):
        found.append(("links", ("reminder", f"{to} {project}", item.id)))
    if kind == "info" and desks == [""]:
        found += [("links", ("read", agent, item.id)) for agent in readers(item)]
    return found


def words(item: Entity) -> tuple[str, str]:
    return "", "\n".join(filter(None, (text(item.get(name)) for name in TEXTS)))


SUBJECT = Subject(
    "desk",
    {"desk.create": merge.create, "desk.edit": merge.edit, "desk.note": _note, "desk.read": _read},
    rows,
    words,
)
