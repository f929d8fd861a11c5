"""The `gears` entry point. It imports only the command that was asked for."""

import gc
import os
import sys

COMMANDS = {
    "init": "gears_local.cli.init:init",
    "status": "gears_local.cli.status:status",
    "brief": "gears_local.cli.status:brief",
    "inbox": "gears_local.cli.status:inbox",
    "desk": "gears_local.cli.desk:desk",
    "card": "gears_local.cli.cards:card",
    "board": "gears_local.cli.cards:board",
    "artifact": "gears_local.cli.artifacts:artifact",
    "session": "gears_local.cli.session:session",
    "search": "gears_local.cli.search:search",
    "history": "gears_local.cli.search:history",
    "query": "gears_local.cli.search:query",
    "shape": "gears_local.cli.shapes:shape",
    "agent": "gears_local.cli.agents:agent",
    "batch": "gears_local.cli.batch:batch",
    "login": "gears_local.cli.login:login",
    "logout": "gears_local.cli.login:logout",
    "device": "gears_local.cli.login:device",
    "sync": "gears_local.cli.sync:sync",
    "run": "gears_local.cli.run:run",
    "parked": "gears_local.cli.sync:parked",
    "verify": "gears_local.cli.verify:verify",
    "redact": "gears_local.cli.redact:redact",
    "setup": "gears_local.cli.setup:setup",
    "hook": "gears_local.cli.hooks:hook",
    "webhook": "gears_local.cli.webhooks:webhook",
    "import": "gears_local.cli.transfer:import_",
    "export": "gears_local.cli.transfer:export",
    "uninit": "gears_local.cli.transfer:uninit",
    "web": "sync_server.cli.web:web",
    "serve": "sync_server.cli.serve:serve",
    "admin": "sync_server.cli.admin:admin",
    "hub": "gears_local.cli.hub:hub",
    "dev": "gears_local.cli.dev:dev",
    "doctor": "gears_local.cli.doctor:doctor",
    "demo": "gears_local.cli.demo:demo",
    "completion": "gears_local.cli.completion:completion",
}


def main() -> None:
    # Collecting garbage while importing, and tearing the interpreter down, are a fifth of a short command.
    gc.set_threshold(50_000, 20, 100)
    from gears_local.cli.root import run_command

    code = run_command(COMMANDS, sys.argv[1:])
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code)
