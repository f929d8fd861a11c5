"""A project is a repository. It names its workspace, so moving it takes its cards and log along."""

from gears_schemas import ids, merge
from gears_schemas.folds.subject import Row, Subject
from gears_schemas.merge import Entity, text


def rows(project: Entity) -> list[Row]:
    if project.created is None:
        return []
    name = text(project.get("name"), project.id)
    workspace = text(project.get("workspace"), name)
    prefix, zone = text(project.get("prefix"), "CARD"), text(project.get("timezone"), "UTC")
    return [("projects", (project.id, name, prefix, zone, ids.named(ids.WORKSPACE, workspace), workspace))]


SUBJECT = Subject("project", {"project.create": merge.create, "project.edit": merge.edit}, rows)
