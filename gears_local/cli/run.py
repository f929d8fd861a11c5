"""`gears run`."""

import signal
import threading

import click

from gears_local.cli.base import command, say
from gears_local.cli.calling import workspace


def report(message: str) -> None:
    say(f"gears: {message}", err=True)


@command(example="gears run --no-mcp\ngears run --notify 'jq -r .text | xargs -0 notify-send Gears'")
@click.option("--no-mcp", is_flag=True, help="Only sync, even if stdin is a pipe.")
@click.option(
    "--poll",
    type=click.FloatRange(0.05, 86400),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="Between passes when nothing wakes one.",
)
@click.option(
    "--remind",
    type=click.IntRange(0),
    default=900,
    show_default=True,
    metavar="SECONDS",
    help="Ask for a log entry after this long without one; 0 for never.",
)
@click.option(
    "--notify", metavar="CMD", help="Run this for each new desk item for `user`, with its JSON on stdin."
)
def run(no_mcp: bool, poll: float, remind: int, notify: str | None) -> None:
    """Keep this workspace in sync, and serve the local MCP when stdin is a pipe."""
    from gears_local.daemon import chores
    from gears_local.daemon.loop import run_daemon

    stop = threading.Event()
    for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    duties = [chores.reminder(remind)] if remind else []
    duties += [chores.notifier(notify, report)] if notify else []
    try:
        with workspace() as opened:
            run_daemon(opened, stop, report, poll, duties)
    except KeyboardInterrupt:
        return
