"""Where the hub keeps things, and which names may become part of a path."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from gears_local.system.home import make_user_folder, user_folder
from gears_local.system.locks import FileLock
from gears_schemas.errors import UsageError

PROJECT_FOLDER = ".gearcore"
SELF_SKILLS = ("gears", "gearcore")


class Scope(NamedTuple):
    """A layer that commands write to: the user's own (`root` is None), or a project's."""

    root: Path | None = None

    @property
    def name(self) -> str:
        return "project" if self.root else "global"

    @property
    def folder(self) -> Path:
        return self.root / PROJECT_FOLDER if self.root else Path.home() / ".config" / "gearcore"

    @property
    def config(self) -> Path:
        return self.folder / "config.yaml"

    @property
    def skills(self) -> Path:
        return self.folder / "skills"

    @property
    def plugins(self) -> Path:
        return self.folder / "plugins"


GLOBAL = Scope()


def superpowers_folder() -> Path:
    return GLOBAL.folder / "vendor" / "superpowers"


def find_project(given: str | None) -> Path | None:
    """The real path of the project that was named, or else of the nearest one."""
    if given:
        root = Path(os.path.expanduser(given)).resolve()
        if not root.is_dir():
            raise UsageError(f"--project {given} is not a directory. Give the path of the project's root.")
        return root.parent if root.name == PROJECT_FOLDER else root
    here = Path.cwd()
    return next((root for root in (here, *here.parents) if os.path.isdir(root / PROJECT_FOLDER)), None)


def state_folder() -> Path:
    """What belongs to this device alone: approvals, the socket, and what `remove` set aside."""
    return user_folder() / "hub"


def make_state_folder() -> Path:
    make_user_folder()
    state_folder().mkdir(mode=0o700, exist_ok=True)
    return state_folder()


_write_locks: dict[Path, FileLock] = {}


@contextmanager
def write_lock() -> Iterator[None]:
    """The one lock, re-entrant, under which the registry and the approvals change."""
    path = make_state_folder() / "write.lock"
    with _write_locks.setdefault(path, FileLock(path)):
        try:
            yield
        finally:
            os.truncate(path, 0)  # drops the holder's pid, so a command with nothing to do changes no byte


def is_name(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name))


def checked_name(name: str) -> str:
    if not is_name(name):
        raise UsageError(
            f"{name[:80]!r} is not a valid name. Use up to 64 letters, digits, dots, dashes and underscores, "
            "starting with a letter or digit."
        )
    return name
