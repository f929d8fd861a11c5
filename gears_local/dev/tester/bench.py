"""Putting a generated test into the user's tree, and leaving the tree as it was found."""

import contextlib
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path, PurePosixPath

from gears_local.dev.languages import LANGUAGES
from gears_local.dev.languages.base import Outcome, Unit, join
from gears_local.dev.repo import Repo
from gears_local.dev.tester.state import Iteration, Trial
from gears_local.system.secrets import SECRET_NAME, scrub

SHORTEST_SECRET = 12  # characters; a shorter value could be any word of the output
_CACHE = re.compile(r"\?\? ((?:.*/)?(?:__pycache__|\.pytest_cache))/")


def absent_leftovers(repo: Repo, unit: Unit) -> list[str]:
    paths = [unit.tests, *(join(unit.root, name) for name in LANGUAGES[unit.kind].leftovers)]
    return [path for path in paths if not os.path.lexists(repo.root / path)]


def test_path(unit: Unit, trial: Trial) -> str:
    return LANGUAGES[unit.kind].test_path(unit, trial.hash)


def run(repo: Repo, unit: Unit, trial: Trial, scratch: Path, times: int = 1) -> list[Outcome]:
    """The test is in the tree only while it runs, so that one which does not compile breaks no other."""
    path = test_path(unit, trial)
    file = repo.root / path
    if repo.tracks(path):
        return [Outcome("no_test", f"No test ran: {path} is already part of the repository.")] * times
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        file.write_text(trial.source, encoding="utf-8")
        return [_scrubbed(LANGUAGES[unit.kind].run_test(repo, unit, path, scratch)) for _ in range(times)]
    finally:
        file.unlink(missing_ok=True)


def _scrubbed(outcome: Outcome) -> Outcome:
    """A test sees the user's variables, and what it prints goes to a model, a card and a pull request."""
    hidden = {
        value: f"${{{name}}}"
        for name, value in os.environ.items()
        if SECRET_NAME.search(name) and len(value) >= SHORTEST_SECRET
    }
    message, output, log = (scrub(text, hidden) for text in (outcome.message, outcome.output, outcome.log))
    return replace(outcome, message=message, output=output, log=log)


def foreign_changes(repo: Repo, iteration: Iteration) -> list[str]:
    """The changes to the tree that neither the tester nor a runner accounts for."""
    changes = [line for line in repo.changes() if not _made_by_run(iteration, line)]
    if repo.commit("HEAD") != iteration.head:
        changes.append(f"HEAD has moved from {iteration.head}")
    return changes


def clean(repo: Repo, iteration: Iteration) -> None:
    """Remove what the iteration made. A file that git tracks is never touched."""
    made = {path for line in repo.changes() if (path := _made_by_run(iteration, line))}
    made |= {path for path in _own_paths(iteration) if os.path.lexists(repo.root / path)}
    for path in made:
        if repo.tracks(path):
            continue
        if (repo.root / path).is_dir() and not (repo.root / path).is_symlink():
            shutil.rmtree(repo.root / path)
        else:
            (repo.root / path).unlink(missing_ok=True)
    if iteration.unit.tests in iteration.leftovers:
        with contextlib.suppress(OSError):  # not empty: someone else has put a file there
            (repo.root / iteration.unit.tests).rmdir()


def _own_paths(iteration: Iteration) -> list[str]:
    tests = [test_path(iteration.unit, trial) for trial in iteration.trials]
    return [*tests, *(path for path in iteration.leftovers if path != iteration.unit.tests)]


def _made_by_run(iteration: Iteration, change: str) -> str | None:
    if cache := _CACHE.match(change):
        return cache[1]
    owners = (path for path in _own_paths(iteration) if PurePosixPath(change[3:]).is_relative_to(path))
    return next(owners, None) if change.startswith("??") else None
