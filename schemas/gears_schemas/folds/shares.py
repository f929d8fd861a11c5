"""A share is a skill or MCP server that the hub offers on every device."""

from gears_schemas import merge
from gears_schemas.folds.subject import Row, Subject
from gears_schemas.merge import Entity, text


def rows(share: Entity) -> list[Row]:
    if share.created is None or share.get("definition") is None:
        return []
    return [("shares", (share.id, text(share.get("kind"), ""), text(share.get("name"), "")))]


SUBJECT = Subject("share", {"share.create": merge.create, "share.edit": merge.edit}, rows)
