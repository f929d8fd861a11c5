"""Racing writers: real processes, and a real server."""

import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.record.support import card_line
from tests.support.lab import eventually

# Claims once for each line on its stdin, so that a round starts with no process to launch.
CLAIMER = """
import json, sys
from gears_local import open_workspace
from gears_schemas.errors import GearsError

with open_workspace(".", agent=sys.argv[1]) as workspace:
    print("{}", flush=True)
    for line in sys.stdin:
        try:
            result = workspace.call("claim_card", json.loads(line))
        except GearsError as error:
            result = error.to_json()
        print(json.dumps(result), flush=True)
"""


class Claimer:
    def __init__(self, machine, label):
        self.label = label
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        # A loaded machine must not be mistaken for a server that is down.
        patient = f"from gears_local.workspace import waiting; waiting.CLAIM_SECONDS = 60\n{CLAIMER}"
        command = [sys.executable, "-c", patient, label]
        self.process = subprocess.Popen(command, cwd=machine.path, env=machine.env, **pipes)
        machine.lab.processes.append(self.process)

    def ask(self, **given):
        print(json.dumps(given), file=self.process.stdin)

    def answer(self):
        return json.loads(self.process.stdout.readline())

    def drain(self):
        taken = []
        while True:
            self.ask()
            if "error" in (result := self.answer()):
                assert result["error"]["code"] == "none_ready", result
                return taken
            assert result["claim"]["confirmed"]
            taken.append(result["key"])


@pytest.fixture
def racing(lab):
    def start(cards):
        url = lab.server().url
        machines = [lab.device(name, url) for name in "ab"]
        machines[0].run("batch", input="\n".join(json.dumps(card_line(f"card {n}")) for n in range(cards)))
        for machine in machines:
            machine.run("sync")
        claimers = [Claimer(machine, f"{machine.name}{n}") for machine in machines for n in range(4)]
        for claimer in claimers:
            claimer.answer()
        return machines, claimers

    return start


def holders(machines):
    for machine in (*machines, *machines):
        machine.run("sync")
    first, second = (machine.json("card", "list", "--limit", 0)["cards"] for machine in machines)
    assert first == second
    return {card["key"]: card["claim"]["agent"] for card in first}


def test_h11_eight_claimers_on_two_devices_race_for_one_card_fifty_times(racing):
    machines, claimers = racing(50)
    winners = {}
    for number in range(1, 51):
        key = f"WEB-{number}"
        for claimer in claimers[number % 8 :] + claimers[: number % 8]:
            claimer.ask(key=key)
        results = {claimer.label: claimer.answer() for claimer in claimers}
        (winners[key],) = (label for label, result in results.items() if "error" not in result)
        assert results.pop(winners[key])["claim"]["confirmed"]
        for result in results.values():
            assert result["error"]["code"] == "claimed" and "is held by" in result["error"]["message"]
    assert holders(machines) == winners


def test_eight_claimers_drain_two_hundred_cards_and_take_each_exactly_once(racing):
    machines, claimers = racing(200)
    with ThreadPoolExecutor(8) as pool:
        taken = dict(zip(claimers, pool.map(Claimer.drain, claimers), strict=True))
    counts = Counter(key for some in taken.values() for key in some)
    assert counts == {f"WEB-{number}": 1 for number in range(1, 201)}
    assert holders(machines) == {key: claimer.label for claimer, some in taken.items() for key in some}


def test_h10_sixteen_processes_each_add_a_note_at_once(lab):
    machine = lab.device("a")
    machine.run("batch", input=json.dumps(card_line("A card")))
    writers = [machine.start("card", "comment", "WEB-1", n, stdout=subprocess.DEVNULL) for n in range(16)]
    assert [writer.wait() for writer in writers] == [0] * 16
    comments = machine.json("card", "read", "WEB-1")["comments"]
    assert sorted(int(comment["text"]) for comment in comments) == list(range(16))


def test_waiting_commands_return_when_another_process_writes(lab):
    machine = lab.device("a")
    machine.run("session", "new", "--kind", "done", "before")
    piped = {"stdout": subprocess.PIPE}
    waiter = machine.start("desk", "wait", "--json", **piped)
    claimer = machine.start("card", "claim", "--wait", 60, "--json", **piped)
    follower = machine.start("session", "list", "--follow", "--kind", "done", "--json", **piped)
    assert json.loads(follower.stdout.readline())["entries"][0]["text"] == "before"

    lines = [
        {"verb": "send_desk", "input": {"type": "work", "text": "wake up", "to": "a"}},
        {"verb": "add_session_entry", "input": {"kind": "next", "text": "filtered out"}},
        {"verb": "add_session_entry", "input": {"kind": "done", "text": "after"}},
        card_line("fresh"),
    ]
    machine.run("batch", "--agent", "b", input="\n".join(map(json.dumps, lines)))
    assert [item["text"] for item in json.load(waiter.stdout)["items"]] == ["wake up"]
    assert json.load(claimer.stdout)["title"] == "fresh"
    assert json.loads(follower.stdout.readline())["text"] == "after"
    eventually(lambda: waiter.poll() == claimer.poll() == 0)
