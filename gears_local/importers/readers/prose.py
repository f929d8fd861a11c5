"""What people put in Markdown: front matter that may not be YAML, lists, and acceptance criteria."""

import re
from typing import Any

from gears_local.importers.records import Criterion
from gears_schemas.errors import GearsError, Json
from gears_schemas.markdown import Section, prose_lines, sections
from gears_schemas.shapes.documents import section_name, usual_sections
from gears_schemas.yaml_text import parse_yaml

_ITEM = re.compile(r"(\s*)(?:(?:[-*+•]|\d{1,3}[.)])\s+|(?=\[[\sxX]\]\s))(?:\[([\sxX]?)\](?:\s+|$))?(.*)")
_GAP = re.compile(r"\n+")
_RULE = re.compile(r"\s*([-*_]\s*){3,}")


def front_matter_fields(block: str) -> Json:
    """Where the whole is not YAML, each key is read alone, and one that still is not is taken as typed."""
    # In `title: Fix #12` and `labels: [#ui]` the hash is no comment to the person who typed it.
    if not re.search(r"[ \[]#\S", block):
        try:
            whole = parse_yaml(block, "")
            if isinstance(whole, dict):
                return whole
        except GearsError:
            pass
    fields: Json = {}
    for chunk in re.split(r"\n(?=[^\s#-][^\n:]*:)", "\n" + block):
        if not re.search(r"(?m)^\s*[^\s#]", chunk):
            continue
        name, _, typed = chunk.partition(":")
        name = name.strip().strip("'\"")
        value = _value_of(typed)
        if name in fields and fields[name] != value:
            fields[f"{name} (earlier, {len(fields)})"] = fields[name]
        fields[name] = value
    return fields


def _value_of(typed: str) -> Any:
    if not re.search(r"(?m)^[^'\"|>\n]*[ \[]#\S", typed) or typed.lstrip()[:1] in "|>":
        try:
            return parse_yaml(f"value: {typed.replace(chr(9), '  ')}", "")["value"]
        except GearsError:
            pass
    text = typed.strip()
    if text.startswith("[") and text.endswith("]"):
        return [_unquoted(item) for item in text[1:-1].split(",")]
    if text.startswith("- "):
        return [_unquoted(item) for item in re.split(r"(?m)^[ \t]*- ", text)[1:]]
    return _unquoted(text)


def _unquoted(text: str) -> str:
    text = " ".join(text.split())
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def labelled_lines(text: str) -> Json:
    """The `**Status:** Done` and `Status: Done` lines above the first sub-heading."""
    top = next((text[: each.start] for each in sections(text) if each.level > 1), text)
    found = (
        re.match(r"(?:[-*] )?\**(\w[\w /]{0,30})\**:\**\s+(\S.*)", line) for _, _, line in prose_lines(top)
    )
    return {label[1]: label[2] for label in reversed(list(found)) if label}


def list_items(text: str) -> tuple[list[Criterion], str]:
    """The items of the lists in a text, and the text that is left.

    What is indented under an item belongs to it, unless it has a tick box of its own.
    """
    items: list[tuple[list[str], bool]] = []
    rest: list[str] = []
    indent: int | None = None  # of the item that is being read
    after_gap = False
    for start, end, line in prose_lines(text):
        typed = text[start:end].rstrip()
        depth = len(typed) - len(typed.lstrip())
        item = None if _RULE.fullmatch(line) else _ITEM.fullmatch(line)
        is_inside = indent is not None and depth > indent + 1
        if item and (item[2] is not None or not is_inside):
            items.append(([re.sub(r"^#\d+\s+", "", item[3]) if item[2] else item[3]], item[2] in ("x", "X")))
            indent = depth
        elif typed and (is_inside or (indent is not None and not after_gap and _is_wrapped(line))):
            items[-1][0].append(typed.strip())
        elif typed or indent is None:
            rest.append(typed)
            indent = None
        after_gap = not typed
    found = [Criterion("\n".join(lines).strip(), done) for lines, done in items]
    return [each for each in found if each.text], "\n".join(rest).strip()


def _is_wrapped(line: str) -> bool:
    return line.lstrip()[:1].islower()


def criteria_in(text: str) -> tuple[list[Criterion], str]:
    """The criteria in a text that holds nothing else: its list items, or else its paragraphs."""
    items, rest = list_items(text)
    if items or re.search(r"(?m)^[ \t]*(?:[-*+] \[|#|```|<!--)", text):
        return items, rest
    paragraphs = (paragraph.strip() for paragraph in re.split(r"\n\s*\n", text))
    return [Criterion(each) for each in paragraphs if each and not _RULE.fullmatch(each)], ""


def criteria_under_headings(body: str) -> tuple[list[Criterion], str]:
    """The criteria under the headings that announce them, and the body without them."""
    found: list[Criterion] = []
    left: list[str] = []
    position = 0
    for section in _criteria_sections(body):
        if section.start < position:
            continue
        end = _end_of(section, body)
        items, rest = criteria_in(body[section.body_start : end])
        heading = body[section.start : section.body_start]
        rest = re.sub(r"(?m)^<!-- AC:(BEGIN|END) -->$", "", rest).strip()
        found = _merged(found, items)
        left += [body[position : section.start], f"{heading}{rest}\n\n" if rest else ""]
        position = end + len(gap[0]) if (gap := _GAP.match(body, end)) else end
    return found, "".join([*left, body[position:]])


def _merged(earlier: list[Criterion], later: list[Criterion]) -> list[Criterion]:
    """A description often lists the criteria that the task's own section lists again, with their ticks."""
    again, ticked = {each.text for each in later}, {each.text for each in earlier if each.done}
    kept = [each for each in earlier if each.text not in again]
    return kept + [Criterion(text, done or text in ticked) for text, done in later]


def _criteria_sections(body: str) -> list[Section]:
    if not re.search(r"(?i)acceptance|success criteri|done when|definition of done", body):
        return []
    outline = sections(body, is_label=lambda label: section_name(label) == "acceptance")
    # Backlog.md copies one project-wide checklist into every task, under "Definition of Done".
    usual = [
        each
        for each in outline
        if "acceptance" in usual_sections(each.title) and not each.body(body).startswith("<!-- DOD")
    ]
    return [each for each in usual if "acceptance" in each.title.casefold()] or usual


def _end_of(section: Section, body: str) -> int:
    """A marker ends the criteria early, and after a mere label so does the next paragraph of prose."""
    stop = r"(?m)^<!-- (?!AC:)[A-Z_:]+:(?:BEGIN|END) -->|(?<=<!-- AC:END -->)$"
    if section.level == 7:
        stop += r"|(?<=\S)[ \t]*+\n[ \t]*+\n(?![\s\-*+•\d\[])|(?<=\S)\n\n(?=\*\*)"
    first_text = re.compile(r"\s*").match(body, section.body_start)
    found = re.compile(stop).search(body, first_text.end() if first_text else 0, section.end)
    return found.start() if found else section.end
