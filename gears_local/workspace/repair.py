"""`verify --repair`: set the damaged replica aside, and build a new one from all of it that can be read."""

import os
import shutil
import time
from contextlib import closing
from pathlib import Path

from gears_local.folder.ledger import Entry, Ledger
from gears_local.store.replica import Replica
from gears_local.store.salvage import Salvage
from gears_local.system.locks import FileLock
from gears_local.workspace.checking import verify_workspace
from gears_local.workspace.init import init_project
from gears_local.workspace.place import Place, find_place
from gears_local.workspace.workspace import open_workspace
from gears_schemas import ids
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds.artifacts import REVISION
from gears_schemas.merge import texts

_PARTS = ("", "-wal")
_NOT_CARRIED = ("views", "synced_at", "behind", "index_file", "unscrubbed")


def repair(folder: Path) -> Json:
    """A sound replica is left alone. What was lost and had synced comes back from the server."""
    try:
        with open_workspace(folder) as workspace:
            if (found := verify_workspace(workspace))["ok"]:
                return found | {"repaired": False}
    except GearsError as error:
        if error.code != "damaged":
            raise
    place = find_place(folder)
    assert place
    with FileLock(place.gearbox / "folder.lock"), FileLock(place.database.with_suffix(".lock")):
        outcome, is_bound = _replace(place)
    if not is_bound:
        init_project(folder, local=True, instruct=False)
    with open_workspace(folder) as workspace:
        return verify_workspace(workspace) | outcome


def _replace(place: Place) -> tuple[Json, bool]:
    """This process has no connection to the file, so copying it drops no lock of SQLite's."""
    kept = place.gearbox / f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    work = place.gearbox / "repair"
    shutil.rmtree(work, ignore_errors=True)
    for folder in (kept, work):
        folder.mkdir()
        for part in _PARTS:
            if os.path.exists(source := f"{place.database}{part}"):
                shutil.copyfile(source, folder / f"damaged.db{part}")
    with closing(Salvage(work / "damaged.db")) as salvage, closing(Replica(work / "new.db")) as fresh:
        expected = salvage.expected()
        settings, files = salvage.rows("SELECT key, value FROM meta"), salvage.rows("SELECT * FROM files")
        for ops in salvage.ops():
            with fresh.write():
                fresh.receive(ops)  # all pending: the server passes over those that it has
        with fresh.write():
            for key, value in settings or ():
                if key not in _NOT_CARRIED:
                    fresh.set(key, value)
            for row in files or ():
                if _is_held(
                    fresh, entry := Entry(*row)
                ):  # any other file is the only copy, and is saved anew
                    Ledger(fresh.db).put(entry._replace(signature=None))
            saved, is_bound = fresh.log.pending_count(), bool(fresh.setting("workspace"))
    for part in ("-wal", "-shm"):
        Path(f"{place.database}{part}").unlink(missing_ok=True)
    os.replace(work / "new.db", place.database)
    shutil.rmtree(work)
    lost = {"lost": max(0, expected - saved)} if expected else {}
    return {"repaired": True, "kept": str(kept), "saved": saved} | lost, is_bound


def _is_held(replica: Replica, entry: Entry) -> bool:
    for op in replica.log.history(entry.artifact, REVISION):
        if op.data and op.data.get("revision") == entry.revision:
            content = replica.log.content(texts(op.data.get("chunks")))
            return content is not None and ids.content_hash(content) == entry.hash
    return False
