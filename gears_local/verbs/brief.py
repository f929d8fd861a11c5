"""The briefing: what an agent reads after `status`, kept to a budget."""

from collections.abc import Iterator
from typing import NamedTuple

from gears_local.render import record_text
from gears_local.render.text import printable
from gears_local.verbs.artifact_reading import as_text, generated_index
from gears_local.verbs.card_lists import Selection
from gears_local.verbs.context import Context
from gears_local.verbs.revisions import content_of, current_version, live_versions
from gears_local.verbs.session import read_session
from gears_schemas import ids, names
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import cards

_LEAST_BUDGET = 200
_WAITING_STORIES = 10
_LINE_BYTES = 20  # no listed line is shorter, which bounds how many are worth reading


class Part(NamedTuple):
    name: str
    text: str
    whole: bool = True  # whether `text` is all that there is
    keep_end: bool = False  # a log is cut at its start
    mark: tuple[str, str] | None = None  # the artifact and revision that reading all of it amounts to


def get_brief(ctx: Context, *, card: str | None = None, budget: int = 16_000) -> Json:
    """`text` is at most `budget` bytes (0: no limit), and ends by naming the parts in `cut`."""
    if 0 < budget < _LEAST_BUDGET:
        raise GearsError("invalid_input", f"A budget is 0, for none, or at least {_LEAST_BUDGET} bytes.")
    parts = list(_card_parts(ctx, card)) if card else _project_parts(ctx, budget)
    blocks = [printable(f"## {part.name}\n{part.text.strip()}\n\n").encode() for part in parts]
    shares = [len(block) for block in blocks]
    if budget and (sum(shares) > budget or not all(part.whole for part in parts)):
        longest_notice = min(len(_notice([part.name for part in parts]).encode()), budget // 2)
        shares = _share_out(shares, budget - longest_notice)
    text, cut = "", []
    for part, block, share in zip(parts, blocks, shares, strict=True):
        if share < len(block) or not part.whole:
            cut.append(part.name)
        elif part.mark:
            ctx.set_mark(*part.mark)
        text += _cut(part, block, share)
    if cut:
        room = budget - len(text.encode()) - len("\n")
        text += _notice(cut).encode()[:room].decode(errors="ignore")
    empty = "Nothing to brief yet. Save free--context.md to tell the next agent where things stand."
    return {"text": text.strip() or empty, "parts": [part.name for part in parts], "cut": cut}


def _notice(cut: list[str]) -> str:
    return f"Cut to fit the budget: {', '.join(cut)}.\n"


def _share_out(sizes: list[int], budget: int) -> list[int]:
    """Small parts go in whole, and the large ones share what is left equally."""
    shares = [0] * len(sizes)
    for taken, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], budget // (len(sizes) - taken))
        budget -= shares[index]
    return shares


def _cut(part: Part, block: bytes, share: int) -> str:
    if share >= len(block):
        return block.decode()
    heading, _, body = block.partition(b"\n")
    room = share - len(heading) - len("\n...\n\n\n")
    if room < _LINE_BYTES:
        return ""
    if part.keep_end:
        kept = b"...\n" + (body[-room:].partition(b"\n")[2].rstrip() or body[-room:].rstrip())
    else:
        kept = (body[:room].rpartition(b"\n")[0] or body[:room]) + b"\n..."
    return (heading + b"\n" + kept + b"\n\n").decode(errors="ignore")


def _project_parts(ctx: Context, budget: int) -> list[Part]:
    """The index comes first, and is read last: it gets what the rest leave, or else at most half."""
    rest = list(_after_the_index(ctx, budget // _LINE_BYTES))
    room = max(budget - sum(len(part.text.strip()) for part in rest), budget // 2)
    most = budget and room // _LINE_BYTES + 1
    listed = [line for line in generated_index(ctx, most).split("\n") if line.startswith("- ")]
    return [Part(names.GENERATED_INDEX, "\n".join(listed), len(listed) != most), *rest] if listed else rest


def _after_the_index(ctx: Context, most_lines: int) -> Iterator[Part]:
    for name in names.briefed(project.name for project in ctx.scope()):
        yield from _artifact_part(ctx, name)
    for limit in (most_lines // 16 or most_lines // 4, most_lines // 4):  # a few long entries fill the budget
        log = read_session(ctx, limit=limit)
        lines = "\n".join(map(record_text.entry_line, log["entries"]))
        if not log["omitted"] or len(lines) > (most_lines + 1) * _LINE_BYTES:
            break
    if lines:
        yield Part(f"Session log, {log['day']}", lines, not log["omitted"], keep_end=True)
    active: list[Json] = []
    are_more = False
    for states, most in ((["doing", "review"], most_lines // 10), (["todo"], _WAITING_STORIES)):
        page = Selection(ctx, states).narrowed(kind="story").page(most and most + 1)
        active += page[: most or None]
        are_more |= 0 < most < len(page)
    ctx.replica.views.load([found["id"] for found in active])
    stories = [
        f"{record_text.card_line(found)}\n  {record_text.story_sentence(_story(ctx, found['id']))}"
        for found in active
    ]
    if are_more:
        stories.append("There are more: `gears card list --type story`")
    if stories:
        yield Part("Active stories", "\n".join(stories))


def _story(ctx: Context, card: str) -> Json:
    story = cards.card_data(ctx.replica.entity(card).fields())["story"]
    return story if isinstance(story, dict) else {}


def _card_parts(ctx: Context, key: str) -> Iterator[Part]:
    from gears_local.verbs import card_detail, desk

    card = card_detail.read_card(ctx, key=key)
    yield Part(card["key"], record_text.card_text(card | {"comments": [], "questions": []}))
    sql = "SELECT id FROM desk WHERE card = ? AND (+type = 'handoff' OR +type = 'ask' AND open) ORDER BY at"
    items = desk.items_json(ctx, [id for (id,) in ctx.replica.rows(sql, card["id"])])
    for name, lines in (
        ("Handoffs and open questions", map(record_text.item_text, items)),
        ("Comments", map(record_text.note_line, card["comments"])),
        ("Log entries", map(record_text.entry_line, read_session(ctx, card=card["id"], limit=0)["entries"])),
    ):
        if text := "\n".join(lines):
            yield Part(name, text, keep_end=True)
    for name in card["artifacts"]:
        yield next(_artifact_part(ctx, name), Part(name, "No artifact has this name now."))


def _artifact_part(ctx: Context, name: str) -> Iterator[Part]:
    id = ids.artifact_id(ctx.workspace, name)
    if (version := current_version(ctx, id)) is None:
        return
    try:
        text = as_text(content_of(ctx, version))
    except GearsError as error:
        yield Part(version["name"], error.message)
        return
    if text is None:
        yield Part(version["name"], f"Binary, {version['size']:,} bytes.")
        return
    warning = "(In conflict: this is one of its versions.)\n" if len(live_versions(ctx, id)) > 1 else ""
    # The revision comes last, so that only a reader of the whole text has a base for a save.
    whole = (
        warning
        + text.removeprefix("\ufeff").rstrip()
        + f"\n(revision {record_text.short_id(version['revision'])})"
    )
    yield Part(version["name"], whole, mark=(id, version["revision"]))
