"""Removing a text from the whole log: every op that holds it gets a scrubbed stand-in, on every device."""

from collections.abc import Iterator
from itertools import pairwise

import orjson

from gears_local.store.database import EACH, each
from gears_local.verbs.artifacts import rename_artifact
from gears_local.verbs.context import Context, listing
from gears_local.verbs.history import event_json
from gears_local.verbs.revisions import described, store_chunks
from gears_schemas import ids, limits, redaction
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds.artifacts import CHUNK, REVISION, SUCCESSOR, chunk_bytes
from gears_schemas.merge import text, texts
from gears_schemas.op import REDACT, Op, stored

SHORTEST = 6  # characters; anything shorter is in too much that is no secret
_SHOWN = 50


def redact_text(ctx: Context, *, text: str, confirm: bool = False) -> Json:
    """List where the text occurs, in any workspace and any revision. With `confirm`, remove it there."""
    if (
        len(text.strip()) < SHORTEST
        or text in redaction.MARK
        or text in redaction.FILLER.decode() * len(text)
    ):
        raise GearsError("invalid_input", f"Give the whole secret: at least {SHORTEST} characters of it.")
    if confirm:
        _rename_files_named_by(ctx, text)
    finding = _Finding(ctx, text)
    places = [_place(ctx, op, text) for op in finding.ops[:_SHOWN]]
    if confirm:
        finding.remove()
    return listing("places", places, len(finding.ops)) | {"redacted": confirm}


def _place(ctx: Context, op: Op, secret: str) -> Json:
    event = event_json(ctx, op)
    place = {name: event[name] for name in ("at", "agent", "action", "kind", "ref") if name in event}
    return {name: value.replace(secret, redaction.MARK) for name, value in place.items()}


def _rename_files_named_by(ctx: Context, secret: str) -> None:
    sql = "SELECT name FROM artifacts WHERE workspace = ? AND instr(name, ?)"
    for (name,) in ctx.replica.rows(sql, ctx.workspace, secret):
        rename_artifact(ctx, name=name, to=name.replace(secret, "redacted"))


def _chunks_of(op: Op) -> list[str]:
    field = {REVISION: "chunks", "share.edit": "definition"}.get(op.kind)
    return texts(op.data.get(field)) if field and op.data else []


def _with_content(op: Op, data: Json, chunks: list[str], content: bytes) -> Json:
    if op.kind != REVISION:
        return dict(data, definition=chunks)
    kept = {field: value for field, value in data.items() if field not in ("title", "shape")}
    return kept | described(str(data.get("name")), content) | {"chunks": chunks}


def follow_redactions(ctx: Context, admitted: list[Op]) -> None:
    """A write that had not met a redaction may reuse a chunk that it removed, and could then never be read.

    The server gives each such write a stand-in with the scrubbed chunk, whichever of the two arrives first.
    """
    db, log = ctx.replica.db, ctx.replica.log
    users = [(chunk, op.entity) for op in admitted for chunk in _chunks_of(op)]
    sql = f"SELECT entity FROM ops WHERE entity IN {EACH} AND kind = ?"
    removed = {id for (id,) in db.rows(sql, each(chunk for chunk, _ in users), SUCCESSOR)} if users else ()
    suspects = {entity for chunk, entity in users if chunk in removed}
    for op in admitted:
        if op.kind == SUCCESSOR and (successor := text((op.data or {}).get("chunk"))):
            sql = "SELECT entity FROM ops WHERE kind != ? AND (instr(body, ?) OR instr(body, ?))"
            suspects.update(id for (id,) in db.rows(sql, CHUNK, op.entity.encode(), successor.encode()))
    for op in (op for entity in sorted(suspects) for op in log.history(entity)):
        chunks = [_readable(ctx, chunk) for chunk in _chunks_of(op)]
        if op.data and chunks != _chunks_of(op):
            content = log.content(chunks) if op.kind == REVISION else b""
            if content is not None:
                ctx.part_ways()
                ctx.write(
                    REDACT, op.entity, {"body": _with_content(op, op.data, chunks, content)}, target=op.id
                )


def _readable(ctx: Context, chunk: str) -> str:
    """The chunk, or what has taken its place."""
    log, passed = ctx.replica.log, set()
    while chunk not in passed and (named := log.history(chunk, SUCCESSOR)) and log.content([chunk]) is None:
        passed.add(chunk)
        chunk = text((named[-1].data or {}).get("chunk"), chunk)
    return chunk


class _Finding:
    """One pass over the log. Each chunk is read once, however many revisions share it."""

    def __init__(self, ctx: Context, secret: str) -> None:
        self._ctx, self._secret = ctx, secret
        # In a file as it is, and as JSON would spell it.
        self._needles = {secret.encode(), orjson.dumps(secret)[1:-1]}
        self._edges: dict[str, tuple[bytes, bytes]] = {}  # of each chunk, where the secret could straddle two
        self._holding: set[str] = set()  # chunks with all of it
        self._straddled: set[str] = set()
        self._needed: set[str] = set()  # by content that has no secret
        self._successors: dict[str, str] = {}  # of each chunk, the one with the secret overwritten
        self._stand_ins: list[Op] = []  # earlier redact ops that hold it
        candidates = list(self._candidates())
        self.ops = sorted(op for op in candidates if self._in_content(op) or self._in_fields(op))

    def _candidates(self) -> Iterator[Op]:
        log, redacted, reach = self._ctx.replica.log, set(), max(map(len, self._needles))
        marks = (*self._needles, b"\\u", b"\\/", b'"chunks"', b'"definition"')
        for page in log.pages():
            for _, id, header, body in page:
                if not (
                    any(mark in body for mark in marks)
                    or b'"chunk.create"' in header
                    or b'"redact"' in header
                ):
                    continue
                op = stored(id, header, body)
                if op.kind == REDACT:
                    redacted.add(op.entity)
                    self._stand_ins += [op] * self._in_fields(op)
                elif op.kind != CHUNK:
                    yield op
                elif content := chunk_bytes(op.data):
                    self._edges[op.entity] = content[:reach], content[-reach:]
                    self._holding.update([op.entity] * self._has(content))
        for entity in redacted:
            history = log.history(entity)
            targets = set(map(redaction.target_of, history))
            yield from (op for op in history if op.id in targets and op.kind != REDACT)

    def _has(self, content: bytes) -> bool:
        return any(needle in content for needle in self._needles)

    def _in_fields(self, op: Op) -> bool:
        return op.data is not None and redaction.scrubbed(op.data, self._secret) != op.data

    def _in_content(self, op: Op) -> bool:
        chunks, none = _chunks_of(op), (b"", b"")
        straddled = {
            chunk
            for pair in pairwise(chunks)
            if self._has(self._edges.get(pair[0], none)[1] + self._edges.get(pair[1], none)[0])
            for chunk in pair
        }
        self._straddled |= straddled
        found = bool(straddled) or not self._holding.isdisjoint(chunks)
        self._needed.update(() if found else chunks)
        return found

    def remove(self) -> None:
        for op in self.ops:
            if op.entity[-1] == ids.PROJECT:
                raise GearsError(
                    "invalid_input",
                    "That text is in a project's name, which ids derive from. Nothing was removed.",
                )
            self._redact(op, self._stand_in(op))
        for op in self._stand_ins:
            self._redact(op, None)
        for chunk in sorted(self._holding | (self._straddled - self._needed)):
            for op in self._ctx.replica.log.history(chunk, CHUNK):
                if op.data is not None:
                    self._redact(op, None)
            if chunk in self._successors:
                self._ctx.part_ways()
                self._ctx.write(SUCCESSOR, chunk, {"chunk": self._successors[chunk]})

    def _stand_in(self, op: Op) -> Json:
        data = redaction.scrubbed(op.data, self._secret)
        if not self._in_content(op):
            return dict(data)
        content = self._ctx.replica.log.content(_chunks_of(op))
        if content is None:
            raise GearsError(
                "incomplete", "A file that holds it has not all arrived. Run `gears sync`, then try again."
            )
        for needle in self._needles:
            content = content.replace(needle, redaction.filler(len(needle)))
        self._ctx.part_ways()
        chunks = store_chunks(self._ctx, content)
        self._needed.update(chunks)
        self._successors.update(zip(_chunks_of(op), chunks, strict=False))
        return _with_content(op, data, chunks, content)

    def _redact(self, op: Op, stand_in: Json | None) -> None:
        if (
            len(orjson.dumps(stand_in)) > limits.OP_BYTES - limits.KB
        ):  # no room beside the redact op's own header
            stand_in = redaction.shortened(stand_in or {})
        self._ctx.part_ways()
        self._ctx.write(REDACT, op.entity, {"body": stand_in} if stand_in else {}, target=op.id)
