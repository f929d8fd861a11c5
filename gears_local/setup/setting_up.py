"""Setting clients up in a project, and taking them out again."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from gears_local.setup import clients, hook_entries, service
from gears_local.setup.changes import Changes
from gears_local.setup.clients import CLIENTS
from gears_local.system.git import Checkout
from gears_local.workspace import identity, open_workspace
from gears_local.workspace.diagnosis import NOTE, OK, Check
from gears_local.workspace.place import BINDING_FILE
from gears_schemas.errors import GearsError, Json

SERVICE = "service"
TARGETS = (*CLIENTS, SERVICE)


def set_up(start: Path, targets: Sequence[str], auto_log: bool | None = None, dry_run: bool = False) -> Json:
    """With no targets, the clients that are installed. `auto_log` of None keeps an earlier choice."""
    open_workspace(start).close()
    targets = targets or [name for name, client in CLIENTS.items() if client.is_installed]
    if not targets:
        raise GearsError("not_found", f"No coding client was found here. Name one: {', '.join(CLIENTS)}.")
    changes, program = Changes(_top_of(start)), _program()
    chosen = [client for name, client in CLIENTS.items() if name in targets]
    notes = []
    for client in chosen:
        if not clients.add_server(changes, client, program, auto_log):
            notes.append(f"{client.title} has a server named `gears` of your own, which was left as it is.")
        hook_entries.add_hooks(changes, client.name, program)
    if "gemini" in targets:
        clients.add_context_file(changes)
    if "kimi" in targets:
        changes.found["kimi"] = str(changes.folder)
    if chosen and program != "gears":
        notes.append(f"`gears` is not on PATH, so the files name {program}. Agents' shells need it on PATH.")
    if SERVICE in targets:
        notes.append(f"Start the service with: {service.add_service(changes, auto_log)}")
    changed = changes.finish(dry_run)
    for client in () if dry_run else chosen:  # so that it can be written to before its first session
        label = identity.adopt_client(client.name)
        with open_workspace(start, agent=label) as workspace, workspace.transaction() as ctx:
            ctx.introduce_agent()
    connected = [{"client": c.name, "agent": identity.client_label(c.name), "next": c.trust} for c in chosen]
    return {"clients": connected, "changes": changed, "notes": notes, "dryRun": dry_run}


def take_out(start: Path, targets: Sequence[str], dry_run: bool = False) -> Json:
    changes, notes = Changes(_top_of(start)), []
    chosen = [client for name, client in CLIENTS.items() if name in targets]
    if "gemini" in targets:
        clients.remove_context_file(changes)
    if "kimi" in targets:
        changes.found.pop("kimi", None)
    for client in chosen:
        if client.name == "kimi" and (others := changes.others_noting("kimi")):
            notes.append(f"Kimi Code's hooks stay in its own config, since {others[0]} uses them too.")
        else:
            hook_entries.remove_hooks(changes, client.name)
    for client in chosen:
        if other := _also_using_entry(changes, client.name):
            notes.append(f"The server stays in .mcp.json, since {CLIENTS[other].title} uses it too.")
        else:
            clients.remove_server(changes, client)
    if SERVICE in targets and (stop := service.remove_service(changes)):
        notes.append(f"If the service is running, stop it with: {stop}")
    return {"clients": [], "changes": changes.finish(dry_run), "notes": notes, "dryRun": dry_run}


def check_clients(start: Path) -> Iterator[Check]:
    """For `doctor`: which of the installed clients find Gears in this folder's files."""
    changes, installed = (
        Changes(_top_of(start)),
        [client for client in CLIENTS.values() if client.is_installed],
    )
    try:
        missing = [client.title for client in installed if not clients.has_server(changes, client)]
    except GearsError as error:
        yield "clients", NOTE, error.message
        return
    if missing:
        yield "clients", NOTE, f"Not set up in this folder: {', '.join(missing)}. Run `gears setup`."
    elif installed:
        yield "clients", OK, ", ".join(client.title for client in installed)


def _also_using_entry(changes: Changes, client: str) -> str | None:
    """Claude Code and Kimi Code read one file."""
    if client == "claude" and changes.found.get("kimi"):
        return "kimi"
    return "claude" if client == "kimi" and hook_entries.has_hooks(changes, "claude") else None


def _top_of(start: Path) -> Path:
    """Where clients are started: the project or root that holds this folder, or this git worktree."""
    start = start.resolve()
    checkout = Checkout.around(start)
    worktree = checkout.top if checkout and checkout.top != checkout.main else None
    for folder in (start, *start.parents):
        if folder == worktree or (folder / BINDING_FILE).exists() or (folder / ".gears/.gearbox").exists():
            return folder
    return start


def _program() -> str:
    """The bare name works for everyone who shares the files, so it is used wherever it works here."""
    beside_python = os.path.join(os.path.dirname(sys.executable), "gears")
    own = os.path.abspath(sys.argv[0]) if os.path.basename(sys.argv[0]) == "gears" else beside_python
    return "gears" if shutil.which("gears") or not os.path.exists(own) else own
