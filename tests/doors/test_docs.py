"""The pages on the doors say what the code does."""

import re
import subprocess
import sys
from pathlib import Path

from gears_local import open_workspace
from gears_local.mcp.tools import TOOLS
from gears_local.verbs.registry import VERBS, verb

DOCS = Path(__file__).resolve().parents[2] / "docs"


def test_every_verb_is_listed_with_its_inputs():
    rows = re.findall(r"(?m)^\| `(\w+_\w+)` \|[^|]*\|(.*)\|$", (DOCS / "python.md").read_text())
    listed = {name: {*re.findall(r"`(\w+)`", inputs), "project"} for name, inputs in rows}
    assert listed == {name: set(verb(name).inputs) for name in VERBS}


def test_every_tool_is_listed():
    table = re.search(r"(?s)## Tools\n\n(.*?)\n\n", (DOCS / "mcp.md").read_text())[1]
    assert re.findall(r"`(\w+)`", table) == list(TOOLS)


def test_the_examples_run(lab):
    machine, page = lab.device("reader"), (DOCS / "python.md").read_text()
    for language, runner in (("python", [sys.executable, "-c"]), ("sh", ["sh", "-ec"])):
        (example,) = re.findall(rf"(?s)```{language}\n(.*?)```", page)
        subprocess.run([*runner, example], cwd=machine.path, env=machine.env, check=True)
    with open_workspace(machine.path) as workspace:
        (card,) = workspace.batch([{"verb": "read_card", "input": {"key": "WEB-3"}}])["results"]
    assert card["blockedBy"] == ["WEB-2"]
