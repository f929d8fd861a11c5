"""Where a text still is after a redaction: in the files of `.gears/` that are no part of the record."""

import mmap
from contextlib import suppress

import orjson

from gears_local.workspace.place import Place


def files_holding(place: Place, text: str) -> list[str]:
    """Refused files, and copies that were set aside. Each may be the only one, so the user deletes them."""
    needles, found = {text.encode(), orjson.dumps(text)[1:-1]}, []
    for path in sorted(place.gears.rglob("*")):
        # Closing a handle on the replica, or on a lock, would drop this process's locks.
        if path.parent == place.gearbox or path.is_symlink() or not path.is_file():
            continue
        with (
            suppress(OSError, ValueError),  # it is gone, or empty
            path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            if any(content.find(needle) >= 0 for needle in needles):
                found.append(str(path))
    return found
