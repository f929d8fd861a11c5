"""What is registered, and what is running."""

import click

from gears_local.cli.base import emit
from gears_local.cli.hub.base import HubGroup, command, open_catalog
from gears_local.hub.backends.link import socket_path, tell_daemon
from gears_local.hub.catalog import Catalog
from gears_local.hub.manage import superpowers
from gears_local.hub.secrets import Literals
from gears_local.render.text import count
from gears_schemas.errors import GearsError, Json, explained


@command(example="gears hub status")
@click.option("--check", is_flag=True, help="Ask whether superpowers has a newer commit.")
def status(check: bool) -> None:
    """Show what is registered and in effect."""
    catalog = open_catalog()
    result = {
        "context": catalog.project.data.get("context", {}).get("name") or "global",
        **({"project_root": str(catalog.root)} if catalog.root else {}),
        "servers": _servers(catalog),
        "skills": len(catalog.skills),
        "skills_dirs": [str(folder) for folder, layer in catalog.skill_folders if layer != "built-in"],
        "disclosure": catalog.disclosure,
    }
    try:
        if vendored := superpowers.installed():
            result["superpowers"] = vendored
            vendored |= superpowers.check(vendored) if check else {}
    except (GearsError, OSError) as error:
        catalog.warnings.append(f"Superpowers could not be checked. {explained(error)}")
    emit(result | {"warnings": [*catalog.warnings, *catalog.loose_ends()]}, _render)


list_ = command("list", example="gears hub list", params=status.params[:1], help="The same as status.")(
    status.callback
)


def _servers(catalog: Catalog) -> list[Json]:
    running = tell_daemon({"do": "status"}) or {"backends": []}
    warm = {
        (each["id"], each["origin"]) for each in running["backends"] if each["cwd"] == str(catalog.folder)
    }
    return [
        {"id": server.id}
        | Literals(server.definition).masked
        | {
            "target": server.target,
            "layer": server.layer,
            "enabled": server.enabled,
            "approved": catalog.is_approved(server),
            "warm": (server.id, server.origin) in warm,
        }
        for server in catalog.servers.values()
    ]


def _render(result: Json) -> str:
    lines = [f"Context: {result['context']}", f"Project: {result.get('project_root', 'none')}"]
    lines.append("Servers:" if result["servers"] else "Servers: none")
    for server in result["servers"]:
        approval = "approved" if server["approved"] else "needs approval"
        state = "warm" if server["warm"] else "not running" if server["enabled"] else "disabled"
        lines.append(
            f"  {server['id']} [{server['type']}, {server['layer']}, {approval}, {state}] {server['target']}"
        )
    lines.append(f"Skills: {result['skills']} visible. Directories:")
    lines += (f"  {folder}" for folder in result["skills_dirs"])
    disclosure = result["disclosure"]
    lines.append(
        f"Disclosure: {disclosure['strategy']}, threshold {disclosure['activation_threshold']:g}, "
        f"core skills: {', '.join(disclosure['core_skills']) or 'none'}"
    )
    if vendored := result.get("superpowers"):
        news = {True: "; a newer commit is available", False: "; up to date", None: ""}
        commit, day = str(vendored.get("vendored_commit"))[:12], vendored.get("vendored_at")
        lines.append(f"Superpowers: {commit}, fetched {day}{news[vendored.get('update_available')]}")
    else:
        lines.append("Superpowers: not installed")
    return "\n".join([*lines, *(f"Warning: {warning}" for warning in result["warnings"])])


@click.group(cls=HubGroup, example="gears hub daemon status")
def daemon() -> None:
    """Show or stop the process that keeps servers warm."""


@daemon.command("status", example="gears hub daemon status")
def daemon_status() -> None:
    """Show the background process and its backends."""
    if not (found := tell_daemon({"do": "status"})):
        emit({"running": False, "backends": []}, "The background process is not running.")
        return
    backends = count(len(found["backends"]), "backend")
    lines = [f"Process {found['pid']}, idle {found['idle_seconds']:.0f} s, {backends}"]
    lines += (
        f"  {b['id']} [{b['type']}] in {b['cwd']}, idle {b['idle_seconds']:.0f} s" for b in found["backends"]
    )
    emit({"running": True, "socket": str(socket_path())} | found, "\n".join(lines))


@daemon.command("stop", example="gears hub daemon stop")
def daemon_stop() -> None:
    """End the background process and its backends."""
    found = tell_daemon({"do": "stop"})
    text = f"Stopped process {found['pid']}." if found else "The background process is not running."
    emit({"stopped": bool(found)} | (found or {}), text)
