"""One import in progress: its ops, and its account of what became of each source record."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import orjson

from gears_local.importers.records import Comment
from gears_local.verbs.context import Context, present
from gears_schemas import ids
from gears_schemas.errors import GearsError, Json
from gears_schemas.merge import Entity, whole
from gears_schemas.op import Op

CREATED, UPDATED, UNCHANGED = "created", "updated", "unchanged"

Progress = Callable[[int, int], None]  # records done, and their total
T = TypeVar("T")


class Run:
    def __init__(self, ctx: Context, total: int, progress: Progress) -> None:
        self.ctx = ctx
        self.outcomes: Counter[str] = Counter()
        self.kinds: Counter[str] = Counter()
        self.skipped: list[tuple[str, str]] = []
        self.notes: list[tuple[str, str]] = []
        self._total = total
        self._done = 0
        self._progress = progress

    def each(self, records: Sequence[T]) -> Iterator[T]:
        for record in records:
            yield record
            self.advance(1)

    def advance(self, steps: int) -> None:
        self._done += steps
        self._progress(self._done, self._total)

    def count(self, kind: str, existed: bool, changed: bool) -> None:
        self.kinds[kind] += 1
        self.outcomes[CREATED if not existed else UPDATED if changed else UNCHANGED] += 1

    def op(self, kind: str, entity: str, data: Json) -> Op:
        """It names no shape and no transaction, so the server takes it as it is, and by itself."""
        ctx = self.ctx
        return ctx.writer.make(
            kind, entity, data, workspace=ctx.workspace, project=ctx.one_project().id, agent=ctx.agent
        )

    def store(self, ops: list[Op]) -> None:
        if ops:
            if not self.ctx.writer.count:
                self.ctx.introduce_agent()
            self.ctx.writer.store(ops)

    def new_notes(self, ref: str, entity: Entity, comments: list[Comment], when: int | None) -> list[Op]:
        """Ops for the comments that a card or desk item lacks. One with no time is dated `when`."""
        kind = "card.note" if entity.id[-1] == ids.CARD else "desk.note"
        history = self.ctx.replica.log.history(entity.id, kind) if "notes" in entity.extra else []
        held = {op.data.get("source") for op in history if op.data}
        sources = item_ids([f"{each.author}\0{each.at}\0{each.text}" for each in comments])
        ops = []
        for source, each in zip(sources, comments, strict=True):
            note = present(text=each.text, author=each.author or None, at=each.at or when, source=source)
            try:
                ops += [] if source in held else [self.op(kind, entity.id, note)]
            except GearsError as error:
                self.skipped.append((ref, f"One comment was left out. {error.message}"))
        return ops

    def summary(self) -> Json:
        return {
            **{outcome: self.outcomes[outcome] for outcome in (CREATED, UPDATED, UNCHANGED)},
            "skipped": [{"ref": ref, "reason": reason} for ref, reason in self.skipped],
            "notes": [{"ref": ref, "note": note} for ref, note in self.notes],
            "counts": dict(self.kinds),
        }


def item_ids(texts: Sequence[str]) -> list[str]:
    """Ids for a list's items that every device agrees on, and that outlast a change of order."""
    seen: Counter[str] = Counter()
    found = []
    for text in texts:
        seen[text] += 1
        found.append(ids.content_hash(f"{seen[text]}\0{text}".encode())[:12])
    return found


def digest_of(fields: Json) -> str:
    return ids.content_hash(orjson.dumps(fields, option=orjson.OPT_SORT_KEYS))[:16]


def as_newer(entity: Entity, fields: Json, digest: str, updated: int | None = None) -> Json:
    """A create that takes the place of the entity's earlier ones. Edits made in Gears stay on top of it.

    Its version follows the source's own time, so of two devices' imports the newer source wins.
    """
    version = max(updated or 0, whole(entity.base.get("version")) + 1)
    return fields | {"digest": digest, "version": version}
