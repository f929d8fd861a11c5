import subprocess

import pytest

from gears_local.cli.main import COMMANDS
from gears_local.cli.root import run_command


@pytest.fixture
def project(tmp_path, monkeypatch, capfd):
    """A repository that is bound to Gears, as the current folder."""
    folder = tmp_path.resolve() / "web"
    folder.mkdir()
    monkeypatch.chdir(folder)
    subprocess.run(["git", "init", "--quiet", "--initial-branch", "main"], check=True)
    assert run_command(COMMANDS, ["init", "--project", "web", "--prefix", "WEB", "--agent", "laptop"]) == 0
    capfd.readouterr()
    return folder


@pytest.fixture
def gears(capfd):
    """Run a command in this process, and give what it printed."""

    def run(*args, code=0):
        assert run_command(COMMANDS, args) == code
        return "".join(capfd.readouterr())

    return run
