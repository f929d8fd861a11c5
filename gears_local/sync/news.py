"""What a sync brought that its user must act on."""

from gears_local.verbs.context import Context, present
from gears_schemas import ids
from gears_schemas.errors import Json

_MOST = 20  # of each; `gears status` has the rest


def news_since(ctx: Context, after: int) -> Json:
    """Clashes, and what the authority told this agent: a lost claim or a changed key. `after` is an op's number."""
    is_new = "EXISTS (SELECT 1 FROM ops WHERE entity = {}.id AND n > ?)"
    clashing = f"SELECT key FROM cards WHERE clashes > 0 AND {is_new.format('cards')} LIMIT {_MOST}"
    told = f"""SELECT desk.id, key FROM desk_open CROSS JOIN desk USING (id) JOIN cards ON cards.id = card
               WHERE agent = ? AND sender = ? AND {is_new.format("desk")} LIMIT {_MOST}"""
    return present(
        newClashes=[key for (key,) in ctx.replica.rows(clashing, after)] or None,
        notices=[
            {"id": id, "card": key, "text": ctx.replica.entity(id).get("text")}
            for id, key in ctx.replica.rows(told, ctx.agent, ids.GEARS, after)
        ]
        or None,
    )
