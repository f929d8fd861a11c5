"""Checking an excerpt against the lines that it cites, and linking to them where that is possible."""

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from gears_local.dev import comments
from gears_local.dev.explain import sources
from gears_local.dev.explain.sources import Source
from gears_local.dev.prose import source_text, squeeze
from gears_local.dev.repo import Repo


@dataclass(frozen=True)
class Cited:
    """A file as the explanation sees it."""

    path: str
    text: str
    blob_url: str | None

    @property
    def line_count(self) -> int:
        return len(self.text.removesuffix("\n").split("\n"))


def find(folder: Path, source: Source, path: str, *, before: bool) -> Cited | None:
    saved = (folder / "material.txt").read_bytes()
    if source.kind == "text" or path in ("material.txt", str(folder / "material.txt")):
        return Cited(source.path or path, source_text(saved), None)
    repo = Repo(Path(source.root)) if source.root else None
    path = posixpath.normpath(path.removeprefix(f"{folder}/files/").removeprefix(f"{source.root}/"))
    if path.startswith(("/", "../")) or "\0" in path:
        return None
    if source.head:
        commit = source.base if before else source.head
        if not commit or (data := sources.at_commit(source, commit, path)) is None:
            return None
        remote = source.github or (_published_on(repo, commit) if repo else None)
        return Cited(path, source_text(data), _blob_url(remote, commit, path))
    if path == source.path:
        data = saved
    elif repo and path in repo.files and repo.relative(path) and (repo.root / path).is_file():
        data = (repo.root / path).read_bytes()
    else:
        return None
    return Cited(path, source_text(data), _link_to_working_file(repo, path, data) if repo else None)


def _link_to_working_file(repo: Repo, path: str, data: bytes) -> str | None:
    """A link through HEAD, or else through the file's last commit, if either is published with this text."""
    for commit in (repo.commit("HEAD"), repo.ask("rev-list", "-1", "HEAD", "--", f":(literal){path}")):
        committed = repo.read(commit, path) if commit else None
        if (
            commit
            and committed
            and source_text(committed) == source_text(data)
            and (remote := _published_on(repo, commit))
        ):
            return _blob_url(remote, commit, path)
    return None


def _published_on(repo: Repo, commit: str) -> str | None:
    """The GitHub repository, of those that are remotes, that has the commit on a branch."""
    for remote, name in sorted(repo.github_remotes().items(), key=lambda pair: pair[0] != "origin"):
        if repo.ask("for-each-ref", "--count=1", "--contains", commit, f"refs/remotes/{remote}/"):
            return name
    return None


def _blob_url(remote: str | None, commit: str, path: str) -> str | None:
    return f"https://github.com/{remote}/blob/{commit}/{quote(path)}" if remote else None


def altered_line(cited: Cited, start: int, end: int, excerpt: str) -> str | None:
    """The first line of the excerpt that does not occur, in order, in the range. Comments are free."""
    whole, code = cited.text.split("\n"), comments.split(cited.text, cited.path)[0].split("\n")
    remaining = iter([{squeeze(a), squeeze(b)} for a, b in zip(whole, code, strict=True)][start - 1 : end])
    quoted = zip(excerpt.split("\n"), comments.split(excerpt, cited.path)[0].split("\n"), strict=True)
    for line, line_code in quoted:
        if re.fullmatch(r"\s*(?:\.\.\.|…)?\s*", line_code):
            continue
        if not any(forms & {squeeze(line), squeeze(line_code)} for forms in remaining):
            return line.strip()
    return None
