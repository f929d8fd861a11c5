"""The full-text index. Writes only queue their text; it is indexed in bulk, at the latest before a search."""

import re

from gears_local.store.database import Database
from gears_local.store.log import Log
from gears_local.store.views import Views
from gears_schemas import limits
from gears_schemas.folds import artifacts

BACKLOG = 64  # queued texts that a local write may leave for the next search to index
_BATCH = 20_000
_INDEXED_BYTES = 4 * limits.CHUNK_BYTES
_RANKED = 5000  # of more matches than this, the newest are ranked
_MOST_WORDS = 32

# Scripts written without spaces have no words for the index to find.
_UNSPACED = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]"


def is_behind(db: Database, by: int = 0) -> bool:
    return bool(db.value("SELECT 1 FROM search_queue LIMIT 1 OFFSET ?", by))


def index_some(db: Database, log: Log, views: Views) -> bool:
    """Index a batch of the queue, and say whether any was. An artifact waits there for its chunks."""
    for n, id in db.rows("SELECT n, entity FROM search_queue WHERE body IS NULL LIMIT 2000"):
        live = artifacts.versions(artifacts.heads(views.entity(id)))
        content = log.content(live[-1]["chunks"][: _INDEXED_BYTES // limits.CHUNK_BYTES]) if live else b""
        if content is not None:
            words = "" if b"\0" in content else content.decode(errors="replace")
            db.run("UPDATE search_queue SET body = ? WHERE n = ?", words, n)
    ready = "FROM search_queue WHERE body IS NOT NULL"
    last = db.value(f"SELECT max(n) FROM (SELECT n {ready} LIMIT {_BATCH})")
    if last is None:
        return False
    db.run(f"INSERT OR REPLACE INTO search (rowid, title, body, entity) SELECT * {ready} AND n <= ?", last)
    db.run(f"DELETE {ready} AND n <= ?", last)
    return True


def words_of(query: str) -> list[str]:
    """What was typed, as words. Punctuation is never syntax, apart from a closing * and "quoted phrases"."""
    typed = (phrase or word for phrase, word in re.findall(r'"([^"]*)"|(\S+)', query))
    return [word for word in typed if any(map(str.isalnum, word))][:_MOST_WORDS]


def _condition(words: list[str]) -> tuple[str, list[str], bool]:
    if not all(map(str.isascii, words)) and re.search(_UNSPACED, "".join(words)):
        found = "instr(lower(title || ' ' || body), lower(?))"
        return " AND ".join([found] * len(words)), words, False
    phrases = ('"' + re.sub('["\0]', " ", word) + ('"*' if word.endswith("*") else '"') for word in words)
    return "search MATCH ?", [" ".join(phrases)], True


def matches(db: Database, words: list[str]) -> list[tuple[str, int]]:
    """The entity and number of each text with all of these words, best first."""
    condition, values, ranked = _condition(words)
    score = "bm25(search, 5.0, 1.0)" if ranked else "0"
    sql = f"SELECT {score}, -rowid, entity FROM search WHERE {condition} ORDER BY rowid DESC LIMIT {_RANKED}"
    found = db.rows(sql, *values)
    if ranked and len(found) == _RANKED:  # an old title that says it all must not be crowded out
        found += db.rows(sql, f"title: ({values[0]})")
    return [(entity, -negated) for _, negated, entity in sorted(found)]


def text_at(db: Database, n: int) -> str:
    return str(db.value("SELECT body FROM search WHERE rowid = ?", n))
