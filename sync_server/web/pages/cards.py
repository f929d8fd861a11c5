"""The board, the list of cards, one card, and the form for a new one."""

from typing import Any

from gears_schemas.card_input import CLEARABLE, LIST_SECTIONS
from gears_schemas.errors import Json
from gears_schemas.folds.cards import TYPES
from sync_server.web import card_form
from sync_server.web.pages import graph
from sync_server.web.visit import PAGE, Visit

_COLUMN = 25  # cards
_LABELS = 1000  # in the menu; any other works in the address
_FILTERS = ("type", "label", "assignee", "parent")
_UNTOLD = ("card.note", "card.key", "card.grant")  # comments are shown whole, and the rest is bookkeeping


def _filtered(visit: Visit) -> tuple[Json, Json]:
    """The filters as a verb's input, and what the bar of filters shows."""
    chosen = {name: visit.query(name) for name in _FILTERS}
    labels = visit.call("list_labels", limit=_LABELS)["labels"]
    return chosen, {"labels": labels, "agents": visit.agent_labels(), "is_filtered": any(chosen.values())}


def board(visit: Visit) -> Json:
    chosen, bar = _filtered(visit)
    return bar | visit.scoped("get_board", limit=_COLUMN, **chosen)


def cards(visit: Visit) -> Json:
    chosen, bar = _filtered(visit)
    state = visit.query("state")
    chosen |= {state: True} if state in ("ready", "blocked", "all") else {"state": state}
    return bar | {"found": visit.paged("list_cards", **chosen)}


def new_card(visit: Visit) -> Json:
    promoted = visit.query("from")
    return {
        "item": visit.call("peek_desk", id=promoted) if promoted else None,
        "agents": visit.agent_labels(),
        "sections": {card_type: card_form.section_fields(visit, card_type) for card_type in TYPES},
    }


def card(visit: Visit, key: str) -> Json:
    found = visit.call("read_card", key=key)
    id = found["id"]
    return {
        "card": found,
        "agents": visit.agent_labels(),
        "children": visit.call("list_cards", parent=id, all=True, limit=PAGE) if found["children"] else None,
        "open_children": found["children"] and visit.call("list_cards", parent=id, limit=1)["total"],
        "desk": visit.call("list_card_desk", key=id),
        "graph": graph.laid_out(visit.call("get_dependencies", key=id)),
        "activity": _activity(visit, found),
        "clashes": [
            (clash["field"], [(value, _keeping(found, clash["field"], value)) for value in clash["values"]])
            for clash in found["clashes"]
        ],
    }


def _activity(visit: Visit, card: Json) -> Json:
    """Comments, changes and log entries as one list. A page is counted back from the latest."""
    reach = visit.offset + PAGE
    history = visit.call("read_history", ref=card["id"], limit=reach + len(card["comments"]) + PAGE)
    log = visit.call("read_session", card=card["id"], limit=reach)
    # An imported card was made before its op was.
    changes = [
        one | {"at": card["at"]} if one["action"] == "card.create" else one
        for one in history["events"]
        if one["action"] not in _UNTOLD
    ]
    events = sorted([*card["comments"], *changes, *log["entries"]], key=lambda one: one["at"])
    total = len(events) + history["omitted"] + log["omitted"]
    return {"events": events[::-1][visit.offset : reach][::-1], "total": total}


def _keeping(card: Json, field: str, value: Any) -> Json | None:
    """The input of `update_card` that writes this side of a clash again, where there is one."""
    if field in ("title", "type", "state", "priority", "source", *CLEARABLE):
        return {field: value}
    _, section, item, *tick = [*field.split("."), "", ""]
    if section not in LIST_SECTIONS:
        return {"set": {field: value}} if section else None
    criteria = [criterion["id"] for criterion in card["cardData"]["acceptance"]]
    if section != "acceptance" or item not in criteria:
        return None
    number = criteria.index(item) + 1
    if tick[0]:
        return {"tick" if value else "untick": [number]}
    return {"cardData": {section: [{"id": item, "text": value}]}} if value else {"removeAccept": [number]}
