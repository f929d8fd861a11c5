"""A user at the real `gears hub` command, with a home folder of their own."""

import json
import os
import pty
import socket
import subprocess
import sys
import time
from pathlib import Path

from gears_schemas.yaml_text import dump_yaml

GEARS = str(Path(sys.executable).with_name("gears"))
PASSWORD = "correct horse battery"
HERE = Path(__file__).parent


class User:
    def __init__(self, home, cwd):
        self.home, self.cwd = home, cwd
        self.env = {"HOME": str(home)}
        self.folder = home / ".config" / "gearcore"
        self.socket = home / ".config" / "gears" / "hub" / "hub.sock"

    def start(self, *args, cwd=None, env=None, prefix=("hub",)):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = os.environ | self.env | (env or {})
        command = [GEARS, *prefix, *map(str, args)]
        return subprocess.Popen(command, cwd=cwd or self.cwd, env=environment, text=True, **pipes)

    def run(self, *args, code=0, stdin="", **settings):
        process = self.start(*args, **settings)
        out, err = process.communicate(stdin, timeout=120)
        assert process.returncode == code, out + err
        assert "unexpectedly" not in out + err and "Traceback" not in err, out + err
        return subprocess.CompletedProcess(args, code, out, err)

    def gears(self, *args, **settings):
        """A command outside the hub."""
        return self.run(*args, prefix=(), **settings)

    def type(self, script, reply=""):
        """Shell lines at a terminal, with the reply to a question already typed."""
        ours, theirs = pty.openpty()
        with open(ours, "wb", 0) as keyboard, open(theirs) as terminal:
            keyboard.write(f"{reply}\n".encode())
            settings = {"cwd": self.cwd, "env": os.environ | self.env, "text": True, "timeout": 300}
            return subprocess.run(["bash", "-ec", script], stdin=terminal, capture_output=True, **settings)

    def out(self, *args, **settings):
        return self.run(*args, **settings).stdout

    def refused(self, *args, code=1, **settings):
        done = self.run(*args, code=code, **settings)
        assert done.stdout == ""
        return done.stderr

    def json(self, *args, **settings):
        return json.loads(self.out("--json", *args, **settings))

    def skills(self, **settings):
        return {row["name"]: row for row in self.json("list-skills", **settings)["skills"]}

    def statuses(self, *args, **settings):
        return {(i["kind"], i["name"]): i["status"] for i in self.json(*args, **settings)["items"]}

    def configure(self, *servers, project=None, **more):
        folder = project / ".gearcore" if project else self.folder
        write(
            folder / "config.yaml", dump_yaml({"version": 2, "registry": {"mcp_servers": [*servers]}} | more)
        )


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def make_skill(folder, description="Does a thing.", body="Follow these steps.", binds=None, **manifest):
    write(folder / "SKILL.md", f"---\nname: {folder.name}\ndescription: {description}\n---\n\n{body}\n")
    if binds:
        manifest["mcp_servers"] = [{"server_id": server, "tools": tools} for server, tools in binds.items()]
    if manifest:
        write(folder / "manifest.json", json.dumps(manifest))
    return folder


class Probe:
    """An entry for `probe_server.py`, and what that server has received."""

    def __init__(self, log):
        self.log = log
        self.entry = {
            "id": "probe",
            "command": sys.executable,
            "args": [str(HERE / "probe_server.py"), str(log)],
        }

    def received(self, method):
        lines = self.log.read_text().split("\n")[:-1] if self.log.exists() else []
        return [message for message in map(json.loads, lines) if message.get("method") == method]


def tree(*folders):
    """Every file's bytes, link's target and directory under these folders."""
    paths = (Path(top, name) for f in folders for top, dirs, files in os.walk(f) for name in dirs + files)
    return {p: os.readlink(p) if p.is_symlink() else p.is_file() and p.read_bytes() for p in paths}


def commit(folder):
    for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "change", "--allow-empty"]):
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=folder, text=True).strip()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited a minute in vain"
        time.sleep(0.05)
    return found


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
