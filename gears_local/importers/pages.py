"""The record as Markdown pages that read well on their own."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from gears_local.render.record_text import HANDOFF_PARTS, OUTSIDE, minute, spelled_out, story_sentence
from gears_schemas.errors import Json
from gears_schemas.folds.cards import STATES


def link(label: str, path: str) -> str:
    return f"[{_plain(label)}]({quote(path)})"


def _plain(value: Any) -> str:
    """One line, in which nothing is markup."""
    return re.sub(r"([\\`*\[\]<>|]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(spelled_out(value).split()))


def _page(*parts: Any) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def _bullet(text: str, mark: str = "-") -> str:
    return f"{mark} " + text.strip().replace("\n", "\n  ")


def _quoted(text: str) -> str:
    """In a quotation, an open code fence or a heading of the writer's cannot spill into the page."""
    return "\n".join(f"> {line}".rstrip() for line in text.strip().split("\n"))


def _thread(notes: list[Json]) -> Iterator[str]:
    for note in notes:
        yield f"**{_plain(note.get('agent', '?'))}**, {minute(note['at'])}:\n\n{_quoted(note['text'])}"


def _value(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(_bullet(_value(item)) for item in value)
    if isinstance(value, dict):
        shown = {_plain(name): _value(inner) for name, inner in value.items() if inner != ""}
        return "\n".join(
            _bullet(f"{name}:\n\n{text}\n" if "\n" in text or text[:2] == "- " else f"{name}: {text}")
            for name, text in shown.items()
        )
    return spelled_out(value)


def card_page(card: Json, card_files: Mapping[str, str]) -> str:
    """`card_files` gives the file beside this one for each key."""

    def cards(keys: Iterable[str]) -> str:
        return ", ".join(link(key, card_files[key]) if key in card_files else _plain(key) for key in keys)

    facts = {
        "State": card["state"],
        "Type": _plain(card["type"]),
        "Priority": str(card["priority"]),
        "Created": f"{minute(card['at'])} by {_plain(card.get('agent', '?'))}",
        "Claimed by": _plain(card.get("claim", {}).get("agent", "")),
        "Assignee": _plain(card.get("assignee", "")),
        "Labels": _plain(", ".join(card["labels"])),
        "Parent": cards([card["parent"]] if "parent" in card else []),
        "Children": cards(card["children"]),
        "Blocked by": cards(card["blockedBy"]),
        "Artifacts": _plain(", ".join(card["artifacts"])),
        "External": _plain(card.get("external", "")),
        "Also known as": _plain(", ".join(card["aliases"])),
    }
    data = dict(card["cardData"])
    story, criteria = data.pop("story"), data.pop("acceptance")
    del data["source"]
    sections = {
        "Story": story_sentence(story).replace("\n  | ", "\n") if isinstance(story, dict) else _value(story),
        "Description": card.get("description"),
        "Acceptance criteria": "\n".join(
            _bullet(c["text"], "- [x]" if c["done"] else "- [ ]") for c in criteria
        ),
        **{f"{name[:1].upper()}{name[1:]} ": _value(value) for name, value in data.items()},
        "Clashes": _value({clash["field"]: clash["values"] for clash in card["clashes"]}),
        "Comments": "\n\n".join(_thread(card["comments"])),
    }
    return _page(
        f"# {_plain(card['key'])}: {_plain(card['title'])}",
        "\n".join(f"- **{name}:** {value}" for name, value in facts.items() if value),
        *(f"## {_plain(heading)}\n\n{text}" for heading, text in sections.items() if text),
    )


def desk_page(items: list[Json]) -> str:
    parts = ["# Desk"]
    for item in items:
        to = f" to {_plain(item['to'])}" if "to" in item else ""
        about = f" on {_plain(item['card'])}" if "card" in item else ""
        standing = "open" if item["open"] else f"closed: {_plain(item.get('closed', 'read'))}"
        parts += [
            f"## {_plain(item['type'])} from {_plain(item.get('from', '?'))}{to}{about}",
            f"{minute(item['at'])}, {standing}" + (f" {_plain(OUTSIDE)}" if item.get("outside") else ""),
            _quoted(item["text"]) if item.get("text") else "",
            *(f"{name.capitalize()}:\n\n{_quoted(item[name])}" for name in HANDOFF_PARTS if item.get(name)),
            *_thread(item["thread"]),
        ]
    return _page(*parts)


def index_page(title: str, cards: list[tuple[Json, str]], lists: Mapping[str, list[str]]) -> str:
    """`cards` are (card, path). `lists` are further sections, each of links."""
    board = {
        f"Cards: {state}": [
            f"{link(card['key'], path)} {_plain(card['title'])}"
            for card, path in cards
            if card["state"] == state
        ]
        for state in (*STATES[2:4], STATES[1], STATES[0], *STATES[4:])
    }
    sections = {heading: rows for heading, rows in (dict(lists) | board).items() if rows}
    return _page(
        f"# {_plain(title)}",
        "An export of a Gears record. Times are in UTC, except in the log, which keeps each project's zone.",
        *(
            f"## {heading} ({len(rows)})\n\n" + "\n".join(map(_bullet, rows))
            for heading, rows in sections.items()
        ),
    )
