"""`read_card`: a card with the cards and questions around it."""

from gears_local.store import cycles
from gears_local.store.database import EACH, each
from gears_local.verbs.card_keys import find_card, key_of, known_as
from gears_local.verbs.card_lists import short_cards
from gears_local.verbs.card_reading import OPEN, card_json, content_version
from gears_local.verbs.context import Context
from gears_schemas.errors import Json


def read_card(ctx: Context, *, key: str) -> Json:
    card = find_card(ctx, key)
    result = card_json(ctx, card) | {"version": content_version(card)}
    causes = result.get("waitingOn", ())
    if former := [id for id in known_as(ctx, key)[1] if id != card.id]:
        result["formerHolders"] = short_cards(ctx, f"id IN {EACH}", [each(former)])
    if result["children"] or result["blockedBy"] or "parent" in result:
        holding_up = (
            "SELECT value FROM json_each(?) UNION SELECT id FROM links WHERE kind = 'parent' AND target = ?"
        )
        values = [card.get("parent"), each(card.members("blockedBy")), card.id]
        result["related"] = short_cards(ctx, f"id = ? OR id IN ({holding_up}) AND +{OPEN}", values)
    if "question" in causes:
        from gears_local.verbs.desk import items_json

        sql = "SELECT id FROM desk WHERE card = ? AND +type = 'ask' AND open ORDER BY at"
        result["questions"] = items_json(ctx, [id for (id,) in ctx.replica.rows(sql, card.id)])
    noted = ctx.replica.setting("cycles")
    for cycle in cycles.standing(ctx.replica.db, noted) if noted and causes else ():
        if card.id in cycle:
            result["cycle"] = [key_of(ctx, id) for id in cycle]
    return result
