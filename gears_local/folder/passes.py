"""One pass over the artifact folder, under a lock of its own."""

import os
from typing import NamedTuple

from gears_local.folder.disk import Disk, signature
from gears_local.folder.intake import Intake
from gears_local.folder.ledger import Ledger, Only
from gears_local.folder.output import BATCH_BYTES, Output, Transaction
from gears_local.folder.survey import Survey, concerns, storable
from gears_local.system.locks import FileLock
from gears_local.verbs.artifact_reading import generated_index, index_basis
from gears_local.verbs.context import Caller
from gears_local.verbs.record import Record
from gears_schemas import ids, limits, names
from gears_schemas.errors import GearsError


class Report(NamedTuple):
    refused: dict[str, str]  # reasons, by file name
    newly_refused: list[str]
    rewound: list[str]
    unsettled: bool  # some file is still being written, or is missing and was left so


class Folder:
    def __init__(self, record: Record, caller: Caller, disk: Disk) -> None:
        self.record = record
        self.disk = disk
        self.ledger = Ledger(record.replica.db)
        self.lock = FileLock(disk.staging.with_name("folder.lock"))
        self._home = caller.workspace
        self._workspace = ids.named(ids.WORKSPACE, caller.workspace)
        self._transaction: Transaction = lambda: record.context(caller)

    def run(
        self, only: Only = None, *, write: bool = True, patient: bool = False, restore: bool = True
    ) -> Report:
        """Take in hand edits, then write the files. Without `restore`, a missing file is left missing."""
        with self.lock:
            if self.record.replica.setting("workspace") != self._home:
                raise GearsError("rebound", "This folder has just moved to another workspace. Try again.")
            self.disk.prepare()
            output = Output(self.disk, self.ledger, self._transaction)
            output.clear_staging()
            survey = Survey(self.disk, self.ledger, only)
            intake = self._take_in(survey, patient)
            newly_refused = self._note_refusals(intake, only)
            if write:
                self._write_out(output, intake, only, restore)
            unsettled = bool(intake.resting or (survey.missing and not restore))
            return Report(intake.refused, newly_refused, intake.rewound, unsettled)

    def _take_in(self, survey: Survey, patient: bool) -> Intake:
        intake = Intake(self.disk, self.ledger, survey, patient)
        # Shapes first, so that the other files meet the rules that came with them.
        waiting = sorted(survey.changed, key=lambda name: (name.startswith("shape--"), name.swapcase()))
        while waiting:
            with self._transaction() as ctx:
                size = 0
                while waiting and size < BATCH_BYTES:
                    size += survey.changed[waiting[-1]].st_size + limits.KB
                    intake.take(ctx, waiting.pop())
        return intake

    def _note_refusals(self, intake: Intake, only: Only) -> list[str]:
        before = self.ledger.refusals()
        now = {
            storable(name): (signature(intake.survey.changed[name]), storable(reason))
            for name, reason in intake.refused.items()
        }
        after = {name: about for name, about in before.items() if not concerns(only, name)} | now
        if after != before:
            with self.record.replica.write():
                self.ledger.set_refusals(after)
        return [name for name in now if before.get(name) != now[name]]

    def _write_out(self, output: Output, intake: Intake, only: Only, restore: bool) -> None:
        survey = intake.survey
        behind = {id for id, name in self.ledger.behind(self._workspace, only) if concerns(only, name)}
        missing = {entry.artifact for entry in self.ledger.named(survey.missing).values()}
        waiting = behind | missing if restore else behind - missing
        changed = False
        while waiting:
            changed |= output.write(sorted(waiting), survey.present, intake.frozen)
            waiting = output.clear_staging()
        if changed or intake.touched or behind or only is None:
            self._write_index()
        if output.damage:
            raise output.damage[0]

    def _write_index(self) -> None:
        """Unless the file is as it was written, from rows that are still the same. Most edits change none."""
        info, path = self.disk.stat(names.GENERATED_INDEX), self.disk.folder / names.GENERATED_INDEX
        replica = self.record.replica
        if (
            info
            and replica.setting("index_file") == f"{signature(info)} {index_basis(replica, self._workspace)}"
        ):
            return
        with self._transaction() as ctx:
            content = generated_index(ctx).encode()
            if self.disk.read(path) != content:
                draft = self.disk.staging / "index.draft"
                self.disk.draft(draft, content, None)
                os.replace(draft, path)
            replica.set("index_file", f"{signature(os.lstat(path))} {index_basis(replica, self._workspace)}")
