"""The session log: one timeline for each project and day, which every agent appends to."""

from datetime import date, timedelta
from typing import Any

from gears_local.store.database import EACH, each
from gears_local.verbs.card_keys import find_card, key_of
from gears_local.verbs.context import Context, choice, filled, listing, present, sql_limit
from gears_schemas import ids, stamp, times
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds.session import KINDS
from gears_schemas.merge import Entity, text

KINDS_EXPLAINED = (
    "done (finished, naming files or card), decision, problem (what broke, and the way out) "
    "or next (where to start, what to avoid)"
)


def add_session_entry(
    ctx: Context, *, kind: str | None = None, text: str | None = None, card: str | None = None
) -> Json:
    missing = [(name, "is required") for name, value in (("kind", kind), ("text", text)) if value is None]
    if kind is None or text is None:
        example = "`gears session new --kind done TEXT`"
        raise GearsError(
            "invalid_input", f"An entry needs a text and a kind, as in {example}: {KINDS_EXPLAINED}.", missing
        )
    fields = {"kind": choice(kind, KINDS, "kind"), "text": filled(text, "text")}
    about = find_card(ctx, card) if card else None
    if about:
        fields["card"] = about.id
    entry = write_entry(ctx, ctx.writer.new_id(ids.ENTRY), fields, about)
    return entry_json(ctx, entry)


def write_entry(ctx: Context, id: str, fields: Json, about: Entity | None = None) -> Entity:
    """Append an entry, which answers any open reminder to write one."""
    project = (about and not ctx.project and about.born("project")) or ctx.one_project().id
    ctx.write("entry.create", id, fields, project)
    if ("reminders", project) not in ctx.memo:
        ctx.memo["reminders", project] = True
        for reminder in _open_reminders(ctx, project):
            ctx.edit("desk.edit", ctx.replica.entity(reminder), {"closed": "done"})
    return ctx.replica.entity(id)


def read_session(
    ctx: Context,
    *,
    day: str | None = None,
    since: str | None = None,
    all: bool = False,
    kind: str | None = None,
    by: str | None = None,
    card: str | None = None,
    limit: int = 200,
    offset: int = 0,
) -> Json:
    """Oldest first. A limit keeps the latest entries, and `offset` passes over that many of the latest."""
    if bool(day) + bool(since) + all > 1:
        raise GearsError("invalid_input", "Give only one of day, since and all.")
    about = find_card(ctx, card).id if card else None
    where, values = (
        ("card = ?", [about]) if about else (f"project IN {EACH}", [each(p.id for p in ctx.scope())])
    )
    for column, value in (
        ("kind", kind and choice(kind, KINDS, "kind")),
        ("agent", by and ctx.find_agent(by)),
    ):
        if value:
            where, values = f"{where} AND {column} = ?", [*values, value]
    shown_day = None
    if since:
        where += f" AND at >= {times.parse_since(since, ctx.now, ctx.zone)}"
    elif day or not (all or about):
        shown_day = times.parse_day(day, ctx.now, ctx.zone) if day else _latest_day(ctx, where, values)
        start, end = (times.midnight(shown_day + timedelta(days), ctx.zone) for days in (0, 1))
        where += f" AND at >= {start} AND at < {end}"
    sql = f"SELECT id FROM entries WHERE {where} ORDER BY at DESC, id DESC LIMIT ? OFFSET ?"
    found = [id for (id,) in reversed(ctx.replica.rows(sql, *values, sql_limit(limit), offset))]
    total = ctx.replica.value(f"SELECT count(*) FROM entries WHERE {where}", *values)
    return listing("entries", entries_json(ctx, found), total) | present(
        day=shown_day and shown_day.isoformat(), timezone=str(ctx.zone)
    )


def _latest_day(ctx: Context, where: str, values: list[Any]) -> date:
    """An entry from a clock that was far ahead never counts as the latest."""
    sql = f"SELECT at FROM entries WHERE {where} AND at <= ? ORDER BY at DESC LIMIT 1"
    latest = ctx.replica.value(sql, *values, ctx.now + stamp.TOLERANCE)
    return times.day_of(latest or ctx.now, ctx.zone)


def entries_json(ctx: Context, entry_ids: list[str]) -> list[Json]:
    ctx.replica.views.load(entry_ids)
    return [entry_json(ctx, ctx.replica.entity(id)) for id in entry_ids]


def entry_json(ctx: Context, entry: Entity) -> Json:
    fields = entry.base
    return present(
        id=entry.id,
        kind=text(fields.get("kind"), "done"),
        text=text(fields.get("text"), ""),
        agent=ctx.label(entry.born("agent")),
        project=ctx.project_name(entry.born("project")),
        at=times.iso(entry.at()),
        card=key_of(ctx, text(fields.get("card"))),
        parked=ctx.parked(entry.id),
        automatic=bool(fields.get("automatic")) or None,
    )


def entries_after(
    ctx: Context, n: int, kind: str | None = None, by: str | None = None, card: str | None = None
) -> list[Json]:
    """The entries that this replica met after its op number `n`, whatever their times."""
    sql = "SELECT DISTINCT +entity FROM ops WHERE n > ? AND +kind = 'entry.create'"
    names = {project.name for project in ctx.scope()}
    found = entries_json(ctx, [id for (id,) in ctx.replica.rows(sql, n)])
    wanted = present(
        kind=kind and choice(kind, KINDS, "kind"),
        agent=by and ctx.label(ctx.find_agent(by)),
        card=card and key_of(ctx, find_card(ctx, card).id),
    )
    kept = (entry for entry in found if entry.get("project") in names and wanted.items() <= entry.items())
    return sorted(kept, key=lambda entry: entry["at"])


def _open_reminders(ctx: Context, project: str) -> list[str]:
    sql = "SELECT id FROM links WHERE kind = 'reminder' AND target = ? ORDER BY id"
    return [id for (id,) in ctx.replica.db.rows(sql, f"{ctx.agent} {project}")]


def remind(ctx: Context, seconds: int, watching_since: int) -> None:
    """Ask the caller for an entry, once for each silence of this length.

    The item's id derives from the last entry, so every daemon that sees this silence writes the same item.
    """
    for project in ctx.scope():
        already = _open_reminders(ctx, project.id)
        for extra in already[1:]:  # devices that were apart saw different silences
            ctx.edit("desk.edit", ctx.replica.entity(extra), {"closed": "done"})
        sql = (
            "SELECT at, id FROM entries WHERE project = ? AND agent = ? AND at <= ? ORDER BY at DESC LIMIT 1"
        )
        at, last = (ctx.replica.rows(sql, project.id, ctx.agent, ctx.now + stamp.TOLERANCE) or [(0, "")])[0]
        id = ids.derived(ids.DESK, "reminder", ctx.agent, project.id, last)
        if (
            already
            or ctx.now - max(at, watching_since) < seconds * times.SECOND
            or ctx.replica.entity(id).created
        ):
            continue
        ask = f"What is done, decided, broken or next in {project.name}? Log it with `gears session new`."
        fields = {"type": "work", "to": ctx.agent, "text": ask, "reminder": True}
        # It is Gears that writes, not the holder, so an idle agent's claim is not renewed by it.
        ctx.introduce_agent()
        op = ctx.writer.make(
            "desk.create", id, fields, workspace=ctx.workspace, project=project.id, agent=ids.GEARS
        )
        ctx.writer.store([op])
