"""A tester run as `run.json` holds it."""

from pydantic import BaseModel, Field

from gears_local.dev.github import Consent
from gears_local.dev.languages.base import Outcome, Unit
from gears_local.dev.runs import RunState
from gears_local.dev.severity import Severity
from gears_local.dev.tester.replies import Classification, CompileVerdict


class Settings(BaseModel):
    count: int
    loop: int | None
    time_budget: int | None
    max_entries_per_unit: int | None
    pr: bool
    pr_min: Severity


class Trial(BaseModel):
    """One hypothesis, on its way to one of the four logs."""

    hash: str
    scenario: str
    params: str
    summary: str
    source: str
    outcome: Outcome | None = None
    verdict: Classification | CompileVerdict | None = None


class Iteration(BaseModel):
    unit: Unit
    started: int
    head: str | None
    leftovers: list[str]  # paths that were absent, and that the tester or a runner may create
    built: bool = False
    wanted: int
    offered: int = 0
    out_of_ideas: bool = False
    context_built: bool = False
    rejected: list[str] = []
    trials: list[Trial] = []


class TesterState(RunState):
    settings: Settings
    consent: Consent | None
    units: list[Unit]
    iteration: Iteration | None = None
    iterations: int = 0
    due: int = 0
    skipped: list[str] = Field(default=[])  # since the last iteration that ran
    hashes: list[str] = Field(default=[])
