"""Real `gears` processes: a server on loopback, and machines that each have a home folder of their own."""

import json
import os
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from bench.common import stop

GEARS = str(Path(sys.executable).with_name("gears"))
NOT_PASSED_ON = ("GEARS_HOME", "GEARS_URL", "GEARS_TOKEN", "XDG_")
PASSWORD = "correct horse battery"


def eventually(check, seconds=60):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value


def end(process):
    stop(process)
    for pipe in (process.stdout, process.stderr):
        if pipe:
            pipe.close()


class Machine:
    def __init__(self, lab, name):
        self.lab, self.name = lab, name
        self.home, self.path = lab.folder / name / "home", lab.folder / name / "web"
        self.home.mkdir(parents=True)
        self.path.mkdir()
        self.artifacts = self.path / ".gears" / "artifacts"
        outside = {name: value for name, value in os.environ.items() if not name.startswith(NOT_PASSED_ON)}
        self.env = outside | {"HOME": str(self.home)}

    def run(self, *args, input=b"", code=0, cwd=None, env=None):
        """A finished `gears` command, whose exit code was `code` (None for any)."""
        done = subprocess.run(
            [GEARS, *map(str, args)],
            input=input.encode() if isinstance(input, str) else input,
            capture_output=True,
            cwd=cwd or self.path,
            env=self.env | (env or {}),
            check=False,
        )
        assert code in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
        assert b"Traceback" not in done.stderr
        return done

    def json(self, *args, **options):
        return json.loads(self.run("--json", *args, **options).stdout)

    def start(self, *args, env=None, **options):
        """A `gears` process in the background."""
        options = {"stdin": subprocess.DEVNULL, "cwd": self.path} | options
        process = subprocess.Popen([GEARS, *map(str, args)], env=self.env | (env or {}), **options)
        self.lab.processes.append(process)
        return process

    def git(self, *args, cwd=None):
        command = ["git", *map(str, args)]
        return subprocess.run(
            command, cwd=cwd or self.path, env=self.env, check=True, capture_output=True
        ).stdout

    def login(self, url, *more, **options):
        return self.json("login", url, "--password-stdin", *more, input=PASSWORD, **options)

    def texts(self):
        return [entry["text"] for entry in self.json("session", "list", "--all", "--limit", 0)["entries"]]


class ServerProcess:
    """It keeps its port and data over `stop` and `start`."""

    def __init__(self, lab, name, args):
        self.machine, self.args, self.port = Machine(lab, name), args, 0
        self.data = self.machine.path / "data"
        self.start()

    def start(self):
        args = ("serve", "--json", "--data", self.data, "--port", self.port, *self.args)
        self.process = self.machine.start(
            *args, env={"GEARS_OWNER_PASSWORD": PASSWORD}, stdout=subprocess.PIPE
        )
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.port = int(self.url.rpartition(":")[2])
        urllib.request.urlopen(f"{self.url}/healthz", timeout=60).close()

    def stop(self):
        end(self.process)


class Lab:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            end(process)

    def server(self, *args, name="server"):
        return ServerProcess(self, name, args)

    def machine(self, name):
        return Machine(self, name)

    def device(self, name, url=None):
        """A machine with the project `web`, whose agent has its name. It is logged in if there is a URL."""
        machine = Machine(self, name)
        machine.run("init", "--project", "web", "--prefix", "WEB", "--agent", name)
        if url:
            machine.login(url)
        return machine
