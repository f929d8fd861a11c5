"""The docs say what the commands do."""

import re
import runpy
import subprocess
from pathlib import Path

import click
import pytest

from gears_local.verbs.registry import VERBS

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(ROOT / "scripts" / "cli-reference"))


def test_the_command_reference_is_current(reference):
    assert (DOCS / "cli.md").read_text() == reference["page"](), "Run scripts/cli-reference."


def test_every_command_has_help_and_an_example_of_itself(reference):
    lacking = [
        ctx.command_path
        for ctx in reference["every_command"]()
        if not ctx.command.help
        or not (
            isinstance(ctx.command, click.Group) or ctx.command_path in getattr(ctx.command, "example", "")
        )
    ]
    assert lacking == []


@pytest.mark.parametrize("page", ["guide.md", "agents.md", "query.md"])
def test_the_examples_run(lab, page):
    machine = lab.machine("reader")
    script = "".join(re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(), re.S))
    if "gears init" not in script:
        machine.run("init", "--project", "web", "--prefix", "WEB")
    done = subprocess.run(["sh", "-ec", script], cwd=machine.path, env=machine.env, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"") and done.stdout


def test_the_guides_card_file_is_a_card_and_its_verbs_exist(gears):
    guide = (DOCS / "guide.md").read_text()
    (card,) = re.findall(r"```yaml\n(.*?)```", guide, re.S)
    assert gears.json("card", "create", "--file", "-", input=card)["cardData"]["defect"]["actual"]
    assert set(re.findall(r"`([a-z]+_[a-z_]+)`", guide)) <= VERBS.keys()
