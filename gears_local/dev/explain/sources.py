"""Finding what the user wants explained, and saving it for the model to read."""

import base64
import json
import os
import re
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from pydantic import BaseModel

from gears_local.dev import github
from gears_local.dev.repo import Repo
from gears_local.system.files import decode, write_atomically
from gears_schemas import limits
from gears_schemas.errors import GearsError

MATERIAL_BYTES = 10 * limits.MB
SAVED_FILES = 40  # of a change's files, how many are saved whole beforehand


class Source(BaseModel):
    kind: Literal["pull_request", "issue", "commit", "range", "branch", "file", "text"]
    title: str
    root: str | None = None  # the local repository
    github: str | None = None  # owner/repository
    url: str | None = None
    head: str | None = None
    base: str | None = None
    path: str | None = None
    changed: list[str] = []


def from_here(text: str, repo: Repo | None) -> tuple[Source, str]:
    """The first that fits of a commit, a range, a branch, a file and pasted text."""
    word = len(text) < 1000 and "\0" not in text and len(text.split()) == 1
    if repo and word and (change := _from_history(text, repo)):
        return change
    if os.path.isfile(file := os.path.expanduser(text) if "\0" not in text else ""):
        return _from_file(Path(file).resolve())
    if repo and word and (commit := repo.commit(text)) and not re.fullmatch("[0-9a-f]+", text):
        return _from_commit(repo, commit)  # HEAD~1, or a tag
    if os.path.isdir(file):
        raise GearsError("unknown_source", f"{text} is a folder. Name a file in it, a commit or a branch.")
    return pasted(text)


def pasted(text: str) -> tuple[Source, str]:
    return Source(kind="text", title=""), text


def _from_history(text: str, repo: Repo) -> tuple[Source, str] | None:
    if re.fullmatch("[0-9a-fA-F]{7,64}", text) and (commit := repo.commit(text)):
        return _from_commit(repo, commit)
    if ends := re.fullmatch(r"(.*?)(\.\.\.?)(.*)", text):
        first, last = repo.commit(ends[1] or "HEAD"), repo.commit(ends[3] or "HEAD")
        if first and last and (ends[1] or ends[3]):
            return _from_range(repo, "range", text, first, last)
    refs = (f"refs/heads/{text}", f"refs/remotes/{text}", f"refs/remotes/origin/{text}")
    if ref := next((ref for ref in refs if text != "HEAD" and repo.ask("show-ref", "--verify", ref)), None):
        base = repo.default_branch()
        if not base or not (tip := repo.tip(base)):
            raise GearsError(
                "no_base", f"There is no base branch to compare with. Give a range: BASE..{text}"
            )
        return _from_range(repo, "branch", f"{text} against {base}", tip, str(repo.commit(ref)))
    return None


def _from_commit(repo: Repo, commit: str) -> tuple[Source, str]:
    source = Source(kind="commit", title=repo.git("log", "-1", "--format=%s", commit, "--").strip())
    return _with_diff(repo, source, repo.commit(f"{commit}^"), commit, ["-1", commit])


def _from_range(
    repo: Repo, kind: Literal["range", "branch"], title: str, first: str, last: str
) -> tuple[Source, str]:
    # From where the two parted, or work done on the base since then would read as undone.
    base = repo.ask("merge-base", first, last) or first
    if base == last:
        raise GearsError(
            "empty_source", f"{title} holds no commits. Name a commit, or a range such as HEAD~3..HEAD."
        )
    return _with_diff(repo, Source(kind=kind, title=title), base, last, [f"{base}..{last}"])


def _with_diff(repo: Repo, source: Source, base: str | None, head: str, log: list[str]) -> tuple[Source, str]:
    compare = ["diff-tree", "-r", "-M", "--no-commit-id", base or "--root", head]
    source.root, source.base, source.head = str(repo.root), base, head
    source.changed = repo.git(*compare, "--name-only", "-z").split("\0")[:-1]
    messages = repo.git("log", "--no-show-signature", "--reverse", "--format=commit %H%n%n%B", *log, "--")
    return source, f"{messages}\n{repo.git(*compare, '--stat=160', '--patch')}"


def _from_file(file: Path) -> tuple[Source, str]:
    if file.stat().st_size > MATERIAL_BYTES:
        raise _too_large()
    repo = Repo.around(file.parent)
    path = (repo.relative(file) if repo else None) or file.name
    source = Source(kind="file", title=path, path=path, root=str(repo.root) if repo else None)
    return source, decode(file.read_bytes(), str(file))


def _too_large() -> GearsError:
    message = f"The material is over the limit of {MATERIAL_BYTES:,} bytes. Explain a smaller part of it."
    return GearsError("too_large", message)


def save(folder: Path, source: Source, material: str) -> None:
    if len(data := material.encode(errors="replace")) > MATERIAL_BYTES:
        raise _too_large()
    write_atomically(folder / "material.txt", data)
    for path in source.changed[:SAVED_FILES]:
        content = at_commit(source, str(source.head), path)
        if content and b"\0" not in content and ".." not in path.split("/"):
            write_atomically(folder / "files" / path, content)


def at_commit(source: Source, commit: str, path: str) -> bytes | None:
    if source.root and (repo := Repo(Path(source.root))).commit(commit):
        return repo.read(commit, path)
    address = f"repos/{source.github}/contents/{quote(path)}?ref={commit}"
    result = github.gh(Path.cwd(), "api", address) if source.github else None
    found = json.loads(result.out) if result and result.ok else None
    return base64.b64decode(found["content"]) if isinstance(found, dict) and found.get("content") else None
