"""Reading the small files that describe servers and skills. Any of them may come from a cloned project."""

import json
import os
import stat
from pathlib import Path

from gears_local.hub import limits
from gears_local.system.files import decode, write_atomically
from gears_schemas.errors import GearsError, Json


def read_small(path: Path) -> str:
    """A file's text. A pipe, a device or a huge file is refused before it is opened."""
    found = os.stat(path)
    if not stat.S_ISREG(found.st_mode):
        raise GearsError("bad_file", f"{path} is not a regular file. Replace it with one.")
    if found.st_size > limits.FILE_BYTES:
        raise GearsError("too_large", f"{path} is over the limit of {limits.FILE_BYTES:,} bytes. Shorten it.")
    return decode(path.read_bytes(), str(path))


def read_object(path: Path) -> Json:
    """The JSON object in a file, or an empty one if there is no file."""

    def without_repeats(pairs: list[tuple[str, object]]) -> Json:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("a key is repeated")
        return found

    if not os.path.lexists(path):
        return {}
    try:
        value = json.loads(read_small(path), object_pairs_hook=without_repeats)
        json.dumps(value, ensure_ascii=False).encode()  # half a surrogate pair cannot be printed or sent
    except (ValueError, RecursionError) as error:
        raise GearsError("bad_json", f"{path} is not valid JSON ({error}). Correct it.") from None
    if not isinstance(value, dict):
        raise GearsError("bad_json", f"{path} must hold one JSON object. Correct it.")
    return value


def write_object(path: Path, value: Json, mode: int | None = None) -> None:
    if path.is_symlink():  # a cloned project's link could lead the write to any file of the user's
        path.unlink()
    write_atomically(path, json.dumps(value, indent=2).encode() + b"\n", mode)
