import json
import os
import shutil
import signal
import sys

import pytest

from tests.dev.project import FORGE, OTHER_FILES, PYTHON_FILES, Project

GH = """\
#!{python} -S
import json, sys
line = " ".join(sys.argv[1:])
with open("{folder}/calls", "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
for start, answer in json.load(open("{folder}/answers")).items():
    if line.startswith(start) and answer is not None:
        print(answer if isinstance(answer, str) else json.dumps(answer))
        sys.exit(0)
sys.exit("gh: not found")
"""


class ScriptedGh:
    def __init__(self, folder):
        self.folder = folder
        self.answers = {}
        (folder / "calls").touch()
        (folder / "gh").write_text(GH.format(python=sys.executable, folder=folder))
        (folder / "gh").chmod(0o755)
        self.answer(
            {
                "api user": {"login": "octo"},
                "repo view": {"defaultBranchRef": {"name": "main"}},
                "pr create": "https://github.com/acme/app/pull/9",
            }
        )

    def answer(self, answers):
        self.answers |= answers
        (self.folder / "answers").write_text(json.dumps(self.answers))

    def calls(self, *start):
        calls = map(json.loads, (self.folder / "calls").read_text().splitlines())
        return [call for call in calls if tuple(call[: len(start)]) == start]


@pytest.fixture
def gh(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return ScriptedGh(tmp_path / "bin")


@pytest.fixture
def project(tmp_path, monkeypatch, gh):
    """A repository with two Python packages."""
    project = Project(tmp_path.resolve() / "app")
    project.root.mkdir()
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    project.git("init", "--quiet", "--initial-branch", "main")
    project.commit(PYTHON_FILES)
    return project


@pytest.fixture
def polyglot(project):
    """The same, with two Cargo workspaces and a Foundry project."""
    if not shutil.which("cargo"):
        pytest.skip("cargo is not installed")
    project.commit(OTHER_FILES)
    return project


@pytest.fixture
def forge(monkeypatch):
    if not (FORGE / "forge").exists():
        pytest.skip("forge is not installed: run scripts/tools/forge")
    monkeypatch.setenv("PATH", f"{FORGE}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def origin(project, tmp_path):
    """A bare repository that stands in for github.com/acme/app."""
    bare = tmp_path / "origin.git"
    project.git("init", "--quiet", "--bare", str(bare))
    project.git("remote", "add", "origin", "git@github.com:acme/app.git")
    project.git("config", f"url.{bare}.insteadOf", "git@github.com:acme/app.git")
    project.git("push", "--quiet", "origin", "main")
    return Project(bare)


@pytest.fixture
def clock(monkeypatch):
    """Moves the workflows' clock on by some seconds."""

    def advance(seconds):
        monkeypatch.setenv("GEARS_DEV_NOW", str(int(os.environ["GEARS_DEV_NOW"]) + seconds))

    monkeypatch.setenv("GEARS_DEV_NOW", "1800000000")
    return advance
