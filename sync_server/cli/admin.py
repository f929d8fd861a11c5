"""`gears admin`: commands that run on a server's data, while it serves or not."""

import os
import shlex
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gears_local.cli.base import emit, group
from gears_local.cli.login import read_password
from gears_schemas.errors import GearsError, UsageError
from sync_server.cli.serve import data_option, database_option

if TYPE_CHECKING:
    from sync_server.server import Server

password_option = click.option(
    "--password-stdin", is_flag=True, help="Read it from stdin; otherwise one is made."
)


def _require_ownership(data: Path) -> None:
    """Files that another user made there, even root, would lock the server out."""
    from sync_server.server import REPLICAS

    for folder in (data / "tenants", data / REPLICAS):
        if folder.exists() and (uid := folder.stat().st_uid) != os.geteuid():
            try:
                owner = folder.owner()
            except KeyError:
                owner = f"#{uid}"
            raise GearsError(
                "io",
                f"{data} belongs to the user {owner}, so nothing was done. "
                f"Run this as that user: `sudo -u {shlex.quote(owner)} gears admin ...`.",
            )


def _require_sqlite_data(data: Path) -> None:
    from sync_server.server import ACCOUNTS_FILE, refuse_a_nodes_folder

    refuse_a_nodes_folder(data)
    if not (data / ACCOUNTS_FILE).exists():
        raise GearsError("not_found", f"{data} holds no server's data. Name its folder with --data.")


def existing_server(data: Path, database: str | None) -> "closing[Server]":
    from sync_server.server import Server

    _require_ownership(data)
    if not database:
        _require_sqlite_data(data)
    return closing(Server(data, database=database))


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


@admin.command("list-accounts", example="gears admin list-accounts --data ~/gears-data")
@data_option
@database_option
def list_accounts(data: Path, database: str | None) -> None:
    """List the accounts, with the ids by which the log and the files name them."""
    with existing_server(data, database) as server:
        names = server.accounts.names()
    accounts = [{"id": id, "name": name} for name, id in names.items()]
    emit({"accounts": accounts}, "\n".join(f"{id}  {name}" for name, id in names.items()) or "No accounts.")


@admin.command("add-account", example="gears admin add-account work --data ~/gears-data")
@click.argument("name")
@data_option
@database_option
@password_option
def add_account(name: str, data: Path, database: str | None, password_stdin: bool) -> None:
    """Add an account, which is a tenant with a record of its own."""
    with existing_server(data, database) as server:
        _with_password(
            name, password_stdin, f"Added {name}.", lambda password: server.accounts.add(name, password)
        )


@admin.command("set-password", example="gears admin set-password owner --data ~/gears-data")
@click.argument("name", default="owner")
@data_option
@database_option
@password_option
def set_password(name: str, data: Path, database: str | None, password_stdin: bool) -> None:
    """Set an account's password. Its devices stay logged in, and its browsers do not."""
    with existing_server(data, database) as server:
        _with_password(
            name, password_stdin, f"Changed {name}.", lambda new: server.accounts.set_password(name, new)
        )


@admin.command(example="gears admin backup ~/backups/gears-2027-01-31 --data ~/gears-data")
@click.argument("target", metavar="DIR", type=click.Path(path_type=Path))
@data_option
@database_option
def backup(target: Path, data: Path, database: str | None) -> None:
    """Copy every account's record into a new folder. The server may be running."""
    from sync_server.backup import back_up

    with existing_server(data, database) as server:
        result = back_up(server, target)
    emit(result, f"Backed up {', '.join(result['accounts'])} to {target}: {result['bytes']:,} bytes.")


@admin.command(example="gears admin restore ~/backups/gears-2027-01-31 --data ~/gears-data")
@click.argument("source", metavar="DIR", type=click.Path(path_type=Path))
@data_option
@database_option
def restore(source: Path, data: Path, database: str | None) -> None:
    """Put a backup in place. Devices then offer again whatever it lacks.

    Over live data, accounts and tokens stay. Into an empty folder, there are no tokens, and new passwords.
    """
    from sync_server import backup
    from sync_server.server import Server

    _require_ownership(data)
    backup.read_manifest(source)
    with closing(Server(data, database=database)) as server:
        result = backup.restore(server, source)
    then = (
        "Sync each device"
        if "replaced" in result
        else "Start the server, and `gears login URL` on each device,"
    )
    lines = [f"Restored {', '.join(result['accounts'])}. {then} to bring back what came later."]
    lines += [f"What it replaced is kept in {result['replaced']}."] if "replaced" in result else []
    lines += [
        f"The record of {name} could not be read, so no backup of it is there."
        for name in result.get("unreadable", ())
    ]
    lines += [f"The password of {name}, shown only now: {word}" for name, word in result["passwords"].items()]
    emit(result, "\n".join(lines))


@admin.command(example="gears admin migrate --data ~/gears-data --database postgresql:///gears")
@data_option
@database_option
def migrate(data: Path, database: str | None) -> None:
    """Move a stopped server's data from SQLite into an empty PostgreSQL database. Devices stay logged in."""
    from sync_server.server import ACCOUNTS_FILE, REPLICAS

    if not database:
        raise UsageError("Name the database to move into, with --database or GEARS_DATABASE.")
    _require_ownership(data)
    if not (data / REPLICAS).exists():
        _require_sqlite_data(data)
    elif not (data / ACCOUNTS_FILE).exists():
        raise GearsError(
            "not_found", f"The server of {data} is already on PostgreSQL. There is nothing to move."
        )

    from sync_server.postgres.moving import move_to_postgres

    result = move_to_postgres(data, database)
    emit(
        result,
        f"Moved {', '.join(result['accounts'])}: {result['ops']:,} ops. Start `gears serve` with the same --database.\n"
        f"The SQLite files are kept in {result['kept']}. No later redaction reaches them, so delete them soon.",
    )
