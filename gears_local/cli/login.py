"""`gears login`, `logout` and `device`."""

import sys
from contextlib import closing
from pathlib import Path

import click

from gears_local.cli.base import command, emit, group, options, read_input
from gears_local.cli.init import asking_which_project, joined_text
from gears_local.cli.sync import sync_exit_code
from gears_local.render.text import one_line
from gears_local.system.files import decode
from gears_schemas import limits, times
from gears_schemas.errors import Json


def read_password(from_stdin: bool, confirm: bool = False) -> str:
    if from_stdin:
        return decode(read_input("-", limits.KB), "The password").rstrip("\r\n")
    if not sys.stdin.isatty():
        raise click.UsageError(
            "There is no terminal to ask for the password. Pipe it in with --password-stdin."
        )
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=confirm, err=True))


def ask_server(method: str, path: str, body: Json | None = None) -> Json:
    """One request to this workspace's server, or outside one to that of the latest login."""
    from gears_local.workspace.login import current_server

    with closing(current_server(Path())) as server:
        return server.json(method, path, body)


@command(example="gears login https://gears.example.com")
@click.argument("url")
@click.option("--user", help="The account on the server; by default this workspace's, or else owner.")
@click.option("--password-stdin", is_flag=True, help="Read the password from stdin.")
@click.option("--insecure", is_flag=True, help="Allow plain http to another machine.")
@click.option("--move", is_flag=True, help="Carry this workspace over from another server or account.")
def login(url: str, user: str | None, password_stdin: bool, insecure: bool, move: bool) -> int:
    """Log this device in. Inside a workspace, join the server with all that it holds."""
    from gears_local.sync.http import checked_url
    from gears_local.workspace.login import log_in

    checked_url(url, insecure)
    password = read_password(password_stdin)
    result = asking_which_project(
        lambda: log_in(Path(), url, user, password, options().agent, insecure, move)
    )
    then = "`gears run` keeps it in sync." if "sync" in result else "Next: `gears init` in a repository."
    emit(result, f"{joined_text(result)}\n{then}")
    return sync_exit_code(result["sync"]) if "sync" in result else 0


@command(example="gears logout")
def logout() -> None:
    """Revoke and drop this device's token. The agent and the replica stay."""
    from gears_local.workspace.login import log_out

    result = log_out(Path())
    emit(result, f"Logged out of {result['server']}. Everything here still works offline.")


@group(example="gears device list")
def device() -> None:
    """List, add and revoke the credentials of this account."""


@device.command("list", example="gears device list")
@click.option("--limit", type=click.IntRange(0), default=200, help="At most this many; 0 for all.")
def list_(limit: int) -> None:
    """List the devices, web logins and OAuth grants."""
    devices = ask_server("GET", "/v1/devices")["devices"]
    shown = devices[: limit or None]
    lines = [
        f"{one['id'][:8]}  {one['kind']:6}  as {one_line(one['agent'])}"
        + (f"  on {one_line(one['host'])}" if one.get("host") else "")
        + f"  seen {one['lastSeen'][:16]}Z"
        + (f"  until {one['expires'][:16]}Z" if "expires" in one else "")
        + "  (this device)" * one["current"]
        for one in shown
    ]
    omitted = len(devices) - len(shown)
    lines += [f"... and {omitted:,} more"] * bool(omitted)
    emit({"devices": shown, "total": len(devices), "omitted": omitted}, "\n".join(lines))


@device.command(example="gears device add --agent ci --expires 1d")
@click.option("--expires", metavar="DURATION", help="Such as 1d; by default it lasts until it is revoked.")
def add(expires: str | None) -> None:
    """Print a token for a container or CI job, to set as GEARS_TOKEN beside GEARS_URL."""
    if not options().agent:
        raise click.UsageError("Name the agent that the token acts as, with --agent LABEL.")
    lifetime = {"seconds": times.parse_duration(expires)} if expires else {}
    result = ask_server("POST", "/v1/devices", {"agent": options().agent} | lifetime)
    emit(result, result["token"])


@device.command(example="gears device revoke 3fa85f64")
@click.argument("id")
def revoke(id: str) -> None:
    """End a device, web login or OAuth grant at once."""
    result = ask_server("POST", "/v1/devices/revoke", {"id": id})
    emit(result, f"Revoked {result['revoked']}.")
