"""A month in the life of a small shop, written through the verbs, for `gears demo --web` to show."""

import random
from contextlib import closing
from pathlib import Path
from typing import Any

from gears_local.store.replica import Replica
from gears_local.verbs.context import Caller
from gears_local.verbs.record import Record
from gears_local.verbs.writer import World
from gears_local.workspace.place import find_place
from gears_schemas.errors import Json
from gears_schemas.times import MINUTE

CLAUDE, CODEX, GEMINI = "claude-laptop", "codex-desktop", "gemini-ci"
RELEASE_PLAN = "free--release-plan.md"

_PLAN = """# Release plan

Checkout ships on Friday, behind the `new_checkout` flag.

## Order
1. Migrate the orders table.
2. Turn the flag on for 5% of visitors.
3. Watch failed payments for a day, then go to everyone.

## Rolling back
Turn the flag off. The migration only adds columns, so it stays.
"""
_DECISION = """# Keep baskets in PostgreSQL

## Context
Baskets live in the session cookie, which breaks at 4 KB and is lost between devices.

## Options considered
| Option | Survives a restart | New service |
| --- | --- | --- |
| A larger cookie | yes | no |
| Redis | with AOF | yes |
| PostgreSQL | yes | no |

## Decision
One `baskets` row for each visitor, merged into the account's at sign-in.

## Consequences
- One more query on each page, by primary key.
- Abandoned baskets need a nightly purge.
"""
_EARLIER_WORK = {
    "story": (
        "Product page with variants; Basket that survives a reload; Sign in by email link; Order history; "
        "Filter the catalogue by size; Stock badge on listings; Related products; Wish list; Size guide; "
        "Shipping rates by country; Order confirmation email; Sort by price; Recently viewed; Image zoom"
    ),
    "defect": (
        "Basket count is stale after sign-in; Search drops accented letters; Thumbnails shift the layout; "
        "Sale price shows after it ends; Back button empties the filters; Footer covers the pay button"
    ),
    "chore": "Pin the base image; Cache dependencies in CI; Index orders by customer; Rotate the mail key",
    "spike": "Compare payment providers; Measure image formats",
}
# Title, state, type, priority, labels, who it is for, what they want, and why.
_CARDS = (
    ("Payment webhook endpoint", "done", "story", 1, "payments", "shop owner", "paid orders marked", "they ship"),
    ("Idempotency keys for orders", "review", "story", 0, "payments api", "shopper", "one charge", "a retry is safe"),
    ("Pay by card at checkout", "todo", "story", 0, "payments", "shopper", "to pay by card", "I can finish my order"),
    ("Email a receipt after payment", "todo", "story", 2, "email", "shopper", "a receipt", "I can claim it back"),
    ("Refund from the order page", "backlog", "story", 2, "payments", "shop owner", "to refund", "returns are quick"),
    ("VAT is rounded per line, not per order", "review", "defect", 1, "tax", "shopper", "exact totals", "I trust them"),
    ("Guest checkout", "todo", "story", 1, "checkout", "new visitor", "to buy with no account", "I am not put off"),
    ("Search times out on long queries", "todo", "defect", 1, "search", "shopper", "any search to answer", "I stay"),
    ("Remember the address", "todo", "story", 2, "checkout", "shopper", "my address filled in", "I type less"),
    ("Discount codes", "todo", "story", 2, "checkout", "shop owner", "codes that expire", "I can run a sale"),
    ("Upgrade to PostgreSQL 17", "todo", "chore", 3, "infra", "developer", "a current database", "it gets fixes"),
    ("Keyboard focus in the basket drawer", "review", "defect", 2, "a11y", "keyboard user", "focus kept", "I can pay"),
    ("Gift cards", "backlog", "story", 3, "checkout", "shopper", "to give a gift card", "friends can choose"),
    ("Try a CDN for the catalogue", "backlog", "spike", 3, "infra", "shopper", "speed", "I browse"),
    ("Prices in other currencies", "backlog", "story", 4, "", "shopper abroad", "my own currency", "I know the cost"),
)  # fmt: skip
_CRITERIA = [
    "It works from end to end on staging",
    "A test covers the failing case",
    "The change is in the docs",
]
# Hours ago, agent, kind, the card's place above, and the text.
_NIGHT = (
    (15.0, CODEX, "done", 0, "Webhook endpoint checks signatures and ignores repeats"),
    (12.5, CLAUDE, "decision", 1, "Keys live in `orders.request_key` with a unique index, so no new table"),
    (11.0, GEMINI, "problem", 7, "Nightly load test: search p99 is 4.2 s once a query passes 12 words"),
    (9.5, CODEX, "done", 5, "VAT is now summed before rounding; 14 fixtures changed by one cent"),
    (8.0, CLAUDE, "problem", 1, "Two tabs could still race. Fixed with `ON CONFLICT DO NOTHING`"),
    (6.5, CLAUDE, "done", 1, "Idempotency keys are ready for review, with a test of 50 parallel retries"),
    (5.0, GEMINI, "done", 11, "Focus stays in the drawer and returns to the basket button"),
    (2.5, CODEX, "next", 6, "Guest checkout: the form is done. Start at `orders/guest.py`"),
    (0.4, CLAUDE, "next", 2, "Card form works against the sandbox. 3-D Secure is next"),
)


class _Past:
    """Calls verbs as any agent, with the clock turned back."""

    def __init__(self, replica: Replica) -> None:
        self._now = self._then = World().clock()
        self._record = Record(replica, World(lambda: self._then))

    def __call__(self, hours_ago: float, agent: str, verb: str, /, **given: Any) -> Json:
        self._then = self._now - int(hours_ago * 60 * MINUTE)
        platform, _, host = agent.partition("-")
        source = "user" if agent == "user" else "agent"
        caller = Caller(agent, "demo", "shop", "shop", platform, host, source)
        return self._record.call(caller, verb, given)


def furnish(folder: Path) -> str:
    """Fill the new project `shop` in this folder. Gives the key of a card that nobody is working on."""
    place = find_place(folder)
    assert place
    with closing(Replica(place.database)) as replica:
        at = _Past(replica)
        _earlier_weeks(at)
        keys = _open_cards(at)
        _last_days(at, keys)
    return keys[8]


def _last_days(at: _Past, keys: list[str]) -> None:
    at(200, CLAUDE, "save_artifact", name="adr--baskets-in-postgresql.md", body=_DECISION)
    at(
        90,
        CODEX,
        "save_artifact",
        name="idea--one-tap-reorder.md",
        body="# Reorder in one tap\nFrom the receipt.\n",
    )
    at(
        70,
        CLAUDE,
        "save_artifact",
        name=RELEASE_PLAN,
        body=_PLAN.replace("5%", "half").partition("\n## Roll")[0],
    )
    at(30, CLAUDE, "save_artifact", name=RELEASE_PLAN, body=_PLAN)
    for hours, agent, kind, card, text in _NIGHT:
        at(hours, agent, "add_session_entry", kind=kind, text=text, card=keys[card])
    at(20, "user", "comment_card", key=keys[2], text="Use the hosted fields, so card numbers never reach us.")
    at(7, CLAUDE, "update_card", key=keys[1], tick=[1, 2, 3])
    at(3, CLAUDE, "update_card", key=keys[2], tick=[1], artifacts=["adr--baskets-in-postgresql.md"])
    at(
        1,
        CLAUDE,
        "comment_card",
        key=keys[2],
        text=f"Built on the branch of {keys[1]}, so that merges first.",
    )
    _desk(at, keys)
    at(0, CLAUDE, "add_agent", label=CLAUDE, platform="claude", host="laptop")
    for agent, card in ((CLAUDE, 2), (CODEX, 6), (GEMINI, 7)):
        at(0.3, agent, "claim_card", key=keys[card])


def _earlier_weeks(at: _Past) -> None:
    chance = random.Random(7)
    for kind, titles in _EARLIER_WORK.items():
        for title in titles.split("; "):
            agent, done = (
                chance.choice((CLAUDE, CLAUDE, CODEX, CODEX, GEMINI)),
                chance.triangular(26, 690, 100),
            )
            story = "As a shopper, I want a shop that is easy to use, so that I come back"
            key = at(done + 30, agent, "create_card", title=title, type=kind, story=story, accept=_CRITERIA)[
                "key"
            ]
            at(done + 1, agent, "update_card", key=key, tick=[1, 2, 3])
            at(done, agent, "move_card", key=key, state="done")
            at(done, agent, "add_session_entry", kind="done", text=f"Finished: {title}", card=key)


def _open_cards(at: _Past) -> list[str]:
    keys: list[str] = []
    blockers = {1: [0], 2: [0, 1], 3: [2], 4: [2]}
    for place, (title, state, kind, priority, labels, who, want, why) in enumerate(_CARDS):
        agent = (CODEX, CLAUDE, GEMINI)[place % 3 if kind != "story" else place % 2]
        fields = {
            "title": title,
            "type": kind,
            "priority": priority,
            "labels": labels.split(),
            "accept": _CRITERIA,
        }
        fields["story"] = f"As a {who}, I want {want}, so that {why}"
        fields["blockedBy"] = [keys[other] for other in blockers.get(place, ())]
        is_moved = state in ("review", "done")
        keys.append(
            at(96 - 4 * place, agent, "create_card", **fields, state="todo" if is_moved else state)["key"]
        )
        for hours, logger, *_ in [entry for entry in _NIGHT if is_moved and entry[2:4] == ("done", place)]:
            at(hours, logger, "update_card", key=keys[-1], state=state, assignee=logger)
    return keys


def _desk(at: _Past, keys: list[str]) -> None:
    question = "Should a declined card keep the stock reserved? I suggest **15 minutes**, then release it."
    at(1.2, CLAUDE, "send_desk", type="ask", to="user", card=keys[2], text=question)
    question = "Can discount codes be combined with sale prices, or does the larger reduction win?"
    at(4, CODEX, "send_desk", type="ask", to="user", card=keys[9], text=question)
    at(10, GEMINI, "send_desk", type="info", to="user", text="The staging certificate ends in nine days.")
    at(26, "user", "send_desk", type="work", text="The order page is slow on my phone. Find out why.")
    at(13, GEMINI, "send_desk", type="event", text="CI failed on main: `test_search_paging` timed out")
    handoff = {
        "tried": "Reusing the account form with the password left out",
        "result": "Its validation assumes a user row, so guests have a form of their own",
        "next": "Create the order from `orders/guest.py`, then link it if they sign up",
    }
    at(2.4, CODEX, "send_desk", type="handoff", card=keys[6], **handoff)
