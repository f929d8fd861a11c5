"""The hub's page and its help, run as they stand."""

import re
import shlex

import click

from gears_local.cli.hub import hub
from tests.hub.support import HERE, PASSWORD, make_skill, write

PAGE = (HERE.parents[1] / "docs" / "hub.md").read_text()


def blocks(language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGE)


def test_every_example_on_the_page_works(new_user, server_url, npm_servers, probe, tmp_path):
    start, approving, sharing = blocks("sh")
    own, projects, names = blocks("yaml")
    [skill] = blocks("markdown")
    # Stand-ins for what the page would download, and for the reader's own database server.
    stand_ins = {
        "npx": f'shift 2; exec {npm_servers}/node_modules/.bin/mcp-server-filesystem "$@"',
        "db-mcp": shlex.join([probe.entry["command"], *probe.entry["args"]]),
    }
    for name, script in stand_ins.items():
        write(tmp_path / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    laptop, desktop = new_user(), new_user()
    for device in (laptop, desktop):
        device.gears("init", "--project", "web")
        device.gears("login", server_url, "--password-stdin", stdin=PASSWORD)

    def run(device, script):
        done = device.type(f"PATH={tmp_path}/bin:$PATH DB_PASSWORD=x\nexport DB_PASSWORD\n{script}", "y")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    write(laptop.folder / "config.yaml", own + names)
    write(laptop.folder / "skills" / "schema-review" / "SKILL.md", skill)
    make_skill(laptop.home / "src" / "team-skills" / "review")
    assert f"Allowed directories:\n{laptop.home}/src" in run(laptop, start)
    assert laptop.json("status")["warnings"] == []

    here, there = sharing.splitlines()
    run(laptop, here)
    assert "Approved on this device" in run(desktop, there)
    assert "already approved" in run(desktop, approving)
    assert "gears hub call db list_tables" in run(desktop, "gears hub request-skill schema-review")

    write(laptop.cwd / ".gearcore" / "config.yaml", projects)
    status = laptop.json("status")
    assert (status["context"], status["warnings"]) == ("web", [])
    assert [server["id"] for server in status["servers"]] == ["db"]
    assert laptop.skills()["review"]["core"]


def commands(group, *path):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, *path, name)


def test_every_command_is_on_the_page_and_has_examples_that_parse(home, monkeypatch):
    (home / "src" / "review").mkdir(parents=True)
    monkeypatch.chdir(home)
    for path, command in commands(hub):
        assert re.search(rf"`{path[0]}\b", PAGE), path
        assert command.example, path
        for line in command.example.splitlines() if not isinstance(command, click.Group) else ():
            _, found, rest = line.partition(f"gears hub {' '.join(path)}")
            assert found, line
            command.make_context(line, shlex.split(rest.partition(" < ")[0].replace("~/", "")))
