"""`gears demo`: two devices and a real server, as real processes in a scratch folder."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import orjson

from gears_local.cli.base import command, emit, options, say
from gears_schemas.errors import GearsError

_GEARS = (sys.executable, "-m", "gears_local")
_PLAN = "free--plan.md"
_STORY = "As a visitor, I want to sign in, so that my basket is kept"


class Stage:
    """Each actor has a folder and a per-user folder of its own, and nothing of the real ones."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.password = os.urandom(12).hex()
        self.port = "0"
        self.url = ""
        self._server: subprocess.Popen[bytes] | None = None

    def tell(self, text: str) -> None:
        if not options().json:
            say(text)

    def environment(self, actor: str) -> dict[str, str]:
        outside = {name: value for name, value in os.environ.items() if not name.startswith("GEARS_")}
        return outside | {"GEARS_HOME": str(self.folder / f"{actor}-home"), "GEARS_AGENT": actor}

    def start_server(self) -> None:
        self._server = subprocess.Popen(
            [*_GEARS, "serve", "--json", "--data", str(self.folder / "server"), "--port", self.port],
            env=self.environment("server") | {"GEARS_OWNER_PASSWORD": self.password},
            stdout=subprocess.PIPE,
        )
        assert self._server.stdout
        started = orjson.loads(self._server.stdout.readline() or b"{}")
        if "url" not in started:
            raise GearsError(
                "failed", f"The demo's server did not start. {started.get('error', {}).get('message', '')}"
            )
        self.url = started["url"]
        self.port = self.url.rpartition(":")[2]

    def stop_server(self) -> None:
        if self._server:
            self._server.terminate()
            self._server.communicate()
        self._server = None

    def run(self, actor: str, *args: str, stdin: str = "", expect: int = 0, quiet: bool = False) -> str:
        (self.folder / actor).mkdir(exist_ok=True)
        done = subprocess.run(
            [*_GEARS, *args],
            cwd=self.folder / actor,
            env=self.environment(actor),
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )
        if not quiet:
            self._show(actor, f"gears {shlex.join(args)}", done.stdout)
        if done.returncode != expect:
            raise GearsError("failed", f"`gears {shlex.join(args)}` exited {done.returncode}: {done.stdout}")
        return done.stdout

    def file(self, actor: str, name: str) -> Path:
        return self.folder / actor / ".gears" / "artifacts" / name

    def cat(self, actor: str, name: str) -> None:
        self._show(actor, f"cat .gears/artifacts/{name}", self.file(actor, name).read_text())

    def _show(self, actor: str, typed: str, output: str) -> None:
        self.tell("\n".join([f"{actor}$ {typed}", *(f"    {line}" for line in output.splitlines())]))


def play(stage: Stage) -> str:
    """Gives the digest that both devices end with."""
    stage.tell("1. A server starts, and two devices join it.\n")
    stage.start_server()
    for actor in ("laptop", "desktop"):
        stage.run(actor, "init", "--project", "shop", "--prefix", "SHOP")
        stage.run(actor, "login", stage.url, "--password-stdin", stdin=stage.password)
    stage.run(
        "laptop",
        "artifact",
        "save",
        _PLAN,
        stdin="# Plan\nShip on Friday.\n\nTests first.\n\nOwner: nobody.\n",
    )
    for actor in ("laptop", "desktop"):
        stage.run(actor, "sync")

    stage.tell("\n2. The server goes down. Both devices carry on, and both edit the plan.\n")
    stage.stop_server()
    stage.run(
        "laptop",
        "card",
        "create",
        "Sign-in page",
        "--story",
        _STORY,
        "--accept",
        "A wrong password is refused",
    )
    for actor, old, new in (("laptop", "Friday", "Monday"), ("desktop", "nobody", "the desktop agent")):
        plan = stage.file(actor, _PLAN)
        plan.write_text(plan.read_text().replace(old, new))
        stage.run(actor, "session", "new", "--kind", "decision", f"Changed the plan: {new}, not {old}")
    stage.run("laptop", "sync", expect=3)

    stage.tell("\n3. The server is back. Neither edit overwrites the other.\n")
    stage.start_server()
    for actor in ("laptop", "desktop", "laptop"):
        stage.run(actor, "sync")
    stage.cat("laptop", _PLAN)
    stage.cat("laptop", f"{_PLAN}.conflict")

    stage.tell("\n4. One device resolves the conflict, which ends it on both.\n")
    stage.run("laptop", "artifact", "resolve", _PLAN, "--merge")
    for actor in ("laptop", "desktop"):
        stage.run(actor, "sync")
    stage.cat("desktop", _PLAN)
    stage.run("desktop", "session", "list")
    stage.run("desktop", "status")
    digests = {
        orjson.loads(stage.run(actor, "verify", "--json", quiet=True))["digest"]
        for actor in ("laptop", "desktop")
    }
    if len(digests) != 1 or stage.file("desktop", f"{_PLAN}.conflict").exists():
        raise GearsError("failed", "The two devices did not end with the same record.")
    return str(digests.pop())


@command(example="gears demo")
def demo() -> None:
    """Play two devices against a real server in a scratch folder: offline work, a conflict, and its end."""
    with tempfile.TemporaryDirectory(prefix="gears-demo-") as folder:
        stage = Stage(Path(folder))
        try:
            digest = play(stage)
        finally:
            stage.stop_server()
    emit(
        {"ok": True, "digest": digest},
        f"\nBoth devices hold the same record (digest {digest}). Nothing was lost.",
    )
