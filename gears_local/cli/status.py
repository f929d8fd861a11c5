"""`status`, `brief` and `inbox`: where things stand."""

from typing import Any

import click

from gears_local.cli.base import command
from gears_local.cli.thin import key_option, paged, run, since_option


@command(example="gears status")
def status() -> None:
    """Show what is claimed, on your desk and ready, and the state of sync.

    It changes nothing, and its text stays under 4 KB.
    """
    run("get_status")


@command(example="gears brief\ngears brief --card WEB-12")
@key_option("--card", help="Give what is needed to resume this card.")
@click.option("--budget", type=click.IntRange(0), metavar="BYTES", help="0 for no limit. Default: 16000.")
def brief(**given: Any) -> None:
    """Read the index, context, memory, instructions, latest log and active stories."""
    run("get_brief", **given)


@command(example="gears inbox --since 12h")
@since_option(" Default: 24h.")
@paged(20, offset=False)
def inbox(**given: Any) -> None:
    """Show what waits for the developer, and what each agent did, in all projects."""
    run("get_inbox", **given)
