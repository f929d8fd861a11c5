"""Diagnosing a set-up. Each check says what it found, and what to do if that is wrong."""

import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from gears_local import __version__
from gears_local.system.git import git
from gears_local.workspace.instructions import BEGIN
from gears_local.workspace.place import committed_folder, project_folder
from gears_local.workspace.workspace import Workspace, open_workspace
from gears_schemas.errors import GearsError, Json

OK, NOTE, FAIL = "ok", "note", "fail"
Check = tuple[str, str, str]  # name, verdict, and what was found


def diagnose(folder: Path, agent: str | None, clients: Callable[[Path], Iterator[Check]]) -> Json:
    checks = list(_machine())
    try:
        with open_workspace(folder, agent=agent) as workspace:
            checks += [*_workspace(workspace, project_folder(folder)), *clients(folder), *_sync(workspace)]
    except GearsError as error:
        checks.append(("workspace", FAIL, error.message))
    shown = [{"name": name, "status": verdict, "detail": detail} for name, verdict, detail in checks]
    return {"ok": all(verdict != FAIL for _, verdict, _ in checks), "checks": shown}


def _machine() -> Iterator[Check]:
    yield "gears", OK, f"{__version__} on Python {sys.version.split()[0]}"
    with closing(sqlite3.connect(":memory:")) as db:
        has_search = db.execute("SELECT sqlite_compileoption_used('ENABLE_FTS5')").fetchone()[0]
    if has_search and sqlite3.sqlite_version_info >= (3, 38):
        yield "sqlite", OK, sqlite3.sqlite_version
    else:
        yield (
            "sqlite",
            FAIL,
            f"Gears needs 3.38 or newer with FTS5, not {sqlite3.sqlite_version}. Use another Python.",
        )
    for program, use in (
        ("git", "`artifact resolve --merge` needs it"),
        ("gears", "agents cannot run it by name"),
    ):
        if not shutil.which(program):
            yield "path", NOTE, f"`{program}` is not on PATH, and {use}."


def _workspace(workspace: Workspace, top: Path) -> Iterator[Check]:
    caller, place = workspace.caller, workspace.place
    project = f", project {caller.project}" if caller.project else ""
    yield "workspace", OK, f"{caller.workspace}{project} at {place.root}, as the agent {caller.agent}"
    with workspace.replica.write():
        faults = [fault for (fault,) in workspace.replica.db.rows("PRAGMA quick_check(1)") if fault != "ok"]
    yield (
        ("replica", FAIL, "It is damaged. Run `gears verify --repair`.")
        if faults
        else ("replica", OK, "writable and sound")
    )
    if place.checkout and place.root == top and git(top, "check-ignore", ".gears/.gearbox") is None:
        yield "git", FAIL, "Git does not ignore .gears/. Run `gears init` again."
    instructions = committed_folder(top, place.checkout) / "AGENTS.md"
    if caller.project and not (instructions.is_file() and BEGIN in instructions.read_bytes()):
        yield "agents", NOTE, "AGENTS.md does not tell agents about Gears. Run `gears init` again."


def _sync(workspace: Workspace) -> Iterator[Check]:
    try:
        server = workspace.link.server(timeout=5)
        if server:
            server.json("GET", "/v1/projects")
            yield "server", OK, f"{server.url} answers, and takes this device's token"
        else:
            yield (
                "server",
                NOTE,
                "There is none, so this is the only copy. See `gears serve` and `gears login`.",
            )
    except GearsError as error:
        yield "server", FAIL, error.message
    status = workspace.run("get_status", {})
    state = status["sync"]
    if "server" in state and not state["daemon"]:
        yield (
            "daemon",
            NOTE,
            "None runs, so this device syncs only on `gears sync`. `gears run` keeps it in sync.",
        )
    if state["parked"]:
        yield "parked", FAIL, f"The server refused {state['parked']} ops. See `gears parked list`."
    for file in state["refusedFiles"]:
        yield "files", FAIL, file["reason"]
    if status["conflicts"]:
        yield "conflicts", NOTE, f"{', '.join(status['conflicts'])}. End each with `gears artifact resolve`."
    if skew := state.get("clockSkewSeconds"):
        yield "clock", NOTE, f"It is {abs(skew):,} s off the server's. Gears corrects for that; set it right."
    if unknown := state.get("unknownOps"):
        yield "version", NOTE, f"{unknown} ops come from a newer Gears. Upgrade to see them."
