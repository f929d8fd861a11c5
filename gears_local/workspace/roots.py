"""The roots on this machine, by name, so that a project can join one from wherever it lies."""

import contextlib
import os
from pathlib import Path

from gears_local.store.replica import Replica
from gears_local.system.files import write_atomically
from gears_local.system.home import make_user_folder, user_folder
from gears_local.workspace.place import Place
from gears_schemas import ids


def _note(name: str) -> Path:
    return user_folder() / "roots" / ids.named(ids.WORKSPACE, name)


def remember(name: str, root: Path) -> None:
    with contextlib.suppress(OSError):  # without the note, a project joins from under the root
        make_user_folder()
        write_atomically(_note(name), os.fsencode(root))


def find(name: str, near: Path | None = None) -> Path | None:
    """The root of that workspace: above `near`, or wherever it was made."""
    noted = [Path(os.fsdecode(_note(name).read_bytes()))] if _note(name).is_file() else []
    for root in (*(near.parents if near else ()), *noted):
        if _setting(root, "is_root") and ids.folded(_setting(root, "workspace") or "") == ids.folded(name):
            return root
    return None


def is_bound_at(root: Path, folder: Path) -> bool:
    return bool(_setting(root, Place(root, root, None).project_setting(folder)))


def _setting(root: Path, key: str) -> str | None:
    database = Place(root, root, None).database
    if not database.exists():
        return None
    with contextlib.closing(Replica(database)) as replica:
        found: str | None = replica.setting(key)
        return found


def point(folder: Path, root: Path) -> None:
    """Make a project that is not under its root use the root's replica and artifacts."""
    there, here = Place(root, root, None), Place(folder, folder, None)
    here.gears.mkdir(exist_ok=True)
    for link, target in ((here.gearbox, there.gearbox), (here.artifacts, there.artifacts)):
        if not link.is_symlink():
            link.symlink_to(target)
