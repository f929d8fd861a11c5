"""The second half of a pass: make the files show the heads.

† Each version is announced in the ledger, then renamed into place, then noted as written. The file that it
displaces is checked afterwards, so an edit that landed in between is kept.
"""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gears_local.folder.disk import Disk, signature
from gears_local.folder.intake import file_of
from gears_local.folder.ledger import Entry, Ledger
from gears_local.verbs.context import Context
from gears_local.verbs.revisions import all_revisions, ancestors, content_of, write_revision
from gears_schemas import ids, limits, names, reconcile
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import artifacts
from gears_schemas.reconcile import File

Transaction = Callable[[], AbstractContextManager[Context]]

BATCH_BYTES = 16 * limits.MB  # of content in memory, and in one transaction
_LOADED_TOGETHER = 100
_DISPLACED = ".displaced"


class Change(NamedTuple):
    before: Entry
    exists: bool
    head: Json | None = None  # None removes the file
    content: bytes = b""


class Output:
    def __init__(self, disk: Disk, ledger: Ledger, transaction: Transaction) -> None:
        self.disk, self.ledger, self.transaction = disk, ledger, transaction
        self.damage: list[GearsError] = []

    def write(self, waiting: list[str], present: set[str], frozen: dict[str, set[int]]) -> bool:
        """Bring these artifacts' files up to date, and say whether any changed."""
        changed = False
        while waiting:
            changes: list[Change] = []
            with self.transaction() as ctx:
                size = 0
                while waiting and size < BATCH_BYTES:
                    if len(waiting) % _LOADED_TOGETHER == 0:
                        ctx.replica.views.load(waiting[-_LOADED_TOGETHER:])
                    id = waiting.pop()
                    planned = self._plan(ctx, id, present, frozen.get(id, set()))
                    size += sum(len(change.content) + limits.KB for change in planned)
                    changes += planned
            if changes:
                self._carry_out(changes, present)
                changed = True
        return changed

    def _plan(self, ctx: Context, id: str, present: set[str], frozen: set[int]) -> list[Change]:
        heads, entries = artifacts.heads(ctx.replica.entity(id)), self.ledger.of(id)
        files = {slot: File(frozen=True) for slot in frozen}
        for slot, entry in entries.items():
            exists = entry.name in present
            files[slot] = file_of(entry, entry.hash if exists else None, slot in frozen)
        revisions = cache(lambda: all_revisions(ctx, id))
        by_revision, changes = {head["revision"]: head for head in heads}, []
        for step in reconcile.lay_out(heads, files, lambda head, old: old in ancestors(revisions(), head)):
            if isinstance(step, reconcile.Remove):
                changes.append(Change(entries[step.slot], entries[step.slot].name in present))
                continue
            head = by_revision[step.version.revision]
            if names.artifact_name_fault(head["name"]) or ids.artifact_id(ctx.workspace, head["name"]) != id:
                continue  # another program wrote this op, and its name is not one to make a path from
            name = names.slot_name(head["name"], step.slot)
            entry = self._spelled(entries.get(step.slot) or Entry(name, id, step.slot), name, present)
            if isinstance(step, reconcile.Adopt):
                self.ledger.put(entry._replace(revision=head["revision"]))
                continue
            try:
                changes.append(
                    Change(entry, files.get(step.slot, File()).hash is not None, head, content_of(ctx, head))
                )
            except GearsError as error:
                self.damage += [error] * (error.code != "incomplete")
                return []  # the other steps assume this one, so all wait for the content
        for change in changes:
            if change.head:
                self.ledger.put(
                    change.before._replace(
                        next_revision=change.head["revision"], next_hash=change.head["hash"]
                    )
                )
        return changes

    def _spelled(self, entry: Entry, name: str, present: set[str]) -> Entry:
        """The entry under the name as the record now spells it, if the file can take that."""
        if entry.name == name:
            return entry
        if entry.name in present:
            if not self.disk.respell(entry.name, name):
                return entry
            present.add(name)
        return entry._replace(name=name, signature=None)

    def _carry_out(self, changes: list[Change], present: set[str]) -> None:
        drafts: dict[int, tuple[Path, os.stat_result]] = {}
        for index, (before, exists, head, content) in enumerate(changes):
            if head:
                path = self.disk.staging / f"{index}.draft"
                drafts[index] = (
                    path,
                    self.disk.draft(path, content, self.disk.stat(before.name) if exists else None),
                )
        self.disk.flush(path for path, _ in drafts.values())
        done: list[tuple[Change, str | None]] = []
        for index, change in enumerate(changes):
            before, exists, head, _ = change
            parts = (before.artifact, before.revision, before.hash, head and head["hash"], index)
            displaced = self.disk.staging / (".".join(str(part or 0) for part in parts) + _DISPLACED)
            if head is None:
                if exists:
                    self.disk.remove(before.name, displaced)
                done.append((change, None))
                continue
            draft, drafted = drafts[index]
            if (
                self.disk.replace(draft, before.name, displaced)
                if exists
                else self.disk.create(draft, before.name)
            ):
                now = self.disk.stat(before.name)
                untouched = now and (now.st_ino, now.st_mtime_ns) == (drafted.st_ino, drafted.st_mtime_ns)
                done.append((change, signature(now) if now and untouched else None))
                present.add(before.name)
        self.disk.flush([self.disk.folder])
        with self.transaction() as ctx:
            for (before, _, head, _), known_by in done:
                if head:
                    self.ledger.put(Entry(*before[:3], head["revision"], head["hash"], known_by))
                else:
                    self.ledger.drop(before.artifact, before.slot)
                    if "redacted" in ctx.replica.entity(before.artifact).extra:
                        ctx.replica.set("unscrubbed", 1)  # the secret may have been in its name

    def clear_staging(self) -> set[str]:
        """Save each displaced file that holds an edit, and give those artifacts. It also follows a crash."""
        rescued = set()
        for path in self.disk.staged():
            if path.suffix == _DISPLACED:
                id, revision, old_hash, new_hash, *_ = path.name.split(".")
                content = self.disk.read(path)
                if content is None:  # not a file that the record can hold: hand it back, to be reported
                    os.rename(path, self.disk.folder / f"displaced-{os.urandom(4).hex()}")
                    continue
                if ids.content_hash(content) not in (old_hash, new_hash):
                    with self.transaction() as ctx:
                        heads = artifacts.heads(ctx.replica.entity(id))
                        name = heads[-1]["name"] if heads else f"free--displaced-{id}"
                        write_revision(ctx, name, content, {revision: old_hash})
                    rescued.add(id)
            path.unlink()
        return rescued
