"""What to do to the files of one artifact: a pure function of its heads and of what the folder holds.

Slot 0 is the artifact's own file, and slots 1, 2, ... are its `.conflict` files.

The law: a `Put` or `Remove` only ever names a file whose bytes the record holds.
"""

from collections.abc import Callable
from typing import NamedTuple

from gears_schemas.errors import Json
from gears_schemas.folds.artifacts import versions


class Version(NamedTuple):
    revision: str
    hash: str


class File(NamedTuple):
    hash: str | None = None  # of the bytes there now; None if there is no file
    written: Version | None = None  # last written to it, or saved from it
    announced: Version | None = None  # about to be written when a pass last ran
    frozen: bool = False  # refused, or still being written: leave it exactly as it is


class Adopt(NamedTuple):
    """The file already holds this version: note that."""

    slot: int
    version: Version


class Save(NamedTuple):
    """The file holds an edit: record it as a child of the version that it showed."""

    slot: int
    parent: Version | None


class Put(NamedTuple):
    slot: int
    version: Version


class Remove(NamedTuple):
    slot: int


def take_in(heads: list[Json], files: dict[int, File]) -> list[Adopt | Save]:
    """First, whatever the files hold that is not noted yet."""
    by_content = {head["hash"]: Version(head["revision"], head["hash"]) for head in versions(heads)}
    steps: list[Adopt | Save] = []
    for slot, file in sorted(files.items()):
        if file.frozen or file.hash is None or (file.written and file.hash == file.written.hash):
            continue
        if file.announced and file.hash == file.announced.hash:  # † a pass died between rename and note
            steps.append(Adopt(slot, file.announced))
        elif file.written is None and file.hash in by_content:
            steps.append(Adopt(slot, by_content[file.hash]))
        else:  # † a `.conflict` file too, which only a pass makes, even if it died before it noted that
            steps.append(Save(slot, file.written or (file.announced if slot else None)))
    return steps


def lay_out(
    heads: list[Json], files: dict[int, File], descends: Callable[[str, str], bool]
) -> list[Adopt | Put | Remove]:
    """Then, one file for each version. `descends(a, b)` says whether revision a grew from revision b."""
    held = {
        slot
        for slot, file in files.items()
        if file.frozen or (file.hash and not (file.written and file.hash == file.written.hash))
    }
    unplaced = [Version(head["revision"], head["hash"]) for head in reversed(versions(heads))]
    placed: dict[int, Version] = {}

    def place(slot: int, fits: Callable[[Version, Version], bool]) -> None:
        shown = files[slot].written if slot in files else None
        if shown and slot not in placed and (fit := next((v for v in unplaced if fits(v, shown)), None)):
            placed[slot] = fit
            unplaced.remove(fit)

    # The file keeps this device's text, or what grew from it. Failing that it shows the last version.
    if len(unplaced) > 1:
        place(0, lambda version, shown: version.hash == shown.hash)
        place(0, lambda version, shown: descends(version.revision, shown.revision))
    if unplaced and 0 not in placed:
        placed[0] = unplaced.pop(0)
    for slot in sorted(files):
        place(slot, lambda version, shown: version.hash == shown.hash)
    free = (slot for slot in range(1, len(files) + len(heads) + 2) if slot not in placed and slot not in held)
    placed.update(zip(list(free), reversed(unplaced), strict=False))

    steps: list[Adopt | Put | Remove] = []
    for slot in sorted({*files, *placed} - held):
        file, version = files.get(slot, File()), placed.get(slot)
        if version is None:
            steps.append(Remove(slot))
        elif file.hash != version.hash:
            steps.append(Put(slot, version))
        elif file.written != version:
            steps.append(Adopt(slot, version))
    return steps
