"""Claiming a card, and letting it go."""

from gears_local.verbs.authority import op_for, settle
from gears_local.verbs.card_keys import find_card
from gears_local.verbs.card_reading import card_json
from gears_local.verbs.context import Context
from gears_schemas import authority, times
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import cards, claims
from gears_schemas.merge import Entity


def claim_card(
    ctx: Context,
    *,
    key: str | None = None,
    label: list[str] | str | None = None,
    parent: str | None = None,
    for_: str = "2h",
    steal: bool = False,
    wait: float = 0,
) -> Json:
    """Ask for that card, or the first ready one. The door does the waiting: for the server, or for a card."""
    seconds = times.parse_duration(for_)
    if for_.strip().isdigit() and 0 < seconds < 60:  # more likely meant as hours or minutes
        problem = ("for", "needs a unit")
        raise GearsError("invalid_input", f"Say {seconds}h, {seconds}m or {seconds}s.", [problem])
    if not 0 < seconds <= claims.LONGEST_SECONDS:
        raise GearsError(
            "invalid_input", "A claim lasts from one second to one year.", [("for", "is out of range")]
        )
    card = find_card(ctx, key) if key else _first_ready(ctx, label, parent)
    name, state = cards.shown_key(card), cards.state_of(card)
    if state not in cards.OPEN_STATES:
        raise GearsError("closed", f"{name} is {state}. To work on it again: `gears card move {name} todo`.")
    if (held := live_claim(ctx, card)) and not steal:
        raise already_claimed(ctx, card, held)
    if held:
        end_claims(ctx, card, f"{ctx.label(ctx.agent)} took it over")
    else:  # or the authority would grant those first
        _end(ctx, card, claims.unanswered(card), "it lapsed")
    if state != "todo":
        ctx.edit("card.edit", card, {"state": "todo"})
    request = ctx.write("card.claim", card.id, {"seconds": seconds} | git_position(ctx))
    if ctx.is_authority:
        settle(ctx.writer)
    result = card_json(ctx, card)
    if "claim" in result:
        result["claim"]["id"] = request.id
    return result


def _first_ready(ctx: Context, label: list[str] | str | None, parent: str | None) -> Entity:
    from gears_local.verbs.card_lists import (  # late, since every write of a card imports this
        Selection,
        as_list,
    )

    def among(states: list[str], waiting: bool | None = None) -> Selection:
        return Selection(ctx, states, waiting=waiting).narrowed(as_list(label), parent)

    for found in among(["todo"], False).where("coalesce(assignee, ?) = ?", ctx.agent, ctx.agent).page(1):
        return ctx.replica.entity(found["id"])
    # The counts tell an agent that drains a queue whether to wait or to stop.
    rest = {
        "assigned to others": among(["todo"], False),
        "waiting on a card or question": among(["todo"], True),
        "being worked on": among(["doing"]),
        "in review": among(["review"]),
        "in the backlog": among(["backlog"]),
    }
    counts = ", ".join(f"{total:,} {what}" for what, some in rest.items() if (total := some.total()))
    why = f"Open cards: {counts}. `gears card list` shows them." if counts else "No open card is left."
    raise GearsError("none_ready", f"No card is ready for you. {why}")


def claim_outcome(ctx: Context, card_id: str, request: str) -> Json:
    """The card, if this request stands or is unanswered; otherwise the authority's answer, as a refusal."""
    card = ctx.replica.entity(card_id)
    held = live_claim(ctx, card)
    if held and held["request"] == request:
        result = card_json(ctx, card)
        result["claim"]["id"] = request
        return result
    if held:
        raise already_claimed(ctx, card, held)
    raise GearsError("claimed", f"{cards.shown_key(card)} was taken and moved on first. Claim another card.")


def withdraw(ctx: Context, card_id: str, request: str) -> None:
    """End a request whose refusal the caller has heard, so that it is not granted later or told again."""
    if request in ctx.replica.entity(card_id).extra.get("requests", ()):
        ctx.write("card.release", card_id, {"ends": [request]})
    ctx.write("desk.edit", authority.lost_claim_id(request), {"closed": "told"})


def release_card(ctx: Context, *, key: str) -> Json:
    card = find_card(ctx, key)
    name, held = cards.shown_key(card), live_claim(ctx, card)
    if held is None:
        raise GearsError("not_claimed", f"Nobody holds {name}, so there is nothing to release.")
    if held["agent"] != ctx.agent:
        who = ctx.label(held["agent"])
        raise GearsError(
            "claimed", f"Only {who} can release {name}. To take it: `gears card claim {name} --steal`."
        )
    end_claims(ctx, card, "another session of yours released it", ctx.agent)
    return card_json(ctx, card)


def live_claim(ctx: Context, card: Entity) -> Json | None:
    claim = claims.standing(card)
    return (
        claim
        if claim and claim["until"] > ctx.now and cards.state_of(card) in cards.CLAIMABLE_STATES
        else None
    )


def already_claimed(ctx: Context, card: Entity, held: Json) -> GearsError:
    name, until = cards.shown_key(card), f"{times.iso(held['until'])[:16]}Z"
    if held["holder"] == ctx.holder:
        return GearsError(
            "claimed",
            f"{name} is held by {ctx.label(ctx.agent)}, which is you, until {until}. Go on with it.",
        )
    return GearsError(
        "claimed",
        f"{name} is held by {holder_text(ctx, held)} until {until}. "
        f"Claim another card, or take this one with `gears card claim {name} --steal`.",
    )


def holder_text(ctx: Context, held: Json) -> str:
    return f"{ctx.label(held['agent'])}{', in another session,' if held['agent'] == ctx.agent else ''}"


def end_claims(ctx: Context, card: Entity, why: str, of_agent: str | None = None) -> None:
    """Release the claims known here, and tell each holder but the caller."""
    known = {claim["request"]: claim for claim in (*claims.granted(card), *claims.unanswered(card))}
    _end(ctx, card, [claim for claim in known.values() if of_agent in (None, claim["agent"])], why)


def _end(ctx: Context, card: Entity, ending: list[Json], why: str) -> None:
    if ending:
        ctx.write("card.release", card.id, {"ends": [claim["request"] for claim in ending]})
    for claim in ending:
        if claim["holder"] != ctx.holder:
            ctx.writer.store([op_for(ctx.writer, authority.lost_claim(card, claim, why))])


def git_position(ctx: Context) -> Json:
    if "git" not in ctx.memo:
        ctx.memo["git"] = ctx.caller.device.git_position() if ctx.caller.device else None
    return {"git": ctx.memo["git"]} if ctx.memo["git"] else {}
