"""Copying, hashing, swapping and deleting the directories of bundles."""

import ctypes
import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gears_local.hub.places import PROJECT_FOLDER

# What a checkout holds that is no part of the bundle, or does not survive a move.
_LEFT_BEHIND = {".git", ".venv", PROJECT_FOLDER, ".gears", "__pycache__", ".DS_Store"}


def members(folder: Path) -> Iterator[Path]:
    """The files and links of a bundle, in a fixed order. Links are not followed."""
    for name in sorted(set(os.listdir(folder)) - _LEFT_BEHIND):
        mode = os.lstat(path := folder / name).st_mode
        if stat.S_ISDIR(mode):
            yield from members(path)
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            yield path


def is_executable(path: Path) -> bool:
    return bool(path.stat().st_mode & stat.S_IXUSR)


def link_target(path: Path) -> Path | None:
    """Where a link points, by one step only."""
    return Path(os.path.normpath(path.parent / os.readlink(path))) if path.is_symlink() else None


def _portable(link: Path, target: Path, root: Path) -> str:
    """A link's text that means the same in a copy of `root`: relative within it, and absolute beyond it."""
    return os.path.relpath(target, link.parent) if target.is_relative_to(root) else str(target)


def content_hash(folder: Path) -> str:
    """Equal for a directory and its copy."""
    root = folder.resolve()
    digest = hashlib.sha256()
    for path in members(root):
        if pointed := link_target(path):
            content = f"link {_portable(path, pointed, root)}"
        else:
            with path.open("rb") as file:
                content = f"{is_executable(path)} {hashlib.file_digest(file, 'sha256').hexdigest()}"
        digest.update(os.fsencode(f"{path.relative_to(root)}\0{content}\0"))
    return digest.hexdigest()


def copy_into(source: Path, target: Path) -> None:
    root = source.resolve()
    for path in list(members(root)):
        copy = target / path.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if pointed := link_target(path):
            copy.symlink_to(_portable(path, pointed, root))
        else:
            shutil.copy(path, copy)


def delete(path: Path) -> None:
    """Remove a directory, file or link. What a link points to is kept."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A free path beside `target`. What is built there takes its place in one step."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        yield draft
        if not os.path.lexists(target):
            draft.rename(target)
        elif not _exchange(draft, target):
            aside = target.rename(draft.with_suffix(".old"))
            draft.rename(target)
            delete(aside)
    finally:
        delete(draft)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two paths atomically, which a rename cannot do for directories. False where it is unsupported."""
    libc, paths, swap, here = ctypes.CDLL(None), (bytes(first), bytes(second)), 2, -100
    if sys.platform == "darwin":
        return bool(libc.renamex_np(*paths, swap) == 0)
    return hasattr(libc, "renameat2") and libc.renameat2(here, paths[0], here, paths[1], swap) == 0


def place(source: Path, target: Path, *, link: bool) -> None:
    """Put a copy of `source`, or a link to it, at `target`."""
    with replacing(target) as draft:
        if not link:
            copy_into(source, draft)
        elif target.parents[1].name == PROJECT_FOLDER and target.parent == target.parent.resolve():
            draft.symlink_to(_portable(target, source, target.parents[2]))  # it may be committed and cloned
        else:
            draft.symlink_to(source)
