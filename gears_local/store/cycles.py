"""Cards that wait for each other. A link that closes a cycle is refused, but a merge can still make one."""

from collections.abc import Iterator

import orjson

from gears_local.store.database import Database
from gears_schemas.op import Op

Step = tuple[str, bool]  # a card, and whether this is its end (else its start)


def _needs(db: Database, step: Step) -> Iterator[Step]:
    """To start, a card needs its blockers ended and its parent started. To end, it needs its children ended."""
    card, end = step
    if end:
        yield card, False
        for (child,) in db.rows("SELECT id FROM links WHERE kind = 'parent' AND target = ?", card):
            yield child, True
        return
    sql = "SELECT parent, blockers FROM cards WHERE id = ? AND state NOT IN ('done', 'dropped')"
    for parent, blockers in db.rows(sql, card):
        if parent:
            yield parent, False
        for blocker in orjson.loads(blockers or "[]"):
            yield blocker, True


def through(db: Database, card: str) -> list[str]:
    """The cards of a cycle that this one is in, beginning with it; or none."""
    sql = """SELECT 1 FROM links WHERE kind IN ('blocker', 'parent') AND target = ?1
             UNION ALL SELECT 1 FROM cards WHERE id = ?1 AND parent IS NOT NULL LIMIT 1"""
    if not db.value(sql, card):  # nothing waits for it, however long the chain that it waits for
        return []
    for origin in ((card, False), (card, True)):
        came_from: dict[Step, Step] = {}
        frontier = [origin]
        while frontier and origin not in came_from:
            step = frontier.pop()
            for needed in _needs(db, step):
                if needed not in came_from:
                    came_from[needed] = step
                    frontier.append(needed)
        if origin in came_from:
            path = [came_from[origin]]
            while path[-1] != origin:
                path.append(came_from[path[-1]])
            return list(dict.fromkeys(id for id, _ in reversed(path)))
    return []


def relinked_by(ops: list[Op]) -> set[str]:
    """The cards that these ops link anew. A create links only to older cards, unless it was imported."""
    return {
        op.entity
        for op in ops
        if (op.kind == "card.edit" or (op.kind == "card.create" and "version" in (op.data or ())))
        and any(f == "parent" or f.startswith("blockedBy/") for f in op.data or ())
    }


def with_those_through(db: Database, cards: set[str], noted: str | None) -> str:
    """The note of cards to report as in a cycle, with any of these that are."""
    return " ".join(sorted({*(noted or "").split(), *_in_cycles(db, cards)}))


def _in_cycles(db: Database, cards: set[str]) -> Iterator[str]:
    """One walk marks all that leads to no cycle, so a long chain of new links is not walked once for each."""
    clear: set[Step] = set()
    for card in cards:
        path = {(card, True): _needs(db, (card, True))}
        while path:
            step = next(reversed(path))
            needed = next(path[step], None)
            if needed is None:
                clear.add(path.popitem()[0])
            elif needed in path:
                yield needed[0]
            elif needed not in clear:
                path[needed] = _needs(db, needed)


def standing(db: Database, noted: str | None) -> list[list[str]]:
    """The noted cycles that still stand, each once."""
    found = {frozenset(cycle): cycle for card in (noted or "").split() if (cycle := through(db, card))}
    return list(found.values())
