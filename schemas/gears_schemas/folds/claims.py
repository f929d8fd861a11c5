"""Claims on a card: holders ask and release, and the authority grants."""

from typing import Any

from gears_schemas.errors import Json
from gears_schemas.merge import Entity, Register, moment, text, texts, whole, written
from gears_schemas.op import Op
from gears_schemas.times import LATEST, SECOND

DEFAULT_SECONDS = 2 * 3600
LONGEST_SECONDS = 365 * 86400


def _claim(request: str, who: Json, terms: Json, until: int) -> Json:
    return {
        "request": request,
        "agent": text(who.get("agent"), ""),
        "holder": text(who.get("holder"), ""),
        "seconds": _seconds(terms),
        "until": min(until, LATEST),
    }


def _seconds(terms: Json) -> int:
    return min(whole(terms.get("seconds")), LONGEST_SECONDS) or DEFAULT_SECONDS


def request(card: Entity, op: Op, data: Json) -> None:
    """† A claim op only asks, and writes no state. Until it is answered, it lasts from its stamp."""
    if op.id not in card.extra.get("settled", ()):
        asked = _claim(op.id, op.head, data, op.stamp + _seconds(data) * SECOND)
        card.extra.setdefault("requests", {})[op.id] = asked
    if "git" in data:
        card.extra["git"] = data["git"]


def release(card: Entity, _op: Op, data: Json) -> None:
    """† A release names the requests that it ends, whatever the stamps."""
    _settle(card, texts(data.get("ends")), "ended")


def grant(card: Entity, op: Op, data: Json) -> None:
    _settle(card, texts(data.get("answers")), "answered")
    claim: Any = data.get("claim")
    if type(claim) is dict:
        claim = _claim(text(claim.get("request"), ""), claim, claim, moment(claim.get("until")))
        card.extra["lastClaim"] = claim
    card.extra["grants"] = written(grants(card), op, claim if type(claim) is dict else None)


def _settle(card: Entity, requests: list[str], how: str) -> None:
    settled = card.extra.setdefault("settled", {})
    for id in requests:
        card.extra.get("requests", {}).pop(id, None)
        if settled.get(id) != "ended":
            settled[id] = how


def grants(card: Entity) -> Register:
    found: Register = card.extra.get("grants", [])
    return found


def ended(card: Entity, claim: Json) -> bool:
    return bool(card.extra.get("settled", {}).get(claim["request"]) == "ended")


def granted(card: Entity) -> list[Json]:
    """The claims of the unreplaced grants that nobody has released, oldest first."""
    return [claim for _, _, claim in grants(card) if claim and not ended(card, claim)]


def unanswered(card: Entity) -> list[Json]:
    return list(card.extra.get("requests", {}).values())


def standing(card: Entity) -> Json | None:
    """The claim that shows, with `confirmed`. Whether it has lapsed is for the reader's clock to say."""
    held = granted(card)
    claim = held[-1] | {"confirmed": True} if held else None
    for asked in unanswered(card):
        if claim is None or claim["until"] <= asked["until"] - asked["seconds"] * SECOND:
            claim = asked | {"confirmed": False}
    return claim
