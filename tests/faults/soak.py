"""Eight devices write steadily through faults. They must converge, with flat memory, handles and WAL.

Run it with `scripts/soak`. It reads /proc, so it needs Linux.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gears_local import open_workspace
from tests.support.lab import Lab, eventually

DEVICES = 8
FAULTS = ("kill the server", "kill a daemon", "stall the server", "stall a daemon")

WRITER = """
import random, sys, time
from gears_local import open_workspace
name, rate, seconds = sys.argv[1], float(sys.argv[2]), int(sys.argv[3])
chance, start, entries = random.Random(name), time.monotonic(), 0
with open_workspace() as workspace:
    def new_card():
        return workspace.run("create_card", dict(title=name, type="chore", story="why", accept=["done"]))["id"]
    card = new_card()
    for n in range(int(rate * seconds)):
        time.sleep(max(0, start + n // rate - time.monotonic()))  # each second's writes come together
        text, dice = f"{name} {n} {chance.randbytes(20).hex()}", chance.random()
        if dice < 0.01:
            card = new_card()
        elif dice < 0.05:
            workspace.update_card(key=card, description=text)
        elif dice < 0.052:
            workspace.save_artifact(name=f"free--{name}.md", body=text, force=True)
        else:
            entries += bool(workspace.add_session_entry(kind="done", text=text))
print(entries, time.monotonic() - start)
"""


def usage(process, databases):
    """Megabytes of memory, open handles, and megabytes of WAL."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    memory = int(status.partition("VmRSS:")[2].split()[0]) / 1024
    wal = max((path.stat().st_size for path in databases.rglob("*-wal")), default=0) / 2**20
    return memory, len(os.listdir(f"/proc/{process.pid}/fd")), wal


def soak(lab, seconds, rate, fault_every=20):
    chance, server = random.Random(0), lab.server()
    machines = [lab.device(f"d{n}", server.url) for n in range(DEVICES)]

    def daemon(machine):
        return machine.start("run", "--no-mcp", "--poll", 5, "--remind", 0, stderr=subprocess.DEVNULL)

    daemons = [daemon(machine) for machine in machines]
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", WRITER, machine.name, str(rate / DEVICES), str(seconds)],
            cwd=machine.path,
            env=machine.env,
            stdout=subprocess.PIPE,
        )
        for machine in machines
    ]
    lab.processes += writers
    samples, faults, start = [], 0, time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds - fault_every:
        time.sleep(fault_every)
        # The first daemon is never killed, nor is the server after the first third, so that a leak would show.
        samples.append((*usage(daemons[0], machines[0].path), *usage(server.process, server.data)))
        fault, victim = FAULTS[faults % len(FAULTS)], chance.randrange(1, DEVICES)
        process = server.process if "server" in fault else daemons[victim]
        faults += 1
        if "stall" in fault or (process is server.process and elapsed > seconds / 3):
            process.send_signal(signal.SIGSTOP)
            time.sleep(fault_every / 10)
            process.send_signal(signal.SIGCONT)
            continue
        process.kill()
        process.wait()
        if process is server.process:
            server.start()
        else:
            daemons[victim] = daemon(machines[victim])
    reports = [writer.communicate()[0].split() for writer in writers]
    assert [writer.returncode for writer in writers] == [0] * DEVICES
    written = sum(int(entries) for entries, _ in reports)

    def converged():
        states = set()
        for machine in machines:
            with open_workspace(machine.path) as workspace:
                held = workspace.read_session(all=True, limit=1)["total"]
                states.add((workspace.replica.cursor(), workspace.replica.log.pending_count(), held))
        time.sleep(0.5)
        return len(states) == 1 and states.pop()[1:] == (0, written)

    eventually(converged, 600)
    checks = [machine.json("verify") for machine in (machines[0], machines[-1])]
    assert checks[0]["digest"] == checks[1]["digest"] and not list(machines[0].artifacts.glob("*.conflict"))
    names = [f"{who} {what}" for who in ("daemon", "server") for what in ("MB", "handles", "WAL MB")]
    third = max(1, len(samples) // 3)
    middle, last = (
        [round(max(column)) for column in zip(*part, strict=True)]
        for part in (samples[third:-third] or samples, samples[-third:])
    )
    return {
        "ops": checks[0]["ops"],
        "writes a second": round(rate * seconds / max(float(took) for _, took in reports)),
        "faults": faults,
        "peaks in the middle and last thirds": dict(zip(names, zip(middle, last, strict=True), strict=True)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=int, default=500, help="writes a second, over all devices")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        os.environ["GEARS_HOME"] = str(Path(folder, "checker"))
        print(json.dumps(result := soak(lab, int(chosen.minutes * 60), chosen.rate), indent=2))
    grown = [
        name
        for name, (middle, last) in result["peaks in the middle and last thirds"].items()
        if last > middle * 1.25 + 8
    ]
    sys.exit(f"Not flat: {', '.join(grown)}" if grown else 0)
