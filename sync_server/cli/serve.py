"""`gears serve`."""

import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from gears_local.cli.base import command, emit
from gears_local.system.home import user_folder

DEFAULT_PORT = 7420

data_option: Callable[[Any], Any] = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default=lambda: user_folder() / "server",
    metavar="DIR",
    help="The server's data; by default `server` in the per-user folder.",
)


@command(example="gears serve --data ~/gears-data")
@data_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    show_default=True,
    help="0 takes any free port.",
)
@click.option("--public-url", metavar="URL", help="The address that a TLS proxy serves this server at.")
def serve(data: Path, host: str, port: int, public_url: str | None) -> None:
    """Run the server. Its first start makes the account `owner`, with GEARS_OWNER_PASSWORD or a new password."""
    from gears_local.sync.http import checked_url
    from sync_server.app import create_app
    from sync_server.auth.accounts import new_password
    from sync_server.listening import listen_on, serve_until_signalled
    from sync_server.server import Server

    listener, url = listen_on(host, port)
    with closing(Server(data, checked_url(public_url, insecure=True) if public_url else url)) as server:
        started, text = {"url": url, "data": str(server.data)}, f"Gears is serving {url} from {server.data}"
        if not server.accounts.names():
            chosen = os.environ.get("GEARS_OWNER_PASSWORD")
            server.accounts.add("owner", password := chosen or new_password())
            if not chosen:
                started["password"] = password
                text += f"\nThe account is `owner`. Its password, shown only now: {password}"
        app = create_app(server)
        emit(started, f"{text}\nOn each device: gears login {server.public_url}")
        serve_until_signalled(app, listener)
