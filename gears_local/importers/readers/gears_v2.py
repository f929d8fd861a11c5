"""The older `.gears/` tree of Markdown folders."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, tzinfo
from pathlib import Path, PurePosixPath

from gears_local.importers.readers import prose, values
from gears_local.importers.readers.documents import is_scaffolding, link_successors
from gears_local.importers.readers.files import MARKDOWN, add_document, artifact_name, own_prefix, read_text
from gears_local.importers.records import Comment, Day, Document, Item, Source
from gears_schemas import limits, times
from gears_schemas.ids import folded
from gears_schemas.markdown import sections, split_front_matter

_PREFIXES = {"decisions": "adr", "story": "story"}
_KINDS = {
    "next": r"\b(next|todo|to do|follow.?ups?|remaining|pick up)\b",
    "problem": r"\b(problems?|blockers?|gotchas?)\b|^(known |open )?issues?\b",
    "decision": r"\bdecisions?\b|\bdecided\b",
}
_PLAIN_HEADINGS = r"(whatwas)?done|decisions?(made)?|problems?(encountered)?|next(sessionshould|steps)?"
_PLACEHOLDER = r"(?:[^:\n]{0,40}:\** )?_\[[^\]\n]*\]_"


def read(files: Iterable[tuple[str, Path]], zone: tzinfo, source: Source) -> None:
    """`files` are (path within the tree, file)."""
    for ref, file in files:
        path = PurePosixPath(ref)
        folder = path.parts[0].lower() if len(path.parts) > 1 else ""
        within = "/".join(path.parts[1:])
        is_record = path.suffix.lower() in MARKDOWN and not is_scaffolding(path.stem)
        if is_record and folder in ("sessions", "backlog", "consults"):
            _read_text_record(ref, file, folder, zone, source)
        elif is_record and folder in _PREFIXES:
            add_document(ref, file, _PREFIXES[folder], within, source)
        elif within.lower() == "index.md" and folder in ("context", "memory", "instructions"):
            add_document(ref, file, "free", f"{folder}.md", source)
        elif folder == "artifacts" and within.lower() != "index.md":
            add_document(ref, file, own_prefix(path.name) or "free", within, source)
        else:
            add_document(ref, file, "free", ref, source)
        if ref.lower() == "decisions/index.md":
            source.records += _decisions_within(ref, read_text(ref, file, Source("")) or "")
    documents = [record for record in source.records if isinstance(record, Document)]
    link_successors([each for each in documents if each.name.startswith("adr--")])


def _read_text_record(ref: str, file: Path, folder: str, zone: tzinfo, source: Source) -> None:
    text = read_text(ref, file, Source("")) or ""
    day = _day_of(file.stem)
    if not text.strip() or len(text.encode()) > limits.TEXT_BYTES or (folder == "sessions" and not day):
        source.notes.append((ref, "It is empty, very long, not UTF-8 or of no day, so it is kept as a file."))
        add_document(ref, file, "free", ref, source)
    elif folder == "sessions" and day:
        start = times.to_micros(datetime.combine(day, time(), zone))
        source.records.append(Day(ref, start, _entries(text)))
    elif folder == "consults":
        source.records.append(Item(ref, folded(ref), "ask", _turns(text), closed=True))
    else:
        block, body = split_front_matter(text)
        said = prose.labelled_lines(body) if block is None else prose.front_matter_fields(block)
        fields = values.Fields(ref, said, source)
        closed = values.state_of(fields.text("status")) in ("done", "dropped")
        opening = Comment(text.strip(), at=fields.date("created", "date"))
        source.records.append(Item(ref, folded(ref), "work", [opening], closed))


def _day_of(stem: str) -> date | None:
    named = re.search(r"\d{4}[-_.]\d\d?[-_.]\d\d?|\d{8}", stem)
    moment = values.moment_of(named[0] if named else stem)
    return None if moment is None else times.to_datetime(moment).date()


def _entries(text: str) -> list[tuple[str, str]]:
    """Each list item is an entry, of the kind that its heading names. So is the prose under a heading."""
    outline = sections(text, is_label=lambda label: _kind(label) is not None)
    entries = _entries_in(text[: outline[0].start] if outline else text, "done", "")
    above: list[tuple[int, str]] = []  # the level and kind of each enclosing heading
    for section, following in zip(outline, [*outline[1:], None], strict=False):
        above = [(level, kind) for level, kind in above if level < section.level]
        is_title = section is outline[0] and re.fullmatch(r"(?i)(session( log)?)?[\W\d]*", section.title)
        own = _kind(section.title) if section.level > 1 or section is not outline[0] else None
        kind = own or (above[-1][1] if above else "done")
        above.append((section.level, kind))
        # A heading that says more than the kind does is part of what was written.
        is_plain = is_title or re.fullmatch(_PLAIN_HEADINGS, values.word(section.title))
        body = text[section.body_start : following.start if following else len(text)]
        found = _entries_in(body, kind, "" if is_plain else f"{section.title}: ")
        entries += found or ([] if is_plain else [(kind, section.title)])
    return entries


def _kind(heading: str) -> str | None:
    found = next((kind for kind, words in _KINDS.items() if re.search(words, heading.lower())), None)
    return found or ("done" if values.word(heading) in ("done", "whatwasdone") else None)


def _entries_in(body: str, kind: str, lead: str) -> list[tuple[str, str]]:
    body = re.sub(rf"(?m)^(?:- )?{_PLACEHOLDER}[ \t]*$|^---+$", "", body)
    # A tick box is part of what an entry says, so it is hidden from the list reader.
    items, rest = prose.list_items(re.sub(r"(?m)^([-*+]\s)(\[[\sxX]\])", "\\1\0\\2", body))
    texts = [rest, *(item.text for item in items)]
    return [(kind, lead + text.replace("\0", "")) for text in texts if text]


def _turns(text: str) -> list[Comment]:
    """The opening, then each `## Name — 2027-01-31` turn."""
    heads = [
        (section, turn)
        for section in sections(text)
        if (turn := re.fullmatch(r"(.{1,64}?) +[—–-]+ +(\d{4}-\d\d-\d\d(?: \d\d:\d\d)?)", section.title))
    ]
    ends = [*(section.start for section, _ in heads), len(text)]
    turns = [
        Comment(_unruled(text[section.body_start : end]), turn[1], values.moment_of(turn[2]))
        for (section, turn), end in zip(heads, ends[1:], strict=True)
    ]
    started = values.moment_of(values.text_of(prose.labelled_lines(text).get("Started")))
    opening = Comment(
        _unruled(text[: ends[0]]), *((turns[0].author, started or turns[0].at) if turns else ("", started))
    )
    return [turn for turn in (opening, *turns) if turn.text] or [Comment(text.strip())]


def _unruled(text: str) -> str:
    return re.sub(r"\*\*End of .{1,64} output\*\*\Z", "", text.strip().removesuffix("---").rstrip()).strip()


def _decisions_within(ref: str, index: str) -> list[Document]:
    """The tree's own template has decisions written into its index, each under `## ADR-001: Title`."""
    return [
        Document(
            f"{ref}:{index.count(chr(10), 0, section.start) + 1}",
            artifact_name("adr", f"{section.title.lower().replace('/', ' ')}.md"),
            f"{_unruled(index[section.start : section.end])}\n".encode(),
        )
        for section in sections(index)
        if re.match(r"(?i)ADR[- ]?\d", section.title)
    ]
