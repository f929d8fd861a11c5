"""The docs say what the commands do."""

import ast
import re
import runpy
from pathlib import Path

import click
import pytest

from tests.record.support import SHAPED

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


def test_the_example_of_a_card_file_is_a_card(gears):
    (card,) = re.findall(r"```yaml\n(.*?)```", (DOCS / "cards.md").read_text(), re.S)
    assert gears.json("card", "create", "--file", "-", input=card)["cardData"]["defect"]["actual"]


def _code_places(node):
    """The expressions in this node that give an error's code."""
    match node:
        case ast.Call(ast.Name("GearsError" | "failure"), [code, _, *_]) | ast.Call(
            ast.Name("Unreachable"), [_, code]
        ):
            return [code]
        case ast.Call(ast.Attribute(_, "__init__"), [code, _, _]):
            return [code]
        case ast.Assign([ast.Tuple([ast.Name("code"), *_])], value):
            return [pair.elts[0] for pair in ast.walk(value) if isinstance(pair, ast.Tuple)]
    return []


def test_every_error_code_is_listed_once():
    files = [path for top in ("gears_local", "schemas", "sync_server") for path in (ROOT / top).rglob("*.py")]
    nodes = [node for path in files for node in ast.walk(ast.parse(path.read_text()))]
    raised = {code.value for node in nodes for code in _code_places(node) if isinstance(code, ast.Constant)}
    cells = re.findall(r"(?m)^\| (`.*?) \|", (DOCS / "errors.md").read_text())
    assert sorted(re.findall(r"`(\w+)`", " ".join(cells))) == sorted(raised)


def _keys(value):
    if isinstance(value, list):
        return set().union(*map(_keys, value))
    if not isinstance(value, dict):
        return set()
    return set(value).union(
        *(_keys(inner) for name, inner in value.items() if name not in ("changes", "story"))
    )


def test_the_keys_of_a_days_commands_are_documented(gears):
    item = gears.json("desk", "send", "ask", "Why?", "--to", "user")["id"]
    lines = [
        ["init"],
        ["card", "create", "a", *SHAPED],
        ["card", "create", "b", *SHAPED, "--blocked-by", "WEB-1"],
    ]
    lines += [["desk", "answer", item, "So"], ["session", "new", "--kind", "done", "x", "--card", "WEB-1"]]
    typed = """card claim, card read WEB-2, card list, artifact append free--a.md x, artifact fetch free--a.md,
        artifact list, artifact revisions free--a.md, artifact diff free--a.md, status, brief, inbox, board,
        card move WEB-1 done, desk list, session list, search x, history, agent list, shape list, shape check,
        sync, verify, doctor"""
    lines += [line.split() for line in typed.split(",")]
    documented = set(re.findall(r'[`"](\w+)[`"]', (DOCS / "json.md").read_text()))
    assert _keys([gears.json(*line) for line in lines]) - documented == set()
