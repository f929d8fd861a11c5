"""Reading users' text files, and replacing a file so that a crash leaves the old one or the new."""

import os
import stat
from pathlib import Path

from gears_schemas.errors import GearsError


def decode(data: bytes, source: str) -> str:
    """UTF-8 text, with or without a byte-order mark."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise GearsError(
            "not_utf8", f"{source} is not UTF-8 text (line {line}). Save it as UTF-8."
        ) from error


def read_text(path: Path) -> str:
    return decode(path.read_bytes(), str(path))


def write_atomically(path: Path, data: bytes, mode: int | None = None) -> None:
    """Replace the file, through a link if it is one. It keeps its permissions unless `mode` is given."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode is None and path.exists():
        mode = path.stat().st_mode & 0o777
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode or 0o666), "wb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def is_pipe(fd: int) -> bool:
    """Or a socket, which some clients give in its place."""
    mode = os.fstat(fd).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
