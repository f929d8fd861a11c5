"""A session entry is written once. The timeline is all of them, by time."""

from gears_schemas import merge
from gears_schemas.folds.subject import Row, Subject
from gears_schemas.merge import Entity, moment, text

KINDS = ("done", "decision", "problem", "next")


def rows(entry: Entity) -> list[Row]:
    head, data = entry.created, entry.base
    if head is None:
        return []
    at = moment(data["at"], head["stamp"]) if "at" in data else head["stamp"]
    kind, card = text(data.get("kind"), "done"), text(data.get("card"))
    return [("entries", (head.get("project", ""), at, entry.id, kind, head.get("agent", ""), card))]


def words(entry: Entity) -> tuple[str, str]:
    return "", text(entry.base.get("text"), "")


SUBJECT = Subject("entry", {"entry.create": merge.create}, rows, words)
