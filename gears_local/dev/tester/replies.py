"""What the model answers to each of the tester's tasks."""

from typing import Annotated, Literal

from pydantic import Field

from gears_local.dev.replies import Line, Reply, Text
from gears_local.dev.severity import Severity

Scenario = Literal[
    "empty_input",
    "max_size",
    "negative_value",
    "zero_value",
    "overflow",
    "duplicate_key",
    "race",
    "gas_boundary",
    "value_boundary",
    "unicode_malformed",
    "invalid_combination",
    "permission_bypass",
    "reentrancy",
]
Quote = Annotated[str, Field(max_length=4000)]


class Proposal(Reply):
    scenario: Scenario
    params: Line
    """The function and its input, as in `mean(values=[])`."""
    summary: Line
    """One sentence: what should hold."""
    file: Line
    """The test file's name in the output folder."""


class Proposals(Reply):
    proposals: list[Proposal]


class CompileVerdict(Reply):
    verdict: Literal["test_wrong", "context_wrong", "api_gap"]
    reason: Text
    """For api_gap, it must cite the item that tests cannot reach, as file:line."""


class Documented(Reply):
    """The failure contradicts a documented invariant."""

    item: Literal["a"]
    cite_file: Line
    cite_line: int
    cite_text: Quote


class Identity(Reply):
    """The failure breaks a mathematical identity."""

    item: Literal["b"]
    identity: Quote
    input: Quote
    expected: Quote
    observed: Quote


class Crash(Reply):
    """The unit panics, aborts, reverts or raises on input that its API admits."""

    item: Literal["c"]
    signature: Quote
    message: Quote


class Unstable(Reply):
    """The result differs between runs on the same input."""

    item: Literal["d"]


RubricItem = Annotated[Documented | Identity | Crash | Unstable, Field(discriminator="item")]


class Classification(Reply):
    verdict: Literal["test_wrong", "bug"]
    reason: Text | None = None
    """For test_wrong: what the test got wrong."""
    expected: Text | None = None
    """For a bug: what should have happened."""
    rubric_items: list[RubricItem] = Field(default=[], max_length=8)
    severity: Severity | None = None
    severity_justification: Line | None = None
