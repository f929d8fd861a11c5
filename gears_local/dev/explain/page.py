"""The explanation as the model gives it, the limits of each depth, and the Markdown that it becomes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from pydantic import Field, field_validator

from gears_local.dev.explain.excerpts import Cited, altered_line
from gears_local.dev.explain.sources import Source
from gears_local.dev.prose import squeeze
from gears_local.dev.replies import Line, Reply, Text
from gears_local.render.text import fenced

_BLOB_LINK = re.compile(r"(?:https?://|github\.com/|\]\()[^\s)]{0,300}?(?<!\w)blob/[^\s)\"'>]+")


@dataclass(frozen=True)
class Depth:
    lines: int | None
    subsections: int | None
    excerpts_per_subsection: int | None
    lines_per_excerpt: int


DEPTHS = {"low": Depth(100, 1, 1, 25), "middle": Depth(300, 3, 1, 40), "deep": Depth(None, None, None, 60)}


class Place(Reply):
    path: Line
    start: int = Field(ge=1)
    end: int = Field(ge=1)
    before: bool = False
    """True if the lines are from before the change, as for removed code."""


class Excerpt(Place):
    code: str = Field(pattern=r"\S", max_length=20_000)

    @field_validator("code")
    @classmethod
    def _without_blank_ends(cls, code: str) -> str:
        return code.replace("\r\n", "\n").strip("\n")  # the first line keeps its indentation


class Problem(Place):
    text: Text


class Subsection(Reply):
    title: Line
    text: Text
    excerpts: list[Excerpt] = Field(default=[])


class Inventory(Reply):
    added: list[Line] = Field(default=[])
    changed: list[Line] = Field(default=[])
    removed: list[Line] = Field(default=[])
    refactored: list[Line] = Field(default=[])
    config: list[Line] = Field(default=[])


class Labels(Reply):
    """The page's fixed words, to be translated."""

    summary: Line = "Summary"
    inventory: Line = "What changed"
    added: Line = "Added"
    changed: Line = "Changed"
    removed: Line = "Removed"
    refactored: Line = "Refactored"
    config: Line = "Config and build"
    walkthrough: Line = "How it works"
    problems: Line = "Possible problems"
    before: Line = "before the change"
    no_permalink: Line = "no permalink: this content is not published"


class Explanation(Reply):
    title: Line
    summary: Text
    inventory: Inventory = Inventory()
    subsections: list[Subsection] = Field(min_length=1, max_length=200)
    problems: list[Problem] = Field(default=[], max_length=100)
    labels: Labels = Labels()


Finder = Callable[[str, bool], Cited | None]


def faults(
    page: Explanation, source: Source, depth: Depth, lang: str, find: Finder
) -> Iterator[tuple[str, str]]:
    if any(squeeze(page.summary).casefold().rstrip(".") in t.casefold() for t in (page.title, source.title)):
        yield "summary", "Say more than the title does."
    untranslated = [name for name in Labels.model_fields if name not in page.labels.model_fields_set]
    if untranslated and not re.match(r"en\b", lang, re.IGNORECASE):
        yield "labels", f"Give these in the language {lang}: {', '.join(untranslated)}."
    if depth.subsections and len(page.subsections) > depth.subsections:
        yield "subsections", f"Give at most {depth.subsections} at this depth."
    prose = page.model_dump_json(exclude={"subsections": {"__all__": {"excerpts"}}})
    if link := _BLOB_LINK.search(prose):
        yield "", f"Remove the link {link[0]}. Gears makes the links, from each excerpt's path and lines."
    for index, section in enumerate(page.subsections):
        if depth.excerpts_per_subsection and len(section.excerpts) > depth.excerpts_per_subsection:
            yield (
                f"subsections.{index}.excerpts",
                f"Give at most {depth.excerpts_per_subsection} at this depth.",
            )
        if re.search(r"^ {0,3}(```|~~~)", section.text, re.MULTILINE):
            yield (
                f"subsections.{index}.text",
                "Put code in an excerpt, where it is checked against the source.",
            )
        for number, excerpt in enumerate(section.excerpts):
            for fault in _place_faults(excerpt, depth, find):
                yield f"subsections.{index}.excerpts.{number}", fault
    for index, problem in enumerate(page.problems):
        for fault in _place_faults(problem, depth, find):
            yield f"problems.{index}", fault


def _place_faults(place: Place, depth: Depth, find: Finder) -> Iterator[str]:
    cited = find(place.path, place.before)
    if cited is None:
        yield f"There is no {place.path}. Give a path from the repository's root; for old code set `before`."
    elif not place.start <= place.end <= cited.line_count:
        yield f"{place.start} to {place.end} is no range in the {cited.line_count} lines of {place.path}."
    elif isinstance(place, Excerpt):
        if (size := place.code.count("\n") + 1) > depth.lines_per_excerpt:
            yield f"The excerpt has {size} lines. Cut it to {depth.lines_per_excerpt}."
        if line := altered_line(cited, place.start, place.end, place.code):
            yield f"This line is altered, out of order or outside lines {place.start} to {place.end}: {line}"
        if any(link not in cited.text for link in _BLOB_LINK.findall(place.code)):
            yield "Remove the blob link. Gears makes the links."


def render(page: Explanation, source: Source, find: Finder) -> str:
    labels = page.labels

    def reference(place: Place) -> str:
        cited = find(place.path, place.before)
        assert cited
        name = f"`{cited.path}:{place.start}-{place.end}`"
        notes = [labels.before] * place.before + [labels.no_permalink] * (not cited.blob_url)
        link = f"[{name}]({cited.blob_url}#L{place.start}-L{place.end})" if cited.blob_url else name
        return f"{link} ({'; '.join(notes)})" if notes else link

    parts = [f"# {squeeze(page.title)}", *filter(None, [source.url]), f"## {labels.summary}", page.summary]
    if groups := {name: items for name, items in page.inventory.model_dump().items() if items}:
        parts.append(f"## {labels.inventory}")
        for name, items in groups.items():
            parts += [f"**{getattr(labels, name)}**", "\n".join(f"- {squeeze(item)}" for item in items)]
    parts.append(f"## {labels.walkthrough}")
    for section in page.subsections:
        parts += [f"### {squeeze(section.title)}", section.text]
        for excerpt in section.excerpts:
            language = re.sub(r"\W", "", PurePosixPath(excerpt.path).suffix)
            parts += [reference(excerpt), fenced(excerpt.code, language)]
    if page.problems:
        items = (f"- {reference(problem)}: {squeeze(problem.text)}" for problem in page.problems)
        parts += [f"## {labels.problems}", "\n".join(items)]
    return "\n\n".join(parts) + "\n"
