"""Writing cards."""

import itertools
from collections.abc import Callable

from gears_local.store import cycles
from gears_local.verbs import claims
from gears_local.verbs.authority import settle
from gears_local.verbs.card_keys import find_card, key_of
from gears_local.verbs.card_reading import card_json, document
from gears_local.verbs.context import Context, choice, filled, present
from gears_local.verbs.desk import closable
from gears_local.verbs.shapes import Shape
from gears_schemas import card_input, ids, limits, names
from gears_schemas.errors import GearsError, Json, near
from gears_schemas.folds import cards
from gears_schemas.merge import SETS, Entity, text

_CLEARABLE = ("description", "assignee", "parent", "external")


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
    item = closable(ctx, from_desk, "promote") if from_desk else None
    if item:
        said = text(item.get("text"), "").strip()
        title = title or said.partition("\n")[0][:100]
        description = description or (said if said != title else None)
        source = source or ("user" if item.born("agent") == ids.USER else None)
    project = (item and not ctx.project and ctx.projects.get(item.born("project") or "")) or ctx.one_project()
    numbers = map(str, itertools.count(1))
    fields = _plain_fields(ctx, title or "", type, state, priority, description, assignee, parent, external)
    fields |= card_input.seeds(fields["type"])
    fields |= _members(ctx, True, labels, blocked_by, artifacts)
    fields |= _data_fields(fields, numbers.__next__, card_data, set_, story, accept, source)
    fields = {field: value for field, value in fields.items() if value is not None}
    fields.setdefault("source", ctx.caller.source)

    draft = Entity(ctx.writer.new_id(ids.CARD))
    draft.base, draft.created = fields, {"project": project.id}
    shape = Shape(ctx, f"card-{fields['type']}")
    shape.check(document(ctx, draft), lambda: _how_to_complete(fields, shape))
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


def _how_to_complete(fields: Json, shape: Shape) -> str:
    import shlex

    kind, title = fields["type"], shlex.quote(fields["title"][:100] or "TITLE")
    story = "As a ROLE, I want GOAL, so that REASON" if kind == "story" else "ONE SENTENCE ON WHY"
    flags = "" if kind == "story" else f" --type {kind}"
    rules = f"`gears shape show {shape.name}` gives this workspace's own rules. " if shape.heads else ""
    return (
        f"The card was not created. {rules}Complete it:\n"
        f'    gears card create {title}{flags} --story "{story}" --accept "HOW TO TELL IT IS DONE"\n'
        f"If it is not shaped yet, leave it on the desk:\n    gears desk send work {title}\nWhat it lacks:"
    )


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
) -> Json:
    """Write only what is named. Lists gain what they are given; criteria are numbered from 1."""
    card = find_card(ctx, key)
    current = card.fields()
    fields = _plain_fields(ctx, title, type, state, priority, description, assignee, parent, external)
    if type:
        fields |= {seed: "" for seed in card_input.seeds(fields["type"]) if current.get(seed) is None}
    for name in unset or ():
        fields |= {name: None} if name in _CLEARABLE else _section_removal(name, current)
    gone = _members(ctx, None, remove_labels, unblock, remove_artifacts)
    added = _members(ctx, True, labels, blocked_by, artifacts)
    spelling = {
        ids.folded(field): field for field, there in current.items() if there and field.startswith(SETS)
    }
    fields |= {spelling.get(ids.folded(field), field): there for field, there in (gone | added).items()}
    fields |= _criteria_fields(current, remove_accept or [], tick or [], untick or [])
    fields |= _data_fields(
        current | fields, lambda: ctx.writer.world.random(4).hex(), card_data, set_, story, accept, source
    )
    if not fields:
        raise GearsError(
            "invalid_input", "Name something to change. `gears card update --help` lists what can be."
        )
    return _change(ctx, card, fields)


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
    state = fields.get("state")
    if state == "doing" and claims.live_claim(ctx, card):
        del fields["state"]  # it shows as doing already, and must be ready again if the claim lapses
    clashes = card.clashes()
    shown = {"state": "todo", "priority": cards.DEFAULT_PRIORITY} | card.fields()
    fields = {
        field: value for field, value in fields.items() if shown.get(field) != value or field in clashes
    }
    draft = Entity(card.id)
    draft.base, draft.created = card.fields() | fields, card.created
    after = document(ctx, draft)
    refusal = f"{cards.shown_key(card)} was not changed."
    Shape(ctx, f"card-{after['type']}" if after["type"] in cards.TYPES else "card").check(
        after, refusal, None if "type" in fields and not card.get("unshaped") else lambda: document(ctx, card)
    )
    links = any(value and (f == "parent" or f.startswith("blockedBy/")) for f, value in fields.items())
    was_in_cycle = links and _cycle(ctx, card)
    position = claims.git_position(ctx) if "state" in fields else {}
    ctx.edit("card.edit", card, fields, position)
    if links and not was_in_cycle:
        _refuse_cycle(ctx, card)
    if state and state != "doing":
        claims.end_claims(ctx, card, f"{ctx.label(ctx.agent)} moved the card to {state}")
    result = card_json(ctx, card)
    if state == "done":
        result["unticked"] = [item["text"] for item in result["cardData"]["acceptance"] if not item["done"]]
    return result


def _cycle(ctx: Context, card: Entity) -> list[str]:
    ctx.replica.views.flush()
    return cycles.through(ctx.replica.db, card.id)


def _refuse_cycle(ctx: Context, card: Entity) -> None:
    if cycle := _cycle(ctx, card):
        keys = [str(key_of(ctx, id)) for id in cycle[:10]]
        path = " -> ".join([*keys, *["..."] * (len(cycle) > 10), keys[0]])
        raise GearsError(
            "cycle", f"That link would make cards wait for each other: {path}. Remove another first."
        )


def _plain_fields(
    ctx: Context,
    title: str | None,
    kind: str | None,
    state: str | None,
    priority: int | None,
    description: str | None,
    assignee: str | None,
    parent: str | None,
    external: str | None,
) -> Json:
    """The fields that were given. Empty text clears those that can be."""
    problems = []
    if title and len(title) > limits.TITLE_CHARS:
        problems.append(
            ("title", f"is over {limits.TITLE_CHARS} characters. Put the rest in the description")
        )
    if priority is not None and priority > 4:
        problems.append(("priority", "must be from 0 (first) to 4"))
    if problems:
        raise GearsError("invalid_input", "The card's fields are not right.", problems)
    fields = present(
        title=title and title.strip(),
        type=None if kind is None else choice(kind, cards.TYPES, "type"),
        state=None if state is None else choice(state, cards.STATES, "state"),
        priority=priority,
        description=description,
        assignee=assignee and ctx.find_agent(assignee),
        parent=parent and find_card(ctx, parent).id,
        external=external,
    )
    return {field: None if value == "" and field in _CLEARABLE else value for field, value in fields.items()}


def _members(
    ctx: Context,
    there: bool | None,
    labels: list[str] | None,
    blockers: list[str] | None,
    files: list[str] | None,
) -> Json:
    paths = [f"labels/{ids.folded(filled(label, 'label').strip())}" for label in labels or ()]
    paths += [f"blockedBy/{find_card(ctx, key).id}" for key in blockers or ()]
    paths += [f"artifacts/{names.checked_artifact_name(name)}" for name in files or ()]
    return dict.fromkeys(paths, there)


def _data_fields(
    current: Json,
    new_item_id: Callable[[], str],
    card_data: Json | None,
    settings: Json | None,
    story: str | None,
    accept: list[str] | None,
    source: str | None,
) -> Json:
    fields: Json = {}
    for data in (
        present(story=story),
        card_data,
        settings and card_input.nested(settings),
        present(acceptance=accept),
    ):
        if data:
            fields |= card_input.flatten(data, current | fields, new_item_id)
    if source or "source" in fields:
        fields["source"] = choice(source or str(fields["source"]), ("agent", "user"), "source")
    return fields


def _criteria_fields(current: Json, remove: list[int], tick: list[int], untick: list[int]) -> Json:
    held = card_input.item_ids("acceptance", current)
    if wrong := [number for number in (*remove, *tick, *untick) if not 1 <= number <= len(held)]:
        raise GearsError(
            "not_found", f"There is no criterion {wrong[0]}: this card's go from 1 to {len(held)}."
        )
    fields: Json = {f"items/acceptance/{held[number - 1]}": None for number in remove}
    fields |= {f"done/{held[number - 1]}": None for number in untick}
    return fields | {f"done/{held[number - 1]}": True for number in tick}


def _section_removal(name: str, current: Json) -> Json:
    if fields := card_input.removal(name, current):
        return fields
    known = [*_CLEARABLE, *(".".join(path.split("/")[1:]) for path in current if path.startswith("data/"))]
    raise GearsError("not_found", f"This card has no {name[:80]!r} to remove.{near(name, known)}")
