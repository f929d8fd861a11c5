"""Finding a card by anything that it was ever called."""

import re

from gears_local.verbs.context import Context, by_id_prefix
from gears_schemas import ids
from gears_schemas.errors import GearsError
from gears_schemas.folds import cards
from gears_schemas.merge import Entity


def known_as(ctx: Context, key: str) -> tuple[list[str], list[str]]:
    """The cards whose key this is now, and those for which it is a provisional, former or imported one."""
    prefix, _, number = key.strip().rpartition("-")
    numbered = []
    if number.isascii() and number.isdigit() and len(number) < 18:
        sql = "SELECT card, current FROM keys JOIN cards ON id = card WHERE prefix = ? AND number = ?"
        numbered = ctx.replica.rows(sql, prefix.upper(), int(number))
    aliased = ctx.replica.rows(
        "SELECT id, 0 FROM links WHERE kind = 'alias' AND target = ?", ids.folded(key.strip())
    )
    current = [id for id, is_current in numbered if is_current]
    return current, sorted({id for id, _ in (*numbered, *aliased)} - set(current))


def find_card(ctx: Context, key: str) -> Entity:
    current, others = known_as(ctx, key)
    found = current or others or by_id_prefix(ctx, "cards", key)
    if not found:
        whole = [guess for p in ctx.scope() if known_as(ctx, guess := f"{p.prefix}-{key.lstrip('#')}")[0]]
        advice = f"Did you mean {' or '.join(whole)}?" if whole else "`gears card list` shows the open ones."
        raise GearsError("not_found", f"There is no card {key[:80]!r}. {advice}")
    if len(found) > 1:
        choices = [(id, f"{key_of(ctx, id)}: {ctx.replica.entity(id).get('title')}") for id in found]
        raise GearsError(
            "ambiguous", f"{key!r} could mean {len(found)} cards. Use one of these ids.", choices
        )
    return ctx.replica.entity(found[0])


def mentioned_cards(ctx: Context, words: str, limit: int = 20) -> list[str]:
    """The ids of the cards whose keys occur in a text or a branch name, in order."""
    prefixes = "|".join(re.escape(project.prefix) for project in ctx.projects.values())
    keys = re.finditer(rf"(?<![a-z0-9])(?:{prefixes})-[a-z0-9]{{1,17}}(?![a-z0-9])", words, re.IGNORECASE)
    found: dict[str, None] = {}
    for key in list(dict.fromkeys(match[0].upper() for match in keys))[: 50 * limit]:
        current, others = known_as(ctx, key)
        found |= dict.fromkeys(current or others)
    return list(found)[:limit]


def key_of(ctx: Context, card: str | None) -> str | None:
    """A card's key; or its id, while it has not arrived."""
    return cards.shown_key(ctx.replica.entity(card)) if card else None
