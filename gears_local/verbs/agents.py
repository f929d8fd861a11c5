"""Agents: lasting return addresses."""

from gears_local.verbs.context import BUILT_IN_AGENTS, Context, listing, present
from gears_schemas import ids, names
from gears_schemas.errors import GearsError, Json
from gears_schemas.merge import Entity


def list_agents(ctx: Context, *, all: bool = False, limit: int = 200) -> Json:
    sql = "SELECT id FROM agents WHERE ? OR NOT archived ORDER BY label COLLATE NOCASE, id"
    found = [ids.USER, *(id for (id,) in ctx.replica.rows(sql, all) if id not in BUILT_IN_AGENTS)]
    shown = found[: limit or None]
    ctx.replica.views.load(shown)
    return listing("agents", [_json(ctx, ctx.replica.entity(id)) for id in shown], len(found))


def add_agent(ctx: Context, *, label: str, platform: str | None = None, host: str | None = None) -> Json:
    """Adding one that exists brings it back from the archive, and sets what is named."""
    label = names.checked_label(label, "an agent")
    about = present(platform=platform, host=host)
    id = _holder_of(ctx, label) or ids.named(ids.AGENT, label)
    agent = _changeable(ctx, id)
    if agent.created is None:
        if id == ctx.agent:
            ctx.introduce_agent()
        else:
            ctx.write("agent.create", id, {"label": label} | about)
    changes = about | {"archived": None}
    ctx.edit(
        "agent.edit", agent, {field: value for field, value in changes.items() if agent.get(field) != value}
    )
    ctx.forget_names()
    return _json(ctx, agent)


def rename_agent(ctx: Context, *, label: str, to: str) -> Json:
    agent, to = _changeable(ctx, ctx.find_agent(label)), names.checked_label(to, "an agent")
    if ids.named(ids.AGENT, to) in BUILT_IN_AGENTS or _holder_of(ctx, to) not in (None, agent.id):
        raise GearsError("taken", f"The label {to!r} is, or was, another agent's. Choose a different one.")
    ctx.edit("agent.edit", agent, {"label": to, f"aliases/{to}": True})
    ctx.forget_names()
    return _json(ctx, agent)


def archive_agent(ctx: Context, *, label: str) -> Json:
    agent = _changeable(ctx, ctx.find_agent(label))
    if not agent.get("archived"):
        ctx.edit("agent.edit", agent, {"archived": True})
    return _json(ctx, agent)


def _holder_of(ctx: Context, label: str) -> str | None:
    found: str | None = ctx.replica.value(
        "SELECT id FROM links WHERE kind = 'agent' AND target = ?", ids.folded(label)
    )
    return found


def _changeable(ctx: Context, id: str) -> Entity:
    if id in BUILT_IN_AGENTS:
        raise GearsError("taken", f"The label `{BUILT_IN_AGENTS[id]}` always exists, and cannot be changed.")
    return ctx.replica.entity(id)


def _json(ctx: Context, agent: Entity) -> Json:
    return present(
        id=agent.id,
        label=ctx.label(agent.id),
        platform="human" if agent.id == ids.USER else agent.get("platform"),
        host=agent.get("host"),
        archived=agent.get("archived") or None,
    )
