"""The files of an export: each one's path, and its bytes in parts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import orjson

from gears_local.importers import pages
from gears_local.importers.op_lines import op_line
from gears_local.render.session_markdown import day_markdown
from gears_local.verbs.agents import list_agents
from gears_local.verbs.card_reading import card_json
from gears_local.verbs.context import Context
from gears_local.verbs.desk import thread_json
from gears_local.verbs.revisions import content_of, current_version, live_versions
from gears_local.verbs.session import entry_json
from gears_schemas import ids, names, times
from gears_schemas.errors import GearsError, Json
from gears_schemas.merge import Entity

OPS = "ops.jsonl"
TOP_NAMES = (
    *(OPS, "cards.jsonl", "desk.jsonl", "log.jsonl", "agents.jsonl"),
    *("index.md", "desk.md", "cards/", "log/", "artifacts/"),
)

File = tuple[str, Iterable[bytes]]

_CARDS = "SELECT id FROM cards ORDER BY project, length(key), key, id"
_DESK = "SELECT id FROM desk ORDER BY at, id"
_ENTRIES = "SELECT id FROM entries ORDER BY project, at, id"


def exported_files(ctx: Context, formats: Sequence[str], counts: dict[str, int]) -> Iterator[File]:
    for name in ("ops", "cards", "desk", "entries", "artifacts"):
        counts[name] = ctx.replica.value(f"SELECT count(*) FROM {name}")
    paths = _Paths()
    artifact_links = []
    for path, title, content in _artifacts(ctx, paths):
        artifact_links.append(pages.link(title, path))
        yield path, [content]
    if "jsonl" in formats:
        yield OPS, (op_line(*row[1:]) for page in ctx.replica.log.pages() for row in page)
        yield "cards.jsonl", _lines(_card(ctx, card) for card in _entities(ctx, _CARDS))
        yield "desk.jsonl", _lines(thread_json(ctx, item) for item in _entities(ctx, _DESK))
        yield "log.jsonl", _lines(entry_json(ctx, entry) for entry in _entities(ctx, _ENTRIES))
        yield "agents.jsonl", _lines(list_agents(ctx, all=True, limit=0)["agents"])
    if "markdown" in formats:
        yield from ((path, [page.encode()]) for path, page in _pages(ctx, paths, artifact_links))


class _Paths:
    """Names come from ops, which any device may have written. Each becomes one safe and unused path."""

    def __init__(self) -> None:
        self._used: set[str] = set()

    def new(self, *parts: str, suffix: str = "") -> str:
        stem = "/".join(map(self._safe, parts))
        path, copy = stem + suffix, 1
        while ids.folded(path) in self._used:
            copy += 1
            path = f"{stem}~{copy}{suffix}"
        self._used.add(ids.folded(path))
        return path

    @staticmethod
    def _safe(part: str) -> str:
        return re.sub(r'^\.|[\x00-\x1f/\\:*?"<>|]', "_", part).encode()[:230].decode(errors="ignore") or "_"


def _lines(rows: Iterable[Json]) -> Iterator[bytes]:
    return (orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def _card(ctx: Context, card: Entity) -> Json:
    """Whoever reads an export is not the holder who wrote it."""
    found = card_json(ctx, card)
    found.get("claim", {}).pop("mine", None)
    return found


def _entities(ctx: Context, sql: str) -> Iterator[Entity]:
    """Only a page of them is in memory at a time."""
    found = [id for (id,) in ctx.replica.rows(sql)]
    for start in range(0, len(found), 500):
        page = found[start : start + 500]
        ctx.replica.views.forget()
        ctx.replica.views.load(page)
        yield from map(ctx.replica.entity, page)


def _artifacts(ctx: Context, paths: _Paths) -> Iterator[tuple[str, str, bytes]]:
    """Each version of a conflict is written. One whose content has not all arrived is only among the ops."""
    workspaces = {project.workspace: project.workspace_name for project in ctx.projects.values()}
    for id, workspace, title in ctx.replica.rows(
        "SELECT id, workspace, title FROM artifacts ORDER BY name, id"
    ):
        folder = ["artifacts"] + (
            [] if workspace == ctx.workspace else [workspaces.get(workspace, workspace)]
        )
        current = current_version(ctx, id)
        for slot, version in enumerate(sorted(live_versions(ctx, id), key=lambda each: each != current)):
            try:
                content = content_of(ctx, version)
            except GearsError as error:
                if error.code != "incomplete":
                    raise
                continue
            name = names.slot_name(version["name"], slot)
            yield paths.new(*folder, name), f"{name}: {title}" if title else name, content


def _pages(ctx: Context, paths: _Paths, artifact_links: list[str]) -> Iterator[tuple[str, str]]:
    keys = dict(ctx.replica.rows(_CARDS.replace("id", "id, key", 1)))
    card_paths = {id: paths.new("cards", key, suffix=".md") for id, key in keys.items()}
    beside = {keys[id]: path.removeprefix("cards/") for id, path in card_paths.items()}
    listed = []
    for entity in _entities(ctx, _CARDS):
        card = card_json(ctx, entity)
        listed.append(({name: card[name] for name in ("key", "title", "state")}, card_paths[entity.id]))
        yield card_paths[entity.id], pages.card_page(card, beside)

    items = [thread_json(ctx, item) for item in _entities(ctx, _DESK)]
    if items:
        yield "desk.md", pages.desk_page(items)

    day_links = []
    for (project, zone, day), entries in groupby(_entities(ctx, _ENTRIES), lambda entry: _day_of(ctx, entry)):
        path = paths.new("log", project, day, suffix=".md")
        day_links.append(pages.link(f"{project}, {day}", path))
        log = {"day": day, "timezone": zone, "entries": [entry_json(ctx, entry) for entry in entries]}
        yield path, day_markdown(log)

    desk = [pages.link(f"All {len(items)} items, with their threads", "desk.md")] if items else []
    lists = {"Desk": desk, "Artifacts": artifact_links, "Session log": day_links[::-1]}
    yield "index.md", pages.index_page(ctx.caller.workspace, listed, lists)


def _day_of(ctx: Context, entry: Entity) -> tuple[str, str, str]:
    project = ctx.projects.get(entry.born("project") or "")
    zone = project.zone if project else ctx.zone
    day = times.to_datetime(entry.at()).astimezone(zone).date().isoformat()
    return project.name if project else "unknown", str(zone), day
