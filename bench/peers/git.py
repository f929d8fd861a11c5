"""git, over its own protocol and with no garbage collection. Records are lines of one file, its fastest form."""

import json
from collections.abc import Iterable
from pathlib import Path

from bench.common import Figures, Relay, Scratch, free_port, in_turns, megabytes_in, timed, write
from bench.workload import Record, append_line, check_same_files, records, write_files

CONFIG = "[user]\nname = bench\nemail = bench@localhost\n[gc]\nauto = 0\n[init]\ndefaultBranch = main\n"


class _Hub:
    """A server with the empty repositories `hub` and `counted`, and a work tree `a`."""

    def __init__(self, scratch: Scratch) -> None:
        self.scratch, self.port = scratch, free_port()
        self.a, self.b, self.url = scratch.folder("a"), scratch.path / "b", f"git://127.0.0.1:{self.port}/hub"
        write(scratch.folder("home") / ".gitconfig", CONFIG)
        for name in ("hub", "counted"):
            scratch.run(["git", "init", "--bare", scratch.folder("served") / name])
        scratch.run(["git", "init"], cwd=self.a)
        daemon = Path(scratch.run(["git", "--exec-path"]).strip(), "git-daemon")
        options = ("--listen=127.0.0.1", f"--port={self.port}", "--enable=receive-pack", "--export-all")
        scratch.start([daemon, *options, f"--base-path={scratch.folder('served')}"], self.port)

    def commit(self) -> None:
        self.scratch.run(["git", "add", "-A"], cwd=self.a)
        self.scratch.run(["git", "commit", "-qm", "Change"], cwd=self.a)

    def send(self) -> None:
        self.commit()
        self.scratch.run(["git", "push", "-q", self.url, "main"], cwd=self.a)

    def pull(self) -> None:
        self.scratch.run(["git", "pull", "-q", "--ff-only"], cwd=self.b)


def replication(count: int, runs: int) -> Figures:
    with Scratch() as scratch:
        hub = _Hub(scratch)

        def add(some: Iterable[Record]) -> None:
            with (hub.a / "records.jsonl").open("a") as lines:
                lines.writelines(json.dumps(record._asdict()) + "\n" for record in some)

        add(records(count))
        hub.commit()
        figures = {
            "push": scratch.measure(["git", "push", "-q", hub.url, "main"], cwd=hub.a),
            "clone": scratch.measure(["git", "clone", "-q", hub.url, hub.b]),
        }
        figures["clone"]["disk_mb"] = megabytes_in(hub.b)
        relay = Relay(scratch, hub.port)
        counted = f"git://127.0.0.1:{relay.port}/counted"
        for step, command in (("push", ["push", counted, "main"]), ("clone", ["clone", counted, "../c"])):
            figures[step]["wire_mb"] = relay.megabytes_of(
                lambda c=command: scratch.run(["git", *c], cwd=hub.a)
            )
        seeds = iter(range(1, runs + 1))
        steps = {
            "send": lambda: (add(records(10, next(seeds))), hub.send()),
            "receive": hub.pull,
            "nothing": hub.pull,
        }
        figures |= in_turns(runs, steps, warm=False)
        assert (hub.b / "records.jsonl").read_bytes().count(b"\n") == count + 10 * runs
        return figures


def files(count: int, runs: int) -> Figures:
    with Scratch() as scratch:
        hub = _Hub(scratch)
        page = write_files(hub.a, count)
        timings = {"first": timed(lambda: (hub.send(), scratch.run(["git", "clone", "-q", hub.url, hub.b])))}
        steps = {
            "changed": lambda: (append_line(hub.a / page), hub.send(), hub.pull()),
            "nothing": lambda: (scratch.run(["git", "add", "-A"], cwd=hub.b), hub.pull()),
        }
        timings |= in_turns(runs, steps)
        check_same_files(hub.a, hub.b)
        return timings
