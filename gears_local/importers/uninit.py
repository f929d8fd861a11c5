"""`gears uninit`: export the record, check the export, and only then undo `init` and `setup`."""

import contextlib
import os
import re
import shutil
from itertools import count
from pathlib import Path

from gears_local.importers import export
from gears_local.setup import remove_all
from gears_local.store.verify import verify
from gears_local.system.files import write_atomically
from gears_local.workspace import Workspace
from gears_local.workspace.instructions import BEGIN, END, IGNORE_LINE, IMPORT_LINE
from gears_local.workspace.place import BINDING_FILE, Place, project_folder
from gears_local.workspace.wake import is_daemon_running
from gears_schemas import ids, names
from gears_schemas.errors import GearsError, Json


def uninit(workspace: Workspace, destination: Path | None = None) -> Json:
    """Under a root, only this project is unbound: the root keeps the record."""
    place, replica = workspace.place, workspace.replica
    top = _bound_folder(workspace)
    owns_replica = top == place.root
    destination = destination or _unused(top / "gears-export")
    _refuse_if_unsafe(workspace, top, destination)
    # Both locks are held to the end, so no write can land between the export and the removal.
    with workspace.folder.lock:
        workspace.folder.run()
        with replica.db.lock:
            with workspace.reading() as ctx:
                _refuse_if_damaged(verify(replica)[2])
                exported = export.export(ctx, destination, export.FORMATS)
                export.check(ctx, destination)
                unsent = replica.log.pending_count() + replica.log.parked_count()
                result: Json = {"export": exported} | (
                    {"unsent": unsent} if replica.setting("server") else {}
                )
            removed = [Path(path) for path in remove_all(top)]
            removed += _remove_instructions(top) + _remove(top / BINDING_FILE)
            if owns_replica:
                removed += _remove_replica(
                    workspace, set(export.read_manifest(destination)["files"].values())
                )
            else:
                with replica.write():
                    replica.set(place.project_setting(top), None)
                here = Place(top, top, None)
                removed += [
                    gone
                    for link in (here.gearbox, here.artifacts)
                    if link.is_symlink()
                    for gone in _remove(link)
                ]
    kept = _tidy(top / ".gears")
    if not kept and place.checkout and place.checkout.main == top:
        removed += _cut(
            place.checkout.common_dir / "info" / "exclude", rb"(?m)^" + re.escape(IGNORE_LINE) + rb"\r?\n"
        )
    return result | {"removed": [os.path.relpath(path, top) for path in removed], "kept": kept}


def _bound_folder(workspace: Workspace) -> Path:
    place = workspace.place
    for folder in (place.start, *place.start.parents):
        if folder == place.root or workspace.replica.setting(place.project_setting(folder)):
            return folder
        if workspace.caller.project and (folder / BINDING_FILE).is_file():
            return folder
    return project_folder(place.start)


def _unused(folder: Path) -> Path:
    choices = (folder.with_name(f"{folder.name}-{n}") if n > 1 else folder for n in count(1))
    return next(choice for choice in choices if not os.path.lexists(choice))


def _refuse_if_unsafe(workspace: Workspace, top: Path, destination: Path) -> None:
    place = workspace.place
    if any(destination.resolve().is_relative_to(gears.resolve()) for gears in (place.gears, top / ".gears")):
        raise GearsError("invalid_input", "The export cannot lie in .gears, which goes. Name another folder.")
    if top != place.root:
        return
    if is_daemon_running(place.gearbox):
        advice = "Stop it, and the coding clients and services that start it. Then try again."
        raise GearsError("in_use", f"`gears run` is up in this workspace. {advice}")
    settings = workspace.replica.db.rows(
        "SELECT key, value FROM meta WHERE key LIKE 'project %' AND value > ''"
    )
    folders = [((place.root / key.removeprefix("project ")).resolve(), name) for key, name in settings]
    if others := [(str(folder), name) for folder, name in folders if folder != top and folder.is_dir()]:
        raise GearsError("in_use", "These projects use this root. Run `gears uninit` in each first.", others)


def _refuse_if_damaged(faults: list[str]) -> None:
    if faults:
        message = "The record is damaged, so nothing was exported or removed. Run `gears verify --repair`."
        raise GearsError("damaged", message, [("", fault) for fault in faults[:10]])


def _remove(path: Path) -> list[Path]:
    if not os.path.lexists(path):
        return []
    path.unlink()
    return [path]


def _cut(path: Path, pattern: bytes) -> list[Path]:
    content = path.read_bytes() if path.is_file() else b""
    rest, found = re.subn(pattern, b"", content)
    if found:
        write_atomically(path, rest)
    return [path] * bool(found)


def _remove_instructions(folder: Path) -> list[Path]:
    agents, claude = folder / "AGENTS.md", folder / "CLAUDE.md"
    begin, end, line = map(re.escape, (BEGIN, END, IMPORT_LINE))
    changed = _cut(
        agents, rb"(?sm)(?:^\r?\n)?" + begin + rb"(?:(?!" + begin + rb").)*?" + end + rb"(?:\r?\n)?"
    )
    is_one_file = claude.exists() and agents.exists() and claude.samefile(agents)
    if changed and not agents.read_bytes() and not agents.is_symlink() and not is_one_file:
        agents.unlink()
    # `init` adds its line at the end, after a gap. Elsewhere it is the user's own, while it leads anywhere.
    added = (
        rb"(?m)^\r?\n" + line + rb"\r?\n\Z" if agents.exists() else rb"(?m)(?:^\r?\n)?^" + line + rb"\r?\n"
    )
    return changed + (_cut(claude, added) if changed and not is_one_file else [])


def _remove_replica(workspace: Workspace, exported_hashes: set[str]) -> list[Path]:
    """A file goes only if the export holds its bytes, or Gears made it for its own use."""
    place = workspace.place
    for name in (*workspace.folder.ledger.signatures(), names.GENERATED_INDEX):
        file = place.artifacts / name
        if file.is_symlink() or not file.is_file():
            continue
        if name == names.GENERATED_INDEX or ids.content_hash(file.read_bytes()) in exported_hashes:
            file.unlink()
    if workspace.replica.setting("is_root"):
        with contextlib.suppress(OSError):
            (place.root / "projects").rmdir()
    workspace.close()
    for folder in (place.gearbox / ".git", place.database.with_suffix(".unpacked")):
        shutil.rmtree(folder, ignore_errors=True)
    for file in sorted(place.gearbox.iterdir()):
        if re.fullmatch(r"replica\.db(-wal|-shm)?|wake|hooks\.json|.*\.lock", file.name):
            file.unlink()
    return [place.gears]


def _tidy(gears: Path) -> list[str]:
    """Removes the folders that are empty now, and names what is left."""
    for folder, _, _ in os.walk(gears, topdown=False):
        if Path(folder).relative_to(gears).parts[:1] in (("artifacts",), (".gearbox",)):
            with contextlib.suppress(OSError):
                os.rmdir(folder)
    if not gears.is_dir():
        return []
    left = [path for path in gears.iterdir() if path.name != ".gitignore"]
    if not left:
        shutil.rmtree(gears)
    inner = (
        each
        for path in left
        for each in (path.iterdir() if path.name in ("artifacts", ".gearbox") else [path])
    )
    return sorted(str(path.relative_to(gears.parent)) for path in inner)
