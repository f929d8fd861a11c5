"""The shared layer: servers and skills in the record. They come from other devices, so each is checked."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from gears_local.hub import limits
from gears_local.hub.config import checked_server
from gears_local.hub.places import is_name, state_folder, write_lock
from gears_local.hub.servers import RECORD, Server
from gears_local.hub.skills import Skill, read_skill
from gears_schemas.errors import GearsError, Json, explained


class SharedLayer:
    """What the record of `folder`'s workspace holds. Outside a workspace, or with no folder, it is empty."""

    def __init__(self, folder: Path | None, warnings: list[str]) -> None:
        self._folder = folder
        self._warnings = warnings
        self._cache: Path | None = None

    @cached_property
    def _shares(self) -> list[Json]:
        # An earlier version unpacked skills here, where no redaction reaches them.
        if os.path.isdir(outdated := state_folder() / "shared"):
            import shutil

            shutil.rmtree(outdated, ignore_errors=True)
        if self._folder is None:
            return []
        import sqlite3

        from gears_local.workspace import Workspace
        from gears_local.workspace.place import find_place

        if not (place := find_place(self._folder)):
            return []
        try:
            with Workspace(place) as workspace:
                shares = workspace.run("list_shared", {})["shared"]
        except (GearsError, OSError, sqlite3.Error) as error:
            self._warnings.append(f"What is shared is left out, since the record cannot be read: {error}")
            return []
        self._cache = place.database.with_suffix(".unpacked")  # where a redaction purges it
        return [share for share in shares if is_name(share["name"])]

    @cached_property
    def servers(self) -> list[Server]:
        servers = []
        for share in (share for share in self._shares if share["kind"] == "mcp"):
            try:
                entry = checked_server(share.get("definition"), f"The shared entry {share['name']}")
                if entry["id"].casefold() != share["name"].casefold():
                    raise GearsError("bad_server", f"The shared entry {share['name']} has another id.")
                servers.append(Server(entry, "shared", RECORD))
            except GearsError as error:
                self._warnings.append(str(error))
        return servers

    def skills(self) -> list[Skill]:
        """Each bundle is unpacked once a revision, since an agent reads a skill's other files from disk."""
        shares = {share["name"]: share for share in self._shares if share["kind"] == "skill"}
        if not self._cache:
            return []
        skills = []
        for name, share in shares.items():
            try:
                _unpack(share, self._cache / name)
                skills.append(read_skill(self._cache / name, "shared"))
            except (GearsError, OSError) as error:
                skills.append(Skill(name, "shared", self._cache / name, broken=str(explained(error))))
        self._drop_withdrawn(self._cache, set(shares))
        return skills

    def _drop_withdrawn(self, cache: Path, kept: set[str]) -> None:
        try:
            for bundle in cache.glob("[!.]*"):
                if bundle.name not in kept:
                    from gears_local.hub.manage.folders import delete

                    with write_lock():
                        delete(_revision_file(bundle))
                        delete(bundle)
        except OSError as error:
            self._warnings.append(f"A withdrawn skill's files could not be deleted. {explained(error)}")


def _revision_file(bundle: Path) -> Path:
    return bundle.with_name(f".{bundle.name}.revision")


def _unpack(share: Json, bundle: Path) -> None:
    stamp = _revision_file(bundle)

    def is_current() -> bool:
        return bundle.is_dir() and stamp.exists() and stamp.read_text() == share["revision"]

    if is_current():
        return
    from gears_local.hub.manage.folders import replacing

    files = _checked_files(share.get("definition"))
    with write_lock():
        if not is_current():
            with replacing(bundle) as draft:
                for name, (content, executable) in files.items():
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    (draft / name).write_bytes(content)
                    (draft / name).chmod(0o755 if executable else 0o644)
            stamp.write_text(share["revision"])


def _checked_files(definition: Any) -> dict[str, tuple[bytes, bool]]:
    from base64 import b64decode

    try:
        files = {
            name: (
                file["text"].encode() if "text" in file else b64decode(file["base64"]),
                "executable" in file,
            )
            for name, file in definition["files"].items()
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        files = {}
    if "SKILL.md" not in files:
        raise GearsError("bad_skill", "It is not a bundle that this version can read. Share it again.")
    if any(
        part.lower() in ("", ".", "..", ".git") or "\0" in part for n in files for part in n.split(os.sep)
    ):
        raise GearsError("bad_skill", "It holds a path that would leave the bundle, so it was rejected.")
    if sum(len(content) for content, _ in files.values()) > limits.SHARED_BYTES:
        raise GearsError("too_large", f"It is over the limit of {limits.SHARED_BYTES:,} bytes.")
    return files
