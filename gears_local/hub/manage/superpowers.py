"""The public skill set obra/superpowers, which is fetched on request and never shipped."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from gears_local.hub import limits
from gears_local.hub.manage import folders
from gears_local.hub.manage.programs import ask_remote, revision
from gears_local.hub.places import make_state_folder, state_folder, superpowers_folder, write_lock
from gears_local.hub.reading import read_object, write_object
from gears_schemas.errors import GearsError, Json

SOURCE = "https://github.com/obra/superpowers.git"
BRANCH = "main"
_CLONE_SECONDS = 300


def installed() -> Json:
    """The record of the vendored copy, or nothing."""
    return read_object(superpowers_folder() / ".vendor.json")


def _latest(source: str) -> str:
    if found := ask_remote("ls-remote", "--", source, f"refs/heads/{BRANCH}", seconds=30).split():
        return found[0]
    raise GearsError("git", f"{source} has no branch {BRANCH}. Give a repository that has one.")


def check(vendored: Json) -> Json:
    """Whether the source has a newer commit. The answer is remembered for a while."""
    source, cache = str(vendored.get("source", SOURCE)), state_folder() / "superpowers-check.json"
    latest = None
    with suppress(GearsError, OSError):
        if 0 <= time.time() - cache.stat().st_mtime < limits.CHECK_CACHE_SECONDS:
            latest = read_object(cache).get(f"{source} {vendored.get('vendored_commit')}")
    if not latest:
        latest = _latest(source)
        make_state_folder()
        write_object(cache, {f"{source} {vendored.get('vendored_commit')}": latest})
    return {"latest_commit": latest, "update_available": latest != vendored.get("vendored_commit")}


def update(source_path: Path | None, *, dry_run: bool) -> tuple[str, str]:
    try:
        vendored = installed()
    except GearsError:
        vendored = {}  # fetching it again is the repair
    source = str(source_path or vendored.get("source", SOURCE))
    commit = _latest(source)
    is_current = (commit, source) == (vendored.get("vendored_commit"), vendored.get("source"))
    if is_current and (superpowers_folder() / "skills").is_dir():
        return "unchanged", f"at {commit[:12]}"
    if dry_run:
        return "updated", f"to {commit[:12]}"
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "clone")
        # Without symlinks, so that no skill of a stranger's can point at the user's files.
        options = ("--quiet", "--depth=1", "--no-local", f"--branch={BRANCH}", "--config=core.symlinks=false")
        ask_remote("clone", *options, "--", source, str(clone), seconds=_CLONE_SECONDS)
        if not any(clone.glob("skills/*/SKILL.md")):
            raise GearsError("nothing_found", f"{source} has no skills/*/SKILL.md. Check the source.")
        commit = revision(clone) or commit
        with write_lock(), folders.replacing(superpowers_folder()) as draft:
            folders.copy_into(clone / "skills", draft / "skills")
            for licence in filter(os.path.isfile, clone.glob("LICENSE*")):
                (draft / licence.name).write_bytes(licence.read_bytes())
            record = {
                "name": "superpowers",
                "source": source,
                "source_ref": BRANCH,
                "vendored_commit": commit,
            }
            record["vendored_at"] = time.strftime("%Y-%m-%d", time.gmtime())
            write_object(draft / ".vendor.json", record | {"paths": ["skills/*"]})
    return "updated", f"to {commit[:12]}"
