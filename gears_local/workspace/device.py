"""What the verbs may ask of this device: its files, its git checkout, and how its sync stands."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from gears_local.verbs.context import present
from gears_local.verbs.record import Record
from gears_local.workspace import credentials
from gears_local.workspace.place import Place
from gears_local.workspace.wake import is_daemon_running
from gears_schemas import ids
from gears_schemas.errors import Json
from gears_schemas.times import SECOND

if TYPE_CHECKING:
    from gears_local.folder.disk import Disk


class LocalDevice:
    def __init__(self, place: Place, record: Record) -> None:
        self._place = place
        self._record = record

    @cached_property
    def disk(self) -> "Disk":
        from gears_local.folder.disk import Disk

        return Disk(self._place.artifacts, self._place.gearbox / "staging")

    def shown(self, artifact: str) -> dict[int, tuple[str, str]]:
        sql = "SELECT slot, revision, hash FROM files WHERE artifact = ? AND revision IS NOT NULL"
        return {
            slot: (revision, hash) for slot, revision, hash in self._record.replica.db.rows(sql, artifact)
        }

    def path_of(self, name: str) -> str:
        return str(self._place.artifacts / name)

    def git_position(self) -> Json:
        return self._place.checkout.position() if self._place.checkout else {}

    def sync_status(self) -> Json:
        """In sync means: nothing pending, parked, refused or unscanned, and the last pull reached the end."""
        replica = self._record.replica
        url, synced_at, skew = map(replica.setting, ("server", "synced_at", "skew"))
        pending, parked, error = (
            replica.log.pending_count(),
            replica.log.parked_count(),
            replica.setting("sync_error"),
        )
        refused = replica.db.rows("SELECT name, reason FROM refused_files ORDER BY name")
        is_level = bool(
            url and synced_at and not (pending or parked or refused or error or replica.setting("behind"))
        )
        unscanned = self._unscanned() if is_level else 0
        is_logged_in = bool(
            url and (credentials.login_at(url, replica.setting("user")) or credentials.from_environment())
        )
        return present(
            server=url,
            inSync=is_level and not unscanned,
            pending=pending,
            parked=parked,
            cursorAgeSeconds=synced_at and max(0, self._record.world.clock() - synced_at) // SECOND,
            daemon=is_daemon_running(self._place.gearbox),
            loggedIn=is_logged_in if replica.setting("has_server") else None,
            refusedFiles=[{"name": name, "reason": reason} for name, reason in refused[:5]],
            refused=len(refused) or None,
            unscanned=unscanned or None,
            clockSkewSeconds=round(skew / SECOND) if skew else None,
            error=error,
        )

    def may_hold_edits(self, workspace: str, names: Iterable[str]) -> bool:
        """Whether a pass could take in something of these artifacts. It does not list the folder, as one does."""
        from gears_local.folder.disk import signature
        from gears_local.folder.ledger import Ledger

        ledger, known = Ledger(self._record.replica.db), dict[str, str | None]()
        for name in names:
            entries = ledger.of(ids.artifact_id(workspace, name)).values()
            known |= {name: None} | {entry.name: entry.signature for entry in entries}
        changed = ((info := self.disk.stat(name)) and signature(info) != was for name, was in known.items())
        return any(changed) or bool(self.disk.staged())

    def _unscanned(self) -> int:
        from gears_local.folder.ledger import Ledger
        from gears_local.folder.survey import unscanned

        return unscanned(self.disk, Ledger(self._record.replica.db))
