"""Tables and colour, for a person at a terminal.

Every cell is a `Text`, so nothing that users wrote is read as markup.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gears_local.render import record_text as text
from gears_local.render import results
from gears_local.render.record_text import block, inline
from gears_schemas.errors import Json

_COLOURS = {
    "backlog": "dim",
    "todo": "blue",
    "doing": "yellow",
    "review": "magenta",
    "done": "green",
    "dropped": "dim",
    "ask": "yellow",
    "work": "blue",
    "event": "magenta",
    "handoff": "cyan",
    "decision": "cyan",
    "problem": "red",
    "next": "yellow",
}
_KEY = "bold cyan"
_COLUMN_WIDTH = 16  # the least at which the board's columns can be read
_TIMED = ("get_status", "get_inbox", "read_card", "claim_card", "read_desk", "wait_desk", "add_session_entry")
_TIMES = ("at", "until", "since")
_USERS_OWN = ("cardData", "values", "git")  # any key can occur in these

Row = Sequence[Text | str]


def draw(verb: str, result: Json) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if verb == "get_board" and console.width >= _COLUMN_WIDTH * len(result["columns"]):
        console.print(_board(result))
    elif verb == "query_record" and result["rows"]:
        names = result["columns"]
        rows = ([inline(row.get(name, ""), 1000) for name in names] for row in result["rows"])
        console.print(_table([inline(name) for name in names], rows, result, fixed=0))
    elif verb in _TABLES and result[_TABLES[verb][0]]:
        name, headers, fixed, row = _TABLES[verb]
        console.print(_table(headers, map(row, result[name]), result, fixed))
    else:
        console.print(
            _coloured(verb, results.render(verb, _local(result) if verb in _TIMED else result)),
            soft_wrap=True,
        )


def _table(headers: Sequence[str], rows: Iterable[Row], result: Json, fixed: int) -> Table:
    """The first `fixed` columns hold what one types back, so they give up their width last."""
    table = Table(box=None, pad_edge=False, header_style="bold underline", caption_justify="left")
    table.caption = Text(results.left_out(result), "dim")
    for index, header in enumerate(headers):
        table.add_column(Text(header), no_wrap=index < fixed, overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(cell) for cell in row))
    return table


def _word(word: str) -> Text:
    return Text(inline(word), _COLOURS.get(word, ""))


def _noted(words: str, notes: Iterable[str], outside: bool = False) -> Text:
    mark = (f"{text.OUTSIDE} " if outside else "", "red")
    return Text.assemble(mark, words, ("".join(f"  {note}" for note in notes), "dim"))


def _local(value: Any) -> Any:
    """A result with Gears' own times in this machine's zone."""
    if isinstance(value, list):
        return [_local(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: datetime.fromisoformat(inner).astimezone().isoformat()
        if name in _TIMES
        else inner
        if name in _USERS_OWN
        else _local(inner)
        for name, inner in value.items()
    }


def _when(at: str) -> Text:
    return Text(datetime.fromisoformat(at).astimezone().strftime("%Y-%m-%d %H:%M"), "dim")


def _held(card: Json) -> list[str]:
    return [f"held by {text.holder(card)}"] if "claim" in card else []


def _card(card: Json) -> Row:
    title = _noted(inline(card["title"]), [*_held(card), *text.card_notes(card)])
    priority = Text(f"P{card['priority']}", "red" if card["priority"] < 2 else "")
    return Text(inline(card["key"]), _KEY), _word(card["state"]), priority, inline(card["type"]), title


def _item(item: Json) -> Row:
    gist = _noted(text.item_gist(item), text.item_notes(item), bool(item.get("outside")))
    return Text(text.short_id(item["id"]), _KEY), _word(item["type"]), text.item_route(item), gist


def _entry(entry: Json) -> Row:
    notes = [inline(entry["card"])] if "card" in entry else []
    notes += text.entry_marks(entry)
    who = f"{inline(entry.get('agent', '?'))} in {inline(entry.get('project', '?'))}"
    return _when(entry["at"]), _word(entry["kind"]), who, _noted(block(entry["text"], ""), notes)


def _artifact(artifact: Json) -> Row:
    title = _noted(inline(artifact.get("title", "")), results.artifact_notes(artifact))
    return Text(inline(artifact["name"], 200), _KEY), results.size_text(artifact["size"]), title


def _revision(revision: Json) -> Row:
    size = "deleted" if revision.get("deleted") else results.size_text(revision["size"])
    who = _noted(inline(revision.get("agent", "?")), ["current"] * revision["head"])
    return Text(text.short_id(revision["revision"]), _KEY), _when(revision["at"]), size, who


def _hit(hit: Json) -> Row:
    snippet = [] if hit["snippet"] == hit["title"] else [f"\n{inline(hit['snippet'], 200)}"]
    ref = _when(hit["at"]) if hit["kind"] == "entry" else Text(results.ref_text(hit), _KEY)
    return hit["kind"], ref, _noted(inline(hit["title"]), snippet, bool(hit.get("outside")))


def _event(event: Json) -> Row:
    ref = Text("" if event.get("kind") == "entry" else results.ref_text(event), _KEY)
    what = Text.assemble(ref, " " * bool(ref), results.changes_text(event))
    return _when(event["at"]), inline(event["action"]), inline(event.get("agent", "?")), what


def _agent(agent: Json) -> Row:
    label = _noted(inline(agent["label"]), ["archived"] * ("archived" in agent))
    return label, inline(agent.get("platform", "")), inline(agent.get("host", ""))


_TABLES: dict[str, tuple[str, Sequence[str], int, Callable[[Json], Row]]] = {
    "list_cards": ("cards", ("Key", "State", "Pri", "Type", "Title"), 4, _card),
    "list_desk": ("items", ("Id", "Type", "Route", "Text"), 2, _item),
    "read_session": ("entries", ("When", "Kind", "Who", "Text"), 2, _entry),
    "list_artifacts": ("artifacts", ("Name", "Size", "Title"), 0, _artifact),
    "list_revisions": ("revisions", ("Revision", "When", "Size", "By"), 3, _revision),
    "search_record": ("results", ("Kind", "Ref", "Match"), 1, _hit),
    "read_history": ("events", ("When", "Action", "Who", "What"), 2, _event),
    "list_agents": ("agents", ("Label", "Platform", "Host"), 0, _agent),
}


def _board(board: Json) -> Table:
    """An empty column is as narrow as its heading."""
    table = Table(box=box.ROUNDED, expand=True, border_style="dim")
    cells = []
    for column in board["columns"]:
        header = Text(f"{column['state']} {column['total']:,}", _COLOURS[column["state"]])
        table.add_column(header, ratio=1 if column["cards"] else None, overflow="ellipsis")
        more = [Text(f"and {column['omitted']:,} more", "dim")] if column["omitted"] else []
        cells.append(Text("\n\n").join([*map(_tile, column["cards"]), *more]))
    table.add_row(*cells)
    return table


def _tile(card: Json) -> Text:
    notes = inline(", ".join([*_held(card), *text.card_notes(card)]), 60)
    return Text.assemble(
        (inline(card["key"]), _KEY),
        (f" P{card['priority']}\n", "dim"),
        inline(card["title"], 60),
        (notes and f"\n{notes}", "dim"),
    )


_HEADINGS = r"(?m)^[A-Z][A-Za-z ]*(?=:| \()"
_PATTERNS = {
    "diff_artifact": {r"(?m)^\+.*": "green", r"(?m)^-.*": "red", r"(?m)^@@.*": "cyan"},
    "get_brief": {r"(?m)^## .*": "bold"},
    "get_board": {r"(?m)^\S.*": "bold"},
    "show_shape": {r"\A#.*": "dim"},
    **{verb: {_HEADINGS: "bold", r"(?m)(?<=^  )\S+-\w+(?= )": _KEY} for verb in ("get_status", "get_inbox")},
    **{verb: {_HEADINGS: "bold", r"\A.*": _KEY} for verb in ("read_card", "claim_card")},
}


def _coloured(verb: str, plain: str) -> Text:
    coloured = Text(plain)
    for pattern, style in _PATTERNS.get(verb, {}).items():
        coloured.highlight_regex(pattern, style)
    coloured.highlight_words([text.OUTSIDE], "red")
    return coloured
