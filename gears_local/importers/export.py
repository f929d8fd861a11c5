"""Writing the whole record to a folder. The folder's files are replaced only if the record holds them."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import orjson
from blake3 import blake3

from gears_local.importers.export_files import OPS, TOP_NAMES, exported_files
from gears_local.importers.op_lines import read_ops
from gears_local.system.files import write_atomically
from gears_local.system.git import Checkout
from gears_local.verbs.context import Context, present
from gears_local.workspace.place import BINDING_FILE
from gears_schemas import times
from gears_schemas.errors import GearsError, Json

MANIFEST = "gears-export.json"
FORMATS = ("jsonl", "markdown")
VERSION = 1


def export(ctx: Context, folder: Path, formats: Iterable[str]) -> Json:
    """Run it in one read, so that all files show one state. An earlier export there is refreshed."""
    earlier = read_manifest(folder)
    wanted = [name for name in FORMATS if name in formats or name in earlier.get("formats", ())]
    _refuse_to_lose_ops(ctx, folder / OPS, earlier)
    folder.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=folder))
    try:
        counts: dict[str, int] = {}
        hashes = {name: _write(draft / name, parts) for name, parts in exported_files(ctx, wanted, counts)}
        about = {"version": VERSION, "formats": wanted, "at": times.iso(ctx.now), "counts": counts}
        about |= {"workspace": ctx.caller.workspace, "project": ctx.caller.project}
        about |= {"projects": len(ctx.projects), "files": hashes}
        _write(draft / MANIFEST, [orjson.dumps(about, option=orjson.OPT_INDENT_2)])
        _refuse_to_replace(folder, hashes, earlier.get("files", {}))
        is_hidden = _hide_from_git(ctx, folder, earlier)
        _move_in(draft, folder, hashes, earlier.get("files", {}))
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    result = {"path": str(folder.resolve()), "formats": wanted, "files": len(hashes) + 1, **counts}
    return result | present(gitIgnored=is_hidden or None)


def check(ctx: Context, folder: Path) -> None:
    """Reads an export back from the disk: each file matches its hash, and it has every op of the record."""
    faults = [
        (name, "differs from what was written")
        for name, written in read_manifest(folder).get("files", {}).items()
        if _hash_of(folder / name) != written
    ]
    exported = (op.id if op else None for _, op in read_ops(folder / OPS))
    held = (id for page in ctx.replica.log.pages() for _, id, _, _ in page)
    if any(next(exported, None) != id for id in held):
        faults.append((OPS, "lacks an op of the record, or holds a damaged one"))
    if faults:
        advice = "Nothing was removed. Run `gears verify`, check the disk, and try again."
        raise GearsError("bad_export", f"The export in {folder} is not whole. {advice}", faults)


def read_manifest(folder: Path) -> Json:
    if not (folder / MANIFEST).is_file():
        return {}
    try:
        manifest: Json = orjson.loads((folder / MANIFEST).read_bytes().removeprefix(b"\xef\xbb\xbf"))
        is_newer = manifest["version"] > VERSION
        is_sound = type(manifest["formats"]) is list and type(manifest["counts"]) is dict
        is_sound &= all(map(_stays_inside, manifest["files"].keys()))
    except (ValueError, KeyError, TypeError, AttributeError):
        is_newer = is_sound = False
    if is_newer:
        raise GearsError("version", f"A newer Gears wrote the export in {folder}. Upgrade Gears to use it.")
    if not is_sound:
        raise GearsError("bad_export", f"{folder / MANIFEST} is damaged. Remove it, and try again.")
    return manifest


def _stays_inside(name: str) -> bool:
    return not name.startswith("/") and ".." not in name.split("/") and "\0" not in name


def _refuse_to_lose_ops(ctx: Context, file: Path, earlier: Json) -> None:
    if not earlier or not file.is_file():
        return
    ops = (op for _, op in read_ops(file) if op)
    while page := list(islice(ops, 1000)):
        if not ctx.replica.log.numbers(page).keys() >= {op.id for op in page}:
            raise GearsError(
                "exists",
                f"{file.parent} is an export with writes that this record lacks. Export to a new folder.",
            )


def _write(file: Path, parts: Iterable[bytes]) -> str:
    file.parent.mkdir(parents=True, exist_ok=True)
    digest = blake3()
    with file.open("xb") as stream:
        for part in parts:
            stream.write(part)
            digest.update(part)
        stream.flush()
        os.fsync(stream.fileno())
    return digest.hexdigest()


def _hash_of(file: Path) -> str | None:
    return blake3().update_mmap(file).hexdigest() if file.is_file() else None


def _hide_from_git(ctx: Context, folder: Path, earlier: Json) -> bool:
    """One project's repository must not publish the others' records. Whoever deletes the rule has chosen to."""
    checkout = Checkout.around(folder.resolve())
    if len(ctx.projects) < 2 or not (checkout and (checkout.top / BINDING_FILE).exists()):
        return False
    if earlier.get("projects") == len(ctx.projects):
        return False
    rules = "".join(f"/{name}\n" for name in (MANIFEST, *TOP_NAMES))
    file = folder / ".gitignore"
    before = file.read_bytes() if file.is_file() else b""
    if rules.encode() not in before:
        write_atomically(
            file, before + f"\n# This export holds other projects' records too.\n{rules}".encode()
        )
    return True


def _move_in(draft: Path, folder: Path, hashes: dict[str, str], earlier: dict[str, str]) -> None:
    inside = folder.resolve()
    for name in earlier.keys() - hashes.keys():
        if (folder / name).resolve().is_relative_to(inside) and _hash_of(folder / name) == earlier[name]:
            (folder / name).unlink()
    for name in (*hashes, MANIFEST):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(draft / name, folder / name)
    parents = {folder / parent for name in (*hashes, MANIFEST) for parent in Path(name).parents}
    for parent in (*parents, inside.parent):
        handle = os.open(parent, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _refuse_to_replace(folder: Path, hashes: dict[str, str], earlier: dict[str, str]) -> None:
    foreign = (
        (name, "was edited since the last export" if name in earlier else "is not from an export")
        for name, new in hashes.items()
        if os.path.lexists(folder / name) and (_hash_of(folder / name) or "") not in (new, earlier.get(name))
    )
    if found := list(islice(foreign, 10)):
        raise GearsError(
            "exists", f"The export would replace files in {folder}. Export to a new folder.", found
        )
