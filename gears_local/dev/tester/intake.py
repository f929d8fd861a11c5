"""The checks on a reply to one of the tester's tasks, made before it is taken in."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from gears_local.dev.languages import LANGUAGES
from gears_local.dev.languages.base import Unit
from gears_local.dev.replies import Faults, read_written, refuse
from gears_local.dev.repo import Repo
from gears_local.dev.tester import rubric
from gears_local.dev.tester.replies import Classification, CompileVerdict, Proposal
from gears_local.dev.tester.state import Trial

WORDS = 3000
SECTIONS = {
    "Public API": "api",
    "Setup and lifecycle": "set-?up|lifecycle",
    "Documented invariants": "invariant",
    "Existing tests": "test",
    "Dependencies": "dependenc",
}


def context_faults(text: str) -> Iterator[tuple[str, str]]:
    if (words := len(text.split())) > WORDS:
        yield "output", f"The file has {words:,} words. Cut it to {WORDS:,}."
    parts = re.split(r"^ {0,3}#{1,4} +(.+)$", text, flags=re.MULTILINE)
    sections = list(zip(parts[1::2], parts[2::2], strict=True))
    if any(re.search("missing", title, re.I) and body.strip() for title, body in sections):
        return
    for name, pattern in SECTIONS.items():
        if not any(re.search(pattern, title, re.I) for title, _ in sections):
            yield "output", f"Add a `## {name}` section, or say under `## Missing` what you did not cover."


def read_trials(unit: Unit, work: Path, proposals: list[Proposal], most: int) -> list[Trial]:
    if len(proposals) > most:
        raise Faults([("proposals", f"Give at most {most}.")])
    trials, problems = [], []
    for index, proposal in enumerate(proposals):
        try:
            trials.append(_read_trial(unit, work, proposal))
        except Faults as faults:
            problems += [(f"proposals.{index}.{path}", message) for path, message in faults.problems]
    refuse(problems)
    return trials


def _read_trial(unit: Unit, work: Path, proposal: Proposal) -> Trial:
    if proposal.scenario == "reentrancy" and unit.kind != "contract":
        raise Faults([("scenario", "reentrancy is for Solidity only.")])
    file = work / proposal.file.removeprefix("work/")
    if not os.path.isfile(file) or not file.resolve().is_relative_to(work.resolve()):
        raise Faults([("file", f"Name a test file that you have written in {work}.")])
    source = read_written(file, "file")
    if len(LANGUAGES[unit.kind].test_marker.findall(source)) > 1:
        raise Faults([("file", "The file holds several tests. Keep one.")])
    digest = hashlib.sha256(f"{unit.id}:{proposal.scenario}:{proposal.params}".encode()).hexdigest()
    return Trial(hash=digest[:12], source=source, **proposal.model_dump(exclude={"file"}))


def verdict_faults(
    repo: Repo, unit: Unit, reply: Classification | CompileVerdict
) -> Iterator[tuple[str, str]]:
    if reply.verdict == "bug":
        for field in ("expected", "severity", "severity_justification"):
            if getattr(reply, field) is None:
                yield field, "A bug needs this."
    elif reply.verdict == "api_gap":
        cited = re.findall(r"(?<![\w./-])([\w./-]+\.rs):\d+", reply.reason)
        if unit.kind != "crate":
            yield "verdict", "api_gap is for Rust only."
        elif not any(rubric.find_source(repo, unit, path) for path in cited):
            yield "reason", "Cite the unreachable item in a tracked source file, as file:line."
