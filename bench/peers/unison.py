"""Unison, through its socket server. It keeps no history."""

from pathlib import Path

from bench.common import Figures, Scratch, free_port, in_turns, timed, wait_for
from bench.peers import PEERS
from bench.workload import append_line, check_same_files, write_files

UNISON = PEERS / "debian" / "usr" / "bin" / "unison-2.52"


def files(count: int, runs: int) -> Figures:
    with Scratch() as scratch:
        a, b, hub, port = *map(scratch.folder, ("a", "b", "hub")), free_port()
        log = scratch.path / "server.log"
        scratch.start(
            [UNISON, "-socket", port, "-listen", "127.0.0.1"], stderr=scratch.enter_context(log.open("w"))
        )
        wait_for(lambda: "started" in log.read_text())

        def sync(*folders: Path) -> None:
            for folder in folders:
                scratch.run(
                    [UNISON, folder, f"socket://127.0.0.1:{port}/{hub}", "-batch", "-silent", "-log=false"]
                )

        page = write_files(a, count)
        timings = {"first": timed(lambda: sync(a, b))}
        timings |= in_turns(
            runs, {"changed": lambda: (append_line(a / page), sync(a, b)), "nothing": lambda: sync(b)}
        )
        check_same_files(a, b)
        return timings
