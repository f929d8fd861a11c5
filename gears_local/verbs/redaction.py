"""Removing a text from the whole log: every op that holds it gets a scrubbed stand-in, on every device."""

from collections.abc import Iterator
from itertools import accumulate, chain, count, pairwise

import orjson

from gears_local.verbs import stand_ins
from gears_local.verbs.artifacts import rename_artifact
from gears_local.verbs.context import Context, listing, present
from gears_local.verbs.history import event_json
from gears_local.verbs.revisions import live_versions
from gears_local.verbs.stand_ins import Version, version_in
from gears_schemas import ids, redaction
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds.artifacts import CHUNK, chunk_bytes
from gears_schemas.op import REDACT, stored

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
    places = [_place(ctx, versions[-1], text) for versions in list(finding.holders.values())[:_SHOWN]]
    if confirm:
        finding.remove()
        if ctx.is_authority:
            stand_ins.reconcile(ctx, {versions[0].source.entity for versions in finding.holders.values()})
    outcome = present(redacted=confirm, unsearched=len(finding.unsearched) or None)
    return listing("places", places, len(finding.holders)) | outcome


def _place(ctx: Context, version: Version, secret: str) -> Json:
    op = version.source
    if op.kind == REDACT:
        op = next((held for held in ctx.replica.log.history(op.entity) if held.id == version.target), op)
    event = event_json(ctx, op)
    place = {name: event[name] for name in ("at", "agent", "action", "kind", "ref") if name in event}
    return {name: value.replace(secret, redaction.MARK) for name, value in place.items()}


def _rename_files_named_by(ctx: Context, secret: str) -> None:
    """In every workspace: a file's id derives from its name, so a stand-in alone would leave it on disk."""
    own, folder = ctx.workspace, ctx.folder
    sql = "SELECT workspace, name FROM artifacts WHERE instr(name, ?) ORDER BY workspace, name"
    try:
        for workspace, name in ctx.replica.rows(sql, secret):
            ctx.workspace, ctx.folder = workspace, folder if workspace == own else None
            marks = chain(["redacted"], map("redacted-{}".format, count(2)))
            names = (name.replace(secret, mark) for mark in marks)
            free = next(to for to in names if not live_versions(ctx, ids.artifact_id(workspace, to)))
            rename_artifact(ctx, name=name, to=free)
    finally:
        ctx.workspace, ctx.folder = own, folder


class _Finding:
    """One pass over the log. Each chunk is read once, however many revisions share it."""

    def __init__(self, ctx: Context, secret: str) -> None:
        self._ctx, self._log, self._secret = ctx, ctx.replica.log, secret
        # In a file as it is, and as JSON would spell it.
        self._needles = sorted({secret.encode(), orjson.dumps(secret)[1:-1]})
        self._edges: dict[str, tuple[bytes, bytes]] = {}  # of each chunk, where the secret could straddle two
        self._holding: set[str] = set()  # chunks with all of it
        self._needed: set[str] = set()  # by content that has no secret
        self._successors: dict[str, str] = {}  # of each chunk, the one with the secret overwritten
        self.holders: dict[str, list[Version]] = {}  # by op: it has several until rival stand-ins are merged
        versions = sorted(self._candidates(), key=lambda version: version.source)
        # A stand-in travels ahead of its chunks, so an op can be without its content for a while.
        self.unsearched = {v.target for v in versions} - {v.target for v in versions if self._has_arrived(v)}
        for version in versions:
            if self._in_content(version) or self._in_fields(version):
                self.holders.setdefault(version.target, []).append(version)

    def _candidates(self) -> Iterator[Version]:
        reach = max(map(len, self._needles))
        marks = (*self._needles, b"\\u", b"\\/", b'"chunks"', b'"definition"', b'"labels/')
        for page in self._log.pages():
            for _, id, header, body in page:
                if not (any(mark in body for mark in marks) or b'"chunk.create"' in header):
                    continue
                op = stored(id, header, body)
                if op.kind != CHUNK:
                    version = version_in(op)
                    if version and (version.chunks or op.kind == REDACT or self._in_fields(version)):
                        yield version
                elif content := chunk_bytes(op.data):
                    self._edges[op.entity] = content[:reach], content[-reach:]
                    self._holding.update([op.entity] * self._has(content))

    def _has(self, content: bytes) -> bool:
        return any(needle in content for needle in self._needles)

    def _in_fields(self, version: Version) -> bool:
        return bool(redaction.scrubbed(version.data, self._secret) != version.data)

    def _in_content(self, version: Version) -> bool:
        edges = [self._edges.get(chunk, (b"", b"")) for chunk in version.chunks]
        is_straddling = any(self._has(before[1] + after[0]) for before, after in pairwise(edges))
        found = is_straddling or not self._holding.isdisjoint(version.chunks)
        self._needed.update(() if found else version.chunks)
        return found

    def remove(self) -> None:
        for versions in self.holders.values():
            self._check(versions)
            for version in versions:
                if (data := self._stand_in(version)) != version.data:
                    stand_ins.replace(self._ctx, [version], data)
        for chunk in sorted(self._holding - self._successors.keys()):  # its revision is yet to arrive
            self._scrub([chunk])
        for chunk, successor in sorted(self._successors.items()):
            if chunk in self._holding or chunk not in self._needed:
                stand_ins.remove_chunk(self._ctx, chunk, successor)

    def _check(self, versions: list[Version]) -> None:
        if versions[0].source.entity[-1] == ids.PROJECT:
            raise GearsError(
                "invalid_input",
                "That text is in a project's name, which ids derive from. Nothing was removed.",
            )
        if all(self._in_content(version) and not self._has_arrived(version) for version in versions):
            raise GearsError(
                "incomplete", "A file that holds it has not all arrived. Run `gears sync`, then try again."
            )

    def _has_arrived(self, version: Version) -> bool:
        return all(chunk in self._edges for chunk in version.chunks)

    def _stand_in(self, version: Version) -> Json:
        """A rival that has not all arrived keeps its chunks, and the authority follows their successors."""
        data: Json = redaction.scrubbed(version.data, self._secret)
        if not (self._in_content(version) and self._has_arrived(version)):
            return data
        return stand_ins.with_content(version.source.entity, data, *self._scrub(version.chunks))

    def _scrub(self, chunks: list[str]) -> tuple[list[str], bytes]:
        """Overwrite the secret in these chunks. Each keeps its length, so rivals can be compared byte for byte."""
        parts = [self._log.content([chunk]) or b"" for chunk in chunks]
        content, scrubbed = b"".join(parts), []
        for needle in self._needles:
            content = content.replace(needle, redaction.filler(len(needle)))
        for chunk, part, end in zip(chunks, parts, accumulate(map(len, parts)), strict=True):
            if (new := content[end - len(part) : end]) == part:
                scrubbed.append(chunk)
            else:
                scrubbed.append(stand_ins.store_scrubbed(self._ctx, new))
                self._successors[chunk] = scrubbed[-1]
        self._needed.update(scrubbed)
        return scrubbed, content
