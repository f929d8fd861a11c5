"""What Gears asks of git. Git is optional: without it, every answer here is "nothing"."""

import os
from pathlib import Path

from gears_schemas.errors import GearsError, Json


class Checkout:
    """A git working tree, read from its files, since starting git would cost more than a whole command."""

    def __init__(self, top: Path) -> None:
        self.top = top
        dot_git = top / ".git"
        self.git_dir = dot_git if dot_git.is_dir() else _follow(top, _read(dot_git).removeprefix("gitdir:"))
        self.common_dir = _follow(self.git_dir, _read(self.git_dir / "commondir"))

    @classmethod
    def around(cls, folder: Path) -> "Checkout | None":
        tops = (
            top
            for top in (folder, *folder.parents)
            if os.path.exists(f"{top}/.git") and top.name != ".gearbox"
        )
        top = next(tops, None)
        return cls(top) if top else None

    @property
    def main(self) -> Path:
        """The checkout that this worktree was added to, or the folder of a bare repository's worktrees."""
        if self.common_dir == self.git_dir:
            return self.top
        hidden = self.common_dir.name.startswith(".")
        return self.common_dir.parent if hidden else self.common_dir

    def position(self) -> Json:
        """The branch and commit, as far as there are any."""
        head = _read(self.git_dir / "HEAD")
        ref = head.removeprefix("ref: ")
        if ref == head:
            return {"commit": head} if head else {}
        if ref == "refs/heads/.invalid":  # the refs are in a format that only git reads
            ref = git(self.top, "symbolic-ref", "-q", "HEAD") or ""
        commit = _read(self.common_dir / ref) or git(self.top, "rev-parse", "-q", "--verify", "HEAD")
        found = {"branch": ref.removeprefix("refs/heads/"), "commit": commit}
        return {name: value for name, value in found.items() if value}


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _follow(base: Path, pointer: str) -> Path:
    return Path(os.path.normpath(base / pointer.strip()))


def git(folder: Path, *args: str) -> str | None:
    """What a git command printed, or None if it failed."""
    import subprocess

    try:
        done = subprocess.run(
            ["git", *args], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
    except OSError:
        return None
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else None


def is_as_checked_out(path: Path) -> bool:
    """Whether git tracks this file, and it is just what git has."""
    name = f":(literal){path.name}"
    tracked = git(path.parent, "ls-files", "--", name)
    return (
        bool(tracked) and git(path.parent, "--no-optional-locks", "diff", "--quiet", "--", name) is not None
    )


def merge_file(mine: bytes, base: bytes, theirs: bytes) -> tuple[bytes, bool]:
    """A three-way merge, and whether it is clean. If it is not, it holds git's conflict markers."""
    import subprocess
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        for name, content in (("mine", mine), ("base", base), ("theirs", theirs)):
            Path(folder, name).write_bytes(content)
        try:
            command = ["git", "merge-file", "-p", "mine", "base", "theirs"]
            done = subprocess.run(
                command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False
            )
        except FileNotFoundError as error:
            raise GearsError("cannot_merge", "Merging needs git. Install it, or keep one version.") from error
    if not 0 <= done.returncode < 128:
        raise GearsError(
            "cannot_merge", "Only text can be merged. Keep one version: mine, theirs or a revision."
        )
    return done.stdout, done.returncode == 0
