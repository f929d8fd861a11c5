"""Writing cards."""

import itertools

from gears_local.render.record_text import OUTSIDE, story_sentence
from gears_local.store import cycles
from gears_local.verbs import claims
from gears_local.verbs.authority import settle
from gears_local.verbs.card_fields import Changes
from gears_local.verbs.card_keys import find_card, key_of
from gears_local.verbs.card_reading import card_json, content_version, document
from gears_local.verbs.context import Context, choice, filled
from gears_local.verbs.shapes import Fault, Shape
from gears_schemas import card_input, ids, shapes
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import cards
from gears_schemas.merge import Entity, text


def create_card(
    ctx: Context,
    *,
    title: str | None = None,
    type: str = "story",
    story: str | None = None,
    accept: list[str] | None = None,
    card_data: Json | None = None,
    set_: Json | None = None,
    description: str | None = None,
    state: str | None = None,
    priority: int | None = None,
    labels: list[str] | None = None,
    assignee: str | None = None,
    blocked_by: list[str] | None = None,
    parent: str | None = None,
    artifacts: list[str] | None = None,
    external: str | None = None,
    source: str | None = None,
    from_desk: str | None = None,
) -> Json:
    """With `from_desk`, that item is promoted: it closes, and gives the title and description if none are."""
    item = None
    if from_desk:
        from gears_local.verbs.desk import closable

        item = closable(ctx, from_desk, "promote")
        said = f"{OUTSIDE if item.get('outside') else ''} {text(item.get('text'), '')}".strip()
        title = title or said.partition("\n")[0][:100]
        description = description or (said if said != title else None)
        source = source or ("user" if item.born("agent") == ids.USER else None)
    project = (item and not ctx.project and ctx.projects.get(item.born("project") or "")) or ctx.one_project()
    changes = Changes(ctx, {})
    changes.plain(title=title or "", type=type, state=state, priority=priority, description=description)
    changes.plain(assignee=assignee, parent=parent, external=external)
    changes.fields |= card_input.seeds(changes.fields.get("type", ""))
    for name, members in (("labels", labels), ("blockedBy", blocked_by), ("artifacts", artifacts)):
        changes.members(name, members)
    changes.data(map(str, itertools.count(1)).__next__, card_data, set_, story, accept, source)
    fields = {field: value for field, value in changes.fields.items() if value is not None}
    fields.setdefault("source", ctx.caller.source)
    if any(path in ("title", "type", "cardData") for path, _ in changes.faults):
        changes.refuse_faults()  # a shape would only report what these faults left out

    draft = Entity(ctx.writer.new_id(ids.CARD))
    draft.base, draft.created = fields, {"project": project.id}
    shape, content = Shape(ctx, f"card-{fields['type']}"), document(ctx, draft)
    if faults := shapes.problems(shape.schema, content):
        changes.faults.append(("shape", _unshaped(content, faults, shape, item)))
    changes.refuse_faults()
    if not ctx.is_authority:
        fields["provisional"] = unused_provisional_key(ctx, project.prefix, draft.id)
    ctx.write("card.create", draft.id, fields, project.id, shape=shape.version)
    card = ctx.replica.entity(draft.id)
    if parent and blocked_by:
        _refuse_cycle(ctx, card)
    if item:
        ctx.edit("desk.edit", item, {"closed": "promote", "promotedTo": card.id})
    if ctx.is_authority:
        settle(ctx.writer)
    result = card_json(ctx, card, is_new=True)
    offered = [name for name in card_input.OFFERED.get(fields["type"], ()) if name not in result["cardData"]]
    return result | {"offered": offered}


def unused_provisional_key(ctx: Context, prefix: str, card: str) -> str:
    drawn = ctx.memo.setdefault("provisional keys", set())
    sql = "SELECT 1 FROM links WHERE kind = 'alias' AND target = ?"
    keys = (ids.provisional_key(prefix, card, length) for length in itertools.count(5))
    key = next(key for key in keys if key not in drawn and not ctx.replica.db.value(sql, key.lower()))
    drawn.add(key)
    return key


def _unshaped(card: Json, faults: list[Fault], shape: Shape, item: Entity | None) -> GearsError:
    """It prints the command again, with what was given and a place in capitals for what was not."""
    from shlex import quote

    kind, data, title = card["type"], card["cardData"], quote(card["title"][:100] or "TITLE")
    story = story_sentence(data["story"]) or "ONE SENTENCE ON WHY"
    if kind == "story":
        sentence = text(data["story"].get("text"), "")
        begun = card_input.story_parts(sentence)
        faults = [
            fault for fault in faults if fault[0].removeprefix("cardData.story.") not in begun
        ] or faults
        places = {"asA": "ROLE", "iWant": sentence or "GOAL", "soThat": "REASON"} | begun
        story = story_sentence({part: data["story"].get(part) or place for part, place in places.items()})
    criteria = [one["text"] for one in data["acceptance"] if one["text"]] or ["HOW TO TELL IT IS DONE"]
    command = f"gears desk promote {item.id[:8]}" if item else f"gears card create {title}"
    command += "" if kind == "story" else f" --type {kind}"
    command += f" --story {quote(story)}" + "".join(f" --accept {quote(words)}" for words in criteria)
    rules = f"`gears shape show {shape.name}` gives this workspace's own rules. " if shape.heads else ""
    offer = (
        "" if item else f"If it is not shaped yet, leave it on the desk:\n    gears desk send work {title}\n"
    )
    message = f"The card was not created. {rules}Complete it:\n    {command}\n{offer}What it lacks:"
    return GearsError("shape", message, faults)


def update_card(
    ctx: Context,
    *,
    key: str,
    title: str | None = None,
    type: str | None = None,
    story: str | None = None,
    accept: list[str] | None = None,
    remove_accept: list[int] | None = None,
    tick: list[int] | None = None,
    untick: list[int] | None = None,
    card_data: Json | None = None,
    set_: Json | None = None,
    unset: list[str] | None = None,
    description: str | None = None,
    state: str | None = None,
    priority: int | None = None,
    labels: list[str] | None = None,
    remove_labels: list[str] | None = None,
    assignee: str | None = None,
    blocked_by: list[str] | None = None,
    unblock: list[str] | None = None,
    parent: str | None = None,
    artifacts: list[str] | None = None,
    remove_artifacts: list[str] | None = None,
    external: str | None = None,
    source: str | None = None,
    replace: bool = False,
    version: str | None = None,
) -> Json:
    """Write only what is named. Lists gain what they are given; criteria are numbered from 1.

    With `replace`, the lists and sections given stand in for the card's own. With the `version` of a
    `read_card`, the update is refused if the card's content has changed since.
    """
    card = find_card(ctx, key)
    if version and version != content_version(card):
        name = cards.shown_key(card)
        advice = f"Run `gears card read {name} --json` again, and repeat your edit."
        raise GearsError("stale", f"{name} has changed since this copy was read. {advice}")
    changes = Changes(ctx, current := card.fields())
    changes.plain(title=title, type=type, state=state, priority=priority, description=description)
    changes.plain(assignee=assignee, parent=parent, external=external)
    if changes.fields.get("type") not in (None, current.get("type")):
        changes.fields |= {f: "" for f in card_input.seeds(changes.fields["type"]) if current.get(f) is None}
    for name in unset or ():
        changes.unset(name)
    changes.members("labels", labels, remove_labels, replace)
    changes.members("blockedBy", blocked_by, unblock, replace)
    changes.members("artifacts", artifacts, remove_artifacts, replace)
    changes.data(lambda: ctx.writer.world.random(4).hex(), card_data, set_, story, accept, source, replace)
    changes.criteria(remove_accept or [], tick or [], untick or [])
    changes.refuse_faults()
    if not changes.fields:
        raise GearsError(
            "invalid_input", "Name something to change. `gears card update --help` lists what can be."
        )
    return _change(ctx, card, changes.fields)


def move_card(ctx: Context, *, key: str, state: str, note: str | None = None) -> Json:
    card = find_card(ctx, key)
    if note:
        ctx.write("card.note", card.id, {"text": note})
    return _change(ctx, card, {"state": choice(state, cards.STATES, "state")})


def comment_card(ctx: Context, *, key: str, text: str) -> Json:
    card = find_card(ctx, key)
    ctx.write("card.note", card.id, {"text": filled(text, "text")})
    return card_json(ctx, card)


def _change(ctx: Context, card: Entity, fields: Json) -> Json:
    """Write those of the fields that change something or settle a clash."""
    state, clashes, held = fields.get("state"), card.clashes(), claims.live_claim(ctx, card)
    anothers = held if held and held["holder"] != ctx.holder else None
    if state == "doing" and held:
        fields["state"] = "todo"  # it shows as doing already, and must be ready again if the claim lapses
    shown = {"state": "todo", "priority": cards.DEFAULT_PRIORITY} | card.fields()
    fields = {
        field: value for field, value in fields.items() if shown.get(field) != value or field in clashes
    }
    _check_shape(ctx, card, fields)
    reopened = "state" in fields and cards.state_of(card) not in cards.OPEN_STATES
    links = reopened or any(v and (f == "parent" or f.startswith("blockedBy/")) for f, v in fields.items())
    was_in_cycle = links and _cycle(ctx, card)
    # The work on a card that another holds is on that holder's branch.
    position = claims.git_position(ctx) if state and not anothers else {}
    if not fields and position and position["git"] != card.extra.get("git"):
        ctx.write("card.edit", card.id, position)
    ctx.edit("card.edit", card, fields, position)
    if links and not was_in_cycle:
        _refuse_cycle(ctx, card)
    if state and state != "doing":
        claims.end_claims(ctx, card, f"{ctx.label(ctx.agent)} moved the card to {state}")
    result = card_json(ctx, card)
    if state == "done":
        result["unticked"] = [item["text"] for item in result["cardData"]["acceptance"] if not item["done"]]
    if state and state not in cards.OPEN_STATES and "state" in fields and not reopened:
        result["nowReady"] = _freed_by(ctx, card)
    if anothers and state and state != "doing":
        result["warning"] = f"It was held by {claims.holder_text(ctx, anothers)} and that claim has ended."
    return result


def _freed_by(ctx: Context, closed: Entity) -> list[str]:
    """The cards that this one blocked, and its parent, as far as they are ready now."""
    sql = """SELECT key FROM cards
             WHERE id IN (SELECT id FROM links WHERE kind = 'blocker' AND target = ? UNION SELECT ?)
             AND +state = 'todo' AND NOT waits AND coalesce(claim_until, 0) <= ? ORDER BY priority, at, id"""
    return [key for (key,) in ctx.replica.rows(sql, closed.id, closed.get("parent"), ctx.now)]


def _check_shape(ctx: Context, card: Entity, fields: Json) -> None:
    """A change is refused only for a fault that it adds. One that leaves none ends `unshaped`."""

    def shape_of(content: Json) -> Shape:
        return Shape(ctx, f"card-{content['type']}" if content["type"] in cards.TYPES else "card")

    draft = Entity(card.id)
    draft.base, draft.created = card.fields() | fields, card.created
    before, after = document(ctx, card), document(ctx, draft)
    former = shape_of(after if card.get("unshaped") else before)
    shape_of(after).check(after, f"{cards.shown_key(card)} was not changed.", lambda: before, former)
    if card.get("unshaped") and fields and not shapes.problems(former.schema, after):
        fields["unshaped"] = None


def _cycle(ctx: Context, card: Entity) -> list[str]:
    ctx.replica.views.flush()
    return cycles.through(ctx.replica.db, card.id)


def _refuse_cycle(ctx: Context, card: Entity) -> None:
    if cycle := _cycle(ctx, card):
        keys = [str(key_of(ctx, id)) for id in cycle[:10]]
        path = " -> ".join([*keys, *["..."] * (len(cycle) > 10), keys[0]])
        raise GearsError(
            "cycle", f"That would make cards wait for each other: {path}. Remove one of the links first."
        )
