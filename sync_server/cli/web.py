"""`gears web`."""

import os
import sys
from urllib.parse import urlencode

import click

from gears_local.cli.base import command, emit, options
from gears_schemas.errors import GearsError

USUAL_PORT = 7421
_LOOPBACK = "127.0.0.1"


def _has_desktop() -> bool:
    """Without one, a text browser would take over the terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


@command(example="gears web\ngears web --port 8000 --no-open")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"By default {USUAL_PORT}, or any free port if that is taken.",
)
@click.option(
    "--open/--no-open", "opens", default=None, help="Open a browser. By default it does so on a terminal."
)
def web(port: int | None, opens: bool | None) -> None:
    """Show this device's copy of the record in a browser. It needs no server and no network."""
    from gears_local.workspace import open_workspace
    from sync_server.listening import listen_on, serve_until_signalled
    from sync_server.web.local import LocalDoor, create_local_app

    with open_workspace(".", agent="user") as workspace:
        try:
            listener, url = listen_on(_LOOPBACK, USUAL_PORT if port is None else port)
        except GearsError:
            if port is not None:
                raise
            listener, url = listen_on(_LOOPBACK, 0)
        door = LocalDoor(workspace)
        start = f"{url}/?{urlencode({'project': options().project})}&" if options().project else f"{url}/?"
        link = f"{start}token={door.token}"
        emit(
            {"url": link}, f"The web view is at {link}\nWhoever has that link can act as you. Ctrl-C ends it."
        )
        if (sys.stdout.isatty() and not options().json if opens is None else opens) and _has_desktop():
            click.launch(f"{start}token={door.ticket()}")
        serve_until_signalled(create_local_app(door, workspace.caller.workspace), listener)
