"""Changes to a folder's config files. All are worked out before any is written."""

import codecs
import contextlib
import difflib
import os
from collections.abc import Iterator
from pathlib import Path

import orjson

from gears_local.setup.jsonc import JsonText, KeyPath
from gears_local.setup.toml import TomlText
from gears_local.system.files import decode, write_atomically
from gears_local.system.home import make_user_folder, user_folder
from gears_schemas import ids, limits
from gears_schemas.errors import GearsError, Json

Config = JsonText | TomlText


def read_config(path: Path) -> bytes | None:
    """None if there is no such file. It may come from a cloned project, so it may be anything."""
    if not os.path.lexists(path):
        return None
    if not path.is_file():
        raise GearsError("bad_file", f"{path} is not a regular file. Replace it with one, or remove it.")
    if path.stat().st_size > limits.MB:
        raise GearsError("too_large", f"{path} is over the limit of {limits.MB:,} bytes. Shorten it.")
    return path.read_bytes()


def folder_id(folder: Path) -> str:
    return ids.derived("", ascii(str(folder)))[:8]


def _read_note(path: Path) -> Json:
    with contextlib.suppress(OSError, ValueError):
        return dict(orjson.loads(path.read_bytes()))
    return {}


class Changes:
    """`found` is this machine's note of what was there before set-up, so that removal leaves just that."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._before: dict[Path, bytes | None] = {}
        self._after: dict[Path, bytes | None] = {}
        self._note = user_folder() / "setup" / f"{folder_id(folder)}.json"
        self.found = _read_note(self._note)

    def others_noting(self, key: str) -> list[str]:
        """The other folders on this machine that have noted themselves under this key, and still exist."""
        notes = (_read_note(note) for note in self._note.parent.glob("*.json") if note != self._note)
        return [note[key] for note in notes if os.path.isdir(note.get(key, ""))]

    def read(self, path: Path) -> bytes | None:
        if path not in self._after:
            self._before[path] = self._after[path] = read_config(path)
        return self._after[path]

    def write(self, path: Path, content: bytes | None) -> None:
        self.read(path)
        self._after[path] = content

    def mentions_gears(self, name: str) -> bool:
        """A file that does not has nothing to remove, so a fault in it stops no removal."""
        try:
            return b"gears" in (self.read(self.folder / name) or b"")
        except GearsError:
            return False

    @contextlib.contextmanager
    def editing(self, name: str, path: KeyPath) -> Iterator[Config]:
        """Edit what is at `path` in a file. What a removal leaves empty goes too, unless it was found so."""
        file = self.folder / name
        content = self.read(file)
        text = decode(content or b"", str(file))
        kind = TomlText if name.endswith(".toml") else JsonText
        try:
            config = kind(text, "\r\n" if "\r\n" in text else "\n")
            opened = config.text
            above = {" ".join((name, *map(str, path[:n]))): path[:n] for n in range(len(path), -1, -1)}
            empty = [note for note, keys in above.items() if content is not None and config.is_empty(keys)]
            yield config
            if config.text == opened:
                return
            self.found |= dict.fromkeys(empty, True)
            for note, keys in above.items():
                if not config.is_empty(keys) or self.found.pop(note, False):
                    continue
                if keys:
                    config.remove(keys)
                elif not file.is_symlink():
                    self._after[file] = None
                    return
        except (ValueError, RecursionError) as error:
            message = f"{file} cannot be read: {error}. Correct it, then try again. Nothing was changed."
            raise GearsError("bad_file", message) from error
        mark = codecs.BOM_UTF8 if content and content.startswith(codecs.BOM_UTF8) else b""
        self._after[file] = mark + config.text.encode(errors="backslashreplace")

    def finish(self, dry_run: bool) -> list[Json]:
        """Write the files, or for a dry run only give their differences."""
        changed = {path: content for path, content in self._after.items() if content != self._before[path]}
        if not dry_run:
            self._keep_note()
            for path, content in changed.items():
                self._apply(path, content)
        return [
            {"path": str(path), "action": _action(self._before[path], content)}
            | ({"diff": _diff(self._before[path], content)} if dry_run else {})
            for path, content in changed.items()
        ]

    def _keep_note(self) -> None:
        with contextlib.suppress(OSError):  # without it, a removal also tidies what was empty before
            if self.found:
                make_user_folder()
                write_atomically(self._note, orjson.dumps(self.found))
            else:
                self._note.unlink()

    def _apply(self, path: Path, content: bytes | None) -> None:
        if content is not None:
            is_private = self._before[path] is None and not path.is_relative_to(self.folder)
            write_atomically(path, content, 0o600 if is_private else None)  # a client may add its API key
            return
        path.unlink()
        if path.parent.name.startswith(".") and path.parent != self.folder:
            with contextlib.suppress(OSError):  # the client's folder, unless it holds more
                path.parent.rmdir()


def _action(before: bytes | None, after: bytes | None) -> str:
    return "create" if before is None else "delete" if after is None else "change"


def _diff(before: bytes | None, after: bytes | None) -> str:
    old, new = ((content or b"").decode(errors="replace").splitlines() for content in (before, after))
    # With no lines of context, since a neighbouring line may hold an API key.
    return "\n".join(list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:])
