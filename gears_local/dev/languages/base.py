"""What a language adapter provides."""

import re
import tomllib
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from gears_local.dev import shell
from gears_local.dev.comments import Span
from gears_local.dev.repo import Repo
from gears_local.system.files import read_text
from gears_schemas.errors import GearsError, Json

TEST_SECONDS = 600
BUILD_SECONDS = 1500  # a cold build of a large workspace, and still inside the tester's lease


@dataclass
class Unit:
    """A crate, package or contract. Its paths are relative to the repository."""

    name: str
    kind: str
    root: str  # where its tools run
    path: str
    tests: str
    entry: str | None = None  # the file that holds its top-level doc
    id: str = ""  # the name, followed by "@path" if another unit has the name too
    untestable: str | None = None
    dependencies: list[str] = field(default_factory=list)
    features: list[str] = field(default_factory=list)

    @property
    def slug(self) -> str:
        """The id as it appears in the names of files and branches."""
        return re.sub(r"[^\w-]+", "-", self.id).strip("-")


@dataclass
class Outcome:
    status: Literal["passed", "failed", "compile_error", "no_test", "timeout"]
    message: str = ""
    output: str = ""  # what the test printed and how it failed, with none of the runner's own words
    raised_outside_test: bool = False
    log: str = ""


class Language(ABC):
    name: str
    suffix: str
    program: str
    test_marker: re.Pattern[str]
    # What the runner cannot be kept from creating in a unit's root. If it is new, it is deleted afterwards,
    # so it must never be a name that could hold someone's work.
    leftovers: tuple[str, ...] = ()

    @abstractmethod
    def discover(self, repo: Repo, problems: list[str]) -> list[Unit]:
        """The units in the repository. A manifest that cannot be read adds to `problems`."""

    def missing_tool(self, repo: Repo, unit: Unit) -> str | None:
        return shell.missing(self.program)

    def sources(self, repo: Repo, unit: Unit) -> list[str]:
        return repo.under(unit.path, self.suffix)

    @abstractmethod
    def check(self, repo: Repo, unit: Unit, scratch: Path) -> shell.Finished:
        """Build or import the unit as it stands."""

    @abstractmethod
    def test_path(self, unit: Unit, digest: str) -> str: ...

    @abstractmethod
    def test_command(self, repo: Repo, unit: Unit, path: str) -> list[str]:
        """What a person would type in the unit's root to run this one test file."""

    @abstractmethod
    def run_test(self, repo: Repo, unit: Unit, path: str, scratch: Path) -> Outcome: ...


class Documented(Language):
    """A language whose top-level docs Gears can write."""

    standard_names: frozenset[str]
    standard_modules: frozenset[str]

    @abstractmethod
    def modules(self, repo: Repo, unit: Unit) -> list[str]:
        """The files of the first-level modules."""

    @abstractmethod
    def doc_spans(self, source: str) -> list[Span]:
        """Where the file's own doc stands."""

    @abstractmethod
    def doc_text(self, written: str) -> str:
        """The prose of one such span."""

    @abstractmethod
    def doc_block(self, prose: str) -> str:
        """The prose as source code, with no line break at its end."""


def join(*parts: str) -> str:
    return PurePosixPath(*parts).as_posix()


def parent(path: str) -> str:
    return PurePosixPath(path).parent.as_posix()


def within(path: str, folder: str) -> str:
    return PurePosixPath(path).relative_to(folder).as_posix()


def read_manifest(repo: Repo, path: str, problems: list[str]) -> Json:
    try:
        return tomllib.loads(read_text(repo.root / path))
    except (tomllib.TOMLDecodeError, GearsError) as error:
        problems.append(f"{path} could not be read: {error}")
        return {}


def setting(manifest: Json, key: str, default: Any) -> Any:
    """The value at a dotted key, or the default if there is none of the default's type."""
    value: Any = manifest
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value if isinstance(value, type(default)) else default


def unreported(result: shell.Finished) -> Outcome:
    """The outcome when the runner gave no report."""
    log = result.out + result.err
    if result.code is None:
        return Outcome("timeout", f"The test was ended: {result.complaint}.", log=log)
    return Outcome("no_test", f"No test ran: {result.complaint}", log=log)
