"""Network and VM file systems, on which SQLite can be corrupted without any error."""

import os
import re
from pathlib import Path

MOUNT_TABLE = "/proc/self/mounts"

_SHARED = (
    "nfs",
    "cifs",
    "smb",
    "9p",
    "virtiofs",
    "vboxsf",
    "drvfs",
    "fuse.sshfs",
    "fuse.grpcfuse",
    "fakeowner",
)


def shared_file_system(folder: Path) -> str | None:
    """The type of the file system under this folder, if other machines can write to it. Linux only."""
    try:
        with open(MOUNT_TABLE, encoding="utf-8", errors="surrogateescape") as table:
            mounts = [line.split()[1:3] for line in table]
    except OSError:
        return None
    path, nearest, found = os.path.realpath(folder) + "/", "", ""
    for point, kind in mounts:
        if "\\" in point:
            point = re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), point)
        if path.startswith(point.rstrip("/") + "/") and len(point) >= len(nearest):
            nearest, found = point, kind
    return found if found.startswith(_SHARED) else None
