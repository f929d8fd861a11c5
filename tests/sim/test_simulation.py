"""A quick, fixed set of histories. `scripts/simulate` plays the long run, and `scripts/plant-bugs` every bug."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sim import history, runner
from tests.sim.bugs import BUGS, with_bug

ROOT = Path(__file__).resolve().parents[2]


def run(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    "seed",
    [
        4596,
        9236,
        10363,
        12162,
        13452,
        28412,
        30730,
        35776,
        35862,
        36506,
        39408,
        39461,
        42858,
        48098,
        49485,
        99184,
    ],
)
def test_the_promises_hold_in_rare_histories_that_the_long_run_met(seed):
    holds, story = runner.tell(seed)
    assert holds, story


def test_the_promises_hold_in_histories_that_meet_every_fault():
    said = []
    counts = runner.simulate(range(400), said.append)
    assert not counts["failures"], "\n\n".join(said)
    actions = [action for menu in (history.WORK | history.EVENTS).values() for action in menu]
    expected = [
        *(f"fault: {kind}" for kind in history.TROUBLES),
        *(f"step: {action.__name__}" for action in actions),
        *("clashes", "conflicts", "confirmed claims", "provisional claims", "redactions", "refused ops"),
        *("ops offered again to heal the server", "rival stand-ins merged", "ops taken from a stream"),
    ]
    assert [name for name in expected if not counts[name]] == []


def test_a_seed_plays_the_same_in_any_process_and_after_any_other():
    code = "from tests.sim.runner import *\nwith Stage() as stage:\n for seed in range(30)[::{}]:"
    code += " cluster = play(stage, draw(seed)); print(seed, cluster.fingerprint(), sorted(cluster.counts.items()))"
    forwards, backwards = (run("-c", code.format(way), PYTHONHASHSEED=str(way + 2)) for way in (1, -1))
    assert len(forwards.stdout.splitlines()) == 30, forwards.stderr
    assert forwards.stdout.splitlines() == backwards.stdout.splitlines()[::-1]


@pytest.mark.parametrize("name", BUGS)
def test_each_listed_bug_can_still_be_planted(name):
    path = importlib.util.find_spec(BUGS[name].module).origin
    assert compile(with_bug(Path(path).read_text(), BUGS[name]), path, "exec")


def test_a_failure_is_told_with_its_seed_and_a_shrunk_history():
    code = "from tests.sim.bugs import *; plant(BUGS['last-writer-wins']); from tests.sim.runner import *\n"
    code += "seed, _ = first_failure(range(1000)); print(len(draw(seed).steps)); print(tell(seed)[1])"
    drawn, first, *story = run("-c", code).stdout.splitlines()
    assert "scripts/simulate --seed" in first
    assert any(line.startswith("Broken: no acknowledged write is lost") for line in story)
    assert 0 < sum(line[:4].strip().isdigit() for line in story) < int(drawn)
