"""An older `.gears/` tree that lies where this workspace keeps its own files."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from gears_local.importers.readers.files import walk
from gears_local.importers.records import Source
from gears_local.workspace import Workspace
from gears_schemas import names
from gears_schemas.errors import GearsError

MOVED_TO = "v2"


class OldTree:
    def __init__(self, workspace: Workspace, path: Path) -> None:
        self.folder = path / ".gears" if (path / ".gears").is_dir() else path
        if not self.folder.is_dir():
            raise GearsError("bad_source", f"{path} is not a folder. Name the older .gears folder.")
        self._workspace = workspace
        self.source = source = Source("gears-v2", self.folder.resolve())
        self.is_in_place = self.folder.resolve() == workspace.place.gears.resolve()
        self._found = dict(walk(self.folder, source))
        self._own = self._gears_own_files() if (self.folder / ".gearbox" / "replica.db").exists() else set()
        for database in sorted((self.folder / ".gearbox").glob("*.db")):
            if not database.name.startswith("replica"):
                reason = "Only the tree's files are read. What this database alone holds stays in it."
                source.skipped.append((f".gearbox/{database.name}", reason))

    def _gears_own_files(self) -> set[str]:
        """Both layouts have an `artifacts/`. What the record shows there is no part of the old tree."""
        shown = self._workspace.folder.ledger.signatures() if self.is_in_place else ()
        own = {f"artifacts/{name}" for name in (*shown, names.GENERATED_INDEX)}
        return own | {ref for ref in self._found if ref.startswith("before-join-")}

    def files(self) -> Iterator[tuple[str, Path]]:
        """Each file by its path in the old tree, whether or not an earlier import has moved it."""
        chosen = {
            ref.removeprefix(f"{MOVED_TO}/"): file for ref, file in self._found.items() if self._is_moved(ref)
        }
        chosen |= dict(self._unmoved())
        return iter(sorted(chosen.items()))

    def _is_moved(self, ref: str) -> bool:
        return ref.startswith(f"{MOVED_TO}/")

    def _unmoved(self) -> list[tuple[str, Path]]:
        return [
            (ref, file)
            for ref, file in self._found.items()
            if not self._is_moved(ref) and ref not in self._own
        ]

    def move_aside(self) -> int:
        """Only after the import has committed. Nothing is replaced; a second run ends a broken one."""
        files = [file for _, file in self._unmoved()]
        for file in files:
            target = wanted = self.folder / MOVED_TO / file.relative_to(self.folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(wanted):
                while os.path.lexists(target):
                    target = target.with_name(f"{target.name}~")
                wanted.rename(target)
            file.rename(wanted)
        emptied = {parent for file in files for parent in file.relative_to(self.folder).parents}
        for parent in sorted(emptied - {Path(), Path("artifacts")}, reverse=True):
            with contextlib.suppress(OSError):
                (self.folder / parent).rmdir()
        return len(files)
