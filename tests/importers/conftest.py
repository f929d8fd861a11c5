import contextlib

import pytest

from gears_local.workspace import open_workspace
from gears_local.workspace.init import init_project


@pytest.fixture
def device(tmp_path):
    """Makes a folder of this name, binds it, and opens its workspace."""
    with contextlib.ExitStack() as stack:

        def make(name="web", project="web", prefix="WEB", has_server=False):
            (tmp_path / name).mkdir(exist_ok=True)
            init_project(tmp_path / name, project, prefix, agent="tester", local=True)
            workspace = stack.enter_context(open_workspace(tmp_path / name))
            if has_server:
                with workspace.replica.write():
                    workspace.replica.set("has_server", 1)
            return workspace

        yield make


@pytest.fixture
def web(device):
    return device()
