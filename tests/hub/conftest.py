import shutil
from pathlib import Path

import pytest

from tests.hub.support import Probe, User


@pytest.fixture
def new_user(tmp_path_factory):
    users = []

    def make():
        users.append(User(tmp_path_factory.mktemp("u"), tmp_path_factory.mktemp("cwd")))
        return users[-1]

    yield make
    for user in users:
        if user.socket.exists():
            user.run("daemon", "stop")


@pytest.fixture
def user(new_user):
    return new_user()


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project" / ".gearcore").mkdir(parents=True)
    return tmp_path / "project"


@pytest.fixture
def probe(tmp_path):
    return Probe(tmp_path / "probe.log")


@pytest.fixture(scope="session")
def npm_servers():
    folder = Path(__file__).resolve().parents[2] / ".tools" / "mcp-servers"
    if not (folder / "version").exists() or not shutil.which("node"):
        pytest.skip("the reference MCP servers are not installed: run scripts/tools/mcp-servers")
    return folder


@pytest.fixture
def everything(npm_servers):
    program = npm_servers / "node_modules" / ".bin" / "mcp-server-everything"
    return {"id": "everything", "command": str(program), "args": ["stdio"]}


@pytest.fixture
def filesystem(npm_servers):
    program = npm_servers / "node_modules" / ".bin" / "mcp-server-filesystem"
    return lambda name, folder: {"id": name, "command": str(program), "args": [str(folder)]}
