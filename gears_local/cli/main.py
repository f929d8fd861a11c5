"""The `gears` entry point. It imports only the command that was asked for."""

import gc
import gettext
import os
import sys

SECTIONS = {
    "The record": {
        "status": "gears_local.cli.status:status",
        "brief": "gears_local.cli.status:brief",
        "inbox": "gears_local.cli.status:inbox",
        "board": "gears_local.cli.cards:board",
        "card": "gears_local.cli.cards:card",
        "desk": "gears_local.cli.desk:desk",
        "artifact": "gears_local.cli.artifacts:artifact",
        "session": "gears_local.cli.session:session",
        "search": "gears_local.cli.search:search",
        "history": "gears_local.cli.search:history",
        "query": "gears_local.cli.search:query",
        "shape": "gears_local.cli.shapes:shape",
        "agent": "gears_local.cli.agents:agent",
        "batch": "gears_local.cli.batch:batch",
    },
    "Setting up": {
        "init": "gears_local.cli.init:init",
        "setup": "gears_local.cli.setup:setup",
        "hook": "gears_local.cli.hooks:hook",
        "import": "gears_local.cli.transfer:import_",
        "export": "gears_local.cli.transfer:export",
        "uninit": "gears_local.cli.transfer:uninit",
        "completion": "gears_local.cli.completion:completion",
    },
    "Sync": {
        "login": "gears_local.cli.login:login",
        "logout": "gears_local.cli.login:logout",
        "device": "gears_local.cli.login:device",
        "sync": "gears_local.cli.sync:sync",
        "run": "gears_local.cli.run:run",
        "parked": "gears_local.cli.sync:parked",
        "verify": "gears_local.cli.verify:verify",
        "redact": "gears_local.cli.redact:redact",
    },
    "Serving": {
        "web": "sync_server.cli.web:web",
        "serve": "sync_server.cli.serve:serve",
        "admin": "sync_server.cli.admin:admin",
        "webhook": "gears_local.cli.webhooks:webhook",
    },
    "Tools": {
        "hub": "gears_local.cli.hub:hub",
        "dev": "gears_local.cli.dev:dev",
        "doctor": "gears_local.cli.doctor:doctor",
        "demo": "gears_local.cli.demo:demo",
        "help": "gears_local.cli.guesses:help_",
    },
}
COMMANDS = {name: place for section in SECTIONS.values() for name, place in section.items()}


def main() -> None:
    # Collecting garbage while importing, and tearing the interpreter down, are a fifth of a short command.
    gc.set_threshold(50_000, 20, 100)
    # Gears speaks English, and click's search for translations of its own messages is slow.
    gettext.gettext = lambda message: message
    if sys.stdin is None:  # it was closed, and the first file that is opened would pass for it
        sys.stdin = open(os.devnull)  # noqa: SIM115
    from gears_local.cli.root import run_command

    code = run_command(COMMANDS, sys.argv[1:])
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code)
