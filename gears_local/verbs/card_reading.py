"""One card as JSON: its content, and how it stands."""

from typing import Any

from gears_local.store import waits
from gears_local.store.database import each
from gears_local.verbs.card_keys import key_of
from gears_local.verbs.context import Context, present
from gears_local.verbs.notes import notes_json
from gears_schemas import ids, times
from gears_schemas.errors import Json
from gears_schemas.folds import cards, claims
from gears_schemas.merge import Entity, text

OPEN = "state NOT IN ('done', 'dropped')"

_WAITS = {
    waits.BLOCKER: "blocker",
    waits.ANCESTOR: "ancestor",
    waits.CHILD: "child",
    waits.QUESTION: "question",
}


def content_version(card: Entity) -> str:
    """It changes with every edit to a field, and with no comment, claim or key."""
    writes = {write[0] for register in card.edits.values() for write in register}
    return ids.derived("v", card.id, *sorted(writes))[-13:]


def document(ctx: Context, card: Entity) -> Json:
    """The card's own content, with names in place of ids. This is what a shape checks."""
    found = cards.document(card)
    found["blockedBy"] = [key_of(ctx, id) for id in found["blockedBy"]]
    return found | present(
        project=ctx.project_name(card.born("project")),
        parent=key_of(ctx, found.get("parent")),
        assignee=ctx.label(found.get("assignee")),
    )


def card_json(ctx: Context, card: Entity, is_new: bool = False) -> Json:
    """A new card with no links needs nothing from the views, which keeps a large batch from flushing them."""
    key = cards.shown_key(card)
    result = {"id": card.id, "key": key} | document(ctx, card)
    waiting, children = 0, []
    if not is_new or result["blockedBy"] or "parent" in result:
        waiting = ctx.replica.value("SELECT waits FROM cards WHERE id = ?", card.id)
        sql = (
            "SELECT key FROM links JOIN cards USING (id) WHERE kind = 'parent' AND target = ? ORDER BY at, id"
        )
        children = [child for (child,) in ctx.replica.rows(sql, card.id)]
    claim = claims.standing(card) or {}
    result |= standing(
        ctx, result["state"], waiting, *map(claim.get, ("agent", "holder", "until", "confirmed"))
    )
    last = claim or card.extra.get("lastClaim")
    former = [cards.key_text(old) for old in cards.every_key(card)]
    aliases = dict.fromkeys([text(card.base.get("provisional"), key), *former, *card.members("aliases")])
    return result | present(
        openBlockers=open_blockers(ctx, card.members("blockedBy")) if waiting & waits.BLOCKER else None,
        children=children,
        comments=notes_json(ctx, card, "card.note"),
        clashes=clashes_json(ctx, card),
        aliases=[alias for alias in aliases if alias != key],
        provisional=None if "keys" in card.extra else True,
        lastHeldBy=ctx.label(last["agent"]) if last and "claim" not in result else None,
        parked=ctx.parked(card.id),
        git=card.extra.get("git"),
        unshaped=card.get("unshaped") or None,
        agent=ctx.label(card.born("agent")),
        at=times.iso(card.at()),
    )


def standing(
    ctx: Context, state: str, waiting: int, agent: Any, holder: Any, until: Any, confirmed: Any
) -> Json:
    """† A claim writes no state: a `todo` card with a live claim shows as `doing`."""
    if until and until > ctx.now and state in cards.CLAIMABLE_STATES:
        claim = {"agent": ctx.label(agent), "confirmed": bool(confirmed), "until": times.iso(until)}
        found = {
            "state": "doing",
            "ready": False,
            "claim": claim | present(mine=holder == ctx.holder or None),
        }
    else:
        found = {"state": state, "ready": state == "todo" and not waiting}
    if waiting and state in cards.OPEN_STATES:
        found["waitingOn"] = [cause for bit, cause in _WAITS.items() if waiting & bit]
    return found


def open_blockers(ctx: Context, blockers: list[str]) -> list[str]:
    sql = f"SELECT cards.key FROM json_each(?) CROSS JOIN cards ON cards.id = value WHERE {OPEN}"
    return [key for (key,) in ctx.replica.rows(sql, each(blockers))]


def clashes_json(ctx: Context, card: Entity) -> list[Json]:
    found = []
    for field, values in card.clashes().items():
        area, _, rest = field.partition("/")
        if field in ("assignee", "parent"):
            values = [ctx.label(text(id)) if field == "assignee" else key_of(ctx, text(id)) for id in values]
        elif area == "done":
            field, values = f"cardData.acceptance.{rest}.done", [bool(value) for value in values]
        elif rest:
            field = f"cardData.{rest.replace('/', '.')}"
        found.append({"field": field, "values": ["" if value is None else value for value in values]})
    return found
