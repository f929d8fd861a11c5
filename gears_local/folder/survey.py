"""Looking at the folder without changing anything: which files differ from what the ledger knows."""

import os

from gears_local.folder.disk import Disk, signature
from gears_local.folder.ledger import Ledger, Only
from gears_schemas import ids, names


def concerns(only: Only, name: str) -> bool:
    return only is None or ids.folded(name).startswith(only)


class Survey:
    def __init__(self, disk: Disk, ledger: Ledger, only: Only = None) -> None:
        known = ledger.signatures(only)
        # New files, and those whose signature is not the known one.
        self.changed: dict[str, os.stat_result] = {}
        self.present = set(disk.names())
        for name in self.present if only is None else [n for n in self.present if concerns(only, n)]:
            if name in known or not _is_ignored(name):
                info = disk.stat(name)
                if info and known.get(name) != signature(info):
                    self.changed[name] = info
        self.missing = [name for name in known.keys() - self.present if concerns(only, name)]


def _is_ignored(name: str) -> bool:
    return name == names.GENERATED_INDEX or names.is_scratch(name)


def storable(name: str) -> str:
    """A file name as text, even if its bytes are not UTF-8."""
    return os.fsencode(name).decode(errors="replace")


def unscanned(disk: Disk, ledger: Ledger) -> int:
    """How many files hold something that no pass has taken in or refused."""
    changed, refused = Survey(disk, ledger).changed, ledger.refusals()
    entries = ledger.named(map(storable, changed))

    def is_known(name: str) -> bool:
        if storable(name) in refused:
            return True
        content = (
            disk.read(disk.folder / name)
            if name in entries and os.access(disk.folder / name, os.R_OK)
            else None
        )
        return content is not None and ids.content_hash(content) == entries[name].hash

    return sum(not is_known(name) for name in changed)
