"""Searching cards, desk items, artifacts and log entries at once."""

from gears_local.store import search
from gears_local.store.database import EACH, each
from gears_local.verbs.card_keys import known_as
from gears_local.verbs.claims import live_claim
from gears_local.verbs.context import Context, choice, listing, present
from gears_schemas import folds, ids, times
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import artifacts, cards
from gears_schemas.merge import Entity

KINDS = ("card", "desk", "artifact", "entry")
_COUNTED = 500  # beyond the page, before a search for very common words stops counting
_SNIPPET = 160  # characters


def search_record(
    ctx: Context, *, query: str, kind: str | None = None, limit: int = 20, offset: int = 0
) -> Json:
    """All the words must occur. A card or item is found by its comments too, and a card by its key."""
    if not query.strip():
        raise GearsError("invalid_input", "Give some words to search for.", [("query", "must not be empty")])
    words = search.words_of(query)
    wanted = choice(kind, KINDS, "kind") if kind else None
    hits = _by_key(ctx, query) if wanted in (None, "card") else {}
    found, is_cut = _in_scope(ctx, hits) if hits else [], False
    for batch in search.matches(ctx.replica.db, words) if words else ():
        if is_cut := bool(limit) and len(found) >= offset + limit + _COUNTED:
            break
        new: dict[str, int | None] = {}
        for entity, n in batch:
            if entity not in hits and (not wanted or wanted == folds.SUBJECTS[entity[-1]].name):
                hits[entity] = new[entity] = n
        found += _in_scope(ctx, new)
    page = found[offset : offset + limit if limit else None]
    ctx.replica.views.load(page)
    results = [_result(ctx, ctx.replica.entity(id), hits[id], words) for id in page]
    return listing("results", results, len(found)) | present(uncounted=is_cut or None)


def _by_key(ctx: Context, query: str) -> dict[str, int | None]:
    current, former = known_as(ctx, query)
    return dict.fromkeys((*current, *former))


def _in_scope(ctx: Context, entities: dict[str, int | None]) -> list[str]:
    """Those of this workspace, or of the named project. A comment without its card is of neither."""
    projects = {p.id for p in (ctx.scope() if ctx.named_project else ctx.workspace_projects())}
    here, values = ctx.in_workspace()
    is_part = len(projects) < len(ctx.projects)
    queries = {
        # Without the test of its project, the index alone says whether a card is here.
        ids.CARD: (f"cards WHERE +project IN {EACH}", [each(projects)]) if is_part else ("cards WHERE 1", []),
        ids.DESK: (f"desk WHERE ({here} OR recipient = ?)", [*values, ctx.agent]),
        ids.ARTIFACT: ("artifacts WHERE workspace = ?", [ctx.workspace]),
    }
    # A card that matched by its own words, which have the even numbers, is here.
    kept = {id for id, n in entities.items() if not is_part and id[-1] == ids.CARD and n and n % 2 == 0}
    for subject, (source, given) in queries.items():
        if some := [id for id in entities if id[-1] == subject and id not in kept]:
            kept.update(
                id
                for (id,) in ctx.replica.rows(f"SELECT id FROM {source} AND id IN {EACH}", *given, each(some))
            )
    entries = [id for id in entities if id[-1] == ids.ENTRY]
    if entries and is_part:
        sql = (
            f"SELECT entity FROM ops WHERE entity IN {EACH} AND CAST(header AS TEXT) ->> 'project' IN {EACH}"
        )
        entries = [id for (id,) in ctx.replica.rows(sql, each(entries), each(projects))]
    kept.update(entries)
    return [id for id in entities if id in kept]


def _result(ctx: Context, entity: Entity, n: int | None, words: list[str]) -> Json:
    kind = folds.SUBJECTS[entity.id[-1]].name
    ref, state = entity.id, None
    if kind == "card":
        ref, title = cards.shown_key(entity), str(entity.get("title"))
        state = "doing" if live_claim(ctx, entity) else cards.state_of(entity)
    elif kind == "artifact":
        version = artifacts.versions(artifacts.heads(entity))[-1]
        ref, title = version["name"], version["title"] or version["name"]
    else:
        title = f"{entity.get('type') or entity.get('kind')} from {ctx.label(entity.born('agent'))}"
    text = cards.words(entity)[1] if n is None else search.text_at(ctx.replica.db, n)
    return present(
        kind=kind,
        ref=ref,
        title=title,
        snippet=_snippet(text, words) or title,
        state=state,
        outside=entity.get("outside"),
        project=ctx.project_name(entity.born("project")),
        at=times.iso(entity.at()),
    )


def _snippet(text: str, words: list[str]) -> str:
    """The stretch around the first of the words. The index matches by stem, so a word's start will do."""
    lower = text.lower()
    for length in (None, 4):
        places = [place for word in words if (place := lower.find(word.lower().rstrip("*")[:length])) >= 0]
        if places:
            break
    start = max(0, min(places, default=0) - _SNIPPET // 3)
    stretch = " ".join(text[start : start + _SNIPPET].split())
    return "…" * bool(start) + stretch + "…" * (start + _SNIPPET < len(text))
