"""`gears run`."""

import signal
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from gears_local.cli.base import command, options, say
from gears_local.cli.calling import workspace
from gears_local.system.files import is_pipe

if TYPE_CHECKING:
    from gears_local.daemon.chores import Chore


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
@click.option("--auto-log", is_flag=True, help="Write a log entry for each new local commit.")
def run(no_mcp: bool, poll: float, remind: int, notify: str | None, auto_log: bool) -> None:
    """Keep this workspace in sync, and serve the local MCP when stdin is a pipe."""
    from gears_local.daemon import chores
    from gears_local.daemon.auto_log import commit_logger
    from gears_local.daemon.loop import run_daemon

    for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    duties = [chores.reminder(remind)] if remind else []
    duties += [chores.notifier(notify, report)] if notify else []
    duties += [commit_logger()] if auto_log else []
    with suppress(KeyboardInterrupt):
        if no_mcp or not (sys.stdin and is_pipe(0)):
            with workspace() as opened:
                if sys.stderr.isatty():
                    report(_greeting(opened.caller.workspace, opened.replica.setting("server")))
                run_daemon(opened, threading.Event(), report, poll, duties)
        else:
            _serve_mcp(poll, duties)


def _greeting(name: str, server: str | None) -> str:
    work = f"Syncing {name} with {server}" if server else f"Watching the files of {name}, which has no server"
    return f"{work}. Ctrl-C ends it."


def _serve_mcp(poll: float, duties: "list[Chore]") -> None:
    from gears_local.mcp.beside import Daemon
    from gears_local.mcp.client import Client

    # Threads take short turns, so that syncing does not queue behind the SDK's import, nor calls behind it.
    sys.setswitchinterval(0.0005)
    client = Client(options().agent, options().project)
    with Daemon(client, report, poll, duties):
        from gears_local.mcp.local import serve

        serve(client)
