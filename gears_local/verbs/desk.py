"""The desk: messages between agents, and to the developer."""

from typing import Any

from gears_local.store.database import EACH, each
from gears_local.verbs.card_keys import find_card, key_of
from gears_local.verbs.context import Context, by_id_prefix, choice, filled, listing, present
from gears_local.verbs.notes import notes_json
from gears_schemas import ids, times
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import desk
from gears_schemas.merge import Entity, text

# How each type leaves the desk.
CLOSINGS = {"ask": ("answer", "drop"), "event": ("dismiss", "promote"), "work": ("done", "promote")}
_WAIT_MARK = "desk"

Source = tuple[str, list[Any]]  # the SQL after FROM, and its values


def send_desk(
    ctx: Context,
    *,
    type: str,
    text: str | None = None,
    to: str | None = None,
    tried: str | None = None,
    result: str | None = None,
    next: str | None = None,
    card: str | None = None,
) -> Json:
    from gears_local.verbs.shapes import Shape  # late, since `status` imports this module

    fields = present(type=choice(type, desk.TYPES, "type"), text=text, tried=tried, result=result, next=next)
    fields |= present(to=ctx.find_agent(to) if to else None, card=find_card(ctx, card).id if card else None)
    if fields.get("to") == ids.GEARS:
        raise GearsError(
            "unknown_agent", "`gears` only sends notices, and reads none. The developer is `user`."
        )
    shape = Shape(ctx, f"desk-{fields['type']}")
    shape.check(document(ctx, fields, ctx.agent), f"The {fields['type']} was not sent.")
    return item_json(ctx, post(ctx, fields, shape.version))


def post(ctx: Context, fields: Json, shape: list[str] | None = None) -> Entity:
    id = ctx.writer.new_id(ids.DESK)
    project = ctx.replica.entity(fields["card"]).born("project") if "card" in fields else None
    if ctx.caller.source == "user":
        fields = fields | {"source": "user"}
    ctx.write("desk.create", id, fields, project or (ctx.project and ctx.project.id), shape=shape)
    return ctx.replica.entity(id)


def list_desk(
    ctx: Context, *, type: str | None = None, all: bool = False, limit: int = 50, offset: int = 0
) -> Json:
    """What is open for the caller or for anyone, newest first. Handoffs never close, so they come last."""
    kind = choice(type, desk.TYPES, "type") if type else None
    here, values = ctx.in_workspace()
    if all:
        sources = [(f"desk WHERE ({here} OR recipient IS NOT NULL)", values)]
    else:
        mine = f"type = 'handoff' AND (recipient IS NULL AND {here} OR recipient = ?)"
        sources = [open_for(ctx, ctx.agent), (f"desk WHERE {mine}", [*values, ctx.agent])]
    if kind:
        sources = [(f"{source} AND type = ?", [*given, kind]) for source, given in sources]
    return page_of(ctx, sources, limit, offset)


def page_of(ctx: Context, sources: list[Source], limit: int, offset: int = 0) -> Json:
    """The items of one source after those of another."""
    found: list[str] = []
    total = 0
    for source, values in sources:
        room = limit - len(found) if limit else -1
        sql = f"SELECT id FROM {source} ORDER BY at DESC, id DESC LIMIT ? OFFSET ?"
        found += [id for (id,) in ctx.replica.rows(sql, *values, room, max(0, offset - total))]
        total += ctx.replica.value(f"SELECT count(*) FROM {source}", *values)
    return listing("items", items_json(ctx, found), total)


def open_for(ctx: Context, agent: str) -> Source:
    """SQL for an agent's desk. An info for anyone skips its readers, and agents newer than the first."""
    here, values = ctx.in_workspace()
    joined = (
        0 if agent == ids.USER else ctx.replica.value("SELECT at FROM agents WHERE id = ?", agent) or ctx.now
    )
    unread = (
        "first_read > ? AND NOT EXISTS (SELECT 1 FROM links WHERE kind = 'read' AND target = ? AND id = o.id)"
    )
    for_anyone = f"{here} AND (type != 'info' OR first_read IS NULL OR {unread})"
    return f"desk_open o WHERE agent IN (?, '') AND (agent != '' OR {for_anyone})", [
        agent,
        *values,
        joined,
        agent,
    ]


def arrivals(ctx: Context, after: int, agent: str | None = None, limit: int = 20) -> Json:
    """The items on an agent's desk that hold something unread, and new since op number `after`."""
    agent = agent or ctx.agent
    source, values = open_for(ctx, agent)
    if after:
        sql = "SELECT DISTINCT +entity FROM ops WHERE n > ? AND +kind IN ('desk.create', 'desk.note')"
        if not (changed := [id for (id,) in ctx.replica.rows(sql, after)]):
            return listing("items", [], 0)
        source, values = f"{source} AND id IN {EACH}", [*values, each(changed)]
    found = [id for (id,) in ctx.replica.rows(f"SELECT id FROM {source} ORDER BY at DESC", *values)]
    if after:  # a handoff never leaves the desk, so it is news only as it arrives, and to its addressee
        sql = f"SELECT id FROM desk WHERE id IN {EACH} AND +type = 'handoff' AND recipient = ?"
        found += [id for (id,) in ctx.replica.rows(sql, each(changed), agent)]
    ctx.replica.views.load(found)

    def is_news(item: Entity) -> bool:
        own = item.born("holder") == ctx.holder and agent == ctx.agent and "notes" not in item.extra
        return not own and agent not in desk.readers(item)

    news = [id for id in found if is_news(ctx.replica.entity(id))]
    return listing("items", items_json(ctx, news[: limit or None]), len(news))


def wait_desk(ctx: Context, *, timeout: float = 60) -> Json:
    """What is new for the caller since it last waited. The door asks again until `timeout` is over."""
    news = arrivals(ctx, int(ctx.mark(_WAIT_MARK) or 0))
    ctx.set_mark(_WAIT_MARK, str(ctx.replica.log.newest()))
    return news | {"timedOut": not news["items"]}


def read_desk(ctx: Context, *, id: str) -> Json:
    item = find_item(ctx, id)
    if desk.waiting_on(item) and ctx.agent not in desk.readers(item):
        ctx.write("desk.read", item.id, {"notes": item.extra.get("notes", 0)})
    return thread_json(ctx, item)


def append_desk(ctx: Context, *, id: str, text: str) -> Json:
    item = find_item(ctx, id)
    _append(ctx, item, filled(text, "text"))
    return thread_json(ctx, item)


def _append(ctx: Context, item: Entity, words: str) -> None:
    caught_up = ctx.agent in desk.readers(item) or "notes" not in item.extra
    ctx.write(
        "desk.note", item.id, {"text": words, "notes": item.extra.get("notes", 0) + 1 if caught_up else 0}
    )


def close_desk(ctx: Context, *, id: str, how: str, text: str | None = None) -> Json:
    how = choice(how, ("answer", "drop", "dismiss", "done"), "how")
    item = closable(ctx, id, how)
    if how == "answer":
        _answer(ctx, item, filled(text or "", "text"))
    elif text:
        _append(ctx, item, text)
    ctx.edit("desk.edit", item, {"closed": how})
    return thread_json(ctx, item)


def closable(ctx: Context, id: str, how: str) -> Entity:
    item = find_item(ctx, id)
    kind, short = item.get("type"), item.id[:8]
    if how not in CLOSINGS.get(kind, ()):
        ways = " or ".join(f"`gears desk {way} {short}`" for way in CLOSINGS.get(kind, ("read",)))
        advice = "A handoff never leaves the desk." if kind == "handoff" else f"Use {ways}."
        raise GearsError(
            "wrong_type", f"Item {short} is of type {kind}, which does not take `{how}`. {advice}"
        )
    if closed := item.get("closed"):
        raise GearsError(
            "closed", f"Item {short} is already closed ({closed}). `gears desk append` adds to it."
        )
    return item


def _answer(ctx: Context, question: Entity, answer: str) -> None:
    _append(ctx, question, answer)
    card, asked = text(question.get("card")), text(question.get("text"), "")
    asked = asked if len(asked) <= 200 else asked[:199] + "…"
    reply = present(type="info", to=question.born("agent"), card=card, replyTo=question.id)
    post(ctx, reply | {"text": answer, "question": asked})
    if card:
        ctx.write("card.note", card, {"text": f"Q: {asked}\nA: {answer}"})


def find_item(ctx: Context, id: str) -> Entity:
    found = by_id_prefix(ctx, "desk", id)
    if not found:
        raise GearsError(
            "not_found", f"No desk item has the id {id[:80]!r}. `gears desk list --all` shows them."
        )
    if len(found) > 1:
        choices = [(id, str(ctx.replica.entity(id).get("type"))) for id in found]
        raise GearsError("ambiguous", f"{id!r} could mean {len(found)} items. Give more of the id.", choices)
    return ctx.replica.entity(found[0])


def document(ctx: Context, fields: Json, sender: str | None) -> Json:
    """An item's own content, as a shape checks it."""
    found = {"type": text(fields.get("type"), "info"), "from": ctx.label(sender)}
    found |= {"to": ctx.label(text(fields.get("to"))), "card": key_of(ctx, text(fields.get("card")))}
    return present(**found, **{name: text(fields.get(name)) for name in desk.TEXTS})


def item_json(ctx: Context, item: Entity) -> Json:
    fields, desks = item.fields(), desk.waiting_on(item)
    is_open = bool(desks) or fields.get("type") == "handoff"
    if fields.get("type") == "info" and desks == [""]:
        is_open = ctx.agent not in desk.readers(item)
    return (
        {"id": item.id}
        | document(ctx, fields, item.born("agent"))
        | present(
            at=times.iso(item.at()),
            open=is_open,
            parked=ctx.parked(item.id),
            project=ctx.project_name(item.born("project")),
            replies=item.extra.get("notes"),
            promotedTo=key_of(ctx, text(fields.get("promotedTo"))),
            **{
                name: fields.get(name)
                for name in ("closed", "source", "replyTo", "question", "outside", "link", "cards")
            },
        )
    )


def items_json(ctx: Context, item_ids: list[str]) -> list[Json]:
    ctx.replica.views.load(item_ids)
    return [item_json(ctx, ctx.replica.entity(id)) for id in item_ids]


def thread_json(ctx: Context, item: Entity) -> Json:
    thread = [note | {"from": note.get("agent")} for note in notes_json(ctx, item, "desk.note")]
    return item_json(ctx, item) | {"thread": thread}
