"""The plugin as it ships, and its doctor."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import click
import pytest

from gears_local import __version__
from gears_local.cli.dev import dev
from gears_local.cli.main import COMMANDS
from gears_local.cli.root import build_root
from gears_local.dev import guide
from gears_local.dev.doc import workflow as doc
from gears_local.dev.explain import workflow as explain
from gears_local.dev.tester import workflow as tester
from gears_schemas.yaml_text import parse_yaml
from tests.dev.project import CHECKOUT, CONTEXT

PAGE = (CHECKOUT / "docs/plugin.md").read_text()


def slash_commands():
    """The page's examples, as the commands that the plugin's Markdown turns them into."""
    return [
        f"dev {'tester stop' if command == 'tester-stop' else f'{command} start'} {arguments}"
        for command, arguments in re.findall(r"^/gear-dev:(\S+) (.*)", PAGE, re.MULTILINE)
    ]


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """The plugin's files, as the built wheel has them."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder],
        cwd=CHECKOUT,
        check=True,
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        names = [name for name in wheel.namelist() if name.startswith("gears_local/plugin/")]
        return {name.removeprefix("gears_local/plugin/"): wheel.read(name).decode() for name in names}


def test_the_wheel_holds_the_whole_plugin_at_the_packages_version(shipped):
    marketplace = json.loads((CHECKOUT / ".claude-plugin/marketplace.json").read_text())
    [listed], manifest = marketplace["plugins"], json.loads(shipped[".claude-plugin/plugin.json"])
    assert (listed["name"], listed["source"]) == (manifest["name"], "./gears_local/plugin")
    assert {marketplace["version"], listed["version"], manifest["version"]} == {__version__}
    assert list(json.loads(shipped[".mcp.json"])["mcpServers"]) == ["gears", "serena", "repomix"]
    assert list(json.loads(shipped["hooks/hooks.json"])["hooks"]) == ["SessionStart", "Stop"]
    for command in guide.COMMANDS:
        text = shipped[f"commands/{command}.md"]
        assert list(parse_yaml(text.split("---\n")[1], command)) == ["description", "argument-hint"]
        assert not re.search(r"!`|\$\d", text), "Claude Code would run or replace this"


def test_every_gears_command_line_in_the_plugin_and_its_page_parses(shipped):
    text = "\n".join([*shipped.values(), PAGE, *(f"`{line}`" for line in PAGE.splitlines())])
    lines = re.findall(r"(?<=[`\" ])gears (dev [^`\"|#]+)", text)
    lines.append(shlex.join(json.loads(shipped[".mcp.json"])["mcpServers"]["gears"]["args"]))
    assert len(lines) > 25
    for line in lines:
        command, words = build_root(COMMANDS), shlex.split(line)
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        assert command, line
        command.make_context(line, words)


@pytest.mark.parametrize("workflow", [tester.Tester, doc.Doc, explain.Explain])
def test_every_kind_of_task_has_instructions(workflow):
    for kind in workflow.replies:
        text = guide.instructions(workflow.name, kind)
        assert len(text) > 800
        assert "$ARGUMENTS" not in text


def test_guide_prints_a_commands_markdown(project):
    assert project.text("dev", "guide", "tester-stop") == guide.markdown("tester-stop")


@pytest.fixture
def only(tmp_path, monkeypatch):
    """Leaves on PATH only git, gears, and stand-ins that print the versions given."""

    def install(**versions):
        folder = tmp_path / "only"
        folder.mkdir()
        for name in ("git", "gears"):
            (folder / name).symlink_to(shutil.which(name))
        for name, version in versions.items():
            (folder / name).write_text(f"#!/bin/sh\necho {version}\n")
            (folder / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(folder))

    return install


def marks(project):
    heading, *lines = project.text("dev", "doctor").splitlines()
    assert heading == "gear-dev doctor"
    return [" ".join(line.split()[:2]) for line in lines]


def test_doctor_with_everything_installed(project, only):
    only(uvx="uvx 0.9.1", node="v24.1.0", python3="8.1")
    assert marks(project) == ["✓ uvx", "✓ node", "✓ gears", "✓ git", "✓ pytest"]
    assert project.dev("doctor")["checks"][1]["version"] == "24.1.0"


def test_doctor_says_how_to_install_what_is_missing(polyglot, origin, only):
    only()
    assert marks(polyglot) == [
        *("✗ uvx", "✗ node", "✓ gears", "✓ git", "ℹ gh", "✗ cargo", "ℹ No", "✗ forge", "✗ pytest"),
        "Once the",
    ]
    assert all(
        "Install it: " in c["text"] for c in polyglot.dev("doctor")["checks"] if c["status"] == "failed"
    )
    (polyglot.root / "core/target/rust-analyzer").mkdir(parents=True)
    assert "✓ target/rust-analyzer" in marks(polyglot)


@pytest.mark.parametrize(
    ("version", "lines"), [("v16.9.0", ["✗ node", "✓ gears"]), ("v20.1.0", ["✓ node", "ℹ The"])]
)
def test_doctor_on_an_older_node(project, only, version, lines):
    only(node=version)
    assert marks(project)[1:3] == lines


def test_doctor_runs_nothing_that_came_with_a_clone(project):
    ran = project.root.parent / "ran"
    project.write({".venv/bin/python": f"#!/bin/sh\ntouch {ran}\n", "py/_pytest.py": f"open('{ran}', 'w')"})
    (project.root / ".venv/bin/python").chmod(0o755)
    project.commit({})
    assert "✓ pytest" in marks(project) and not ran.exists()


def test_every_command_has_an_example():
    groups = [dev]
    while groups:
        command = groups.pop()
        assert command.example, command.name
        groups += getattr(command, "commands", {}).values()


def test_the_pages_commands_run(polyglot, origin, gh):
    polyglot.commit({"py/src/billing/__init__.py": ""})
    polyglot.git("switch", "--quiet", "--create", "feature")
    polyglot.commit({"notes.txt": "A change.\n"})
    issue = {"title": "Slow", "number": 412, "body": "", "html_url": "https://github.com/acme/app/issues/412"}
    gh.answer({"api repos/acme/app/issues/412/": "", "api repos/acme/app/issues/412": issue})
    lines = slash_commands()
    assert len(lines) == 7
    for line in lines:
        polyglot.gears(*shlex.split(line))

    [script] = re.findall(r"(?ms)^```sh\n(.*?)^```", PAGE)
    start, next_, submit = (shlex.split(line, comments=True)[1:] for line in script.splitlines())
    names = {
        "RUN": json.loads(polyglot.text(*start))["run"],
        "reply.json": polyglot.root.parent / "reply.json",
    }
    [task] = json.loads(polyglot.text(*(names.get(word, word) for word in next_)))["tasks"]
    Path(task["output"]).write_text(CONTEXT)
    names["reply.json"].write_text("{}")
    names["TASK"] = task["id"]
    assert "is accepted" in polyglot.text(*(names.get(word, word) for word in submit))
