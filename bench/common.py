"""What every benchmark needs: a scratch folder with its processes, timers, and cached fixtures."""

import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from math import ceil
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypedDict, TypeVar

ROOT = Path(__file__).resolve().parents[1]
TOOLS = ROOT / ".tools"
FIXTURES = TOOLS / "bench" / "fixtures"
PATH = f"{TOOLS / 'node' / 'bin'}{os.pathsep}{os.environ['PATH']}"

Command = Sequence[object]
Key = TypeVar("Key")
Figures = dict[str, Any]


class Plan(NamedTuple):
    """How much to measure. Anything less than everything is a trial."""

    scale: float = 1
    peers: bool = True

    def size(self, full: int) -> int:
        return max(2, round(full * self.scale))


class Timing(TypedDict):
    """In milliseconds. CPU time is that of this process and of the children that ended meanwhile."""

    wall: float
    cpu: float


def timed(action: Callable[[], object]) -> Timing:
    def cpu() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    cpu_before, start = cpu(), time.perf_counter()
    action()
    return Timing(wall=(time.perf_counter() - start) * 1000, cpu=(cpu() - cpu_before) * 1000)


def middle(timings: Iterable[Timing]) -> Timing:
    walls, cpus = zip(*((timing["wall"], timing["cpu"]) for timing in timings), strict=True)
    return Timing(wall=median(walls), cpu=median(cpus))


def in_turns(runs: int, actions: Mapping[Key, Callable[[], object]], warm: bool = True) -> dict[Key, Timing]:
    """Each action's median. They take turns, so a change in the machine's load meets all alike."""
    rounds = [{name: timed(action) for name, action in actions.items()} for _ in range(warm + runs)][warm:]
    return {name: middle(round[name] for round in rounds) for name in actions}


def small_syncs(
    runs: int, add_ten: Callable[[int], object], sync: Callable[[Path], object], a: Path, b: Path
) -> Figures:
    """Sending ten new records from `a`, receiving them on `b`, and a sync of nothing. `add_ten` takes a seed."""
    rounds = []
    for seed in range(1, runs + 1):
        add_ten(seed)
        rounds.append([timed(partial(sync, replica)) for replica in (a, b, b)])
    steps = zip(("send", "receive", "nothing"), zip(*rounds, strict=True), strict=True)
    return {step: middle(timings) for step, timings in steps}


def percentiles(samples: Iterable[float]) -> dict[str, float]:
    ordered = sorted(samples)
    return {f"p{rank}": ordered[ceil(len(ordered) * rank / 100) - 1] for rank in (50, 99)}


def wait_for(check: Callable[[], object], every: float = 0.02, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not check():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{check.__qualname__} was still false after {seconds} s")
        time.sleep(every)


def live_delays(write: Callable[[int], Callable[[], object]], writes: int, pause: float) -> list[float]:
    """Milliseconds from the start of each `write(n)` until the check that it returns is true."""
    delays = []
    for number in range(writes + 1):
        start = time.perf_counter()
        wait_for(write(number), every=0.0005)
        delays.append((time.perf_counter() - start) * 1000)
        time.sleep(pause)
    return delays[1:]  # the first one waits for the connection


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    """Of all its threads so far, to the nanosecond."""
    return time.clock_gettime(~process.pid << 3 | 2)  # Linux's id for a process's CPU clock


def peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def megabytes_in(folder: Path) -> float:
    return sum(file.stat().st_blocks for file in folder.rglob("*")) * 512 / 1e6


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Scratch(ExitStack):
    """A temporary folder, which is also the home folder of the programs that run in it. They end with it."""

    def __init__(self) -> None:
        super().__init__()
        self.path = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="gears-bench-")))
        self.env = {"HOME": str(self.folder("home")), "PATH": PATH, "USER": "bench", "LANG": "C.UTF-8"}
        self.last_output = ""

    def folder(self, name: str) -> Path:
        (self.path / name).mkdir(parents=True, exist_ok=True)
        return self.path / name

    def _options(self, options: dict[str, Any]) -> dict[str, Any]:
        return {"cwd": self.path} | options | {"env": self.env | options.get("env", {})}

    def attempt(self, command: Command, input: str = "", **options: Any) -> subprocess.CompletedProcess[str]:
        # No timeout: with one, Python polls for the exit, which adds milliseconds to every figure.
        words = [str(word) for word in command]
        return subprocess.run(words, input=input, capture_output=True, text=True, **self._options(options))

    def run(self, command: Command, input: str = "", **options: Any) -> str:
        done = self.attempt(command, input, **options)
        if done.returncode:
            raise RuntimeError(
                f"{done.args} exited {done.returncode}: {(done.stderr or done.stdout)[-2000:]}"
            )
        self.last_output = done.stdout
        return done.stdout

    def measure(self, command: Command, **options: Any) -> Figures:
        """Times and peak memory of one run. GNU time reads the peak, which a child of Python would inherit."""
        report = self.path / "peak"
        timing = timed(lambda: self.run(["/usr/bin/time", "-f", "%M", "-o", report, *command], **options))
        return {**timing, "peak_mb": int(report.read_text()) * 1024 / 1e6}

    def start(self, command: Command, port: int | None = None, **options: Any) -> subprocess.Popen[bytes]:
        """A process in the background, once it listens on `port`."""
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        process = subprocess.Popen([str(word) for word in command], **self._options(quiet | options))
        self.callback(stop, process)
        if port:
            wait_for(lambda: process.poll() is not None or is_listening(port))
            if process.poll() is not None:
                raise RuntimeError(f"{command[0]} exited {process.returncode} as it started")
        return process

    def copy_of(self, fixture: str, build: Callable[[Path], object], name: str) -> Path:
        """A folder that `build` fills once, and that later runs copy."""
        kept = FIXTURES / fixture
        if not kept.exists():
            say(f"  building {fixture}")
            FIXTURES.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=FIXTURES) as building:
                (folder := Path(building, "it")).mkdir()
                build(folder)
                folder.rename(kept)
        shutil.copytree(kept, self.path / name, symlinks=True)
        os.sync()  # or the first timed fsync pays for the copy
        return self.path / name


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(15)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class Relay:
    """Forwards a loopback port to another, and counts the bytes that pass both ways."""

    def __init__(self, scratch: Scratch, target: int) -> None:
        self._target, self._sizes = target, list[int]()
        self._listener = scratch.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def megabytes_of(self, action: Callable[[], object]) -> float:
        self._sizes.clear()
        action()
        return sum(self._sizes) / 1e6

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._target))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 20):
                self._sizes.append(len(data))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
