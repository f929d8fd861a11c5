"""An agent is a platform at a place. Every label that it ever had stays its alias."""

from gears_schemas import merge
from gears_schemas.folds.subject import Row, Subject
from gears_schemas.ids import folded
from gears_schemas.merge import Entity, text


def rows(agent: Entity) -> list[Row]:
    if agent.created is None:
        return []
    label = text(agent.get("label"), agent.id)
    platform, host = text(agent.get("platform")), text(agent.get("host"))
    labels = {
        folded(name) for name in (label, text(agent.base.get("label"), label), *agent.members("aliases"))
    }
    return [
        ("agents", (agent.id, label, platform, host, int(bool(agent.get("archived"))), agent.at())),
        *(("links", ("agent", name, agent.id)) for name in labels),
    ]


SUBJECT = Subject("agent", {"agent.create": merge.create, "agent.edit": merge.edit}, rows)
