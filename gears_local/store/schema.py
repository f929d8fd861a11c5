"""The replica's tables. The log and what is local migrate; views are dropped and folded again."""

from typing import NamedTuple

# One entry for each format version: the statements that lead to it. Never change one that was released.
MIGRATIONS = (
    (
        "CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID",
        # n is the order in which this replica met the ops, and means nothing elsewhere.
        "CREATE TABLE ops (n INTEGER PRIMARY KEY, id TEXT NOT NULL, entity TEXT NOT NULL, stamp INTEGER NOT NULL,"
        " kind TEXT NOT NULL, header BLOB NOT NULL, body BLOB NOT NULL)",
        "CREATE INDEX ops_by_entity ON ops (entity)",
        "CREATE INDEX ops_by_stamp ON ops (stamp)",
        "CREATE INDEX file_ops ON ops (kind, stamp) WHERE kind = 'chunk.create' OR kind = 'artifact.revision'",
        # The server's order, as far as it is known here. The last row is the cursor.
        "CREATE TABLE log (seq INTEGER PRIMARY KEY, n INTEGER NOT NULL, digest BLOB NOT NULL)",
        "CREATE TABLE pending (n INTEGER PRIMARY KEY, tier INTEGER NOT NULL)",
        "CREATE INDEX pending_by_tier ON pending (tier)",
        "CREATE TABLE parked (n INTEGER PRIMARY KEY, code TEXT NOT NULL, reason TEXT NOT NULL)",
        # What each file of the artifact folder was last known to hold.
        "CREATE TABLE files (name TEXT PRIMARY KEY, artifact TEXT NOT NULL, slot INTEGER NOT NULL, revision TEXT,"
        " hash TEXT, signature TEXT, next_revision TEXT, next_hash TEXT) WITHOUT ROWID",
        "CREATE INDEX files_by_artifact ON files (artifact)",
        "CREATE TABLE refused_files (name TEXT PRIMARY KEY, signature TEXT, reason TEXT NOT NULL) WITHOUT ROWID",
        # The revision of each artifact that each holder last read.
        "CREATE TABLE seen (holder TEXT, artifact TEXT, revision TEXT NOT NULL, PRIMARY KEY (holder, artifact))"
        " WITHOUT ROWID",
    ),
)

# Raise this with any change to a fold or to the tables below: each replica then refolds its log once.
VIEWS_VERSION = 4


class View(NamedTuple):
    columns: str  # those that the fold gives, in its order
    key: int  # how many of them, from the first, identify a row
    indexes: tuple[str, ...] = ()
    wide: bool = False  # wide rows with random keys are appended and indexed, not stored in key order
    derived: str = ""  # a column worked out across entities

    @property
    def names(self) -> list[str]:
        return [column.split()[0] for column in self.columns.split(",")]


VIEWS = {
    "agents": View("id TEXT, label TEXT, platform TEXT, host TEXT, archived INT, at INT", 1),
    "projects": View(
        "id TEXT, name TEXT, prefix TEXT, timezone TEXT, workspace TEXT, workspace_name TEXT", 1
    ),
    "entries": View(
        "project TEXT, at INT, id TEXT, kind TEXT, agent TEXT, card TEXT",
        3,
        ("(card) WHERE card IS NOT NULL",),
    ),
    "cards": View(
        "id TEXT, project TEXT, key TEXT, type TEXT, title TEXT, state TEXT, priority INT, assignee TEXT,"
        " parent TEXT, labels TEXT, blockers TEXT, at INT, moved INT, clashes INT,"
        " claim_agent TEXT, claim_holder TEXT, claim_until INT, claim_confirmed INT, claim_seconds INT",
        1,
        (
            "(project, state, waits, priority, at, id, type, moved)",
            "(claim_until) WHERE claim_until IS NOT NULL",
            "(clashes) WHERE clashes > 0",
            "(moved, project) WHERE state = 'done'",
        ),
        wide=True,
        derived="waits INT NOT NULL DEFAULT 0",
    ),
    "keys": View("prefix TEXT, number INT, card TEXT, current INT", 3),
    # Look-ups by name or entity. The kinds: agent, alias, label, blocker, parent, artifact, read or reminder.
    "links": View("kind TEXT, target TEXT, id TEXT", 3),
    "desk": View(
        "id TEXT, workspace TEXT, project TEXT, type TEXT, sender TEXT, recipient TEXT, card TEXT, at INT, open INT",
        1,
        ("(type, at)", "(card) WHERE card IS NOT NULL"),
    ),
    "desk_open": View(
        "agent TEXT, at INT, id TEXT, type TEXT, workspace TEXT, project TEXT, first_read INT", 3
    ),
    "artifacts": View(
        "id TEXT, workspace TEXT, name TEXT, revision TEXT, hash TEXT, size INT, title TEXT, supersedes TEXT,"
        " agent TEXT, at INT, versions INT, overruled_delete INT",
        1,
    ),
    "shares": View("id TEXT, kind TEXT, name TEXT", 1),
    "unknown": View("id TEXT, ops INT", 1),
}

_CACHES = {
    # The state of an entity with a long history. Short ones are folded again when they are read.
    "snapshots": "CREATE TABLE snapshots (entity TEXT PRIMARY KEY, first INTEGER NOT NULL, state BLOB NOT NULL)",
    # Counting 100,000 index entries takes longer than a whole call may.
    "card_counts": "CREATE TABLE card_counts (project TEXT, state TEXT, waits INT, cards INT NOT NULL,"
    " PRIMARY KEY (project, state, waits)) WITHOUT ROWID",
    "search_queue": "CREATE TABLE search_queue (n INTEGER PRIMARY KEY, title TEXT, body TEXT, entity TEXT)",
    "file_queue": "CREATE TABLE file_queue (n INTEGER PRIMARY KEY, title TEXT, entity TEXT)",
    "search": "CREATE VIRTUAL TABLE search USING fts5"
    "(title, body, entity UNINDEXED, tokenize='porter unicode61 remove_diacritics 2')",
}
# Fewer, larger segments: bulk indexing then merges less.
_SEARCH_SETTINGS = ("INSERT INTO search (search, rank) VALUES ('hashsize', 8000000), ('automerge', 8)",)
_COUNT = (
    "INSERT INTO card_counts VALUES (coalesce({0}.project, ''), coalesce({0}.state, ''), {0}.waits, {1})"
    " ON CONFLICT DO UPDATE SET cards = cards + excluded.cards;"
)
_ONE_MORE, _ONE_LESS = _COUNT.format("new", 1), _COUNT.format("old", -1)
_COUNTING = (
    # A row that is replaced fires no delete trigger.
    "CREATE TRIGGER card_comes BEFORE INSERT ON cards BEGIN DELETE FROM cards WHERE id = new.id; END",
    f"CREATE TRIGGER card_came AFTER INSERT ON cards BEGIN {_ONE_MORE} END",
    f"CREATE TRIGGER card_went AFTER DELETE ON cards BEGIN {_ONE_LESS} END",
    f"CREATE TRIGGER card_changed AFTER UPDATE ON cards BEGIN {_ONE_LESS} {_ONE_MORE} END",
)


def view_statements() -> list[str]:
    """The statements that replace every view and cache with an empty one."""
    statements = [f"DROP TABLE IF EXISTS {name}" for name in (*VIEWS, *_CACHES)]
    for name, view in VIEWS.items():
        columns = ", ".join(filter(None, (view.columns, view.derived)))
        key = ", ".join(view.names[: view.key])
        statements.append(
            f"CREATE TABLE {name} ({columns}, PRIMARY KEY ({key})){'' if view.wide else ' WITHOUT ROWID'}"
        )
        statements += [f"CREATE INDEX {name}_{i} ON {name} {index}" for i, index in enumerate(view.indexes)]
    return [*statements, *_CACHES.values(), *_SEARCH_SETTINGS, *_COUNTING]
