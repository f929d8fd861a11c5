"""The rules for names: of artifacts and their conflict files, and of agents, projects and workspaces."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import count

from gears_schemas import limits
from gears_schemas.errors import GearsError
from gears_schemas.ids import folded

PREFIXES = ("adr", "story", "idea", "index", "free", "shape")
GENERATED_INDEX = "index--artifacts.md"

_UNSAFE = frozenset('/\\:*?"<>|')
_SCRATCH_ENDINGS = (
    "~",
    ".swp",
    ".swo",
    ".swx",
    ".tmp",
    ".crswap",
    ".kate-swp",
    "___jb_tmp___",
    "___jb_old___",
)


def artifact_type(name: str) -> str:
    return name.partition("--")[0].lower()


def briefed(projects: Iterable[str]) -> list[str]:
    """The artifacts that a brief gives, in its order."""
    endings = ["", *(f"-{project}" for project in projects)]
    return [
        f"free--{topic}{end}.md"
        for topic in ("index", "context", "memory", "instructions")
        for end in endings
    ]


def _is_unprintable(text: str) -> bool:
    return not text.isprintable() and any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in text)


def artifact_name_fault(name: str) -> str | None:
    """Why this cannot be an artifact's name on Linux, macOS and Windows alike."""
    if _is_unprintable(name) or not _UNSAFE.isdisjoint(name):
        return 'it may not hold a control character or any of / \\ : * ? " < > |'
    prefix, dashes, rest = name.partition("--")
    if not (dashes and rest and prefix.lower() in PREFIXES):
        return f"it must begin with one of {', '.join(p + '--' for p in PREFIXES)} (free-- takes anything)"
    if len(unicodedata.normalize("NFC", name).encode()) > limits.NAME_BYTES:
        return f"it is longer than {limits.NAME_BYTES} bytes"
    if name.endswith((".", " ")):
        return "it may not end with a dot or a space"
    if name.lower().endswith(".conflict") or is_scratch(name):
        return "its ending is kept for conflict files and editors' scratch files"
    if folded(name) == GENERATED_INDEX:
        return "that index is generated on each device"
    return None


def checked_artifact_name(name: str) -> str:
    if fault := artifact_name_fault(name):
        guess = f"free--{name.rpartition('/')[2]}"
        advice = "" if "--" in name or artifact_name_fault(guess) else f" Call it {guess}."
        message = f"{name[:80]!r} cannot be an artifact's name: {fault}.{advice}"
        raise GearsError("bad_name", message, [("name", fault)])
    return unicodedata.normalize("NFC", name)


def is_scratch(file_name: str) -> bool:
    """Whether an editor or file manager made this file for itself."""
    lower = file_name.lower()
    return (
        lower.startswith((".", "#", "~$"))
        or lower.endswith(_SCRATCH_ENDINGS)
        or lower in ("4913", "thumbs.db", "desktop.ini")
        or (".tmp." in lower and re.search(r"\.tmp\.\d+\.[0-9a-f]+$", lower) is not None)
    )


def slot_name(name: str, slot: int) -> str:
    """The file that shows one version of an artifact: the file itself, NAME.conflict, NAME.2.conflict, ..."""
    return name if slot == 0 else f"{name}.conflict" if slot == 1 else f"{name}.{slot}.conflict"


def checked_label(label: str, what: str) -> str:
    """The name of an agent, project or workspace."""
    name = unicodedata.normalize("NFC", label.strip())
    if not name or len(name) > limits.LABEL_CHARS or _is_unprintable(name) or name[0] in "-@":
        raise GearsError(
            "bad_name",
            f"{label[:80]!r} cannot be the name of {what}. Use 1 to {limits.LABEL_CHARS} printable "
            "characters that do not begin with - or @.",
        )
    return name


def guess_prefix(name: str, taken: set[str]) -> str:
    words = re.findall(r"[A-Z][A-Z0-9]*", name.upper()) or ["CARD"]
    stem = (
        "".join(word[0] for word in words[:4])
        if len(words) > 1
        else words[0][: 5 if len(words[0]) <= 5 else 3]
    )
    return next(prefix for n in count(1) if (prefix := stem + (str(n) if n > 1 else "")) not in taken)


def checked_prefix(prefix: str) -> str:
    if not (prefix.isascii() and prefix.isalnum() and prefix[0].isalpha() and len(prefix) <= 12):
        raise GearsError(
            "bad_name",
            f"{prefix[:80]!r} cannot be a key prefix. Use a letter, then up to 11 letters or digits.",
        )
    return prefix.upper()
