"""Writing documents as artifacts. They share one flat folder, so each must first find the name that is its own."""

import os
from pathlib import Path
from typing import NamedTuple

from gears_local.importers.readers.files import artifact_name, distinct_name, ref_of
from gears_local.importers.records import Document, Source
from gears_local.importers.run import Run
from gears_local.system.git import Checkout
from gears_local.verbs.context import Context
from gears_local.verbs.revisions import described, live_versions, write_revision
from gears_local.verbs.shapes import Shape
from gears_local.workspace.binding_file import read_binding
from gears_local.workspace.place import BINDING_FILE
from gears_schemas import ids, names, shapes
from gears_schemas.errors import Json
from gears_schemas.folds.artifacts import REVISION


class Origin(NamedTuple):
    """Where a file came from, in words that every device agrees on. A revision keeps it as `imported`."""

    folder: str  # the name of the one that was imported; empty for what was only a part of a file
    repository: str = ""  # empty outside any
    path: str = ""  # within the repository

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def of(cls, revision: Json) -> "Origin":
        return cls(*str(revision["imported"]).split("/", 2))


def write_documents(run: Run, source: Source) -> None:
    documents = [record for record in source.records if isinstance(record, Document)]
    if not documents:
        return
    namer = _Namer(run.ctx, source)
    named = [(document, namer.name_for(document)) for document in documents]
    renamed = {document.name: name for document, name in reversed(named)}
    for document, name in run.each(named):
        if name != document.name:
            run.notes.append((document.ref, f"Another file has the name {document.name}, so this is {name}."))
        _write(run, document, name, renamed.get(document.supersedes or ""), namer.origin_of(document))


def _write(run: Run, document: Document, name: str, supersedes: str | None, origin: Origin) -> None:
    """A newer file replaces the revision that was last imported, and so conflicts with an edit made since."""
    ctx, content_hash = run.ctx, ids.content_hash(document.content)
    revisions = _revisions(ctx, name)
    is_new = all(revision.get("hash") != content_hash for revision in revisions)
    if is_new:
        last = [revision for revision in revisions if "imported" in revision][-1:]
        replaced = {revision["revision"]: revision.get("hash") for revision in last}
        ctx.part_ways()
        write_revision(ctx, name, document.content, replaced, supersedes, str(origin))
        if len(live_versions(ctx, ids.artifact_id(ctx.workspace, name))) > 1:
            advice = f"Both are kept: run `gears artifact resolve {name}`."
            run.notes.append((document.ref, f"It differs from what was written in Gears. {advice}"))
    run.count("artifacts", bool(revisions), is_new)
    shape = Shape(ctx, names.artifact_type(name)).schema
    run.kinds["unshaped"] += bool(
        shape and shapes.problems(shape, shapes.artifact_document(document.content))
    )


def _revisions(ctx: Context, name: str) -> list[Json]:
    history = ctx.replica.log.history(ids.artifact_id(ctx.workspace, name), REVISION)
    return [op.data for op in history if op.data]


class _Namer:
    """Many folders hold a README.md, and many repositories a docs/adr. None may replace another's file."""

    def __init__(self, ctx: Context, source: Source) -> None:
        self._ctx = ctx
        self._folder = ref_of(source.folder, source.folder.parent)
        self._top, self._repository = _repository_around(source.folder)
        self._taken: set[str] = set()

    def origin_of(self, document: Document) -> Origin:
        if document.file is None:
            return Origin("", self._repository)
        file = document.file.parent.resolve() / document.file.name
        is_inside = self._repository and file.is_relative_to(self._top)
        return Origin(self._folder, self._repository, ref_of(file, self._top) if is_inside else "")

    def name_for(self, document: Document) -> str:
        name = document.name
        if ids.folded(name) in self._taken:
            name = distinct_name(name, document.ref)
        if self._holds(name, document) is False:
            held = {other: self._holds(other, document) for other in self._other_names(name, document)}
            name = max(held, key=lambda other: (held[other] is True, held[other] is None))
        self._taken.add(ids.folded(name))
        return name

    def _other_names(self, name: str, document: Document) -> list[str]:
        """The first is the form in which `gears brief` looks for a project's own context."""
        stem, suffix = os.path.splitext(name)
        plain = artifact_name(names.artifact_type(name), f"{stem}-{self._repository}{suffix}")
        is_offered = self._repository and ids.folded(plain) not in self._taken
        marked = [distinct_name(name, mark) for mark in (self._folder, str(self.origin_of(document)))]
        return [plain, *marked] if is_offered else marked

    def _holds(self, name: str, document: Document) -> bool | None:
        """Whether what was imported under this name is a state of this document. None if nothing was."""
        imported = [revision for revision in _revisions(self._ctx, name) if "imported" in revision]
        if not imported:
            return None
        now, here = described(name, document.content), self.origin_of(document)
        return any(self._is_same(revision, now, here) for revision in imported)

    def _is_same(self, earlier: Json, now: Json, here: Origin) -> bool:
        there = Origin.of(earlier)
        if earlier.get("hash") == now["hash"]:
            return True
        if there.repository and here.repository:
            if there.repository != here.repository:
                return False
            if there.path == here.path:
                return True
            if there.path and os.path.lexists(self._top / there.path):
                return False
        # It has moved, or lies in no repository.
        return there.folder == here.folder or ("title" in now and earlier.get("title") == now["title"])


def _repository_around(folder: Path) -> tuple[Path, str]:
    """Its top, and a name that its clones share: that of its Gears project, or else of its main checkout."""
    for top in (folder, *folder.parents):
        if (top / BINDING_FILE).is_file():
            return top, _one_step(read_binding(top).get("project", top.name))
        if (top / ".git").exists() and top != Path.home().resolve():
            return top, _one_step(Checkout(top).main.name)
    return folder, ""


def _one_step(name: str) -> str:
    return ids.folded(os.fsencode(name).decode(errors="replace")).replace("/", "-")
