"""Why a card is not ready: the one view column that depends on other entities.

It is kept up to date as cards change, so that the ready queue is a plain index scan at any size.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from gears_local.store.database import EACH, Database, each
from gears_local.store.schema import VIEWS

BLOCKER = 1  # an open card blocks it
ANCESTOR = 2  # an ancestor is blocked, or in the backlog
CHILD = 4  # it has an open child
QUESTION = 8  # an open question is about it

_OPEN = "state NOT IN ('done', 'dropped')"
_STATE, _PARENT, _BLOCKERS = map(VIEWS["cards"].names.index, ("state", "parent", "blockers"))
_DESK_TYPE, _DESK_CARD = map(VIEWS["desk"].names.index, ("type", "card"))

_CAUSES = f"""
SELECT id, parent, state, waits,
    {BLOCKER} * (blockers IS NOT NULL AND EXISTS (
        SELECT 1 FROM json_each(c.blockers) j CROSS JOIN cards b ON b.id = j.value WHERE b.{_OPEN}))
  + {CHILD} * EXISTS (
        SELECT 1 FROM links l CROSS JOIN cards k USING (id) WHERE kind = 'parent' AND target = c.id AND k.{_OPEN})
  + {QUESTION} * EXISTS (SELECT 1 FROM desk WHERE card = c.id AND +type = 'ask' AND open)
FROM cards c WHERE id IN {EACH}"""

Rows = Mapping[str, Sequence[Sequence[Any]]]


def update(db: Database, gone: Rows, new: Rows) -> None:
    """Bring `waits` up to date after these view rows went and came. A rewritten row starts at 0."""
    before = {row[0]: row for row in gone.get("cards", ())}
    after = {row[0]: row for row in new.get("cards", ())}
    affected = {
        row[_DESK_CARD]
        for row in (*gone.get("desk", ()), *new.get("desk", ()))
        if row[_DESK_TYPE] == "ask" and row[_DESK_CARD]
    }
    if not (before or after or affected):
        return
    moved = [
        id for id in before.keys() | after.keys() if _standing(before.get(id)) != _standing(after.get(id))
    ]
    for id in moved:
        affected.update(rows[id][_PARENT] for rows in (before, after) if id in rows and rows[id][_PARENT])
    affected.update(id for id, row in after.items() if row[_PARENT] or row[_BLOCKERS])
    sql = """SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM desk WHERE card = value)
              OR EXISTS (SELECT 1 FROM links WHERE kind = 'parent' AND target = value)"""
    affected.update(id for (id,) in db.rows(sql, each(after)))
    # What a card's state, parent and blockers decide reaches the cards that it blocks, and all below those.
    sql = f"""WITH RECURSIVE reached (id) AS (
                  SELECT id FROM links WHERE kind IN ('blocker', 'parent') AND target IN {EACH}
                  UNION SELECT links.id FROM reached JOIN links ON kind = 'parent' AND target = reached.id)
              SELECT id FROM reached"""
    if moved:
        affected.update(id for (id,) in db.rows(sql, each(moved)))
    if affected:
        db.run_many("UPDATE cards SET waits = ? WHERE id = ?", differences(db, affected))


def _standing(row: Sequence[Any] | None) -> tuple[Any, ...] | None:
    return (row[_STATE], row[_PARENT], row[_BLOCKERS]) if row else None


def differences(db: Database, cards: Collection[str]) -> list[tuple[int, str]]:
    """The right value and the id of each of these cards whose stored value is wrong.

    The stored value of any other card is taken as right, so the depth of a tree costs nothing.
    """
    known = {row[0]: row for row in db.rows(_CAUSES, each(cards))}
    parents = {row[1] for row in known.values() if row[1] and row[1] not in known}
    above = db.rows(_CAUSES, each(parents)) if parents else []

    # Spreading down from each holder, once a card, is linear and ends even if a merge made a cycle.
    children: dict[str, list[str]] = {}
    for id, parent, *_ in known.values():
        children.setdefault(parent, []).append(id)
    holders = [
        id
        for id, _, state, stored, causes in (*known.values(), *above)
        if state == "backlog"
        or (causes & BLOCKER and state not in ("done", "dropped"))
        or (stored & ANCESTOR and id in parents)
    ]
    held = set()
    while holders:
        for child in children.pop(holders.pop(), ()):
            held.add(child)
            holders.append(child)
    right = ((known[id][4] | ANCESTOR * (id in held), id) for id in cards if id in known)
    return [(waits, id) for waits, id in right if waits != known[id][3]]
