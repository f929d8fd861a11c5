"""`gears serve`."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gears_local.cli.base import command, emit
from gears_local.system.home import user_folder
from gears_schemas import limits
from gears_schemas.errors import GearsError, UsageError

if TYPE_CHECKING:
    from sync_server.server import Server

DEFAULT_PORT = 7420


def _named(_ctx: click.Context, _param: click.Parameter, url: str | None) -> str | None:
    if url == "":  # an unset shell variable, which must not choose SQLite
        raise UsageError("--database is empty. Give a postgresql:// address, or leave the option out.")
    return url


data_option: Callable[[Any], Any] = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default=lambda: user_folder() / "server",
    metavar="DIR",
    help="The server's data; by default `server` in the per-user folder.",
)
database_option: Callable[[Any], Any] = click.option(
    "--database",
    envvar="GEARS_DATABASE",
    callback=_named,
    metavar="URL",
    help="The postgresql:// address of the server's data, in place of SQLite. GEARS_DATABASE keeps it out of `ps`.",
)


@command(example="gears serve --data ~/gears-data\ngears serve --database postgresql:///gears --port 7421")
@data_option
@database_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    show_default=True,
    help="0 takes any free port.",
)
@click.option("--public-url", metavar="URL", help="The address that a TLS proxy serves this server at.")
@click.option(
    "--trust-proxy",
    multiple=True,
    metavar="NETWORK",
    help="Believe X-Forwarded-For from this address or network, besides this machine.",
)
@click.option(
    "--open-tenants",
    type=click.IntRange(1),
    default=limits.OPEN_TENANTS,
    show_default=True,
    help="Beyond this many, the tenants longest unused are closed.",
)
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning"], case_sensitive=False),
    default="info",
    show_default=True,
    help="info logs the requests that are refused, and debug all of them.",
)
def serve(
    data: Path,
    database: str | None,
    host: str,
    port: int,
    public_url: str | None,
    trust_proxy: tuple[str, ...],
    open_tenants: int,
    log_level: str,
) -> None:
    """Run the server. Its first start makes the account `owner`, with GEARS_OWNER_PASSWORD or a new password."""
    from gears_local import __version__
    from sync_server import logs
    from sync_server.app import create_app
    from sync_server.listening import checked_networks, listen_on, serve_until_signalled
    from sync_server.server import Server, sole_use_of

    logs.start_logging(log_level)
    proxies = checked_networks(trust_proxy)
    public_url = public_url and _checked_public_url(public_url)
    listener, url = listen_on(host, port)
    public_url = public_url or url
    with ExitStack() as running:
        if not database:
            running.enter_context(sole_use_of(data))
        server = running.enter_context(closing(Server(data, public_url, None, database, open_tenants)))
        app = create_app(server)
        started = {"url": url, "data": str(server.data), "database": "postgresql" if database else "sqlite"}
        text = f"Gears is serving {url} from {'PostgreSQL, with copies in ' * bool(database)}{server.data}"
        if not os.isatty(2):  # a person reads the same below
            logs.note("started", version=__version__, **dict[str, Any](started))
        if (password := _make_owner(server)) and _prints_to_the_journal():
            text += "\nThe account is `owner`. Give it a password with `gears admin set-password`."
        elif password:
            started["password"] = password
            text += f"\nThe account is `owner`. Its password, shown only now: {password}"
        emit(started, f"{text}\nOn each device: gears login {public_url}")
        serve_until_signalled(app, listener, proxies)
    logs.note("stopped")


def _checked_public_url(typed: str) -> str:
    """Spelled as browsers and OAuth clients will spell it, which is without the scheme's usual port."""
    from gears_local.sync.http import checked_url

    scheme, _, rest = checked_url(typed, insecure=True).partition("://")
    if "/" in rest:
        raise GearsError(
            "bad_url",
            "--public-url cannot have a path, since the web view and OAuth discovery are at the root of a host. "
            "Give Gears a host name or a port of its own, as in https://gears.example.com.",
        )
    return f"{scheme}://{rest.removesuffix(':443' if scheme == 'https' else ':80')}"


def _make_owner(server: "Server") -> str | None:
    """The first account's password, if it had to be made up here."""
    from sync_server.auth.accounts import new_password

    if server.sql.rows("SELECT 1 FROM accounts LIMIT 1"):
        return None
    chosen = os.environ.get("GEARS_OWNER_PASSWORD")
    try:
        server.accounts.add("owner", password := chosen or new_password())
    except GearsError as error:
        if error.code != "taken":
            raise
        return None  # another node was first
    return None if chosen else password


def _prints_to_the_journal() -> bool:
    """Under systemd, what is printed is kept in a log."""
    output = os.fstat(1)
    return os.environ.get("JOURNAL_STREAM") == f"{output.st_dev}:{output.st_ino}"
