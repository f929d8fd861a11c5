"""Lists of cards, in their short form: by filter, and as the board."""

from collections.abc import Sequence
from typing import Any

import orjson

from gears_local.store import waits
from gears_local.store.database import EACH, each
from gears_local.verbs.card_keys import find_card
from gears_local.verbs.card_reading import open_blockers, standing
from gears_local.verbs.context import Context, Project, choice, listing, sql_limit
from gears_schemas import ids, times
from gears_schemas.errors import Json
from gears_schemas.folds import cards

CLAIMED = "claim_until > ? AND +state IN ('todo', 'doing')"  # takes the time now

_MANY_LINKED = 1000
_SHORT = (
    "id, key, type, title, state, priority, labels, project, assignee, parent, blockers, waits, clashes,"
    " at, moved, claim_agent, claim_holder, claim_until, claim_confirmed"
)


def short_cards(
    ctx: Context, where: str, values: Sequence[Any], order: str = "priority, at, id"
) -> list[Json]:
    rows = ctx.replica.rows(f"SELECT {_SHORT} FROM cards WHERE {where} ORDER BY {order}", *values)
    linked = {row[9] for row in rows if row[9]}.union(*(orjson.loads(row[10]) for row in rows if row[10]))
    sql = f"SELECT id, key FROM cards WHERE id IN {EACH}"
    keys = dict(ctx.replica.rows(sql, each(linked))) if linked else {}
    return [_short_card(ctx, row, keys) for row in rows]


def _short_card(ctx: Context, row: Sequence[Any], keys: dict[str, str]) -> Json:
    """It runs for every row of a long list, so it touches only what the card has."""
    id, key, kind, title, state, priority, labels, project, assignee, parent, blockers = row[:11]
    waiting, clashes, at, moved = row[11:15]
    blockers, created = orjson.loads(blockers) if blockers else [], times.iso(at)
    card = {
        "id": id,
        "key": key,
        "type": kind,
        "title": title,
        "priority": priority,
        "labels": orjson.loads(labels) if labels else [],
        "blockedBy": blockers and [keys.get(blocker, blocker) for blocker in blockers],
        "at": created,
        "movedAt": created if moved == at else times.iso(moved),
        **standing(ctx, state, waiting, *row[15:]),
    }
    if name := ctx.project_name(project):
        card["project"] = name
    if assignee:
        card["assignee"] = ctx.label(assignee)
    if parent:
        card["parent"] = keys.get(parent, parent)
    if waiting & waits.BLOCKER:
        card["openBlockers"] = card["blockedBy"] if len(blockers) == 1 else open_blockers(ctx, blockers)
    if ctx.parked(id):
        card["parked"] = True
    if clashes:
        card["clashed"] = True
    return card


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
    named = [choice(one, cards.STATES, "state") for given in as_list(state) for one in given.split(",")]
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
