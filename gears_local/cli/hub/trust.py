"""Sending a definition to other devices, and allowing one that came from elsewhere."""

import json
import sys

import click

from gears_local.cli.base import emit, options, say
from gears_local.cli.hub.base import command, open_catalog
from gears_local.hub import secrets
from gears_local.hub.backends.link import close_backend
from gears_local.hub.catalog import Catalog
from gears_local.hub.places import checked_name
from gears_local.hub.servers import Server, set_approval
from gears_schemas.errors import GearsError, Json, UsageError


@command(example="gears hub share review\ngears hub share db --kind mcp --remove")
@click.argument("name")
@click.option(
    "--kind", type=click.Choice(["mcp", "skill"], case_sensitive=False), help="Needed if both have this name."
)
@click.option("--remove", is_flag=True, help="Withdraw it from every device.")
def share(name: str, kind: str | None, remove: bool) -> None:
    """Send a server or a skill to your other devices."""
    from gears_local.hub.manage import share as sharing
    from gears_local.workspace import open_workspace

    checked_name(name)
    catalog = open_catalog(with_shared=remove)
    with open_workspace(catalog.standing_in, agent=options().agent) as workspace:
        result = (sharing.withdraw if remove else sharing.share)(catalog, workspace, name, kind)
    files = f" ({', '.join(result['files'])})" if "files" in result else ""
    done = f"{'Withdrew' if remove else 'Shared'} {result['kind']} {result['name']}{files}"
    emit(result, f"{done}. Other devices follow after `gears sync`.")


@command(example="gears hub approve\ngears hub approve db")
@click.argument("server_id", metavar="[ID]", required=False)
@click.option("--yes", is_flag=True, help="Approve without being asked.")
@click.option("--revoke", is_flag=True, help="Withdraw the approval.")
def approve(server_id: str | None, yes: bool, revoke: bool) -> None:
    """Allow a project's or a shared server to run here.

    With no id, list the servers that are waiting.
    """
    catalog = open_catalog()
    if server_id is None:
        if yes or revoke:
            raise UsageError("--yes and --revoke are for one server. Give its id.")
        _list_waiting(catalog)
        return
    server = catalog.server(server_id)
    review = _review(server)
    if server.layer == "global" and revoke:
        raise GearsError(
            "global_server",
            f"Server {server.id} is in your own config, so it is always approved. Disable or remove it.",
        )
    if revoke:
        set_approval(server, False)
        close_backend(server)
        emit(review | {"approved": False}, f"Server {server.id} is no longer approved on this device.")
    elif catalog.is_approved(server):
        emit(review | {"approved": True}, f"{_render(review)}\nIt is already approved.")
    elif yes:
        set_approval(server, True)
        emit(review | {"approved": True}, f"{_render(review)}\nApproved on this device.")
    else:
        if not sys.stdin.isatty():
            say(_render(review), err=True)
            raise GearsError("not_confirmed", "There is no terminal to ask on. To approve this, add --yes.")
        # Unmasked for the person who decides, or a command could pass for a secret: `sh -c 'key=1;./run'`.
        say(_render(review | {"definition": server.definition, "masked": []}), err=True)
        if not click.confirm("Allow it to run on this device?", err=True):
            raise GearsError("not_confirmed", f"Server {server.id} was not approved.")
        set_approval(server, True)
        emit(review | {"approved": True}, "Approved on this device.")


def _list_waiting(catalog: Catalog) -> None:
    waiting = [
        server for server in catalog.servers.values() if server.enabled and not catalog.is_approved(server)
    ]
    lines = [
        f"{s.id} [{s.layer}] {s.target}\n  To review it: {catalog.command('approve', s.id)}" for s in waiting
    ]
    emit({"waiting": list(map(_review, waiting))}, "\n".join(lines) or "No server is waiting for approval.")


def _review(server: Server) -> Json:
    literals = secrets.Literals(server.definition)
    return {
        "id": server.id,
        "layer": server.layer,
        "origin": server.origin,
        "definition": literals.masked,
        "masked": literals.places,
        "variables": secrets.variables(server.definition),
    }


def _render(review: Json) -> str:
    lines = [f"Server {review['id']}, from the {review['layer']} layer ({review['origin']}):"]
    # As JSON in ASCII, no value can pose as another line or hide behind a look-alike letter.
    lines += (f"  {field}: {json.dumps(value)}" for field, value in review["definition"].items())
    lines.append(f"It reads these of your variables: {', '.join(review['variables']) or 'none'}")
    if review["masked"]:
        lines.append(
            f"Masked as secrets, and shown only when it asks on a terminal: {json.dumps(review['masked'])}"
        )
    return "\n".join(lines)
