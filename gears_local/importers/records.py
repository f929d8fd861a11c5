"""What a reader finds, in Gears' terms but not yet in the record. A `ref` is a file, and perhaps a line."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gears_schemas.errors import Json

BLOCKER = "blocker"
PARENT = "parent"


class Criterion(NamedTuple):
    text: str
    done: bool = False


class Comment(NamedTuple):
    text: str
    author: str = ""
    at: int | None = None


class Link(NamedTuple):
    kind: str  # BLOCKER, PARENT, or the source's name for a link that Gears does not have
    written: str  # the other end, as the source spells it
    target: "Task | None"


@dataclass(eq=False)
class Task:
    ref: str
    key: str
    title: str
    state: str
    type: str
    priority: int
    description: str = ""
    criteria: list[Criterion] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    assignee: str = ""
    external: str = ""
    links: list[Link] = field(default_factory=list, repr=False)
    comments: list[Comment] = field(default_factory=list)
    created: int | None = None
    updated: int | None = None
    closed: int | None = None
    kept: Json = field(default_factory=dict)  # all that Gears has no field for
    ready: bool = False  # by the source's own rule


@dataclass
class Document:
    ref: str
    name: str
    content: bytes
    file: Path | None = None  # None for what is only a part of one
    supersedes: str | None = None


@dataclass
class Day:
    """One day of a session log: (kind, text) for each entry."""

    ref: str
    start: int
    entries: list[tuple[str, str]]


@dataclass
class Item:
    """A desk item. Its first comment is its text, and the rest are its thread."""

    ref: str
    identity: str
    type: str
    thread: list[Comment]
    closed: bool = False


Record = Task | Document | Day | Item


@dataclass
class Source:
    format: str
    folder: Path = Path()  # the one that was read, resolved
    project: str = ""  # what the tracker calls itself, which tells it from another with the same ids
    records: list[Record] = field(default_factory=list)
    deleted: list[Task] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # (ref, reason) of what does not come in
    notes: list[tuple[str, str]] = field(default_factory=list)  # (ref, remark) on what does
    mapping: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # (field, theirs, ours)

    @property
    def tasks(self) -> list[Task]:
        return [record for record in self.records if isinstance(record, Task)]
