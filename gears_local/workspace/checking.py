"""Verifying a workspace: its replica, and its files against what the ledger believes of them."""

from gears_local.folder.disk import signature
from gears_local.folder.survey import unscanned
from gears_local.store.verify import verify
from gears_local.workspace.workspace import Workspace
from gears_schemas import ids
from gears_schemas.errors import Json

_MOST_SHOWN = 50


def verify_workspace(workspace: Workspace) -> Json:
    """`problems` are damage. `notes` are differences that the next sync settles."""
    disk, ledger = workspace.folder.disk, workspace.folder.ledger
    with workspace.replica.read():
        ops, digest, problems = verify(workspace.replica)
        notes = []
        for name, entry in ledger.named(ledger.signatures()).items():
            info = disk.stat(name)
            if info is None:
                notes.append(f"{name} is missing, and comes back at the next sync.")
            elif signature(info) == entry.signature:
                content = disk.read(disk.folder / name)
                is_unchanged = (after := disk.stat(name)) and signature(after) == entry.signature
                if is_unchanged and ids.content_hash(content or b"") != entry.hash:
                    problems.append(
                        f"{name} differs from the record, though nothing wrote to it. Delete it and sync."
                    )
        if edited := unscanned(disk, ledger):
            notes.append(f"Files with edits that the next sync takes in: {edited}.")
    return {
        "ok": not problems,
        "ops": ops,
        "digest": digest,
        "problems": problems[:_MOST_SHOWN],
        "notes": notes[:_MOST_SHOWN],
    }
