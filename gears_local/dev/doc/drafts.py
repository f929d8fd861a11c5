"""A draft is Markdown: the root file's doc, then each module's under a `<!-- file: PATH -->` line."""

import re
from collections.abc import Iterator, Mapping

from markdown_it import MarkdownIt
from markdown_it.token import Token

from gears_local.dev import comments
from gears_local.dev.doc.blocks import LICENCE
from gears_local.dev.languages import DOCUMENTED
from gears_local.dev.languages.base import Unit
from gears_local.dev.prose import source_text
from gears_local.dev.repo import Repo
from gears_local.render.text import printable

EXAMPLE_LINES = 20
PARAGRAPHS = (2, 6)

_MARKER = re.compile(r"^<!-- *file: *(.+?) *-->[ \t]*$", re.MULTILINE)
_EMOJI = re.compile("[\U0001f300-\U0001faff\u2705\u2728\u274c\ufe0f]")
_NAME = re.compile(
    r"[&*@.]?(?:mut |dyn |impl |\w+@)?([^\W\d]\w*(?:(?:::|\.)\w+)*)!?(<.*>|\[.*\])?(?:\(.*\).*)?"
)
_SOURCE_PATH = re.compile(r"[\w./-]+\.(?:rs|py)")


def join(docs: Mapping[str, str]) -> str:
    return "".join(f"<!-- file: {path} -->\n{prose}\n\n" for path, prose in docs.items())


def split(draft: str, root_file: str) -> dict[str, str]:
    first, *rest = _MARKER.split("\n".join(line.rstrip() for line in draft.split("\n")))
    docs: dict[str, str] = {}
    for path, prose in zip([root_file, *rest[::2]], [first, *rest[1::2]], strict=True):
        docs[path] = f"{docs.get(path, '')}\n\n{prose.strip()}".strip()
    return docs


def faults(draft: str, present: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """What would make the draft unfit to write, under any style. `present` is each file's doc today."""
    docs = split(draft, next(iter(present)))
    if printable(draft) != draft:
        yield "output", "The draft holds control characters. Remove them."
    for path in docs.keys() - present.keys():
        yield path, f"This file is not in scope. The files are: {', '.join(present)}."
    for path, old in present.items():
        if not docs.get(path):
            yield path, f"Write this file's doc, under the line <!-- file: {path} -->."
        elif re.match(r'//[!/]|"""', docs[path]):
            yield path, "Write the prose alone. Gears adds the comment markers or quotes."
        for line in old.split("\n"):
            if LICENCE.search(line) and line.strip() not in docs.get(path, ""):
                yield path, f"Keep the present doc's licence notice, with this line: {line.strip()}"


def style_faults(draft: str, unit: Unit, *, may_be_short: bool) -> Iterator[tuple[str, str]]:
    """Departures from the baseline style."""
    for path, prose in split(draft, str(unit.entry)).items():
        tokens = _parse(prose)
        fewest = PARAGRAPHS[0] if path == unit.entry and not may_be_short else 0
        paragraphs = sum(token.type == "paragraph_open" and not token.level for token in tokens) - 1
        if prose and not fewest <= paragraphs <= PARAGRAPHS[1]:
            yield path, f"Follow the summary with {fewest} to {PARAGRAPHS[1]} paragraphs, not {paragraphs}."
        if any(token.tag == "h1" for token in tokens):
            yield path, "Use no top-level heading."
        if _EMOJI.search(prose) or re.search(r"\b(TODO|FIXME)\b", prose):
            yield path, "Use no emoji and no to-dos."
        examples = [token for token in tokens if token.type in ("fence", "code_block")]
        if len(examples) > 1 or any(token.content.count("\n") > EXAMPLE_LINES for token in examples):
            yield path, f"Give at most one example, of up to {EXAMPLE_LINES} lines."
        for token in examples if unit.kind == "crate" else []:
            if not re.search(r"no_run|text|toml|json|sh|console", token.info):
                yield path, "Open the example with ```no_run."


def unknown_names(repo: Repo, unit: Unit, draft: str, commit: str | None = None) -> list[str]:
    """The backticked identifiers that the unit's code, in the tree or at a commit, does not bear out."""
    language = DOCUMENTED[unit.kind]
    paths = language.sources(repo, unit)
    outside = {name.replace("-", "_").lower() for name in unit.dependencies} | language.standard_modules
    known = {unit.name.replace("-", "_"), *unit.features, *language.standard_names, *outside}
    for folder in (".", unit.root, unit.path):
        known.update(entry.name for entry in (repo.root / folder).iterdir())
    for path in paths:
        if (data := repo.read(commit, path) if commit else (repo.root / path).read_bytes()) is not None:
            known.update(re.findall(r"\w+", comments.split(source_text(data), path)[0]))
            known.update(path.removeprefix(unit.path).removesuffix(language.suffix).split("/"))

    def is_known(span: str) -> bool:
        if re.search("[./]", span) and any(f"/{span.strip('/')}/" in f"/{file}/" for file in repo.files):
            return True
        if not (name := _NAME.fullmatch(span)):
            return not _SOURCE_PATH.fullmatch(span)  # an expression, flag or command is no identifier
        segments = re.findall(r"\w+", name[1])
        arguments = re.findall(r"(?<![\w'])[^\W\d]\w+", name[2] or "")
        return (segments[0].lower() in outside or known.issuperset(segments)) and known.issuperset(arguments)

    inline = (child for token in _parse(draft) for child in token.children or [])
    spans = dict.fromkeys(token.content for token in inline if token.type == "code_inline")
    return [span for span in spans if not is_known(span)]


def _parse(prose: str) -> list[Token]:
    return MarkdownIt("commonmark", {"html": False}).parse(prose)
