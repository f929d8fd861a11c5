"""The checks that stand between a model's claim of a bug and a defect card."""

import bisect
import itertools
import re
from collections.abc import Sequence

from gears_local.dev import comments
from gears_local.dev.languages import LANGUAGES
from gears_local.dev.languages.base import Outcome, Unit, join
from gears_local.dev.prose import source_text, squeeze
from gears_local.dev.repo import Repo
from gears_local.dev.tester.replies import Crash, Documented, Identity, RubricItem, Unstable

RERUNS = 3
CITE_LINES = 5
SHORTEST_QUOTE = 8  # characters; less than this is found in any comment

_MARKERS = re.compile(
    r"""^[ \t]*(?:\*+(?!/)|\#+)|(?<!\S)\#+(?!\S)|//[/!]?|/\*[*!]?|\*/|r?"{3}|r?'{3}""", re.M
)
_VOLATILE = re.compile(
    r"0x[0-9a-f]{6,}|(?<!\d)\d++(?:\.\d++)? ?(?:[nµum]?s|seconds)\b|thread[- ]?(?:id)?[( ]?\d+|pytest-\d+",
    re.I,
)


def find_source(repo: Repo, unit: Unit, cited: str) -> str | None:
    """The tracked source file that a citation means, from the repository's root or from the unit's."""
    suffixes = tuple(language.suffix for language in LANGUAGES.values())
    for folder in (".", unit.root, unit.path):
        path = repo.relative(join(folder, cited)) if "\0" not in cited else None
        if path and path.endswith(suffixes) and repo.tracks(path):
            return path
    return None


def fault_in_claims(repo: Repo, unit: Unit, items: Sequence[RubricItem], failure: Outcome) -> str | None:
    """The first check that fails, of those that need no further run."""
    if not items:
        return "rubric: no item was offered"
    for item in items:
        fault = None
        if isinstance(item, Documented):
            fault = _check_citation(repo, unit, item)
        elif isinstance(item, Identity):
            fault = _check_identity(item, failure)
        elif isinstance(item, Crash):
            fault = _check_crash(repo, unit, item, failure)
        if fault:
            return f"rubric ({item.item}): {fault}"
    return None


def fault_in_reruns(items: Sequence[RubricItem], failure: Outcome, reruns: Sequence[Outcome]) -> str | None:
    if any(not isinstance(item, Unstable) for item in items):
        for number, rerun in enumerate(reruns, 1):
            if rerun.status != "failed":
                return f"re-run {number} did not fail ({rerun.status})"
            if _steady(rerun.message) != _steady(failure.message):
                return f"re-run {number} failed with another message"
    if any(isinstance(item, Unstable) for item in items):
        values = [re.findall(r"^observed: (.*)", _steady(rerun.output), re.M) for rerun in reruns]
        if not all(values):
            return "rubric (d): the test did not print `observed: VALUE` on each re-run"
        if all(value == values[0] for value in values):
            return "rubric (d): every re-run observed the same value"
    return None


def _steady(text: str) -> str:
    return _VOLATILE.sub("_", text)


def _dense(text: str) -> str:
    return "".join(text.split())


def _check_citation(repo: Repo, unit: Unit, item: Documented) -> str | None:
    path = find_source(repo, unit, item.cite_file)
    if path is None:
        return f"{item.cite_file} is not a tracked source file"
    quote = _dense(_MARKERS.sub("", item.cite_text))
    if len(quote) < SHORTEST_QUOTE:
        return "the quote is too short to state an invariant"
    code, prose = comments.split(source_text((repo.root / path).read_bytes()), path)
    pairs = zip(code.split("\n"), _MARKERS.sub("", prose).split("\n"), strict=True)
    # A line of code between two comments keeps a quote from spanning them.
    lines = [_dense(comment) or ("\0" if other.strip() else "") for other, comment in pairs]
    ends = list(itertools.accumulate(map(len, lines)))
    places = [
        (bisect.bisect_right(ends, found.start()) + 1, bisect.bisect_left(ends, found.end()) + 1)
        for found in re.finditer(re.escape(quote), "".join(lines))
    ]
    if not places:
        return f"the quote is in no comment or docstring of {path}"
    if not any(first - CITE_LINES <= item.cite_line <= last + CITE_LINES for first, last in places):
        return f"the quote is at {path}:{places[0][0]}, not within {CITE_LINES} lines of {item.cite_line}"
    return None


def _check_identity(item: Identity, failure: Outcome) -> str | None:
    if not all(part.strip() for part in (item.identity, item.input, item.expected, item.observed)):
        return "identity, input, expected and observed must all be given"
    if _dense(item.expected) == _dense(item.observed):
        return "expected and observed are equal"
    whole_value = rf"(?<![\w-])(?<!\d\.){re.escape(squeeze(item.observed))}(?!\w|\.\d)"
    return None if re.search(whole_value, squeeze(failure.output)) else "observed is not in the test's output"


def _check_crash(repo: Repo, unit: Unit, item: Crash, failure: Outcome) -> str | None:
    def flat(code: str) -> str:
        return _dense(code).replace(",)", ")")  # a wrapped signature has a comma after its last parameter

    signature, paths = flat(item.signature), LANGUAGES[unit.kind].sources(repo, unit)
    sources = (comments.split(source_text((repo.root / path).read_bytes()), path)[0] for path in paths)
    if not signature or not any(signature in flat(code) for code in sources):
        return "the signature is not in the unit's source"
    if not item.message.strip() or squeeze(item.message) not in squeeze(failure.output):
        return "the message is not in the test's output"
    return None if failure.raised_outside_test else "the failure arose in the test file itself"
