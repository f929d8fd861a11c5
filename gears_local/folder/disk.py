"""The file operations of the artifact folder. None follows a link, and none destroys what it displaces."""

import errno
import os
import stat
import sys
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from gears_schemas import limits

_SECOND = 1_000_000_000
_MANY_FILES = 200


def signature(info: os.stat_result) -> str:
    return f"{info.st_size} {info.st_mtime_ns} {info.st_ctime_ns} {info.st_ino}"


class Disk:
    """A displaced or removed file goes to `staging`, where it is checked before it is let go."""

    def __init__(self, folder: Path, staging: Path) -> None:
        self.folder = folder
        self.staging = staging

    def names(self) -> list[str]:
        try:
            return os.listdir(self.folder)
        except FileNotFoundError:
            return []

    def stat(self, name: str) -> os.stat_result | None:
        try:
            return os.lstat(f"{self.folder}/{name}")
        except FileNotFoundError:
            return None

    def age(self, info: os.stat_result) -> float:
        """Seconds since the file was last written, by the clock that stamped it."""
        return abs(time.time_ns() - info.st_mtime_ns) / _SECOND

    def is_too_fresh(self, info: os.stat_result) -> bool:
        """Whether a write right now could leave the signature as it is, since file times are coarse."""
        return self.age(info) < (0.05 if info.st_mtime_ns % _SECOND else 2.5)

    def read(self, path: str | Path) -> bytes | None:
        """The bytes of a regular file within the size limit; otherwise None."""
        try:
            fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ELOOP):
                return None
            raise
        try:
            info = os.fstat(fd)
            if not stat.S_ISREG(info.st_mode) or info.st_size > limits.ARTIFACT_BYTES:
                return None
            with open(fd, "rb", buffering=0, closefd=False) as file:
                return file.readall()
        finally:
            os.close(fd)

    def prepare(self) -> None:
        self.folder.mkdir(exist_ok=True)
        self.staging.mkdir(exist_ok=True)

    def staged(self) -> list[Path]:
        return sorted(self.staging.iterdir()) if self.staging.is_dir() else []

    def draft(self, path: Path, content: bytes, like: os.stat_result | None) -> os.stat_result:
        """Write a file in staging. It is dated a moment ago, so that any edit of it changes its signature."""
        with open(path, "wb") as file:
            if like:
                os.fchmod(file.fileno(), stat.S_IMODE(like.st_mode))
            file.write(content)
            file.flush()
            earlier = time.time_ns() - 3 * _SECOND
            os.utime(file.fileno(), ns=(earlier, earlier))
            return os.fstat(file.fileno())

    def flush(self, paths: Iterable[Path]) -> None:
        """For many files, one flush of their file system is far quicker than one of each."""
        waiting = list(paths)
        for path in waiting:
            fd = os.open(path, os.O_RDONLY)
            try:
                if len(waiting) > _MANY_FILES and sys.platform == "linux" and _libc().syncfs(fd) == 0:
                    return
                os.fsync(fd)
            finally:
                os.close(fd)

    def create(self, draft: Path, name: str) -> bool:
        """Give the draft this name, unless something has taken it meanwhile."""
        try:
            os.link(draft, self.folder / name)
        except FileExistsError:
            return False
        finally:
            draft.unlink()
        return True

    def replace(self, draft: Path, name: str, displaced: Path) -> bool:
        """Put the draft in the file's place, and the file at `displaced`."""
        os.rename(draft, displaced)
        if _exchange(displaced, self.folder / name):
            return True
        os.rename(displaced, draft)
        self.remove(name, displaced)
        return self.create(draft, name)

    def remove(self, name: str, displaced: Path) -> None:
        try:
            os.rename(self.folder / name, displaced)
        except FileNotFoundError:
            return

    def respell(self, name: str, to: str) -> bool:
        """Change the case or Unicode form of a name, unless that would replace another file."""
        here, there = self.stat(name), self.stat(to)
        if here is None or (there and there.st_ino != here.st_ino):
            return False
        os.rename(self.folder / name, self.folder / to)
        return True


@cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two files in one step, so that a reader never finds the name missing. Not every file system can."""
    libc, paths, swap, here = _libc(), (os.fsencode(one), os.fsencode(other)), 2, -100
    if sys.platform == "darwin":
        return bool(libc.renamex_np(*paths, swap) == 0)
    return hasattr(libc, "renameat2") and libc.renameat2(here, paths[0], here, paths[1], swap) == 0
