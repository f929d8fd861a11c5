"""The outline of a Markdown text: front matter, headings and sections. Quick to import, and linear."""

import re
from collections.abc import Callable, Iterator

_TITLE_WITHIN = 64 * 1024  # characters; a heading further down is not a title
_LABEL = r"\*\*([^*:]{1,60})(?::\*\*|\*\*:|\*\*$)|(\w[^*:]{0,60}):$"


class Section:
    """A heading and the text under it, up to the next heading of the same or a higher rank.

    `start`, `body_start` and `end` are offsets into the text that was outlined.
    """

    __slots__ = ("body_start", "end", "level", "start", "title")

    def __init__(self, level: int, title: str, start: int, body_start: int, end: int) -> None:
        self.level = level
        self.title = title
        self.start = start
        self.body_start = body_start
        self.end = end

    def body(self, text: str) -> str:
        return text[self.body_start : self.end].strip()


def split_front_matter(text: str) -> tuple[str | None, str]:
    """The YAML between two `---` lines at the top, if any, and the rest."""
    text = text.removeprefix("\ufeff")
    opening = re.match(r"\s*+---[ \t]*\r?\n", text)
    closing = opening and re.compile(r"^(?:---|\.\.\.)[ \t]*\r?$\n?", re.M).search(text, opening.end())
    if not opening or not closing:
        return None, text
    block = text[opening.end() : closing.start()]
    # A text may also open with a ruled line: front matter starts with a key.
    if block.strip() and not re.match(r"(?:\s*+#.*+)*+\s*+[\w\"'$][^\n:]{0,80}:", block):
        return None, text
    return block, text[closing.end() :]


def title_of(text: str) -> str:
    """The opening `#` heading, else the front matter's title, else a first heading that outranks the rest."""
    front_matter, body = split_front_matter(with_plain_newlines(text[:_TITLE_WITHIN]))
    headings = (heading for heading in _headings(body) if heading.title)
    first = next(headings, None)
    if first and first.level == 1:
        return first.title
    if front_matter and (named := re.search(r"(?im)^title:[ \t]*+([^|>\s].*)", front_matter)):
        title = named[1].rstrip()
        return title[1:-1] if title[0] == title[-1] and title[0] in "'\"" else title
    return first.title if first and all(other.level > first.level for other in headings) else ""


def sections(body: str, is_label: Callable[[str], bool] | None = None) -> list[Section]:
    """Every section of a text without front matter, in order. A section includes its sub-sections.

    People also head a section with `**Label**` or `Label:`. Those that `is_label` accepts have level 7.
    """
    found: list[Section] = []
    unclosed: list[Section] = []
    for heading in _headings(body, is_label):
        while unclosed and unclosed[-1].level >= heading.level:
            unclosed.pop().end = heading.start
        unclosed.append(heading)
        found.append(heading)
    return found


def with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def without_comments(text: str) -> str:
    return re.sub(r"<!--.*?(?:-->|\Z)", "", text, flags=re.S) if "<!--" in text else text


def prose_lines(body: str) -> Iterator[tuple[int, int, str]]:
    """(start, end, text) of each line. Lines in code fences and comment blocks come as empty."""
    fence, in_comment = "", False
    start = 1 if body.startswith("\ufeff") else 0
    while start < len(body):
        end = body.find("\n", start) + 1 or len(body)
        line = body[start:end].rstrip()
        bare = line.lstrip()
        if fence:
            if bare.startswith(fence) and not bare.strip(fence[0]):
                fence = ""
            line = ""
        elif in_comment or bare.startswith("<!--"):
            in_comment, line = "-->" not in line, ""
        elif "```" in bare or "~~~" in bare:
            opening = re.match(r"(?:[-*+] +|\d+[.)] +)?(`{3,}+(?!.*`)|~{3,})", bare)
            if opening:
                fence, line = opening[1], ""
        yield start, end, line
        start = end


def _headings(body: str, is_label: Callable[[str], bool] | None = None) -> Iterator[Section]:
    above, above_start = "", 0  # the paragraph line that an underline would make a heading
    for start, end, line in prose_lines(body):
        bare = line.lstrip(" ")
        if not bare or len(line) - len(bare) > 3 or bare[0] == "\t":
            above = ""
        elif bare[0] == "#" and (atx := re.match(r"(#{1,6})(?:\s|$)", bare)):
            title = without_comments(bare[atx.end() :]).strip()
            unclosed = title.rstrip("#")
            title = unclosed.rstrip() if unclosed[-1:] in ("", " ", "\t") else title
            yield Section(len(atx[1]), title, start, end, len(body))
            above = ""
        elif bare[0] in "=-" and not bare.strip(bare[0]):
            if above and bare != "-":
                yield Section(1 if bare[0] == "=" else 2, above, above_start, end, len(body))
            above = ""
        elif is_label and (label := re.match(_LABEL, bare)) and is_label(label[1] or label[2]):
            yield Section(
                7, label[1] or label[2], start, start + len(line) - len(bare) + label.end(), len(body)
            )
            above = ""
        else:
            is_block = bare[0] in ">|" or bare[:2] in ("- ", "* ", "+ ") or bare.partition(". ")[0].isdigit()
            # "1. Title" alone over an underline is a numbered heading, not a list.
            numbered = bare[0].isdigit() and body.startswith("=", end)
            above, above_start = ("" if is_block and not numbered else bare), start
