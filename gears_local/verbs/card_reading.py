"""Reading cards: one whole, a list, or the board."""

from collections.abc import Sequence
from typing import Any

import orjson

from gears_local.store import cycles, waits
from gears_local.store.database import EACH, each
from gears_local.verbs.card_keys import find_card, key_of, known_as
from gears_local.verbs.context import Context, Project, choice, listing, present, sql_limit
from gears_local.verbs.notes import notes_json
from gears_schemas import ids, times
from gears_schemas.errors import Json
from gears_schemas.folds import cards, claims
from gears_schemas.merge import Entity, text

_WAITS = {
    waits.BLOCKER: "blocker",
    waits.ANCESTOR: "ancestor",
    waits.CHILD: "child",
    waits.QUESTION: "question",
}
_MANY_LINKED = 1000
_SHORT = (
    "id, key, type, title, state, priority, labels, project, assignee, parent, blockers, waits, clashes,"
    " at, moved, claim_agent, claim_until, claim_confirmed"
)


def read_card(ctx: Context, *, key: str) -> Json:
    card = find_card(ctx, key)
    result = card_json(ctx, card) | {"version": content_version(card)}
    if former := [id for id in known_as(ctx, key)[1] if id != card.id]:
        result["formerHolders"] = short_cards(ctx, f"id IN {EACH}", [each(former)])
    noted = ctx.replica.setting("cycles")
    for cycle in cycles.standing(ctx.replica.db, noted) if noted and "waitingOn" in result else ():
        if card.id in cycle:
            result["cycle"] = [key_of(ctx, id) for id in cycle]
    return result


def content_version(card: Entity) -> str:
    """It changes with every edit to a field, and with no comment, claim or key."""
    writes = {write[0] for register in card.edits.values() for write in register}
    return ids.derived("v", card.id, *sorted(writes))[-13:]


def document(ctx: Context, card: Entity) -> Json:
    """The card's own content, with names in place of ids. This is what a shape checks."""
    found = cards.document(card)
    found["blockedBy"] = [key_of(ctx, id) for id in found["blockedBy"]]
    return found | present(
        project=ctx.project_name(card.born("project")),
        parent=key_of(ctx, found.get("parent")),
        assignee=ctx.label(found.get("assignee")),
    )


def card_json(ctx: Context, card: Entity, is_new: bool = False) -> Json:
    """A new card with no links needs nothing from the views, which keeps a large batch from flushing them."""
    key = cards.shown_key(card)
    result = {"id": card.id, "key": key} | document(ctx, card)
    waiting, children = 0, []
    if not is_new or result["blockedBy"] or "parent" in result:
        waiting = ctx.replica.value("SELECT waits FROM cards WHERE id = ?", card.id)
        sql = (
            "SELECT key FROM links JOIN cards USING (id) WHERE kind = 'parent' AND target = ? ORDER BY at, id"
        )
        children = [child for (child,) in ctx.replica.rows(sql, card.id)]
    claim = claims.standing(card) or {}
    result |= _standing(ctx, result["state"], waiting, *map(claim.get, ("agent", "until", "confirmed")))
    last = claim or card.extra.get("lastClaim")
    former = [cards.key_text(old) for old in cards.every_key(card)]
    aliases = dict.fromkeys([text(card.base.get("provisional"), key), *former, *card.members("aliases")])
    return result | present(
        children=children,
        comments=notes_json(ctx, card, "card.note"),
        clashes=clashes_json(ctx, card),
        aliases=[alias for alias in aliases if alias != key],
        provisional=None if "keys" in card.extra else True,
        lastHeldBy=ctx.label(last["agent"]) if last and "claim" not in result else None,
        parked=ctx.parked(card.id),
        git=card.extra.get("git"),
        unshaped=card.get("unshaped") or None,
        agent=ctx.label(card.born("agent")),
        at=times.iso(card.at()),
    )


def _standing(ctx: Context, state: str, waiting: int, agent: Any, until: Any, confirmed: Any) -> Json:
    """† A claim writes no state: a `todo` card with a live claim shows as `doing`."""
    if until and until > ctx.now and state in cards.CLAIMABLE_STATES:
        claim = {"agent": ctx.label(agent), "confirmed": bool(confirmed), "until": times.iso(until)}
        found = {"state": "doing", "ready": False, "claim": claim}
    else:
        found = {"state": state, "ready": state == "todo" and not waiting}
    if waiting and state in cards.OPEN_STATES:
        found["waitingOn"] = [cause for bit, cause in _WAITS.items() if waiting & bit]
    return found


def clashes_json(ctx: Context, card: Entity) -> list[Json]:
    found = []
    for field, values in card.clashes().items():
        area, _, rest = field.partition("/")
        if field in ("assignee", "parent"):
            values = [ctx.label(text(id)) if field == "assignee" else key_of(ctx, text(id)) for id in values]
        elif area == "done":
            field, values = f"cardData.acceptance.{rest}.done", [bool(value) for value in values]
        elif rest:
            field = f"cardData.{rest.replace('/', '.')}"
        found.append({"field": field, "values": ["" if value is None else value for value in values]})
    return found


def short_cards(
    ctx: Context, where: str, values: Sequence[Any], order: str = "priority, at, id"
) -> list[Json]:
    rows = ctx.replica.rows(f"SELECT {_SHORT} FROM cards WHERE {where} ORDER BY {order}", *values)
    linked = {id for row in rows for id in (row[9], *orjson.loads(row[10] or "[]")) if id}
    keys = (
        dict(ctx.replica.rows(f"SELECT id, key FROM cards WHERE id IN {EACH}", each(linked)))
        if linked
        else {}
    )
    return [_short_card(ctx, row, keys) for row in rows]


def _short_card(ctx: Context, row: Sequence[Any], keys: dict[str, str]) -> Json:
    id, key, kind, title, state, priority, labels, project, assignee, parent, blockers = row[:11]
    waiting, clashes, at, moved, *claim = row[11:]
    return present(
        id=id,
        key=key,
        type=kind,
        title=title,
        priority=priority,
        labels=orjson.loads(labels) if labels else [],
        project=ctx.project_name(project),
        assignee=ctx.label(assignee),
        parent=keys.get(parent, parent),
        blockedBy=[keys.get(blocker, blocker) for blocker in orjson.loads(blockers)] if blockers else [],
        parked=ctx.parked(id),
        clashed=bool(clashes) or None,
        at=times.iso(at),
        movedAt=times.iso(moved),
    ) | _standing(ctx, state, waiting, *claim)


class Selection:
    """Which cards to list. Unless it is narrowed, a page reads one index alone, and the total is kept ready."""

    def __init__(
        self,
        ctx: Context,
        states: Sequence[str],
        projects: Sequence[Project] | None = None,
        waiting: bool | None = None,
    ) -> None:
        self.ctx = ctx
        # Spelling out every value lets SQLite stop early in each run of the index.
        causes = each({None: range(16), False: range(1), True: range(1, 16)}[waiting])
        scope = each(project.id for project in projects or ctx.scope())
        self._scope, self._states, self._causes = scope, each(states), causes
        self._where = ""
        self._values: list[Any] = []
        # A claimed `todo` card shows as `doing`: 1 where that adds such cards, -1 where it takes them away.
        self._claimed_count_as = ("doing" in states) - ("todo" in states)

    @classmethod
    def ready(cls, ctx: Context) -> "Selection":
        return cls(ctx, ["todo"], waiting=False)

    def where(self, condition: str, *values: Any) -> "Selection":
        self._where += f" AND {condition}"
        self._values += values
        return self

    def narrowed(
        self,
        labels: Sequence[str] | None = None,
        parent: str | None = None,
        kind: str | None = None,
        assignee: str | None = None,
    ) -> "Selection":
        for label in labels or ():
            self._linked("label", ids.folded(label.strip()))
        if parent:
            self._linked("parent", find_card(self.ctx, parent).id)
        if kind:
            self.where("type = ?", choice(kind, cards.TYPES, "type"))
        if assignee:
            self.where("assignee = ?", self.ctx.find_agent(assignee))
        return self

    def _linked(self, kind: str, target: str) -> None:
        """A few cards are fetched one by one. For many, passing along the index is faster."""
        linked = "SELECT id FROM links WHERE kind = ? AND target = ?"
        are_many = self.ctx.replica.value(f"{linked} LIMIT 1 OFFSET {_MANY_LINKED}", kind, target)
        self.where(f"{'+id' if are_many else 'id'} IN ({linked})", kind, target)

    def _stored(self, table: str = "cards") -> tuple[str, list[Any]]:
        source = f"{table} WHERE project IN {EACH} AND state IN {EACH} AND waits IN {EACH}"
        return source + self._where, [self._scope, self._states, self._causes, *self._values]

    def _claimed(self) -> tuple[str, list[Any]]:
        source = (
            f"cards WHERE claim_until > ? AND +state = 'todo' AND +project IN {EACH} AND +waits IN {EACH}"
        )
        return source + self._where, [self.ctx.now, self._scope, self._causes, *self._values]

    def rows_by_state(self) -> dict[str, list[int]]:
        """The cards that the narrowing alone keeps, by their stored state."""
        # All of them are wanted, so a pass along the index could not stop early.
        where = self._where.replace("+id IN", "id IN")
        sql = f"SELECT state, json_group_array(rowid) FROM cards WHERE 1{where} GROUP BY +state"
        return {state: orjson.loads(rows) for state, rows in self.ctx.replica.rows(sql, *self._values)}

    def total(self) -> int:
        def counted(source: str, values: list[Any], how: str = "count(*)") -> int:
            return int(self.ctx.replica.value(f"SELECT {how} FROM {source}", *values))

        stored = (
            counted(*self._stored()) if self._where else counted(*self._stored("card_counts"), "total(cards)")
        )
        sign = self._claimed_count_as
        return stored + (sign and sign * counted(*self._claimed()))

    def page(self, limit: int, offset: int = 0, order: str = "priority, at, id") -> list[Json]:
        (source, values), (claimed, claimed_values) = self._stored(), self._claimed()
        if self._claimed_count_as < 0:
            source, values = (
                f"{source} AND rowid NOT IN (SELECT rowid FROM {claimed})",
                values + claimed_values,
            )
        elif self._claimed_count_as > 0:
            first = f"SELECT * FROM (SELECT rowid FROM {source} ORDER BY {order} LIMIT ?)"
            source = f"cards WHERE rowid IN ({first} UNION ALL SELECT rowid FROM {claimed})"
            values = [*values, sql_limit(limit and limit + offset), *claimed_values]
        chosen = f"rowid IN (SELECT rowid FROM {source} ORDER BY {order} LIMIT ? OFFSET ?)"
        return short_cards(self.ctx, chosen, [*values, sql_limit(limit), offset], order)

    def latest_done(self, limit: int) -> list[Json]:
        order = "moved DESC, id"
        if self._where:
            return self.page(limit, order=order)
        latest = (
            f"SELECT rowid FROM cards WHERE state = 'done' AND +project IN {EACH} ORDER BY {order} LIMIT ?"
        )
        return short_cards(self.ctx, f"rowid IN ({latest})", [self._scope, sql_limit(limit)], order)

    def listing(self, limit: int, offset: int = 0) -> Json:
        page = self.page(limit, offset)
        return listing("cards", page, len(page) if not offset and len(page) != limit else self.total())


def list_cards(
    ctx: Context,
    *,
    ready: bool = False,
    blocked: bool = False,
    state: list[str] | str | None = None,
    type: str | None = None,
    label: list[str] | str | None = None,
    parent: str | None = None,
    assignee: str | None = None,
    all: bool = False,
    limit: int = 50,
    offset: int = 0,
) -> Json:
    """Open cards unless told otherwise, by priority, then age."""
    named = [choice(one, cards.STATES, "state") for one in as_list(state)]
    states = named or (cards.STATES if all and not blocked else cards.OPEN_STATES)
    if ready:
        states = ["todo"] if "todo" in states and not blocked else []
    projects = ctx.workspace_projects() if parent and not ctx.named_project else None
    selection = Selection(ctx, states, projects, False if ready else blocked or None)
    return selection.narrowed(as_list(label), parent, type, assignee).listing(limit, offset)


def as_list(value: list[str] | str | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def get_board(
    ctx: Context,
    *,
    type: str | None = None,
    label: list[str] | str | None = None,
    parent: str | None = None,
    assignee: str | None = None,
    limit: int = 10,
) -> Json:
    """The whole workspace's columns. `done` shows the most recent first."""
    projects = None if ctx.named_project else ctx.workspace_projects()
    filters = as_list(label), parent, type, assignee
    # No index has these filters, so their cards are found once and not for each column.
    rows = Selection(ctx, []).narrowed(*filters).rows_by_state() if label or parent or assignee else None
    columns = []
    for state in cards.STATES[:-1]:
        selection = Selection(ctx, [state], projects)
        if rows is None:
            selection.narrowed(*filters)
        else:
            stored = cards.CLAIMABLE_STATES if state == "doing" else [state]
            selection.where(f"rowid IN {EACH}", each(row for one in stored for row in rows.get(one, ())))
        page = selection.latest_done(limit) if state == "done" else selection.page(limit)
        columns.append({"state": state} | listing("cards", page, selection.total()))
    return {"columns": columns}
