"""A doc run as `run.json` holds it."""

from typing import Literal

from pydantic import BaseModel

from gears_local.dev.doc.panel import Question, Review
from gears_local.dev.github import Consent
from gears_local.dev.languages.base import Unit
from gears_local.dev.runs import RunState


class Settings(BaseModel):
    refine: int
    panel: list[str]
    scope: str
    direction: str
    pr: bool


class Job(BaseModel):
    """One unit's doc, on its way from nothing to written."""

    unit: Unit
    files: list[str] = []
    step: Literal["context", "draft", "verify", "judge", "fix", "check", "shorten", "write", "over"] = (
        "context"
    )
    source: str = ""  # the fingerprint of the source that the context describes
    draft: str = ""
    rounds: int = 0
    reviews: list[Review] = []
    approved: bool = False
    last_fixes: list[str] = []
    questions: list[Question] = []  # open after the last round
    answers: dict[str, str | None] = {}  # None: the user left it open
    new_answers: bool = False
    verdict: str = "unreviewed"
    note: str = ""
    added: int = 0
    removed: int = 0
    written: bool = False


class DocState(RunState):
    settings: Settings
    consent: Consent | None
    jobs: list[Job]
    branch: str | None = None
