import os
import shutil
import subprocess
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.hub.support import GEARS, PASSWORD, Probe, User, free_port, wait_for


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


@pytest.fixture
def server_url(tmp_path):
    port = free_port()

    def is_ready():
        try:
            return build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/healthz").status == 200
        except OSError:
            return False

    command = [GEARS, "serve", "--data", tmp_path / "data", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | {"GEARS_OWNER_PASSWORD": PASSWORD}) as server:
        try:
            wait_for(is_ready)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()
