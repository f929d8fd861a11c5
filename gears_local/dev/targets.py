"""From the words that name a target to the units that they mean."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gears_local.dev.languages import LANGUAGES
from gears_local.dev.languages.base import Unit
from gears_local.dev.repo import Repo
from gears_schemas.errors import GearsError, UsageError, near

SUPPORTED = [
    "all",
    "all rust crates",
    "all crates with prefix P",
    "crate NAME",
    "all python packages",
    "all packages with prefix P",
    "package NAME",
    "NAME contract (tester only)",
    "NAME, if exactly one unit has it",
]

_OTHER = r"(?:function|fn|method|module|mod|library|libraries|lib|cli|shell|script|wasm)s?"
_FORMS = [
    r"all (?:rust |python )?(?P<kind>crate|package)s(?: with prefix (?P<prefix>\S+)|(?! with\b))",
    rf"all(?! (?:\S+ )?(?:crates?|packages?|contracts?|{_OTHER})\b)",
    r"(?:the )?(?P<kind>crate|package|contract) (?P<name>\S+)",
    rf"(?:the )?(?!{_OTHER} )(?P<name>\S+) (?P<kind>crate|package|contract)",
    rf"(?!all\b|(?:the )?{_OTHER} |(?:the )?\S+ {_OTHER}\b)(?P<name>[\w-]+(?:@\S+|\.sol)?)",
]


@dataclass(frozen=True)
class Target:
    text: str
    kind: str | None
    name: str | None
    prefix: str


def parse(words: Sequence[str]) -> tuple[Target, str]:
    """The target that the words begin with, and the words after it. Quoting the target is optional."""
    quoted = bool(words) and " " in words[0].strip()
    text = " ".join((words[0] if quoted else " ".join(words)).split())
    for form in _FORMS:
        if found := re.match(rf"{form}(?= |$)", text, re.IGNORECASE):
            parts = found.groupdict()
            kind = parts["kind"].lower() if "kind" in parts else None
            rest = " ".join([text[found.end() :], *(words[1:] if quoted else [])]).strip()
            return Target(found[0], kind, parts.get("name"), parts.get("prefix") or ""), rest
    raise unsupported(text)


def parse_whole(words: Sequence[str]) -> Target:
    target, rest = parse(words)
    if rest:
        raise unsupported(" ".join(words))
    return target


def unsupported(text: str) -> UsageError:
    return UsageError(f"{text!r} is not a supported target. Use one of:", [("", form) for form in SUPPORTED])


def discover(repo: Repo) -> tuple[list[Unit], dict[str, list[str]]]:
    """Every unit by name, and for each kind what could not be read."""
    problems: dict[str, list[str]] = {kind: [] for kind in LANGUAGES}
    units = [unit for kind, language in LANGUAGES.items() for unit in language.discover(repo, problems[kind])]
    uses = Counter(unit.name.casefold() for unit in units)  # ids name files, and macOS ignores case
    for unit in units:
        unit.id = unit.name if uses[unit.name.casefold()] == 1 else f"{unit.name}@{unit.path}"
    return sorted(units, key=lambda unit: (unit.name.casefold(), unit.path)), problems


def resolve(repo: Repo, target: Target) -> tuple[list[Unit], list[str]]:
    """The units that the target means, and warnings of manifests that could hide more."""
    everything, unread = discover(repo)
    kinds = [target.kind] if target.kind else list(LANGUAGES) if target.name else ["crate", "package"]
    units = [unit for unit in everything if unit.kind in kinds]
    warnings = [problem for kind in kinds for problem in unread[kind]]
    if target.name:
        matches = _named(units, target.name)
        if len(matches) > 1:
            candidates = [("", f"{unit.kind} {unit.id}") for unit in matches]
            raise GearsError("ambiguous_target", f"{target.text!r} fits several units. Name one:", candidates)
    else:
        matches = [unit for unit in units if _fold(unit.name).startswith(_fold(target.prefix))]
    if matches:
        return matches, warnings
    if not target.kind and re.fullmatch(_OTHER, target.text, re.IGNORECASE):
        raise unsupported(target.text)
    hint = near(target.name or target.prefix, [unit.name for unit in units])
    raise GearsError(
        "unknown_target",
        f"Nothing in {repo.root} fits {target.text!r}.{hint or ' `gears dev targets all` lists the units.'}",
        [("", warning) for warning in warnings],
    )


def _named(units: list[Unit], name: str) -> list[Unit]:
    names = {name, name.removesuffix(".sol")}
    exact = [unit for unit in units if names & {unit.name, f"{unit.name}@{unit.path}"}]
    return exact or [unit for unit in units if _fold(unit.name) in map(_fold, names)]


def _fold(name: str) -> str:
    return name.casefold().replace("-", "_")
