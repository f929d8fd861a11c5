"""The top-level group, and the one place where a failure becomes a message and an exit code."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence

import click

from gears_local import __version__
from gears_local.cli.base import Group, Options, say, say_json
from gears_local.cli.main import SECTIONS
from gears_schemas.errors import GearsError, UsageError, explained


class _Root(Group):
    def sections(self, ctx: click.Context) -> Mapping[str, Iterable[str]]:
        return SECTIONS


def build_root(commands: Mapping[str, str]) -> Group:
    root = _Root(
        "gears",
        lazy=commands,
        help="One shared, offline-first record for all your coding agents.",
        example="gears init\ngears status",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    click.version_option(__version__, message="gears %(version)s")(root)
    return root


def run_command(commands: Mapping[str, str], args: Sequence[str]) -> int:
    chosen = Options()
    try:
        _refuse_undecodable(args)
        code = build_root(commands).main(args, "gears", standalone_mode=False, obj=chosen)
        return code if isinstance(code, int) else 0
    except click.exceptions.NoArgsIsHelpError as bare:
        say(bare.format_message())
        return 0
    except (click.Abort, KeyboardInterrupt):
        return 130
    except Exception as cause:
        if os.environ.get("GEARS_DEBUG"):
            sys.excepthook(type(cause), cause, cause.__traceback__)
        error = _explain(cause)
    # A usage error can come before the parser has reached --json.
    if chosen.json or (error.exit_code == 2 and "--json" in args):
        say_json(error.to_json())
    else:
        say(f"gears: {error}", err=True)
    return error.exit_code


def _refuse_undecodable(args: Sequence[str]) -> None:
    for place, argument in enumerate(args, 1):
        if not argument.isascii() and argument != argument.encode(errors="replace").decode():
            raise UsageError(f"Argument {place} is not valid UTF-8 text.")


def _explain(cause: Exception) -> GearsError:
    if isinstance(cause, click.UsageError):
        path = cause.ctx.command_path if cause.ctx else "gears"
        return UsageError(f"{cause.format_message()} See `{path} --help`.")
    if isinstance(cause, click.ClickException):
        return GearsError("failed", cause.format_message())
    return explained(cause)
