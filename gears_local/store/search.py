"""The full-text index. Writes only queue their text; it is indexed in bulk, at the latest before a search."""

import re
from collections.abc import Iterator

from gears_local.store.database import Database
from gears_local.store.log import Log
from gears_local.store.views import Views
from gears_schemas import limits
from gears_schemas.folds import artifacts

BACKLOG = 64  # queued texts that a local write may leave for the next search to index
BATCH = 20_000
_BATCH_BYTES = 16 * limits.MB
_INDEXED_BYTES = 4 * limits.CHUNK_BYTES
_RANKED = 5000
_MOST_WORDS = 32

# Scripts written without spaces have no words for the index to find.
_UNSPACED = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]"

Match = tuple[str, int]  # an entity, and the number of one of its texts


def is_behind(db: Database, by: int = 0, files: bool = True) -> bool:
    queues = ("search_queue", "file_queue") if files else ("search_queue",)
    return any(db.value(f"SELECT 1 FROM {queue} LIMIT 1 OFFSET ?", by) for queue in queues)


def read_some_files(db: Database, log: Log, views: Views, after: int, most: int) -> int | None:
    """Queue the text of a batch of artifacts, and give the last one's number. Each waits for its chunks."""
    last, size = None, 0
    for n, title, id in db.rows("SELECT * FROM file_queue WHERE n > ? LIMIT ?", after, most):
        live = artifacts.versions(artifacts.heads(views.entity(id)))
        chunks = live[-1]["chunks"][: _INDEXED_BYTES // limits.CHUNK_BYTES] if live else []
        if (content := log.content(chunks)) is not None:
            words = "" if b"\0" in content else content.decode(errors="replace")
            db.run("INSERT OR REPLACE INTO search_queue VALUES (?, ?, ?, ?)", n, title, words, id)
            db.run("DELETE FROM file_queue WHERE n = ?", n)
            size += len(content)
        last = n
        if size > _BATCH_BYTES:
            break
    return last


def index_some(db: Database, most: int) -> None:
    """Index a batch of the queue. Deleting first is faster than letting each insert replace."""
    last = db.value("SELECT max(n) FROM (SELECT n FROM search_queue LIMIT ?)", most)
    newest = db.value("SELECT rowid FROM search ORDER BY rowid DESC LIMIT 1") or 0
    if last is not None:
        db.run(
            "DELETE FROM search WHERE rowid IN (SELECT n FROM search_queue WHERE n <= ?)", min(last, newest)
        )
        db.run(
            "INSERT INTO search (rowid, title, body, entity) SELECT * FROM search_queue WHERE n <= ?", last
        )
        db.run("DELETE FROM search_queue WHERE n <= ?", last)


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


def matches(db: Database, words: list[str]) -> Iterator[list[Match]]:
    """Each text with all of these words, best first, a batch at a time. A text may come twice.

    Words that very many texts have tell them apart badly. Then titles come first, and the rest newest first.
    """
    condition, values, is_indexed = _condition(words)
    if is_indexed:
        if (ranked := _ranked(db, values[0])) is not None:
            yield ranked
            return
        titles = f"title: ({values[0]})"
        ranked = _ranked(db, titles)
        yield from _newest_first(db, condition, [titles]) if ranked is None else [ranked]
    yield from _newest_first(db, condition, values)


def _ranked(db: Database, query: str) -> list[Match] | None:
    """None if too many match."""
    if db.value(f"SELECT rowid FROM search WHERE search MATCH ? LIMIT 1 OFFSET {_RANKED}", query):
        return None
    found = db.rows("SELECT bm25(search, 5.0, 1.0), -rowid, entity FROM search WHERE search MATCH ?", query)
    return [(entity, -negated) for _, negated, entity in sorted(found)]


def _newest_first(db: Database, condition: str, values: list[str]) -> Iterator[list[Match]]:
    sql = f"SELECT entity, rowid FROM search WHERE {condition} AND rowid < ? ORDER BY rowid DESC LIMIT ?"
    before, size = 2**62, 1000
    while found := db.rows(sql, *values, before, size):
        yield found
        before, size = found[-1][1], 2 * size


def text_at(db: Database, n: int) -> str:
    return str(db.value("SELECT body FROM search WHERE rowid = ?", n))
