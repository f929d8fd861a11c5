"""The first half of a pass: save what was edited or added by hand, through the same checks as any save."""

import os
import re
import stat

from gears_local.folder.disk import Disk, signature
from gears_local.folder.ledger import Entry, Ledger
from gears_local.folder.survey import Survey, storable
from gears_local.system.git import is_as_checked_out
from gears_local.verbs.context import Context
from gears_local.verbs.revisions import (
    all_revisions,
    check_content,
    check_size,
    live_versions,
    write_revision,
)
from gears_schemas import ids, limits, names, reconcile
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import artifacts
from gears_schemas.reconcile import File, Version

ADR_REST_SECONDS = 600  # a decision is never rewritten, so a draft must not be saved too early
WRITER_REST_SECONDS = 1  # an empty or large file may be halfway through being written


def file_of(entry: Entry, content_hash: str | None, frozen: bool = False) -> File:
    written = Version(entry.revision, entry.hash) if entry.revision and entry.hash else None
    announced = (
        Version(entry.next_revision, entry.next_hash) if entry.next_revision and entry.next_hash else None
    )
    return File(content_hash, written, announced, frozen)


class Intake:
    """`patient` is for passes that nobody asked for, which leave a file alone while it may be unfinished."""

    def __init__(self, disk: Disk, ledger: Ledger, survey: Survey, patient: bool) -> None:
        self.disk, self.ledger, self.survey, self.patient = disk, ledger, survey, patient
        self.refused: dict[str, str] = {}  # reasons, by file name
        self.resting: set[str] = set()
        self.frozen: dict[str, set[int]] = {}  # by artifact, the slots whose files must be left as they are
        self.rewound: list[str] = []  # files in which a checkout put an old revision
        self.touched: set[str] = set()  # artifacts
        self._known = ledger.named(map(storable, survey.changed))
        # Judged before any file is read: a write from now on changes the signature of all but these.
        self.too_fresh = {name for name, info in survey.changed.items() if disk.is_too_fresh(info)}

    def take(self, ctx: Context, name: str) -> None:
        info = self.survey.changed[name]
        entry = None
        try:
            entry = self._entry_for(ctx, name)
            content = self._read(name, info, entry)
            if content is None:
                self.resting.add(name)
            else:
                self._record(ctx, entry, content, info)
                return
        except GearsError as error:
            self.refused[name] = str(error)
        if entry:
            self.frozen.setdefault(entry.artifact, set()).add(entry.slot)

    def _entry_for(self, ctx: Context, name: str) -> Entry:
        conflict = re.fullmatch(r"(.+?)(?:\.([2-9]|[1-9][0-9]{1,3}))?\.conflict", name, re.DOTALL)
        own_name, slot = (conflict[1], int(conflict[2] or 1)) if conflict else (name, 0)
        if known := self._known.get(name):
            return known
        id = ids.artifact_id(ctx.workspace, names.checked_artifact_name(own_name))
        twin = self.ledger.of(id).get(slot)
        if twin and twin.name in self.survey.present:
            raise GearsError(
                "bad_name",
                f"{name} and {twin.name} differ only in case or Unicode form, so they are one name. Rename one.",
            )
        return twin._replace(name=name) if twin else Entry(name, id, slot)

    def _read(self, name: str, info: os.stat_result, entry: Entry) -> bytes | None:
        """None while the file is still being written."""
        if not stat.S_ISREG(info.st_mode):
            what = "a folder" if stat.S_ISDIR(info.st_mode) else "a link or special file"
            raise GearsError(
                "bad_file", f"{name} is {what}. Only plain files sync: replace it with one, or move it."
            )
        check_size(name, info.st_size)
        if self.patient:
            is_new_decision = names.artifact_type(name) == "adr" and not (
                entry.revision or entry.next_revision
            )
            is_unsteady = not 0 < info.st_size <= limits.MB
            if self.disk.age(info) < (
                ADR_REST_SECONDS if is_new_decision else WRITER_REST_SECONDS * is_unsteady
            ):
                return None
        try:
            content = self.disk.read(self.disk.folder / name)
        except PermissionError as error:
            raise GearsError("bad_file", f"{name} cannot be read. Check its permissions.") from error
        after = self.disk.stat(name)
        return content if after and signature(after) == signature(info) else None

    def _record(self, ctx: Context, entry: Entry, content: bytes, info: os.stat_result) -> None:
        content_hash = ids.content_hash(content)
        file = file_of(entry, content_hash)
        version = file.written
        heads = artifacts.heads(ctx.replica.entity(entry.artifact))
        for step in reconcile.take_in(heads, {entry.slot: file}):
            self.touched.add(entry.artifact)
            if isinstance(step, reconcile.Adopt):
                version = step.version
            else:
                version = self._save(ctx, entry, content, content_hash, step.parent)
        assert version
        known_by = None if entry.name in self.too_fresh else signature(info)
        self.ledger.put(Entry(entry.name, entry.artifact, entry.slot, *version, known_by))

    def _refuse_converted_rewind(self, name: str, content: bytes, revisions: Json, shown: Version) -> None:
        """Git's autocrlf makes bytes that the record lacks, so such a file is neither saved nor replaced."""
        as_stored = ids.content_hash(content.replace(b"\r\n", b"\n"))
        is_old = as_stored != shown.hash and any(one["hash"] == as_stored for one in revisions.values())
        if is_old and is_as_checked_out(self.disk.folder / name):
            raise GearsError(
                "rewound",
                f"A checkout put an old revision in {name}. Delete the file to get the current one.",
            )

    def _save(
        self, ctx: Context, entry: Entry, content: bytes, content_hash: str, parent: Version | None
    ) -> Version:
        revisions = all_revisions(ctx, entry.artifact) if ctx.replica.entity(entry.artifact).count else {}
        live = live_versions(ctx, entry.artifact)
        old = next((id for id, one in reversed(revisions.items()) if one["hash"] == content_hash), None)
        is_head = any(version["hash"] == content_hash for version in live)
        if (
            old
            and not is_head
            and ((live and not parent) or is_as_checked_out(self.disk.folder / entry.name))
        ):
            self.rewound.append(entry.name)
            return Version(old, content_hash)
        if parent and not old and b"\r\n" in content:
            self._refuse_converted_rewind(entry.name, content, revisions, parent)
        if entry.slot and not parent:
            raise GearsError("bad_name", f"Gears did not write {entry.name}. Rename or remove it.")
        before = revisions.get(parent.revision) if parent else None
        own_name = entry.name.removesuffix(names.slot_name("", entry.slot))
        name = before["name"] if before else names.checked_artifact_name(own_name)
        if not is_head:
            # Editing a decision is how its conflict is merged.
            check_content(ctx, name, content, before, may_rewrite=len(live) > 1)
        ctx.part_ways()
        revision = write_revision(ctx, name, content, dict([parent]) if parent else {})
        return Version(revision["revision"], content_hash)
