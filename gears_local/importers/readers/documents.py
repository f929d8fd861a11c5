"""Folders of decision records, and of any Markdown. Each file comes in byte for byte."""

import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from gears_local.importers.readers.files import MARKDOWN, add_document, own_prefix, walk
from gears_local.importers.records import Document, Source
from gears_schemas.markdown import prose_lines, with_plain_newlines

_TEXT = (*MARKDOWN, ".txt", ".rst", ".adoc")
_NOT_TEXT = "It is not Markdown. To keep it, use `gears artifact save free--NAME --file FILE`."


def read_notes(path: Path) -> Source:
    source = _source("notes", path)
    for ref, file in walk(path, source):
        if file.suffix.lower() in _TEXT or file == path:
            add_document(ref, file, own_prefix(file.name) or "free", ref, source)
        else:
            source.skipped.append((ref, _NOT_TEXT))
    return source


def read_decisions(path: Path) -> Source:
    source = _source("adr", path)
    for ref, file in walk(path, source):
        if file == path or (file.suffix.lower() in _TEXT and not is_scaffolding(file.stem)):
            add_document(ref, file, "adr", ref, source)
        elif file.suffix.lower() in _TEXT:
            reason = (
                "It is an index or a template, not a decision. To keep it, use `gears import notes FILE`."
            )
            source.skipped.append((ref, reason))
        else:
            source.skipped.append((ref, _NOT_TEXT))
    link_successors([record for record in source.records if isinstance(record, Document)])
    return source


def is_scaffolding(stem: str) -> bool:
    return bool(re.fullmatch(r"(?i)_?(index|readme|toc|([0x]+|n+)?[-_]?(adr)?[-_]*template([-_].*)?)", stem))


def link_successors(decisions: list[Document]) -> None:
    """Turns "Superseded by X" in one record, or "Supersedes X" in another, into Gears' own link."""
    known: dict[str, list[Document]] = {}
    for decision in decisions:
        known.setdefault(PurePosixPath(decision.ref).name.casefold(), []).append(decision)
        if number := re.match(r"(?i)adr--(?:adr|decision)?[-_]?0*(\d+)", decision.name):
            known.setdefault(number[1], []).append(decision)
    for decision in decisions:
        top = with_plain_newlines(decision.content[:4000].decode("utf-8-sig", errors="replace"))
        for _, _, line in prose_lines(top):
            said = re.match(r"(?i)[\W_]*(?:status[\W_]*)?super[sc]ede(d[ _-]by|s)\b(.*)", line)
            named = said and (
                re.search(r"\]\((?:[^)]*/)?([^)/#]+)", said[2])
                or re.match(r"(?i)\W*(?:adr\W?)?0*(\d+)", said[2])
            )
            others = known.get(unquote(named[1]).casefold(), []) if named else []
            if said and len(others) == 1 and others[0] is not decision:
                new, old = (decision, others[0]) if said[1].lower() == "s" else (others[0], decision)
                new.supersedes = new.supersedes or old.name


def _source(format: str, path: Path) -> Source:
    return Source(format, (path if path.is_dir() else path.parent).resolve())
