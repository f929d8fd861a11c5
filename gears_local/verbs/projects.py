"""Projects: each has its own key prefix and session log, and belongs to one workspace."""

from gears_local.verbs.context import Context, Project
from gears_schemas import ids
from gears_schemas.errors import GearsError, Json


def list_projects(ctx: Context) -> Json:
    return {
        "projects": [project_json(project) for project in sorted(ctx.projects.values(), key=lambda p: p.name)]
    }


def project_json(project: Project) -> Json:
    return {
        "name": project.name,
        "prefix": project.prefix,
        "workspace": project.workspace_name,
        "timezone": project.timezone,
    }


def put_project(ctx: Context, name: str, prefix: str, workspace: str, timezone: str) -> None:
    """Add the project, or change what differs."""
    project = ctx.replica.entity(ids.named(ids.PROJECT, name))
    if project.get("prefix") != prefix:
        for other in ctx.projects.values():
            if other.prefix == prefix and other.id != project.id:
                raise prefix_taken(prefix, other.name)
    fields = {"prefix": prefix, "workspace": workspace, "timezone": timezone}
    if project.created is None:
        ctx.write("project.create", project.id, {"name": name} | fields, project.id)
    else:
        ctx.edit(
            "project.edit", project, {f: value for f, value in fields.items() if project.get(f) != value}
        )
    ctx.forget_names()


def prefix_taken(prefix: str, project: str) -> GearsError:
    return GearsError(
        "taken", f"The prefix {prefix} belongs to the project {project}. Choose another with --prefix."
    )
