"""The panel of verifiers: who sits on it, what they say, and which of their findings get fixed."""

import re
import shutil
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from gears_local.dev.prose import squeeze
from gears_local.dev.replies import Line, Reply, Text
from gears_local.dev.severity import Severity, at_least
from gears_schemas.errors import UsageError

LARGEST = 12


class Question(Reply):
    question: Line
    options: list[Line] = Field(default=[], max_length=3)
    """The likely answers, for the user to choose from."""


class Context(Reply):
    questions: list[Question] = Field(default=[], max_length=10)


class Finding(Reply):
    category: Literal["fact", "missing", "hallucination"]
    severity: Severity
    quote: str = ""
    """The draft's own words. For `missing`, the name of the item that is left out."""
    issue: Text
    evidence: Text
    """file:line, and what stands there."""
    fix: Text


class Review(Context):
    findings: list[Finding] = Field(max_length=50)


def parse(text: str) -> list[str]:
    """One model name for each seat."""
    seats: list[str] = []
    for part in filter(None, "".join(text.lower().split()).split(",")):
        if not (found := re.fullmatch(r"(opus|sonnet|codex)(?::(\d{1,3}))?", part)):
            raise UsageError(f"{part!r} is not a verifier. Write --verifiers like opus:1,sonnet:2,codex:1.")
        seats += [found[1]] * int(found[2] or 1)
    if len(seats) > LARGEST:
        raise UsageError(f"The panel has {len(seats)} members. Use at most {LARGEST}.")
    return [model for model in seats if model != "codex" or shutil.which("codex")]


def describe(seats: Sequence[str]) -> str:
    return ", ".join(f"{model}:{number}" for model, number in Counter(seats).items()) or "none"


def key(text: str) -> str:
    """What two quotes or questions share when they are the same but for spacing, case and end marks."""
    return squeeze(text.replace("`", "")).casefold().strip(" .?")


def approves(review: Review) -> bool:
    return not any(at_least(finding.severity, "medium") for finding in review.findings)


def fix_set(reviews: Sequence[Review]) -> list[Finding]:
    """One member's doubt does not change the draft, unless it is grave or there is no other member."""
    raised_by = Counter(
        quote for review in reviews for quote in {key(f.quote) for f in review.findings} if quote
    )
    floor: Severity = "medium" if len(reviews) == 1 else "high"
    findings = (finding for review in reviews for finding in review.findings)
    return [f for f in findings if raised_by[key(f.quote)] > 1 or at_least(f.severity, floor)]


def signature(findings: Sequence[Finding]) -> list[str]:
    return sorted({key(finding.quote or finding.issue) for finding in findings})
