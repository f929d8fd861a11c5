"""What each file of the folder was last known to hold, and which files were refused. None of it syncs."""

from collections.abc import Iterable
from typing import NamedTuple

from gears_local.store.database import EACH, Database, each

Only = tuple[str, ...] | None  # the beginnings, folded, of the names that a pass is about; None for all


def _sieve(column: str, only: Only) -> tuple[str, list[str]]:
    """SQL, and its values, that passes every name in `only` and few others. SQLite folds ASCII alone."""
    if only is None:
        return "1", []
    tests = [f"length({column}) < length(CAST({column} AS BLOB))", *[f"{column} LIKE ?"] * len(only)]
    return f"({' OR '.join(tests)})", [f"{start[:255]}%" if start.isascii() else "" for start in only]


class Entry(NamedTuple):
    name: str
    artifact: str
    slot: int
    revision: str | None = None
    hash: str | None = None
    signature: str | None = None  # None while the file is too fresh to be known by its times
    next_revision: str | None = None  # announced, and perhaps written
    next_hash: str | None = None


class Ledger:
    def __init__(self, db: Database) -> None:
        self._db = db

    def signatures(self, only: Only = None) -> dict[str, str | None]:
        sieve, values = _sieve("name", only)
        return dict(self._db.rows(f"SELECT name, signature FROM files WHERE {sieve}", *values))

    def named(self, names: Iterable[str]) -> dict[str, Entry]:
        return {
            row[0]: Entry(*row)
            for row in self._db.rows(f"SELECT * FROM files WHERE name IN {EACH}", each(names))
        }

    def of(self, artifact: str) -> dict[int, Entry]:
        return {
            row[2]: Entry(*row) for row in self._db.rows("SELECT * FROM files WHERE artifact = ?", artifact)
        }

    def put(self, entry: Entry) -> None:
        self.drop(entry.artifact, entry.slot)
        self._db.run("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *entry)

    def drop(self, artifact: str, slot: int) -> None:
        self._db.run("DELETE FROM files WHERE artifact = ? AND slot = ?", artifact, slot)

    def clear(self) -> None:
        self._db.run("DELETE FROM files")

    def behind(self, workspace: str, only: Only = None) -> list[tuple[str, str]]:
        """The id and name of each artifact whose files may not show its heads."""
        (recorded, values), (listed, _) = _sieve("a.name", only), _sieve("name", only)
        sql = f"""SELECT id, a.name FROM artifacts a LEFT JOIN files f INDEXED BY files_by_artifact
                      ON artifact = id AND slot = 0
                  WHERE workspace = ? AND {recorded}
                      AND (versions > 1 OR f.revision IS NOT a.revision OR f.hash IS NOT a.hash)
                  UNION SELECT artifact, name FROM files
                  WHERE {listed} AND (slot > 0 OR artifact NOT IN (SELECT id FROM artifacts))"""
        return self._db.rows(sql, workspace, *values, *values)

    def refusals(self) -> dict[str, tuple[str, str]]:
        """The signature of each refused file, and the reason."""
        return {
            name: (sign, why)
            for name, sign, why in self._db.rows("SELECT * FROM refused_files ORDER BY name")
        }

    def set_refusals(self, refusals: dict[str, tuple[str, str]]) -> None:
        self._db.run("DELETE FROM refused_files")
        self._db.run_many(
            "INSERT INTO refused_files VALUES (?, ?, ?)", [(n, *about) for n, about in refusals.items()]
        )
