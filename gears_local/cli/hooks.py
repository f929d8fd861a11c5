"""`gears hook`."""

import click

from gears_local.cli.base import command, options
from gears_local.setup.hooks import EVENTS, run_hook
from gears_local.workspace.identity import CLIENTS


# Clients take exit code 2 as "do not stop", so nothing here may be a usage error.
@command(
    example="gears hook session-start --client claude\ngears hook stop --client gemini",
    context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
)
@click.argument("event", default="", metavar="|".join(EVENTS))
@click.option(
    "--client",
    is_flag=False,
    flag_value="",
    metavar="NAME",
    help="Act as this client's agent, and reply in its format.",
)
def hook(event: str, client: str | None) -> None:
    """What a coding client runs as its session starts and stops. `gears setup` installs it."""
    if event not in EVENTS or (client and client not in CLIENTS):
        events, clients = " or ".join(EVENTS), ", ".join(sorted(CLIENTS))
        raise click.ClickException(f"A hook is {events}, and --client is one of {clients}.")
    run_hook(event, client, agent=options().agent)
