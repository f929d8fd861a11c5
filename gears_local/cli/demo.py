"""`gears demo`: two devices and a real server, as real processes in a scratch folder."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import orjson

from gears_local.cli.base import command, emit, options, say
from gears_schemas.errors import GearsError

_GEARS = (sys.executable, "-m", "gears_local")
_PLAN = "free--plan.md"
_STORY = "As a visitor, I want to sign in, so that my basket is kept"


def _address(process: "subprocess.Popen[bytes]", what: str) -> str:
    assert process.stdout
    started = orjson.loads(process.stdout.readline() or b"{}")
    if "url" not in started:
        raise GearsError(
            "failed", f"The demo's {what} did not start. {started.get('error', {}).get('message', '')}"
        )
    return str(started["url"])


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
            [
                *_GEARS,
                "serve",
                "--json",
                "--data",
                str(self.folder / "server"),
                "--port",
                self.port,
                "--log-level",
                "warning",
            ],
            env=self.environment("server") | {"GEARS_OWNER_PASSWORD": self.password},
            stdout=subprocess.PIPE,
        )
        self.url = _address(self._server, "server")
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

    @contextlib.contextmanager
    def running(self, actor: str, *args: str) -> Iterator["subprocess.Popen[bytes]"]:
        output = subprocess.PIPE if "--json" in args else subprocess.DEVNULL
        with subprocess.Popen(
            [*_GEARS, *args],
            cwd=self.folder / actor,
            env=self.environment(actor),
            stdin=subprocess.DEVNULL,
            stdout=output,
        ) as process:
            try:
                yield process
            finally:
                process.terminate()
                process.wait()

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


def show_in_browser(stage: Stage) -> None:
    """Serve a month's record from the laptop's copy, with both devices joined, until a signal."""
    from gears_local.cli import demo_record

    laptop, desktop, plan = demo_record.CLAUDE, demo_record.CODEX, demo_record.RELEASE_PLAN
    stage.tell("Setting up a server and two devices, with a month of work on them...")
    stage.start_server()
    for actor in (laptop, desktop):
        stage.run(actor, "init", "--project", "shop", "--prefix", "SHOP", quiet=True)
    clashing = demo_record.furnish(stage.folder / laptop)
    for actor in (laptop, desktop):
        stage.run(actor, "login", stage.url, "--password-stdin", stdin=stage.password, quiet=True)
    for actor, old, new, priority in (
        (laptop, "Friday", "Monday", "1"),
        (desktop, "a day", "two hours", "3"),
    ):
        stage.file(actor, plan).write_text(stage.file(actor, plan).read_text().replace(old, new))
        stage.run(actor, "card", "update", clashing, "--priority", priority, quiet=True)
    for actor in (desktop, laptop):
        stage.run(actor, "sync", quiet=True)
    opens = "--open" if sys.stdout.isatty() and not options().json else "--no-open"
    with (
        stage.running(laptop, "run", "--no-mcp", "--remind", "0"),
        stage.running(laptop, "web", "--json", opens) as web,
    ):
        url = _address(web, "web view")
        home, folder = stage.environment(laptop)["GEARS_HOME"], str(stage.folder / laptop)
        emit(
            {"url": url, "server": stage.url, "password": stage.password},
            f"\nThe web view is at {url}\nThe server's own is at {stage.url} (password {stage.password}).\n\n"
            f"To see it change, ask a question from another terminal:\n    GEARS_HOME={shlex.quote(home)} "
            f"gears -C {shlex.quote(folder)} desk send ask 'Ship it?' --to user\n\n"
            "Ctrl-C ends the demo and removes all of it.",
        )
        web.wait()


@command(example="gears demo\ngears demo --web")
@click.option("--web", is_flag=True, help="Open the web view on a sample record instead, until Ctrl-C.")
def demo(web: bool) -> None:
    """Play two devices against a real server in a scratch folder: offline work, a conflict, and its end."""
    with tempfile.TemporaryDirectory(prefix="gears-demo-") as folder:
        stage = Stage(Path(folder))
        try:
            if web:
                signal.signal(signal.SIGTERM, signal.default_int_handler)
                with contextlib.suppress(KeyboardInterrupt):
                    show_in_browser(stage)
                return
            digest = play(stage)
        finally:
            stage.stop_server()
    emit(
        {"ok": True, "digest": digest},
        f"\nBoth devices hold the same record (digest {digest}). Nothing was lost.",
    )
