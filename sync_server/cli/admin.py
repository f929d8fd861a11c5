"""`gears admin`: commands that run on a server's data, while it serves or not."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gears_local.cli.base import emit, group
from gears_local.cli.login import read_password
from gears_schemas.errors import GearsError
from sync_server.cli.serve import data_option

if TYPE_CHECKING:
    from sync_server.server import Server

password_option = click.option(
    "--password-stdin", is_flag=True, help="Read it from stdin; otherwise one is made."
)


def existing_server(data: Path) -> "closing[Server]":
    from sync_server.server import ACCOUNTS_FILE, Server

    if not (data / ACCOUNTS_FILE).exists():
        raise GearsError("not_found", f"{data} holds no server's data. Name its folder with --data.")
    return closing(Server(data))


def _with_password(name: str, from_stdin: bool, done: str, apply: Callable[[str], object]) -> None:
    from sync_server.auth.accounts import new_password

    password = read_password(True) if from_stdin else new_password()
    apply(password)
    shown = {} if from_stdin else {"password": password}
    emit(
        {"account": name} | shown, done + ("" if from_stdin else f" Its password, shown only now: {password}")
    )


@group(example="gears admin add-account work --data ~/gears-data")
def admin() -> None:
    """Look after a server's accounts and data."""


@admin.command("add-account", example="gears admin add-account work --data ~/gears-data")
@click.argument("name")
@data_option
@password_option
def add_account(name: str, data: Path, password_stdin: bool) -> None:
    """Add an account, which is a tenant with a record of its own."""
    with existing_server(data) as server:
        _with_password(
            name, password_stdin, f"Added {name}.", lambda password: server.accounts.add(name, password)
        )


@admin.command("set-password", example="gears admin set-password owner --data ~/gears-data")
@click.argument("name", default="owner")
@data_option
@password_option
def set_password(name: str, data: Path, password_stdin: bool) -> None:
    """Set an account's password. Its devices stay logged in, and its browsers do not."""
    with existing_server(data) as server:
        _with_password(
            name, password_stdin, f"Changed {name}.", lambda new: server.accounts.set_password(name, new)
        )


@admin.command(example="gears admin backup ~/backups/gears-2027-01-31 --data ~/gears-data")
@click.argument("target", metavar="DIR", type=click.Path(path_type=Path))
@data_option
def backup(target: Path, data: Path) -> None:
    """Copy every account's record into a new folder. The server may be running."""
    from sync_server.backup import back_up

    with existing_server(data) as server:
        result = back_up(server, target)
    emit(result, f"Backed up {', '.join(result['accounts'])} to {target}.")


@admin.command(example="gears admin restore ~/backups/gears-2027-01-31 --data ~/gears-data")
@click.argument("source", metavar="DIR", type=click.Path(path_type=Path))
@data_option
def restore(source: Path, data: Path) -> None:
    """Put a backup in place. Devices then offer again whatever it lacks.

    Over live data, accounts and tokens stay. Into an empty folder, there are no tokens, and new passwords.
    """
    from sync_server import backup
    from sync_server.server import Server

    backup.read_manifest(source)
    with closing(Server(data)) as server:
        result = backup.restore(server, source)
    lines = [f"Restored {', '.join(result['accounts'])}. Sync each device to bring back what came later."]
    lines += [f"What it replaced is kept in {result['replaced']}."] if "replaced" in result else []
    lines += [f"The password of {name}, shown only now: {word}" for name, word in result["passwords"].items()]
    emit(result, "\n".join(lines))
