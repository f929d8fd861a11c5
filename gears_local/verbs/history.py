"""Who changed what, and when: the log itself, in words."""

from typing import Any

from gears_local.store.database import EACH, each
from gears_local.verbs.card_keys import find_card, key_of
from gears_local.verbs.context import Context, by_id_prefix, listing, present, sql_limit
from gears_schemas import folds, ids, times
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import artifacts
from gears_schemas.merge import text
from gears_schemas.op import Op, stored

_SHOWN_TEXT = 300  # characters of a value


def read_history(
    ctx: Context, *, ref: str | None = None, since: str | None = None, limit: int = 50, offset: int = 0
) -> Json:
    """Of one card, desk item or artifact, or of the workspace. Oldest first; a limit keeps the latest."""
    start = times.parse_since(since, ctx.now, ctx.zone) if since else 0
    where = f"stamp >= {start}" if start else "1"
    values: list[Any] = []
    if ref:
        where, values = "entity = ? AND +stamp >= ?", [_entity(ctx, ref), start]
    elif ctx.named_project or len(ctx.workspace_projects()) < len(ctx.projects):
        projects = each(p.id for p in (ctx.scope() if ctx.named_project else ctx.workspace_projects()))
        header = "CAST(header AS TEXT)"
        where += f" AND coalesce({header} ->> 'project' IN {EACH}, {header} ->> 'workspace' = ?)"
        values += [projects, ctx.workspace]
    chunks = f"kind = '{artifacts.CHUNK}'"
    sql = f"""SELECT id, header, body FROM ops WHERE {where} AND NOT {chunks}
              ORDER BY stamp DESC, id DESC LIMIT ? OFFSET ?"""
    ops = [stored(*row) for row in reversed(ctx.replica.rows(sql, *values, sql_limit(limit), offset))]
    count = f"SELECT count(*) FROM ops WHERE {where}"
    # With no condition at all, SQLite counts by the page and not by the row.
    total = ctx.replica.value(count.removesuffix(" WHERE 1"), *values)
    total -= 0 if ref else ctx.replica.value(f"{count} AND {chunks}", *values)
    ctx.replica.views.load([op.entity for op in ops])
    return listing("events", [event_json(ctx, op) for op in ops], total)


def _entity(ctx: Context, ref: str) -> str:
    for id in (ids.artifact_id(ctx.workspace, ref), ref.strip().lower()):
        if ctx.replica.entity(id).count:
            return id
    try:
        return find_card(ctx, ref).id
    except GearsError as error:
        items = by_id_prefix(ctx, "desk", ref)
        if len(items) == 1:
            return items[0]
        if error.code == "not_found":
            raise GearsError(
                "not_found", f"No card, desk item or artifact is called {ref[:200]!r}."
            ) from error
        raise


def event_json(ctx: Context, op: Op) -> Json:
    """One op for people to read. `action` is its kind, and `changes` what it wrote."""
    data = op.data
    if data is None:
        data = next((one.data for one in ctx.replica.log.history(op.entity) if one.id == op.id), None) or {}
    subject = folds.SUBJECTS.get(op.entity[-1])
    return present(
        id=op.id,
        at=times.iso(op.stamp),
        agent="gears" if op.kind == "card.key" else ctx.label(text(op.head.get("agent"))),
        action=op.kind,
        kind=subject.name if subject else None,
        ref=_ref(ctx, op, data),
        project=ctx.project_name(text(op.head.get("project"))),
        changes=_changes(ctx, op, data),
        redacted=op.data is None or None,
        outside=(op.kind == "desk.create" and bool(data.get("outside"))) or None,
    )


def _ref(ctx: Context, op: Op, data: Json) -> str | None:
    subject = op.entity[-1]
    if subject == ids.CARD:
        return key_of(ctx, op.entity)
    if subject == ids.AGENT:
        return ctx.label(op.entity)
    name: str = text(data.get("name")) or text(ctx.replica.entity(op.entity).get("name"), op.entity)
    return name


def _changes(ctx: Context, op: Op, data: Json) -> Json:
    kind = op.kind
    if kind == "card.key":
        return {"key": f"{data.get('prefix')}-{data.get('number')}"}
    if kind == "card.grant":
        claim = data.get("claim")
        return {"holder": ctx.label(text(claim.get("agent"))) or "" if type(claim) is dict else ""}
    if kind == artifacts.REVISION:
        return present(
            revision=data.get("revision"), size=data.get("size"), deleted="hash" not in data or None
        )
    if kind in ("card.release", "desk.read", artifacts.CHUNK, "share.edit", "redact"):
        return {}
    changes: Json = {}
    for field, value in data.items():
        area, _, member = field.partition("/")
        if field in ("nonce", "provisional", "notes", "version", "at") or (
            value == "" and kind == "card.create"
        ):
            continue
        if area in ("labels", "blockedBy", "artifacts", "aliases"):
            name = key_of(ctx, member) if area == "blockedBy" else member
            changes.setdefault(area, []).append(f"{'+' if value else '-'}{name}")
        elif area in ("items", "done"):
            section, _, item = member.rpartition("/")
            name = section or ("ticked" if value else "unticked")
            words = (
                value if section and value is not None else _item_text(ctx, op, section or "acceptance", item)
            )
            sign = "" if not section else "-" if value is None else "+"
            changes.setdefault(name, []).append(f"{sign}{_shown(ctx, field, words)}")
        else:
            changes[member.replace("/", ".") or field] = _shown(ctx, field, value)
    return changes


def _item_text(ctx: Context, op: Op, section: str, item: str) -> Any:
    """A list item as it stands, or else as its card was created with it."""
    card, field = ctx.replica.entity(op.entity), f"items/{section}/{item}"
    return card.get(field) or card.base.get(field, "an item")


def _shown(ctx: Context, field: str, value: Any) -> Any:
    if not isinstance(value, str):
        return "" if value is None else value
    if field in ("assignee", "to"):
        return ctx.label(value)
    if field in ("parent", "card", "promotedTo"):
        return key_of(ctx, value)
    return value if len(value) <= _SHOWN_TEXT else value[:_SHOWN_TEXT] + "…"
