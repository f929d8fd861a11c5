"""Python packages, through pytest."""

import builtins
import keyword
import os
import re
import shutil
import sys
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from gears_local.dev import comments, shell
from gears_local.dev.comments import Span
from gears_local.dev.languages import base
from gears_local.dev.languages.base import Documented, Outcome, Unit, join, parent, setting
from gears_local.dev.repo import Repo
from gears_schemas.errors import Json

_FRAME = re.compile(r'^[ |]*File "(.+)", line \d+', re.M)
_RUNNER_FRAME = re.compile(r'^  File ".*/(?:_pytest|pluggy)/.*\n(?:    .*\n)*', re.M)
_CAPTURE_HEADING = re.compile(r"^-+ Captured \w+ -+$", re.M)


class Python(Documented):
    name = "python"
    suffix = ".py"
    program = "pytest"
    test_marker = re.compile(r"^\s*(?:async\s+)?def test", re.M)
    standard_names = frozenset([*keyword.kwlist, *keyword.softkwlist, *dir(builtins), "self", "cls"])
    standard_modules = sys.stdlib_module_names

    def discover(self, repo: Repo, problems: list[str]) -> list[Unit]:
        packages = [parent(path) for path in repo.named("__init__.py")]
        units: dict[str, Unit] = {}
        for path in repo.named("pyproject.toml"):
            root, manifest = parent(path), base.read_manifest(repo, path, problems)
            homes = {os.path.normpath(join(root, folder)) for folder in _source_folders(manifest)}
            required = re.findall(r"^[\w.-]+", "\n".join(_texts(manifest, "project.dependencies")), re.M)
            for package in packages:
                name = PurePosixPath(package).name
                if parent(package) in homes and name.isidentifier() and not re.match(r"tests?(_|$)", name):
                    units[package] = Unit(
                        name=name,
                        kind="package",
                        root=root,
                        path=package,
                        tests=join(root, "tests"),
                        entry=join(package, "__init__.py"),
                        dependencies=required,
                        features=list(setting(manifest, "project.optional-dependencies", {})),
                    )
        return list(units.values())

    def interpreter(self, repo: Repo, unit: Unit) -> str:
        """The project's own, or that of the workspace which the project is a member of.

        Never one that came with a clone, since the doctor starts it unasked at each session's start.
        """
        for folder in (PurePosixPath(unit.root), *PurePosixPath(unit.root).parents):
            python = repo.root / folder / ".venv/bin/python"
            if python.exists() and not repo.tracks(f"{folder}/.venv"):
                return str(python)
        return "python3"

    def pytest_version(self, repo: Repo, unit: Unit) -> str | None:
        python = self.interpreter(repo, unit)
        if not shutil.which(python):
            return None
        # Without the working folder on the path, so that no code of the repository's is imported.
        script = (
            "import sys; sys.path[:] = filter(None, sys.path); import _pytest; print(_pytest.__version__)"
        )
        result = shell.run([python, "-c", script], repo.root / unit.root, timeout=20)
        return result.out.strip() if result.ok else None

    def missing_tool(self, repo: Repo, unit: Unit) -> str | None:
        if self.pytest_version(repo, unit):
            return None
        python = self.interpreter(repo, unit)
        return f"pytest is not installed for {python}. Install it: uv pip install --python {python} pytest"

    def check(self, repo: Repo, unit: Unit, scratch: Path) -> shell.Finished:
        # `--markers` loads pytest's settings and conftest.py. If they fail, every hypothesis would be spent.
        script = f"import sys, {unit.name}, pytest; sys.exit(pytest.main(['--markers', sys.argv[1]]))"
        tests = base.within(unit.tests, unit.root) if (repo.root / unit.tests).is_dir() else "."
        command = [self.interpreter(repo, unit), "-c", script, tests]
        return self._run(repo, unit, command, scratch)

    def test_path(self, unit: Unit, digest: str) -> str:
        return join(unit.tests, f"test_auto_tester_{digest}.py")

    def test_command(self, repo: Repo, unit: Unit, path: str) -> list[str]:
        python = self.interpreter(repo, unit)
        if os.path.isabs(python):
            python = os.path.relpath(python, repo.root / unit.root)
        return [python, "-m", "pytest", base.within(path, unit.root)]

    def run_test(self, repo: Repo, unit: Unit, path: str, scratch: Path) -> Outcome:
        report = scratch / "pytest.xml"
        report.unlink(missing_ok=True)
        command = [self.interpreter(repo, unit), *self.test_command(repo, unit, path)[1:]]
        command += [f"--junitxml={report}", "--tb=native", "--color=no", "--capture=fd", "--maxfail=0"]
        command += ["-rN"]  # its summary cuts a message short, and half a secret cannot be scrubbed
        command += ["-o", "junit_logging=out-err", "-o", f"cache_dir={scratch / 'pytest'}"]
        result = self._run(repo, unit, command, scratch)
        log = _RUNNER_FRAME.sub("", result.out + result.err)
        if result.code is None or not report.exists():
            if crash := re.search(r"^Fatal Python error: .*", result.err, re.M):
                frames = _FRAME.findall(result.err)[::-1]
                return Outcome("failed", crash[0], crash[0], _ends_in_unit(repo, unit, path, frames), log)
            return base.unreported(result)
        # A project's `addopts` may name more to run, and what fails there is no verdict on this test.
        reported, stem = ElementTree.parse(report).iter("testcase"), PurePosixPath(path).stem
        report.unlink()  # it holds the test's output with no secret taken out
        cases = [case for case in reported if stem in f"{case.get('classname')} {case.get('name')}"]
        printed = (node.text or "" for case in cases for node in case if node.tag.startswith("system-"))
        output = _CAPTURE_HEADING.sub("", "\n".join(printed)).strip()
        for node in (node for case in cases for node in case):
            message = node.get("message", "")
            if node.tag == "error":
                return Outcome("compile_error", message, output, log=log)
            if node.tag == "failure":
                outside = _ends_in_unit(repo, unit, path, _FRAME.findall(node.text or ""))
                return Outcome("failed", message, f"{output}\n{message}".strip(), outside, log)
        if any(case.find("skipped") is None for case in cases):
            return Outcome("passed", output=output, log=log)
        return Outcome("no_test", "No test ran: the file has none, or it was skipped.", log=log)

    def _run(self, repo: Repo, unit: Unit, command: list[str], scratch: Path) -> shell.Finished:
        # The checkout comes first, so that an installed copy of the package is not what gets tested.
        search = [str(repo.root / parent(unit.path)), *filter(None, [os.environ.get("PYTHONPATH")])]
        env = {
            "PYTHONPATH": os.pathsep.join(search),
            "PYTHONDONTWRITEBYTECODE": "1",
            "COVERAGE_FILE": str(scratch / "coverage"),
            "HYPOTHESIS_STORAGE_DIRECTORY": str(scratch / "hypothesis"),
        }
        return shell.run(command, repo.root / unit.root, timeout=base.TEST_SECONDS, env=env)

    def modules(self, repo: Repo, unit: Unit) -> list[str]:
        first_level = re.compile(r"(?!_|tests?[_./]|conftest)\w+(\.py|/__init__\.py)")
        return [p for p in self.sources(repo, unit) if first_level.fullmatch(base.within(p, unit.path))]

    def doc_spans(self, source: str) -> list[Span]:
        position = 0
        for start, end in comments.spans(source, self.suffix):
            if source[position:start].strip():
                break
            if source[start] != "#":
                return [(start, end)]
            position = end
        return []

    def doc_text(self, written: str) -> str:
        quoted = written.lstrip("rRuU")
        width = 3 if quoted.startswith(('"""', "'''")) else 1
        return quoted[width:-width]

    def doc_block(self, prose: str) -> str:
        if "\n" in prose or prose.endswith(('"', "\\")):
            prose += "\n"
        if '"""' in prose:
            return '"""' + prose.replace("\\", "\\\\").replace('"""', r"\"\"\"") + '"""'
        return ("r" if "\\" in prose else "") + f'"""{prose}"""'


def _texts(manifest: Json, key: str) -> list[str]:
    return [item for item in setting(manifest, key, []) if isinstance(item, str)]


def _source_folders(manifest: Json) -> list[str]:
    """Where a project's packages lie: the usual two places, and those that its build backend is told."""
    poetry = [item for item in setting(manifest, "tool.poetry.packages", []) if isinstance(item, dict)]
    return [
        ".",
        "src",
        *map(parent, _texts(manifest, "tool.hatch.build.targets.wheel.packages")),
        *_texts(manifest, "tool.setuptools.packages.find.where"),
        str(setting(manifest, "tool.setuptools.package-dir", {}).get("", ".")),
        setting(manifest, "tool.maturin.python-source", "."),
        *(setting(item, "from", ".") for item in poetry),
    ]


def _ends_in_unit(repo: Repo, unit: Unit, test: str, frames: list[str]) -> bool:
    """Whether the unit's code is on the stack below the test's last frame."""
    for frame in reversed(frames):
        path = repo.relative(repo.root / unit.root / frame)
        if path == test:
            return False
        if path and path.startswith(f"{unit.path}/"):
            return True
    return False
