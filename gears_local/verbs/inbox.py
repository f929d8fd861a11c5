"""The developer's screen, across projects."""

from collections import defaultdict

from gears_local.store.database import EACH, each
from gears_local.verbs import desk
from gears_local.verbs.card_lists import Selection
from gears_local.verbs.context import Context, present, sql_limit
from gears_local.verbs.session import entries_json
from gears_local.verbs.status import SHOWN, claimed_cards, clashes_in, conflicted
from gears_schemas import ids, times
from gears_schemas.errors import Json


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
    clashes, clash_count = clashes_in(ctx, scope, limit)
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
    for card in claimed_cards(ctx, projects):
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
