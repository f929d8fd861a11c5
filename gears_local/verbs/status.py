"""Where things stand: `status` for an agent that is starting, and `inbox` for the developer."""

from collections import defaultdict
from typing import Any

from gears_local.store import cycles
from gears_local.store.database import EACH, each
from gears_local.verbs import desk
from gears_local.verbs.card_keys import key_of
from gears_local.verbs.card_reading import Selection, clashes_json, short_cards
from gears_local.verbs.context import Context, present, sql_limit
from gears_local.verbs.session import entries_json
from gears_schemas import ids, stamp, times
from gears_schemas.errors import Json
from gears_schemas.folds.desk import TEXTS

SHOWN = 5  # of each list; `totals` has the rest
_SHOWN_TEXT = 400  # characters of a desk item
_CLAIMED = f"claim_until > ? AND +state IN ('todo', 'doing') AND +project IN {EACH}"


def get_status(ctx: Context) -> Json:
    """One small packet, however large the record. It changes nothing."""
    ready = Selection.ready(ctx).listing(SHOWN)
    items = desk.page_of(ctx, [desk.open_for(ctx, ctx.agent)], SHOWN)
    scope = [project.id for project in ctx.workspace_projects()]
    own_first = f"claim_holder != '{ctx.holder}', claim_agent != '{ctx.agent}', +claim_until"
    claimed = short_cards(ctx, _CLAIMED, [ctx.now, each(scope)], own_first)
    own = [card["id"] for card in claimed if card["claim"]["agent"] == ctx.label(ctx.agent)]
    conflicts, (clashes, clash_count) = conflicted(ctx, [ctx.workspace]), _clashes(ctx, scope, SHOWN)
    sql = "SELECT name, title FROM artifacts WHERE workspace = ? ORDER BY at DESC LIMIT ?"
    index = [present(name=name, title=title) for name, title in ctx.replica.rows(sql, ctx.workspace, SHOWN)]
    handoff = _handoff(ctx, own)
    return present(
        project=ctx.project and ctx.project.name,
        workspace=next((p.workspace_name for p in ctx.workspace_projects()), ctx.caller.workspace),
        agent=ctx.label(ctx.agent),
        ready=ready["cards"],
        claimed=claimed[:SHOWN],
        desk=[_abridged(item) for item in items["items"]],
        handoff=handoff and _abridged(handoff),
        index=index,
        conflicts=conflicts[:SHOWN],
        clashes=clashes,
        totals={
            "ready": ready["total"],
            "claimed": len(claimed),
            "desk": items["total"],
            "index": ctx.replica.value("SELECT count(*) FROM artifacts WHERE workspace = ?", ctx.workspace),
            "conflicts": len(conflicts),
            "clashes": clash_count,
        },
        sync=_sync(ctx),
    )


def _abridged(item: Json) -> Json:
    long = [name for name in TEXTS if len(item.get(name, "")) > _SHOWN_TEXT]
    return item | {name: item[name][:_SHOWN_TEXT] + "…" for name in long}


def _handoff(ctx: Context, claimed: list[str]) -> Json | None:
    """That of the card which the caller holds, else the latest."""
    here, values = (
        ("(project = ? OR project IS NULL AND workspace = ?)", [ctx.project.id, ctx.workspace])
        if ctx.project
        else ctx.in_workspace()
    )
    choices = [("card = ? AND +type = 'handoff'", [card]) for card in claimed[:SHOWN]]
    for where, given in (*choices, (f"type = 'handoff' AND ({here} OR recipient = ?)", [*values, ctx.agent])):
        sql = f"SELECT id FROM desk WHERE {where} AND at <= ? ORDER BY at DESC LIMIT 1"
        if id := ctx.replica.value(sql, *given, ctx.now + stamp.TOLERANCE):
            return desk.item_json(ctx, ctx.replica.entity(id))
    return None


def conflicted(ctx: Context, workspaces: list[str]) -> list[str]:
    sql = f"SELECT name FROM artifacts WHERE versions > 1 AND workspace IN {EACH} ORDER BY name"
    return [name for (name,) in ctx.replica.rows(sql, each(workspaces))]


def _clashes(ctx: Context, projects: list[str], limit: int) -> tuple[list[Json], int]:
    """What merges left for someone to settle: fields written twice, cycles, and deletes that met an edit."""
    sql = f"SELECT id, key, clashes FROM cards WHERE clashes > 0 AND +project IN {EACH} ORDER BY +at, id"
    cards = ctx.replica.rows(sql, each(projects))
    found = [
        {"key": key} | clash | {"values": [_brief(value) for value in clash["values"]]}
        for id, key, _ in cards[: limit or None]
        for clash in clashes_json(ctx, ctx.replica.entity(id))
    ]
    others: list[Json] = [
        {"key": key_of(ctx, cycle[0]), "field": "cycle", "values": [key_of(ctx, id) for id in cycle[:10]]}
        for cycle in cycles.standing(ctx.replica.db, ctx.replica.setting("cycles"))
        if ctx.replica.entity(cycle[0]).born("project") in projects
    ]
    sql = "SELECT name FROM artifacts WHERE overruled_delete AND workspace = ? ORDER BY name"
    for (name,) in ctx.replica.rows(sql, ctx.workspace):
        others.append({"name": name, "field": "deleted", "values": ["edited", "deleted"]})
    return (found + others)[: limit or None], sum(row[2] for row in cards) + len(others)


def _brief(value: Any) -> Any:
    return value[:200] + "…" if isinstance(value, str) and len(value) > 200 else value


def _sync(ctx: Context) -> Json:
    unknown = ctx.replica.value("SELECT sum(ops) FROM unknown")
    on_server = {"inSync": True, "pending": 0, "parked": 0, "cursorAgeSeconds": 0, "remote": True}
    return (ctx.caller.device.sync_status() if ctx.caller.device else on_server) | present(unknownOps=unknown)


def get_inbox(ctx: Context, *, since: str = "24h", limit: int = 20) -> Json:
    """Across all projects: what waits for the developer, and what each agent did."""
    projects = ctx.scope() if ctx.named_project else list(ctx.projects.values())
    scope, start = [project.id for project in projects], times.parse_since(since, ctx.now, ctx.zone)
    for_user = f"FROM desk_open WHERE (agent = ? OR agent = '' AND type = 'ask') AND (? OR project IN {EACH})"
    values = ids.USER, not ctx.named_project, each(scope)
    sql = f"SELECT id {for_user} ORDER BY type != 'ask', agent = '', at DESC LIMIT ?"
    questions = desk.items_json(ctx, [id for (id,) in ctx.replica.rows(sql, *values, sql_limit(limit))])
    review = Selection(ctx, ["review"], projects).listing(limit)
    for card in review["cards"]:
        card |= present(git=ctx.replica.entity(card["id"]).extra.get("git"))
    conflicts = conflicted(ctx, [ctx.workspace, *(project.workspace for project in projects)])
    clashes, clash_count = _clashes(ctx, scope, limit)
    return {
        "since": times.iso(start),
        "questions": questions,
        "review": review["cards"],
        "conflicts": conflicts[: limit or None],
        "clashes": clashes,
        "agents": _activity(ctx, scope, start),
        "totals": {
            "questions": ctx.replica.value(f"SELECT count(*) {for_user}", *values),
            "review": review["total"],
            "conflicts": len(conflicts),
            "clashes": clash_count,
        },
    }


def _activity(ctx: Context, projects: list[str], start: int) -> list[Json]:
    """Each agent's latest entries and their number, the cards that it holds, and what it last wrote to."""
    recent = f"FROM entries WHERE project IN {EACH} AND at >= ?"
    counts = ctx.replica.rows(f"SELECT agent, count(*) {recent} GROUP BY agent", each(projects), start)
    agents: dict[str, Json] = defaultdict(lambda: {"entries": [], "total": 0, "claimed": [], "touched": []})
    for agent, total in counts:
        sql = f"SELECT id {recent} AND agent = ? ORDER BY at DESC LIMIT {SHOWN}"
        latest = [id for (id,) in reversed(ctx.replica.rows(sql, each(projects), start, agent))]
        agents[ctx.label(agent) or ""] |= {"entries": entries_json(ctx, latest), "total": total}
    for card in short_cards(ctx, _CLAIMED, [ctx.now, each(projects)], "+claim_until"):
        agents[card["claim"]["agent"]]["claimed"].append(card)
    for agent, name in _touched(ctx, projects, start):
        touched = agents[ctx.label(agent) or ""]["touched"]
        touched += [name] if len(touched) < 2 * SHOWN else []
    return [{"agent": label, **did} for label, did in sorted(agents.items())]


def _touched(ctx: Context, projects: list[str], start: int) -> list[tuple[str, str]]:
    """Who wrote to which card or artifact in the latest ops, newest first."""
    sql = f"""SELECT CAST(header AS TEXT) ->> 'agent' AS who, coalesce(cards.key, artifacts.name) AS what
              FROM (SELECT entity, kind, stamp, header FROM ops
                    WHERE stamp >= ? ORDER BY stamp DESC LIMIT 300)
              LEFT JOIN cards ON cards.id = entity AND +cards.project IN {EACH}
              LEFT JOIN artifacts ON artifacts.id = entity
              WHERE kind NOT IN ('card.key', 'card.grant') AND who NOT NULL AND what NOT NULL
              GROUP BY who, what ORDER BY max(stamp) DESC"""
    return ctx.replica.rows(sql, start, each(projects))
