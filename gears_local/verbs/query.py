"""Read-only SQL on documented views, which stay the same when the tables under them change."""

import sqlite3
import time
from contextlib import closing
from typing import Any

import orjson

from gears_local.verbs.context import BUILT_IN_AGENTS, Context, filled, listing
from gears_local.verbs.notes import notes_json
from gears_schemas import limits
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import cards


def _iso(column: str) -> str:
    return f"strftime('%Y-%m-%dT%H:%M:%fZ', {column} / 1000 / 1e3, 'unixepoch')"


def _label(column: str) -> str:
    return f"(SELECT label FROM everyone WHERE id = {column})"


def _key(column: str) -> str:
    return f"(SELECT key FROM main.cards WHERE id = {column})"


_PROJECT = "(SELECT name FROM main.projects WHERE id = t.project) AS project"
_CLAIMED = "coalesce(claim_until > now() AND state IN ('todo', 'doing'), 0)"
_BUILT_IN = " ".join(f"UNION SELECT '{id}', '{label}'" for id, label in BUILT_IN_AGENTS.items())

VIEWS = {
    "cards": f"""SELECT id, key, type, title, iif({_CLAIMED}, 'doing', state) AS state, priority, {_PROJECT},
        state = 'todo' AND NOT waits AND NOT {_CLAIMED} AS ready, coalesce(labels, '[]') AS labels,
        {_label("t.assignee")} AS assignee, {_key("t.parent")} AS parent,
        iif({_CLAIMED}, {_label("t.claim_agent")}, NULL) AS claimed_by,
        field(id, 'description') AS description, field(id, 'external') AS external,
        card_data(id) AS card_data, {_iso("at")} AS at, {_iso("moved")} AS moved_at FROM main.cards t""",
    "blockers": f"""SELECT {_key("t.id")} AS card, {_key("t.target")} AS blocked_by
        FROM main.links t WHERE kind = 'blocker'""",
    "labels": f"SELECT {_key('t.id')} AS card, target AS label FROM main.links t WHERE kind = 'label'",
    "comments": """SELECT t.key AS card, value ->> 'agent' AS agent, value ->> 'text' AS text,
        value ->> 'at' AS at FROM main.cards t, json_each(comments(t.id))
        WHERE t.id IN (SELECT entity FROM main.ops WHERE kind = 'card.note')""",
    "desk": f"""SELECT id, type, {_label("t.sender")} AS sender, {_label("t.recipient")} AS recipient,
        field(id, 'text') AS text, field(id, 'tried') AS tried, field(id, 'result') AS result,
        field(id, 'next') AS next, {_key("t.card")} AS card, open, field(id, 'outside') NOT NULL AS outside,
        {_PROJECT}, {_iso("at")} AS at FROM main.desk t""",
    "entries": f"""SELECT id, kind, field(id, 'text') AS text, {_label("t.agent")} AS agent, {_PROJECT},
        {_key("t.card")} AS card, {_iso("at")} AS at FROM main.entries t""",
    "artifacts": f"""SELECT name, title, revision, hash, size, supersedes, versions > 1 AS conflicted,
        (SELECT workspace_name FROM main.projects WHERE workspace = t.workspace) AS workspace,
        {_label("t.agent")} AS agent, {_iso("at")} AS at FROM main.artifacts t""",
    "agents": "SELECT id, label, platform, host, archived FROM main.agents",
    "projects": "SELECT name, prefix, timezone, workspace_name AS workspace FROM main.projects",
}

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


def query_record(ctx: Context, *, sql: str, limit: int = 200) -> Json:
    """The views cover every project that this replica holds, as of its last commit."""
    with closing(_connect(ctx)) as connection:
        try:
            cursor = connection.execute(filled(sql, "query"))
            columns = [column[0] for column in cursor.description or ()]
            rows = cursor.fetchmany(limit) if limit else cursor.fetchall()
            total = len(rows) + sum(1 for _ in cursor)
        except (sqlite3.Error, sqlite3.Warning, ValueError, MemoryError) as error:
            cause = {
                "interrupted": f"it ran for over {limits.QUERY_SECONDS} s",
                "not authorized": "only SELECT is allowed",
            }.get(str(error), str(error))
            raise GearsError(
                "bad_query", f"The query failed: {cause}. The views are: {', '.join(VIEWS)}."
            ) from error
    names = [name if name not in columns[:i] else f"{name}_{i + 1}" for i, name in enumerate(columns)]
    shown = [
        {name: _plain(value) for name, value in zip(names, row, strict=True) if value is not None}
        for row in rows
    ]
    return {"columns": names} | listing("rows", shown, total)


def _plain(value: Any) -> Any:
    return value.hex() if isinstance(value, bytes) else value


def _connect(ctx: Context) -> sqlite3.Connection:
    def card_data(id: str) -> str:
        return orjson.dumps(cards.card_data(ctx.replica.entity(id).fields())).decode()

    def comments(id: str) -> str:
        return orjson.dumps(notes_json(ctx, ctx.replica.entity(id), "card.note")).decode()

    connection = sqlite3.connect(f"{ctx.replica.db.path.as_uri()}?mode=ro", uri=True)
    connection.create_function("now", 0, lambda: ctx.now, deterministic=True)
    connection.create_function(
        "field", 2, lambda id, name: ctx.replica.entity(id).get(name), deterministic=True
    )
    connection.create_function("card_data", 1, card_data, deterministic=True)
    connection.create_function("comments", 1, comments, deterministic=True)
    connection.execute("PRAGMA temp_store=MEMORY")
    connection.execute(f"CREATE TEMP TABLE everyone AS SELECT id, label FROM main.agents {_BUILT_IN}")
    for name, definition in VIEWS.items():
        connection.execute(f"CREATE TEMP VIEW {name} AS {definition}")
    connection.execute("SELECT 1 FROM json_each('[]')").fetchall()  # its first use needs more than reading
    connection.set_authorizer(
        lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
    )
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 16 * limits.MB)
    deadline = time.monotonic() + limits.QUERY_SECONDS
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
    return connection
