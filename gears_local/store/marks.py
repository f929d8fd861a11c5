"""How far each holder has read: the revision of an artifact, or the place where it last waited on the desk."""

from typing import Protocol

from gears_local.store.database import Database


class Marks(Protocol):
    def get(self, holder: str, what: str) -> str | None: ...

    def set(self, holder: str, what: str, value: str) -> None:
        """It is part of the write that is under way."""


class LocalMarks:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, holder: str, what: str) -> str | None:
        sql = "SELECT revision FROM seen WHERE holder = ? AND artifact = ?"
        found: str | None = self._db.value(sql, holder, what)
        return found

    def set(self, holder: str, what: str, value: str) -> None:
        self._db.run("INSERT OR REPLACE INTO seen VALUES (?, ?, ?)", holder, what, value)
