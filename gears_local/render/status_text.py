"""The text of `status`, `inbox` and the state of sync."""

from collections.abc import Iterable, Iterator

from gears_local.render import record_text as text
from gears_local.render.record_text import inline, lines
from gears_local.render.text import count
from gears_schemas.errors import Json

STATUS_BYTES = 3900  # with its last newline and a door's one-line notice, still under 4 KB
_WIDTHS = (400, 240, 180, 140, 110, 90, 70, 60)  # bytes of a line; the packet has under 60 lines


def age(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{int(seconds // length)} {unit}"
    return f"{max(0, int(seconds))} s"


def sync_lines(sync: Json) -> Iterator[str]:
    """The words "in sync" never come without their age."""
    if sync.get("remote"):
        yield "Sync: read on the server just now."
    elif not sync.get("server") and "loggedIn" in sync:
        yield "Sync: this project has a server, which this clone has not joined: `gears login URL`"
    elif not sync.get("server"):
        yield "Sync: no server, so this is the only copy."
    else:
        yield f"Sync: {_standing(sync)}; daemon {'on' if sync.get('daemon') else 'off'}."
        if sync.get("loggedIn") is False:
            yield f"  Not logged in: `gears login {inline(sync['server'])}`"
    if sync.get("error"):
        yield f"  Last error: {inline(sync['error'], 300)}"
    if sync.get("parked"):
        yield f"  The server refused {count(sync['parked'], 'op')}: `gears parked list`"
    if sync.get("unscanned"):
        yield "  Artifact files have edits that are not saved yet: `gears sync`"
    if skew := sync.get("clockSkewSeconds"):
        yield f"  This clock is {age(abs(skew))} off the server's. Gears corrects for it."
    if sync.get("unknownOps"):
        yield f"  {count(sync['unknownOps'], 'op')} from a newer Gears: upgrade to see them."
    refused = sync.get("refusedFiles", [])
    for file in refused[:3]:
        yield f"  Refused file {inline(file['name'], 80)}: {inline(file['reason'], 300)}"
    if len(refused) > 3:
        yield f"  And {count(sync['refused'] - 3, 'more refused file')}: `gears sync`"


def _standing(sync: Json) -> str:
    seconds = sync.get("cursorAgeSeconds")
    if sync.get("inSync") and seconds is not None:
        return f"in sync as of {age(seconds)} ago"
    pulled = "never pulled" if seconds is None else f"last pulled {age(seconds)} ago"
    return f"{sync.get('pending', 0):,} pending, {pulled}"


def _part(title: str, shown: Iterable[str], total: int, more: str, always: bool = False) -> list[str]:
    rows = [f"  {row}" for row in shown]
    if not total:
        return [f"{title}: none"] if always else []
    return [f"{title} ({len(rows)} of {total:,}; {more}):" if total > len(rows) else f"{title}:", *rows]


def _clash_line(clash: Json) -> str:
    if clash["field"] == "cycle":
        return f"{text.joined(clash['values'])} wait for each other"
    if "name" in clash:
        return f"{inline(clash['name'])} was deleted and edited at once; the edit stands"
    return f"{inline(clash['key'])} {inline(clash['field'])}: {text.clash_values(clash, 60)}"


def _to_settle(packet: Json, more: str) -> list[str]:
    totals = packet["totals"]
    conflicts = (
        f"`gears artifact resolve {inline(name, 200)} --merge`, or `--keep mine|theirs`"
        for name in packet["conflicts"]
    )
    return [
        *_part("Conflicts", conflicts, totals["conflicts"], more),
        *_part("Clashes", map(_clash_line, packet["clashes"]), totals["clashes"], more),
    ]


def artifact_line(artifact: Json) -> str:
    title = f": {inline(artifact['title'])}" if artifact.get("title") else ""
    return inline(artifact["name"], 200) + title


def _handoff(item: Json) -> list[str]:
    head = f"Handoff {text.short_id(item['id'])} at {text.minute(item['at'])} {text.item_route(item)}:"
    parts = ("text", *text.HANDOFF_PARTS)
    return [head, *(f"  {name}: {inline(item[name], 400)}" for name in parts if item.get(name))]


def _claims(status: Json) -> list[str]:
    """Sessions of one agent share its label, so the label alone would invite one to resume another's card."""
    mine, others, totals = [], [], status["totals"]
    for card in status["claimed"]:
        if "mine" in card["claim"]:
            mine.append(text.card_line(card))
        else:
            is_sibling = card["claim"].get("agent") == status["agent"]
            others.append("in another session: " * is_sibling + text.card_line(card))
    return [
        *_part("Claimed by you", mine, totals["mine"], "`gears board`"),
        *_part("Held by others", others, totals["claimed"] - totals["mine"], "`gears board`"),
    ]


def status_text(status: Json) -> str:
    totals = status["totals"]
    place = f"Project {status['project']}" if "project" in status else f"Workspace {status['workspace']}"
    for_user = status["agent"] != "user" and totals["forUser"]
    rows = [
        f"{inline(place)}. You are {inline(status['agent'])}.",
        *sync_lines(status["sync"]),
        *_to_settle(status, "`gears inbox`"),
        *_claims(status),
        *(_handoff(status["handoff"]) if "handoff" in status else ()),
        *_part("Desk", map(text.item_line, status["desk"]), totals["desk"], "`gears desk list`", True),
        *([f"For the developer: {count(for_user, 'item')}, in `gears inbox`"] if for_user else ()),
        *_part(
            "Ready", map(text.card_line, status["ready"]), totals["ready"], "`gears card list --ready`", True
        ),
        *_part("Artifacts", map(artifact_line, status["index"]), totals["index"], "`gears artifact list`"),
    ]
    for width in _WIDTHS:
        packet = "\n".join(_clipped(row, width) for row in rows)
        if len(packet.encode()) <= STATUS_BYTES:
            break
    return packet


def _clipped(row: str, width: int) -> str:
    data = row.encode(errors="replace")
    return data.decode() if len(data) <= width else data[: width - 3].decode(errors="ignore") + "…"


def inbox_text(inbox: Json) -> str:
    totals, more = inbox["totals"], "--limit 0 shows all"
    review = (
        text.card_line(card) + (f" on {branch}" if (branch := text.git_text(card.get("git"))) else "")
        for card in inbox["review"]
    )
    return lines(
        *_part("For you", map(text.item_line, inbox["questions"]), totals["questions"], more, True),
        any(item["type"] == "ask" for item in inbox["questions"])
        and "  Answer with `gears desk answer ID TEXT --agent user`.",
        *_part("In review", review, totals["review"], more, True),
        *_to_settle(inbox, more),
        f"Since {text.minute(inbox['since'])}:" + ("" if inbox["agents"] else " nothing was done"),
        *(row for agent in inbox["agents"] for row in _activity(agent)),
    )


def _activity(agent: Json) -> Iterator[str]:
    cut = f", the latest {len(agent['entries'])} here" if agent["total"] > len(agent["entries"]) else ""
    yield f"  {inline(agent['agent'])} ({count(agent['total'], 'entry', 'entries')}{cut}):"
    for card in agent["claimed"]:
        yield f"    holds {inline(card['key'])}: {inline(card['title'])}"
    for entry in agent["entries"]:
        where = (
            f"on {inline(entry['card'])}" if "card" in entry else f"in {inline(entry.get('project', '?'))}"
        )
        yield f"    {text.minute(entry['at'])} {inline(entry['kind'])} {where}: {inline(entry['text'], 200)}"
    if agent.get("touched"):
        yield f"    last wrote to {text.joined(agent['touched'])}"
