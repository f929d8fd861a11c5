"""The git repository that a workflow looks at. Paths are text, relative to its root."""

import os
import re
import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from gears_local.dev import shell
from gears_schemas.errors import GearsError

_GITHUB_REMOTE = re.compile(r"(?:^|[@/])github\.com(?::\d+/|[:/])([\w.-]+/[\w.-]+?)(?:\.git)?/?$", re.I)


class Repo:
    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def around(cls, folder: Path) -> "Repo | None":
        if shell.missing("git") or not (root := cls(folder).ask("rev-parse", "--show-toplevel")):
            return None
        return cls(Path(root))

    @classmethod
    def here(cls) -> "Repo":
        if repo := cls.around(Path.cwd()):
            return repo
        advice = f"{Path.cwd()} is not in a git repository. Run this inside one, or run `git init`."
        raise GearsError("no_repository", shell.missing("git") or advice)

    def run(self, *args: str, **settings: Any) -> shell.Finished:
        return shell.run(["git", "-c", "core.quotePath=false", *args], self.root, **settings)

    def ask(self, *args: str) -> str | None:
        """Git's answer, or None if it has none."""
        result = self.run(*args)
        return result.out.rstrip("\n") if result.ok else None

    def git(self, *args: str, **settings: Any) -> str:
        result = self.run(*args, **settings)
        if not result.ok:
            raise GearsError("git_failed", f"`git {args[0]}` failed: {result.complaint}")
        return result.out

    def commit(self, revision: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")

    def branch(self) -> str | None:
        return self.ask("symbolic-ref", "--quiet", "--short", "HEAD")

    def read(self, commit: str, path: str) -> bytes | None:
        result = self.run("cat-file", "blob", f"{commit}:{path}")
        return result.data if result.ok else None

    @cached_property
    def files(self) -> list[str]:
        """Every file that git tracks or would add."""
        listed = self.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
        return sorted(set(listed) - {""})

    def tracks(self, path: str) -> bool:
        """Whether git tracks this file, or any in this folder."""
        return bool(self.ask("ls-files", "--", f":(literal){path}"))

    def named(self, name: str) -> list[str]:
        """The files of that name, outermost first."""
        found = [path for path in self.files if os.path.basename(path) == name]
        return sorted((path for path in found if (self.root / path).is_file()), key=lambda p: p.count("/"))

    def under(self, folder: str, suffix: str) -> list[str]:
        prefix = "" if folder == "." else f"{folder}/"
        found = (path for path in self.files if path.startswith(prefix) and path.endswith(suffix))
        return [path for path in found if (self.root / path).is_file()]

    def relative(self, path: str | Path) -> str | None:
        """The path from the root, or None if it leads out of the repository."""
        full = (self.root / path).resolve()
        return full.relative_to(self.root).as_posix() if full.is_relative_to(self.root) else None

    def changes(self) -> list[str]:
        """The lines of `git status --short`, with every untracked file named."""
        listed = self.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        # The plugin's own Serena server writes its settings into whatever project it starts in.
        return [line for line in listed.split("\0") if line and not re.match(r"\?\? (.*/)?\.serena/", line)]

    def default_branch(self) -> str | None:
        if head := self.ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"):
            return head.removeprefix("refs/remotes/origin/")
        return next((name for name in ("master", "main", "develop") if self.tip(name)), None)

    def tip(self, branch: str) -> str | None:
        """Where the branch stands on `origin`, or else here."""
        return self.commit(f"refs/remotes/origin/{branch}") or self.commit(f"refs/heads/{branch}")

    def github_remotes(self) -> dict[str, str]:
        """Each remote on GitHub, with its `owner/repository`."""
        lines = (self.ask("config", "--get-regexp", r"^remote\..*\.url$") or "").splitlines()
        urls = (line.partition(" ") for line in lines)
        return {key[7:-4]: found[1] for key, _, url in urls if (found := _GITHUB_REMOTE.search(url))}

    def tree_with(self, commit: str, files: Mapping[str, bytes]) -> str:
        """The commit's tree with these files written. A scratch index keeps the checkout out of it."""
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self.git("read-tree", commit, env=env)
            for path, data in files.items():
                blob = self.git("hash-object", "-w", "--stdin", "--path", path, stdin=data).strip()
                mode = self.git("ls-tree", commit, "--", path)[:6] or "100644"
                self.git("update-index", "--add", "--cacheinfo", mode, blob, path, env=env)
            return self.git("write-tree", env=env).strip()
