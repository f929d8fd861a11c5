"""Every door gives the same answer and the same refusal."""

import json
import re
import shutil
from functools import partial

import pytest

from gears_local.mcp.tools import TOOLS
from gears_local.verbs.registry import VERBS
from tests.doors import doors
from tests.doors.story import BEYOND_MCP, FOR_EVERY_DOOR, STEPS, seed

DOORS = {
    "cli": (doors.cli, STEPS),
    "batch": (doors.batch, STEPS),
    "local MCP, handshake": (partial(doors.local_mcp, family="legacy"), FOR_EVERY_DOOR),
    "local MCP, stateless": (partial(doors.local_mcp, family="auto"), FOR_EVERY_DOOR),
    "remote MCP, handshake": (partial(doors.remote_mcp, family="legacy"), FOR_EVERY_DOOR),
    "remote MCP, stateless": (partial(doors.remote_mcp, family="auto"), FOR_EVERY_DOOR),
}


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    """Play steps through a door, on a copy of one seeded record."""
    original, known = seed(tmp_path_factory.mktemp("seed"))

    def played(door, steps):
        folder = shutil.copytree(original, tmp_path_factory.mktemp("door") / "web")
        with door(folder) as call:
            return [comparable(call(step._replace(input=filled(step.input))), known) for step in steps]

    def filled(given):
        return {name: known[v[1:]] if str(v).startswith("$") else v for name, v in given.items()}

    return played


@pytest.fixture(scope="module")
def from_python(play):
    return play(doors.python, STEPS)


def comparable(answer, known):
    """Without times and the ids that were drawn, and what only a place has: its files and its sync."""
    if answer is None:
        return None

    def without_place(value):
        return {
            name: inner for name, inner in value.items() if name not in ("path", "sync") or "message" in value
        }

    def placeholder(found):
        return next((f"<{name}>" for name, id in known.items() if id.startswith(found[0])), "<id>")

    text = re.sub(r"\d{4}-\d\d-\d\d(T[\d:.]+Z)?", "<time>", json.dumps(answer, ensure_ascii=False))
    return json.loads(re.sub(r"\b[0-9a-f]{7,64}[a-z]?\b", placeholder, text), object_hook=without_place)


def test_the_story_uses_every_verb_and_every_tool():
    assert {step.verb for step in STEPS if not step.refusal} == set(VERBS)
    assert {step.verb for step in FOR_EVERY_DOOR if not step.refusal} == set(TOOLS)
    assert not set(TOOLS) & {step.verb for step in BEYOND_MCP}


def test_each_step_is_done_or_refused_as_the_story_says(from_python):
    got = [
        (step.verb, answer.get("error", {}).get("code"))
        for step, answer in zip(STEPS, from_python, strict=True)
    ]
    assert got == [(step.verb, step.refusal) for step in STEPS]


@pytest.mark.parametrize("name", DOORS)
def test_a_door_answers_as_python_does(name, play, from_python):
    door, steps = DOORS[name]
    answers = play(door, steps)
    for step, answer, expected in zip(steps, answers, from_python, strict=False):
        is_missing = not step.typeable if name == "cli" else name == "batch" and step.verb == "wait_desk"
        assert answer == (None if is_missing else expected), str(step)[:200]
