"""Reads that give a picture of the record: work over time, a card's neighbours, who was there when."""

from bisect import bisect_left
from datetime import timedelta
from itertools import pairwise

import orjson

from gears_local.store.database import EACH, each
from gears_local.verbs import desk
from gears_local.verbs.agents import list_agents
from gears_local.verbs.card_keys import find_card
from gears_local.verbs.card_lists import CLAIMED, short_cards
from gears_local.verbs.context import Context, choice, listing, present, sql_limit
from gears_local.verbs.session import entry_json
from gears_schemas import ids, stamp, times
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import artifacts, cards

_MOST_PERIODS = 366
_RECENT_OPS = 5000  # no index leads from an agent to its ops, so only this many are looked through
_NEIGHBOURS = 8  # cards at each distance


def chart_work(ctx: Context, *, per: str = "day", periods: int = 30) -> Json:
    """For each day or week, oldest first: the cards that are done, by when they were moved, and the entries."""
    days = 7 if choice(per, ("day", "week"), "per") == "week" else 1
    if not 1 <= periods <= _MOST_PERIODS:
        problem = ("periods", f"must be from 1 to {_MOST_PERIODS}")
        raise GearsError("invalid_input", "That many periods cannot be charted.", [problem])
    today = times.day_of(ctx.now, ctx.zone)
    last = today - timedelta(today.weekday() % days)
    starts = [last - timedelta(days * back) for back in range(periods - 1, -2, -1)]
    edges = [times.midnight(day, ctx.zone) for day in starts]
    scope = each(project.id for project in ctx.scope())
    by_type = ", ".join(f"json_group_array(moved) FILTER (WHERE type = '{kind}')" for kind in cards.TYPES)
    sql = f"SELECT {by_type} FROM cards WHERE state = 'done' AND project IN {EACH} AND moved >= ?"
    moves = [sorted(orjson.loads(listed)) for listed in ctx.replica.rows(sql, scope, edges[0])[0]]
    logged = f"SELECT count(*) FROM entries WHERE project IN {EACH} AND at >= ? AND at < ?"
    found = [
        {
            "start": day.isoformat(),
            "done": {
                kind: bisect_left(moved, end) - bisect_left(moved, start)
                for kind, moved in zip(cards.TYPES, moves, strict=True)
            },
            "entries": ctx.replica.value(logged, scope, start, end),
        }
        for day, (start, end) in zip(starts, pairwise(edges), strict=False)
    ]
    return {"periods": found, "timezone": str(ctx.zone)}


def get_dependencies(ctx: Context, *, key: str) -> Json:
    """The cards up to two links before and after this one, each with its `distance`: blockers are negative."""
    card = find_card(ctx, key)
    distances, omitted = {card.id: 0}, 0
    neighbours = {
        -1: f"SELECT value FROM cards, json_each(blockers) WHERE cards.id IN {EACH}",
        1: f"SELECT id FROM links WHERE kind = 'blocker' AND target IN {EACH}",
    }
    for distance in (-1, 1, -2, 2):
        step = distance // abs(distance)
        nearer = each(id for id, at in distances.items() if at == distance - step)
        found = [id for (id,) in dict.fromkeys(ctx.replica.rows(neighbours[step], nearer))]
        found = [id for id in found if id not in distances]
        distances |= dict.fromkeys(found[:_NEIGHBOURS], distance)
        omitted += len(found[_NEIGHBOURS:])
    shown = short_cards(ctx, f"id IN {EACH}", [each(distances)])
    return listing("cards", [one | {"distance": distances[one["id"]]} for one in shown], len(shown) + omitted)


def list_labels(ctx: Context, *, limit: int = 200) -> Json:
    """The labels in use in any project. It steps from each to the next, however many cards carry them."""
    after = "SELECT min(target) FROM links WHERE kind = 'label' AND target >"
    sql = f"""WITH RECURSIVE labels(name) AS (
                  {after} '' UNION ALL SELECT ({after} name) FROM labels WHERE name NOT NULL)
              SELECT name FROM labels WHERE name NOT NULL LIMIT ?"""
    return {"labels": [name for (name,) in ctx.replica.rows(sql, sql_limit(limit))]}


def list_conflicts(ctx: Context, *, limit: int = 20) -> Json:
    """Artifacts in conflict: in every workspace, or in that of the named project."""
    names = {project.workspace: project.workspace_name for project in ctx.projects.values()}
    scope = each([ctx.workspace] if ctx.named_project else names)
    sql = f"SELECT id, name, workspace, at FROM artifacts WHERE versions > 1 AND workspace IN {EACH} ORDER BY at DESC"
    found = ctx.replica.rows(sql, scope)
    shown = [
        {
            "name": name,
            "workspace": names[workspace],
            "at": times.iso(at),
            "agents": [
                ctx.label(one["agent"]) for one in artifacts.versions(artifacts.heads(ctx.replica.entity(id)))
            ],
        }
        for id, name, workspace, at in found[: limit or None]
    ]
    return listing("conflicts", shown, len(found))


def list_presence(ctx: Context, *, limit: int = 200) -> Json:
    """The agents, with what each holds and `lastWrote`. One that has not written lately has `lastLogged`."""
    listed = list_agents(ctx, limit=limit)
    sql = f"""SELECT CAST(header AS TEXT) ->> 'agent' AS who, max(stamp)
              FROM (SELECT kind, stamp, header FROM ops WHERE stamp <= ? ORDER BY stamp DESC LIMIT {_RECENT_OPS})
              WHERE kind NOT IN ('card.key', 'card.grant') GROUP BY who"""
    wrote = dict(ctx.replica.rows(sql, ctx.now + stamp.TOLERANCE))
    quiet = [
        agent["id"] for agent in listed["agents"] if agent["id"] not in wrote and agent["id"] != ids.USER
    ]
    sql = f"SELECT agent, max(at) FROM entries WHERE agent IN {EACH} GROUP BY agent"
    logged = dict(ctx.replica.rows(sql, each(quiet))) if quiet else {}
    claimed = short_cards(ctx, CLAIMED, [ctx.now], "+claim_until")
    for agent in listed["agents"]:
        agent |= present(
            lastWrote=times.iso(wrote[agent["id"]]) if agent["id"] in wrote else None,
            lastLogged=times.iso(logged[agent["id"]]) if agent["id"] in logged else None,
            claimed=[card for card in claimed if card["claim"]["agent"] == agent["label"]],
        )
    return listed


def list_card_desk(ctx: Context, *, key: str, limit: int = 10) -> Json:
    """The desk items about a card that wait for someone, then its handoffs. Each newest first."""
    about = [find_card(ctx, key).id]
    kinds = ("open AND +type NOT IN ('handoff', 'info')", "+type = 'handoff'")
    return desk.page_of(ctx, [(f"desk WHERE card = ? AND {kind}", about) for kind in kinds], limit)


def peek_desk(ctx: Context, *, id: str) -> Json:
    """An item and its thread, without marking it as read."""
    return desk.thread_json(ctx, desk.find_item(ctx, id))


def read_entry(ctx: Context, *, id: str) -> Json:
    """One entry of the session log, by its whole id."""
    entry = ctx.replica.entity(id.strip().lower())
    if not (entry.created and entry.id.endswith(ids.ENTRY)):
        raise GearsError("not_found", f"No log entry has the id {id[:80]!r}.")
    return entry_json(ctx, entry)
