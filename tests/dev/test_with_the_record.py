"""The plugin's server and hooks, run as its files say, and a bug's way to another device."""

import asyncio
import json
import os
import subprocess

import pytest

from gears_local.dev.guide import PLUGIN
from tests.dev.project import CITATION, CRASHING, bug
from tests.support.lab import PASSWORD, Lab


def fire(event, folder, session="one", **fields):
    [group] = json.loads((PLUGIN / "hooks/hooks.json").read_text())["hooks"][event]
    command = group["hooks"][0]["command"].removesuffix(" || true")  # which is for a missing `gears`
    given = json.dumps({"session_id": session, "cwd": str(folder), "hook_event_name": event, **fields})
    return subprocess.run(
        command.split(), input=given, cwd=folder, capture_output=True, text=True, check=True
    )


@pytest.mark.parametrize("inside", [True, False])
def test_the_gears_server_completes_a_handshake(project, inside):
    import mcp

    entry = json.loads((PLUGIN / ".mcp.json").read_text())["mcpServers"]["gears"]
    if inside:
        project.gears("init", "--project", "app")

    async def tools():
        server = mcp.StdioServerParameters(**entry, cwd=project.root, env=dict(os.environ))
        async with mcp.Client(server, mode="legacy") as client:
            return [tool.name for tool in (await client.list_tools()).tools]

    assert "create_card" in asyncio.run(tools())


@pytest.mark.parametrize("event", ["SessionStart", "Stop"])
def test_hooks_are_silent_outside_a_workspace(project, event):
    done = fire(event, project.root)
    assert done.stdout == done.stderr == ""


def test_a_session_starts_with_the_status_and_only_the_failed_checks(project, gh):
    (gh.folder / "uvx").write_text("#!/bin/sh\nexit 1\n")
    (gh.folder / "uvx").chmod(0o755)
    project.gears("init", "--project", "app")
    project.gears(
        "card", "create", "Mend the mean", "--type", "chore", "--story", "It fails.", "--accept", "It works."
    )
    printed = fire("SessionStart", project.root, source="startup").stdout
    assert "Mend the mean" in printed
    assert "uvx does not run" in printed
    assert "(for every command)" not in printed


def test_a_stop_asks_once_for_a_handoff(project):
    project.gears("init", "--project", "app", "--prefix", "APP")
    project.gears(
        "card", "create", "Mend the mean", "--type", "chore", "--story", "It fails.", "--accept", "It works."
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLAUDECODE", "1")
        project.gears("card", "claim", "APP-1")
        assert "handoff" in fire("Stop", project.root).stdout
        assert fire("Stop", project.root, stop_hook_active=True).stdout == ""


def test_a_verified_bug_reaches_a_second_device(project, tmp_path):
    with Lab(tmp_path / "lab") as lab:
        url = lab.server().url
        project.gears("init", "--project", "web", "--prefix", "WEB")
        subprocess.run(["gears", "login", url, "--password-stdin"], input=PASSWORD, text=True, check=True)
        project.commit({})
        project.start("tester", "averages")
        [found] = project.iterate({"no values": (CRASHING, bug(CITATION))})["bugs"]
        project.gears("sync")

        other = lab.device("desktop", url)
        card = other.json("card", "read", found["card"])
        assert (card["key"], card["type"], card["labels"]) == ("WEB-1", "defect", ["tester"])
        assert CRASHING in card["cardData"]["defect"]["repro"]
        assert found["card"] in other.texts()[0]
