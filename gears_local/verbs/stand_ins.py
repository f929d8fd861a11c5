"""Writing stand-ins, and how the authority reconciles those that were written apart.

Once an authority has all of their ops, each redacted op has one stand-in, which can be read and which holds
nothing that any redaction of it removed. Each step writes what replaces before it redacts what is replaced,
so a log that is cut short anywhere, as by a restore, loses nothing and is finished by the next pass.
"""

from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import orjson

from gears_local.store.database import EACH, each
from gears_local.verbs.context import Context
from gears_local.verbs.revisions import described
from gears_schemas import ids, limits, redaction, rivals
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds.artifacts import CHUNK, REVISION, SUCCESSOR, chunk_data
from gears_schemas.merge import text, texts
from gears_schemas.op import DROPPED, REDACT, Op

_CHUNK_FIELDS = {ids.ARTIFACT: "chunks", ids.SHARE: "definition"}
_MOST_ROUNDS = 8  # each follows the chunks that the one before replaced; only a faulty client's ops need more


class Version(NamedTuple):
    """What an op says: its own data, or a stand-in. `source` is the op whose body that is in."""

    target: str
    source: Op
    data: Json

    @property
    def chunks(self) -> list[str]:
        return texts(self.data.get(_CHUNK_FIELDS.get(self.source.entity[-1], "")))


def version_in(op: Op) -> Version | None:
    if op.kind != REDACT:
        return Version(op.id, op, op.data) if op.data else None
    target, data = redaction.target_of(op), (op.data or {}).get("body")
    return Version(target, op, data) if target and type(data) is dict else None


def with_content(entity: str, data: Json, chunks: list[str], content: bytes) -> Json:
    if entity[-1] == ids.SHARE:
        return data | {"definition": chunks}
    kept = {field: value for field, value in data.items() if field not in ("title", "shape")}
    return kept | described(str(data.get("name")), content) | {"chunks": chunks}


def replace(ctx: Context, versions: list[Version], data: Json) -> None:
    """Give an op this stand-in, and redact the earlier ones that it takes the place of."""
    target, source, _ = versions[0]
    room = limits.OP_BYTES - limits.KB  # beside the redact op's own header
    _write(ctx, REDACT, source.entity, {"body": redaction.fitted(data, room)}, target)
    for version in versions:
        if version.source.kind == REDACT:
            _write(ctx, REDACT, source.entity, {}, version.source.id)


def store_scrubbed(ctx: Context, content: bytes) -> str:
    if not ctx.replica.log.holds_chunk(chunk := ids.chunk_id(content)):
        _write(ctx, CHUNK, chunk, chunk_data(content) | {redaction.SCRUBBED: True})
    return chunk


def remove_chunk(ctx: Context, chunk: str, successor: str) -> None:
    _write(ctx, SUCCESSOR, chunk, {"chunk": successor})
    for op in ctx.replica.log.history(chunk, CHUNK):
        if op.data is not None:
            _write(ctx, REDACT, chunk, {}, op.id)


def _write(ctx: Context, kind: str, entity: str, data: Json, target: str | None = None) -> None:
    ctx.part_ways()
    ctx.write(kind, entity, data, target=target)


def follow_redactions(ctx: Context, admitted: list[Op]) -> None:
    """Reconcile, if one of these ops is part of a redaction or reuses a chunk that one removed."""
    used = [
        chunk
        for op in admitted
        if op.entity[-1] in _CHUNK_FIELDS and (version := version_in(op))
        for chunk in version.chunks
    ]
    sql = f"SELECT 1 FROM ops WHERE entity IN {EACH} AND kind = ? LIMIT 1"
    if any(map(redaction.is_part_of_one, admitted)) or (
        used and ctx.replica.db.value(sql, each(used), SUCCESSOR)
    ):
        reconcile(ctx, {op.entity for op in admitted if op.kind == REDACT})


def reconcile(ctx: Context, redacted: set[str]) -> None:
    """For these entities, and for all that have chunks. What waits for a chunk is left until that arrives."""
    for _ in range(_MOST_ROUNDS):
        if not _Round(ctx, redacted).run():
            return


class _Round:
    def __init__(self, ctx: Context, redacted: set[str]) -> None:
        self._ctx, self._log = ctx, ctx.replica.log
        self._redacted = {entity for entity in redacted if entity[-1] != ids.CHUNK}
        self._successors: dict[str, set[str]] = {}
        self._leaving: dict[str, str] = {}  # chunks that are about to be removed, with their successors
        self._removed_a_chunk = False
        sql = "SELECT DISTINCT +entity, kind FROM ops WHERE kind = ? OR (kind = ? AND substr(entity, -1) IN (?, ?))"
        for entity, kind in sorted(ctx.replica.db.rows(sql, SUCCESSOR, REDACT, *_CHUNK_FIELDS)):
            if kind == SUCCESSOR:
                named = (text((op.data or {}).get("chunk")) for op in self._log.history(entity, SUCCESSOR))
                self._successors[entity] = set(filter(None, named))
            else:
                self._redacted.add(entity)
        self._named = set[str]().union(*self._successors.values())

    def run(self) -> bool:
        """True if it removed a chunk, whose users another round must follow."""
        for chunk in list(self._successors):
            # A device that had not heard of its removal may have made the same scrubbed chunk again.
            if (successor := self._unite(self._ends_after(chunk))) and self._was_scrubbed(chunk):
                self._remove(chunk, successor)
        self._write_removals()
        for entity in sorted(self._redacted | self._users_of_removed_chunks()):
            for versions in self._versions(entity):
                with suppress(GearsError):  # a faulty client's stand-in must not stop every later push
                    self._merge(entity, versions)
        return self._removed_a_chunk

    def _users_of_removed_chunks(self) -> set[str]:
        if not self._successors:
            return set()
        sql = "SELECT entity, body FROM ops WHERE kind IN (?, 'share.edit') AND substr(body, 1, 1) != ?"
        return {
            entity
            for entity, body in self._ctx.replica.db.connection.execute(sql, (REVISION, DROPPED))
            if not self._successors.keys().isdisjoint(
                texts(orjson.loads(body).get(_CHUNK_FIELDS.get(entity[-1])))
            )
        }

    def _versions(self, entity: str) -> list[list[Version]]:
        by_target: dict[str, list[Version]] = {}
        _, ops = self._log.of_entities([entity])[entity]
        for version in filter(None, map(version_in, sorted(ops))):
            by_target.setdefault(version.target, []).append(version)
        return list(by_target.values())

    def _merge(self, entity: str, versions: list[Version]) -> None:
        if len({len(version.chunks) for version in versions}) > 1:
            return
        first, places = versions[0], zip(*(version.chunks for version in versions), strict=True)
        copies = [{end for chunk in place for end in self._ends(chunk)} for place in places]
        if not all(self._is_held(chunk) for place in copies for chunk in place):
            return
        chunks = [self._unite({end for chunk in place for end in self._ends(chunk)}) for place in copies]
        self._write_removals()
        if not all(chunks) or (chunks == first.chunks and all(v.data == first.data for v in versions)):
            return
        data = reduce(rivals.merged_data, (version.data for version in versions))
        if chunks:
            if (content := self._log.content(chunks)) is None:
                return
            data = with_content(entity, data, chunks, content)
        replace(self._ctx, versions, data)

    def _ends(self, chunk: str) -> set[str]:
        """The chunk, or what has taken its place."""
        is_removed = chunk in self._successors and not self._is_held(chunk)
        return self._ends_after(chunk) if is_removed else {chunk}

    def _ends_after(self, chunk: str) -> set[str]:
        ends, passed, frontier = set(), {chunk}, [chunk]
        while frontier:
            for successor in self._successors.get(frontier.pop(), set()) - passed:
                passed.add(successor)
                if self._is_held(successor):
                    ends.add(successor)
                else:
                    frontier.append(successor)
        return ends

    def _is_held(self, chunk: str) -> bool:
        """Asked in every pass, so it reads no body that is longer than a dropped one."""
        sql = "SELECT 1 FROM ops WHERE entity = ? AND +kind = ? AND (length(body) > 99 OR substr(body, 1, 1) != ?)"
        return chunk not in self._leaving and bool(self._ctx.replica.db.value(sql, chunk, CHUNK, DROPPED))

    def _unite(self, copies: set[str]) -> str:
        """The one chunk that takes the place of these copies; or nothing, while one has not arrived."""
        if len(copies) <= 1:
            return min(copies, default="")
        contents = [self._log.content([chunk]) or b"" for chunk in sorted(copies)]
        if not all(contents) or len(set(map(len, contents))) > 1:
            return ""
        content = reduce(rivals.merged_bytes, contents)
        if (united := ids.chunk_id(content)) not in copies:
            store_scrubbed(self._ctx, content)
        for chunk in sorted(copies - {united}):
            # An original that a redactor left holds only the edge of a secret, and other files need it.
            if chunk in self._named or self._was_scrubbed(chunk):
                self._remove(chunk, united)
        return united

    def _was_scrubbed(self, chunk: str) -> bool:
        return any(map(redaction.is_part_of_one, self._log.history(chunk, CHUNK)))

    def _remove(self, chunk: str, successor: str) -> None:
        if chunk != successor:
            self._leaving.setdefault(chunk, successor)
            self._successors.setdefault(chunk, set()).add(successor)
            self._named.add(successor)
            self._removed_a_chunk = True

    def _write_removals(self) -> None:
        """Together, since a replica rewrites its file after each page that holds one."""
        while self._leaving:
            remove_chunk(self._ctx, *self._leaving.popitem())
