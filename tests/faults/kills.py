"""`kill -9` of writers, daemons and the server at random moments. Run it with `scripts/kill-test`."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from gears_local import open_workspace
from gears_schemas.ids import content_hash
from tests.support.lab import Lab

# It says what it wrote only after the write returned. Each device edits a file of its own, so any conflict is false.
WRITER = """
import json, os, sys, time
from gears_local import open_workspace
name, run = sys.argv[1:]
with open_workspace() as workspace:
    for n in range(10_000):
        text = f"{name} {run} {n}"
        if n % 4 == 0:
            workspace.save_artifact(name=f"free--{name}.md", body=text, force=True)
        elif n % 4 == 1:
            workspace.create_card(title=text, type="chore", story="why", accept=["done"])
        else:
            workspace.add_session_entry(kind="done", text=text)
        os.write(1, json.dumps([min(n % 4, 2), text]).encode() + b"\\n")
        if n % 8 == 7:
            time.sleep(0.05)
"""


def kill_at_random(lab, kills, seed):
    chance, server = random.Random(seed), lab.server()
    machines = {name: lab.device(name, server.url) for name in ("a", "b")}
    journal = (lab.folder / "acknowledged").open("ab")

    def start(role, name, run):
        if role == "daemon":
            return machines[name].start("run", "--no-mcp", "--poll", 1, stderr=subprocess.DEVNULL)
        command, machine = [sys.executable, "-c", WRITER, name, str(run)], machines[name]
        lab.processes.append(
            process := subprocess.Popen(command, cwd=machine.path, env=machine.env, stdout=journal)
        )
        return process

    running = {(role, name): start(role, name, "first") for role in ("writer", "daemon") for name in machines}
    killed = Counter()
    for run in range(kills):
        time.sleep(chance.uniform(0.02, 0.25))
        victim = ("server", "") if run % 12 == 5 else chance.choice(list(running))
        process = running.get(victim, server.process)
        assert process.poll() is None, f"the {victim[0]} ended by itself"
        process.kill()
        process.wait()
        killed[victim[0]] += 1
        if victim in running:
            running[victim] = start(*victim, run)
        else:
            server.start()
    for process in running.values():
        process.kill()
        process.wait()
    journal.close()
    acknowledged = [json.loads(line) for line in Path(journal.name).read_text().splitlines()]
    check(list(machines.values()), acknowledged)
    return {"kills": dict(killed), "acknowledged": len(acknowledged), "lost": 0, "conflicts": 0}


def check(machines, acknowledged):
    for machine in machines * 2:
        result = machine.json("sync")
        assert (result["conflicts"], result["pending"], result["parked"]) == ([], 0, 0), result
    assert len({machine.json("verify")["digest"] for machine in machines}) == 1
    for machine in machines:
        with open_workspace(machine.path) as workspace:
            cards = workspace.list_cards(limit=0)["cards"]
            entries = [entry["text"] for entry in workspace.read_session(all=True, limit=0)["entries"]]
            files = [artifact["name"] for artifact in workspace.list_artifacts()["artifacts"]]
            hashes = {
                one["hash"]
                for name in files
                for one in workspace.list_revisions(name=name, limit=0)["revisions"]
            }
            for name in files:
                assert (machine.artifacts / name).read_text() == workspace.fetch_artifact(name=name)["body"]
        assert sorted(card["key"] for card in cards) == sorted(f"WEB-{n + 1}" for n in range(len(cards)))
        assert len(set(entries)) == len(entries)
        held = {card["title"] for card in cards} | set(entries)
        lost = [
            text
            for kind, text in acknowledged
            if (text not in held if kind else content_hash(text.encode()) not in hashes)
        ]
        assert lost == []


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        os.environ["GEARS_HOME"] = str(Path(folder, "checker"))
        print(json.dumps(kill_at_random(lab, chosen.kills, chosen.seed)))
