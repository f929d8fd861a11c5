"""The two things that need one decider: card numbers and claims.

The server decides at the end of each pushed page. A workspace that has never had one decides for itself.
Either way the decisions go into the log as ordinary ops.
"""

from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import NamedTuple

from gears_schemas import ids
from gears_schemas.errors import Json
from gears_schemas.folds import cards, claims
from gears_schemas.folds.cards import Key
from gears_schemas.merge import Entity, text
from gears_schemas.times import MINUTE, SECOND

DECISIONS = ("card.key", "card.grant")
RENEWAL = 10 * MINUTE


class Held(NamedTuple):
    """What a card held at the authority before the ops that are now being decided."""

    key: Key | None = None
    request: str | None = None


_NOTHING = Held()


def held_by(card: Entity) -> Held:
    if not card.extra:
        return _NOTHING
    keys, granted = cards.keys(card), claims.granted(card)
    return Held(keys[-1] if keys else None, granted[-1]["request"] if granted else None)


class Decision(NamedTuple):
    """An op for the authority to write."""

    kind: str
    entity: str
    data: Json
    replaces: list[str]
    agent: str = ids.GEARS


def decide_keys(
    touched: list[tuple[Entity, Held]],
    prefix_of: Callable[[str], str | None],
    highest: Callable[[str], int],
    holders: Callable[[Key], Collection[str]],
) -> Iterator[Decision]:
    """Leave each touched card with one key that no other card has.

    `highest` is the highest number of a prefix in any key op, and `holders` are the cards that show a key.
    Neither needs to know of the touched cards.
    """
    in_page = {card.id for card, _ in touched}
    # † The card that held a key here keeps it.
    taken = {held.key: card.id for card, held in touched if held.key and held.key in cards.keys(card)}
    highest = cache(highest)
    numbers: dict[str, int] = {}
    for card, _ in touched:
        for prefix, number in cards.every_key(card):
            numbers[prefix] = max(numbers.get(prefix) or highest(prefix), number)

    def is_free(key: Key) -> bool:
        return key not in taken and (
            key[1] > highest(key[0]) or all(holder in in_page for holder in holders(key))
        )

    for card, held in touched:
        offered = cards.keys(card)
        if (not offered and card.created is None) or (
            held.key and offered == [held.key] and taken[held.key] == card.id
        ):
            continue
        kept = held.key if held.key and taken.get(held.key) == card.id else None
        key = kept or next(filter(is_free, reversed(offered)), None)
        if key is None:
            guess = offered[-1][0] if offered else text(card.base.get("provisional"), "").rpartition("-")[0]
            prefix = (prefix_of(card.born("project") or "") or guess or "CARD").upper()
            numbers[prefix] = (numbers.get(prefix) or highest(prefix)) + 1
            key = prefix, numbers[prefix]
        taken[key] = card.id
        # A key that was changed before a restore can come back without its notice. Told twice, it shows once.
        former = set(offered if key == held.key else cards.every_key(card)) - {key}
        author = card.born("agent") or card.extra.get("author") or ids.USER
        if set(offered) != {key}:
            replaced = [write[0] for write in card.extra.get("keys", ())]
            yield Decision("card.key", card.id, {"prefix": key[0], "number": key[1]}, replaced, author)
        for lost in sorted(former):
            old, new = cards.key_text(lost), cards.key_text(key)
            message = f"Your card {old} is now {new}: two records met, and each key can name only one card."
            yield _notice(ids.derived(ids.DESK, "rekeyed", card.id, old), author, card, message)


def decide_claim(card: Entity, held: Held, now: int, writers: Collection[str]) -> Iterator[Decision]:
    """Leave the card with one grant, and no request unanswered. `writers` are the holders that just wrote."""
    if "requests" not in card.extra and "grants" not in card.extra:
        return
    grants, granted, asked = claims.grants(card), claims.granted(card), claims.unanswered(card)
    if card.created is None or not (granted or asked or len(grants) > 1):
        return
    state = cards.state_of(card)
    winner = None
    if state in cards.CLAIMABLE_STATES:
        # † Of two grants, the live claim that was held here stands.
        live = [claim for claim in granted if claim["until"] > now]
        winner = max(live, key=lambda claim: (claim["request"] == held.request, claim["until"]), default=None)
        if winner:
            winner = winner | {
                "until": claim_end(winner["until"], winner["seconds"], now, winner["holder"] in writers)
            }
        elif asked:
            winner = asked[0] | {"until": now + asked[0]["seconds"] * SECOND}
    if not asked and len(grants) == 1 and grants[0][2] == winner:
        return
    answers = [claim["request"] for claim in asked]
    yield Decision(
        "card.grant", card.id, {"claim": winner, "answers": answers}, [write[0] for write in grants]
    )
    for request, claim in {claim["request"]: claim for claim in (*granted, *asked)}.items():
        if winner and winner["request"] == request:
            continue
        if state not in cards.CLAIMABLE_STATES:
            why = f"the card was moved to {state}"
        elif request not in answers and claim["until"] <= now:
            why = "it lapsed"
        else:
            why = "another claim came first"
        yield lost_claim(card, claim, why)


def claim_end(until: int, seconds: int, now: int, renew: bool) -> int:
    """† By this clock, never from a stamp. An inherited `until` is cut to the claim's length from now."""
    length = seconds * SECOND
    if renew and now + length - until >= min(RENEWAL, length // 4):
        return now + length
    return min(until, now + length)


def lost_claim_id(request: str) -> str:
    return ids.derived(ids.DESK, "lost", request)


def lost_claim(card: Entity, claim: Json, why: str) -> Decision:
    message = f"A claim of yours on this card has ended: {why}. Read the card to see who holds it now."
    return _notice(lost_claim_id(claim["request"]), claim["agent"], card, message)


def _notice(id: str, to: str, card: Entity, message: str) -> Decision:
    return Decision("desk.create", id, {"type": "info", "to": to, "card": card.id, "text": message}, [])
