"""A Markdown file as the JSON document that a shape checks."""

import re

from gears_schemas import limits
from gears_schemas.errors import GearsError, Json
from gears_schemas.markdown import sections, split_front_matter, with_plain_newlines, without_comments
from gears_schemas.shapes.check import UNREAD

_CHECKED_CHARS = limits.MB  # of any one text, which bounds what a pattern can cost

_USUAL_HEADINGS = {
    "context": "context, background, problem, problem statement, context and problem statement, motivation",
    "decision": "decision, decisions, decision outcome, decision made, chosen option, chosen solution, "
    "proposal, proposed solution, resolution",
    "options": "options, option, options considered, considered options, other options, alternatives, "
    "other options considered, alternatives considered, considered alternatives, rejected alternatives, "
    "alternative, alternative options, alternative solutions, pros and cons of the options",
    "consequences": "consequences, consequence, positive consequences, negative consequences, implications, "
    "trade offs, tradeoffs",
    "acceptance": "acceptance, acceptance criteria, acceptance criterion, acceptance tests, done when, "
    "success criteria, definition of done",
}
_USUAL = {heading: name for name, headings in _USUAL_HEADINGS.items() for heading in headings.split(", ")}
USUAL_SECTIONS = tuple(_USUAL_HEADINGS)


def section_name(heading: str) -> str:
    """The key of a heading in `sections`: its words in lower case, or the name of a usual section."""
    words = " ".join(re.findall(r"[^\W_]+", heading[: limits.TITLE_CHARS].casefold().replace("&", " and ")))
    words = re.sub(r"^(?:\d+ )+|^the ", "", words)
    return _USUAL.get(words, words)


def usual_sections(heading: str) -> list[str]:
    """The usual sections that a heading such as "Decision: SQLite" or "Options and trade-offs" opens."""
    lead = re.split(r":|\(| [-–—] ", heading[: limits.TITLE_CHARS])[0]
    parts = [lead, re.sub(r" (?:\d+|[A-Z])$", "", lead), *re.split(r"(?i) and |[&/,]", lead)]
    return [name for name in dict.fromkeys(map(section_name, parts)) if name in _USUAL_HEADINGS]


def artifact_document(data: bytes) -> Json:
    """The keys of the front matter, with `title`, `sections` (name to text) and the whole `text`."""
    whole = with_plain_newlines(data.decode("utf-8-sig", errors="replace"))
    front_matter, body = split_front_matter(whole)
    document = _front_matter(front_matter) if front_matter else {}
    if "\0" in whole:
        document[UNREAD] = "The file is not UTF-8 text. Save it as UTF-8."

    outline = sections(body, is_label=lambda label: section_name(label) in _USUAL_HEADINGS)
    has_title = bool(outline) and outline[0].level == 1 and sum(each.level == 1 for each in outline) == 1
    texts: dict[str, list[str]] = {}
    for section in outline[1:] if has_title and len(outline) > 1 else outline:
        text = without_comments(section.body(body)).strip()
        for name in dict.fromkeys([section_name(section.title), *usual_sections(section.title)]):
            texts.setdefault(name, []).append(text)

    heading = next((each.title for each in outline if each.level <= 6), "")
    return document | {
        "title": str(document.get("title") or heading),
        "sections": {name: "\n\n".join(parts).strip()[:_CHECKED_CHARS] for name, parts in texts.items()},
        "text": whole.strip()[:_CHECKED_CHARS],
    }


def _front_matter(text: str) -> Json:
    from gears_schemas.yaml_text import parse_yaml

    try:
        value = parse_yaml("\n" + text, "The front matter was not read")  # line 1 is the ---
    except GearsError as error:
        return {UNREAD: error.message}
    return value if isinstance(value, dict) else {}
