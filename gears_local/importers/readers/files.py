"""Finding and reading a source's files, and naming them as artifacts."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from gears_local.importers.records import Document, Source
from gears_local.system.files import decode
from gears_schemas import ids, limits, names
from gears_schemas.errors import GearsError
from gears_schemas.markdown import with_plain_newlines

MARKDOWN = (".md", ".markdown", ".mdx")


def walk(path: Path, source: Source) -> Iterator[tuple[str, Path]]:
    """(ref, file) of a file, or of each one under a folder, in a fixed order and without hidden ones."""
    if not path.is_dir():
        yield ref_of(path, path.parent), path
        return
    root = path.resolve()

    def unreadable(error: OSError) -> None:
        source.skipped.append((ref_of(Path(error.filename), path), f"It cannot be read: {error.strerror}."))

    for folder, folders, files in os.walk(path, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        linked_folders = [name for name in folders if Path(folder, name).is_symlink()]
        for name in sorted(files + linked_folders):
            file = Path(folder, name)
            if names.is_scratch(name):
                continue
            # A cloned repository must not be able to pull a private file into a record that syncs.
            if file.is_file() and (not file.is_symlink() or file.resolve().is_relative_to(root)):
                yield ref_of(file, path), file
            else:
                reason = "It is a link or a special file. Import what it stands for by its own path."
                source.skipped.append((ref_of(file, path), reason))


def ref_of(file: Path, folder: Path) -> str:
    spelt = os.fsencode(file.relative_to(folder).as_posix()).decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", spelt)


def read_bytes(ref: str, file: Path, source: Source) -> bytes | None:
    try:
        if file.stat().st_size <= limits.ARTIFACT_BYTES:
            return file.read_bytes()
        reason = f"It is over the limit of {limits.ARTIFACT_BYTES // limits.MB} MB. Split it."
    except OSError as error:
        reason = f"It cannot be read: {error.strerror}."
    source.skipped.append((ref, reason))
    return None


def read_text(ref: str, file: Path, source: Source) -> str | None:
    data = read_bytes(ref, file, source)
    try:
        text = None if data is None else decode(data, "It")
    except GearsError as error:
        source.skipped.append((ref, error.message))
        return None
    if text and "\0" in text:
        source.skipped.append((ref, "It holds a NUL byte, so it is not UTF-8 text. Save it as UTF-8."))
        return None
    return text and with_plain_newlines(text)


def add_document(ref: str, file: Path, prefix: str, wanted: str, source: Source) -> None:
    if (content := read_bytes(ref, file, source)) is not None:
        source.records.append(Document(ref, artifact_name(prefix, wanted), content, file))
        source.notes += [] if content else [(ref, "It is empty.")]


def own_prefix(name: str) -> str | None:
    """The type that a file's name gives it already. An import never sets a workspace's shapes."""
    prefix = names.artifact_type(name)
    return prefix if "--" in name and prefix in names.PREFIXES and prefix != "shape" else None


def artifact_name(prefix: str, wanted: str) -> str:
    """A valid name, as close as can be to a path. Its folders become part of the name."""
    bare = re.sub(f"(?i)(^|/){prefix}--", r"\1", wanted)
    name = f"{prefix}--" + re.sub(r"[^\w.,()+'=@]+", "-", bare).strip("-")
    return distinct_name(name, wanted) if names.artifact_name_fault(name) else name


def distinct_name(name: str, origin: str) -> str:
    """The name, cut to size, with a mark that tells it from the same name of another origin."""
    stem, suffix = os.path.splitext(name)
    stem = stem.encode()[: limits.NAME_BYTES - 30].decode(errors="ignore").replace(".", "-")
    marked = f"{stem}-{ids.content_hash(origin.encode())[:6]}"
    return marked if names.artifact_name_fault(marked + suffix) else marked + suffix
