"""Where things stand, for an agent that is starting."""

from typing import Any

from gears_local.store import cycles
from gears_local.store.database import EACH, each
from gears_local.verbs import desk
from gears_local.verbs.card_keys import key_of
from gears_local.verbs.card_lists import CLAIMED, Selection, short_cards
from gears_local.verbs.card_reading import clashes_json
from gears_local.verbs.context import Context, present
from gears_schemas import ids, stamp
from gears_schemas.errors import Json
from gears_schemas.folds.desk import TEXTS

SHOWN = 5  # of each list; `totals` has the rest
_SHOWN_TEXT = 400  # characters of a desk item


def get_status(ctx: Context) -> Json:
    """One small packet, however large the record. It changes nothing."""
    ready = Selection.ready(ctx).listing(SHOWN)
    items = desk.page_of(ctx, [desk.open_for(ctx, ctx.agent)], SHOWN)
    scope = [project.id for project in ctx.workspace_projects()]
    claimed = claimed_cards(ctx, scope)
    own = [card["id"] for card in claimed if "mine" in card["claim"]]
    conflicts, (clashes, clash_count) = conflicted(ctx, [ctx.workspace]), clashes_in(ctx, scope, SHOWN)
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
            "mine": len(own),
            "desk": items["total"],
            "forUser": ctx.replica.value("SELECT count(*) FROM desk_open WHERE agent = ?", ids.USER),
            "index": ctx.replica.value("SELECT count(*) FROM artifacts WHERE workspace = ?", ctx.workspace),
            "conflicts": len(conflicts),
            "clashes": clash_count,
        },
        sync=_sync(ctx),
    )


def claimed_cards(ctx: Context, projects: list[str]) -> list[Json]:
    """The caller's first, then those of its agent's other sessions."""
    own_first = f"claim_holder != '{ctx.holder}', claim_agent != '{ctx.agent}', +claim_until"
    return short_cards(ctx, f"{CLAIMED} AND +project IN {EACH}", [ctx.now, each(projects)], own_first)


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


def clashes_in(ctx: Context, projects: list[str], limit: int) -> tuple[list[Json], int]:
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
