"""What every command shares: the common options, lazy groups, text arguments and output."""

import importlib
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import click
import orjson

from gears_local.render.text import printable
from gears_local.system.files import decode
from gears_schemas import limits
from gears_schemas.errors import GearsError, Json


class Options:
    """The options that any command takes, before or after its name."""

    json = False
    agent: str | None = None
    project: str | None = None


def options() -> Options:
    return click.get_current_context().ensure_object(Options)


def _remember(ctx: click.Context, param: click.Parameter, value: Any) -> None:
    if value:
        setattr(ctx.ensure_object(Options), str(param.name), value)


def _change_folder(_ctx: click.Context, _param: click.Parameter, folder: str | None) -> None:
    if folder:
        os.chdir(folder)


def common_option(*names: str, **settings: Any) -> click.Option:
    """An option whose value lands on `options()`, wherever on the line it stands."""
    return click.Option(names, expose_value=False, callback=_remember, **settings)


COMMON_OPTIONS = [
    common_option("--json", is_flag=True, help="Print one JSON object."),
    common_option("--agent", metavar="LABEL", help="Act as this agent."),
    common_option("--project", metavar="NAME", help="Use this project."),
    click.Option(
        ["-C", "folder"],
        metavar="DIR",
        type=click.Path(exists=True, file_okay=False),
        expose_value=False,
        is_eager=True,
        callback=_change_folder,
        help="Run as if started in this folder.",
    ),
]


class Command(click.Command):
    """A command with the common options. `example` is one or more command lines that its help shows."""

    common = COMMON_OPTIONS

    def __init__(self, *args: Any, example: str = "", **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.example = example
        own = {name for param in self.params for name in param.opts}
        self.params += [option for option in self.common if own.isdisjoint(option.opts)]

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.example:
            formatter.write("\nExample:\n" + "".join(f"  {line}\n" for line in self.example.splitlines()))
        super().format_epilog(ctx, formatter)


class Group(Command, click.Group):
    """A group whose `lazy` commands, given as "module:name", are imported only when they are used."""

    command_class = Command
    group_class = type

    def __init__(self, *args: Any, lazy: Mapping[str, str] | None = None, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.lazy = lazy or {}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.lazy, *self.commands]

    def sections(self, ctx: click.Context) -> Mapping[str, Iterable[str]]:
        return {"Commands": self.list_commands(ctx)}

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each with its whole first sentence, where click would cut that to the line."""
        for title, names in self.sections(ctx).items():
            found = ((name, self.get_command(ctx, name)) for name in names)
            with formatter.section(title):
                formatter.write_dl(
                    [(n, one.get_short_help_str(200)) for n, one in found if one and not one.hidden]
                )

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not (ctx.resilient_parsing or args[0].startswith("-") or self.get_command(ctx, args[0])):
            from gears_local.cli.guesses import advice

            ctx.fail(f"No such command {args[0][:80]!r}.{advice(ctx, args[0], self.list_commands(ctx))}")
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.lazy:
            return self.commands.get(cmd_name)
        module, _, name = self.lazy[cmd_name].partition(":")
        found: click.Command = getattr(importlib.import_module(module), name)
        return found


def command(name: str | None = None, *, example: str, **settings: Any) -> Callable[[Any], Command]:
    return click.command(name, cls=Command, example=example, **settings)


def group(name: str | None = None, **settings: Any) -> Callable[[Any], Group]:
    return click.group(name, cls=Group, **settings)


def read_input(path: str | Path, limit: int) -> bytes:
    """The bytes of a file, or of stdin for `-`, refused without reading on once they pass `limit`."""
    if path == "-" and (ctx := click.get_current_context(silent=True)):
        if ctx.meta.get("stdin was read"):  # a second reading would be empty, and look like an empty text
            raise click.UsageError("Only one argument can be read from stdin.", ctx)
        ctx.meta["stdin was read"] = True
    with click.open_file(path, "rb") as file:
        parts, left = [], limit + 1
        while part := file.read(min(left, limits.MB)):  # one read would reserve the whole limit
            parts.append(part)
            left -= len(part)
    if not left:
        source = "The input" if path == "-" else str(path)
        raise GearsError(
            "too_large", f"{source} is over the limit of {limit:,} bytes. Split it, or cut it down."
        )
    return b"".join(parts)


class _Text(click.ParamType):  # type: ignore[type-arg]
    """A text argument, where `-` stands for stdin."""

    name = "text"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if value != "-":
            return str(value)
        return decode(read_input("-", limits.TEXT_BYTES), "The input").rstrip("\r\n")


TEXT = _Text()


def say(text: str, *, err: bool = False) -> None:
    """Print text that may hold users' words."""
    stream = sys.stderr if err else sys.stdout
    stream.buffer.write(printable(text).encode(errors="backslashreplace") + b"\n")
    stream.flush()


def say_json(result: Json) -> None:
    if sys.stdout.isatty():
        import json

        say(json.dumps(result, indent=2))  # its escapes keep every control character from the terminal
    else:
        sys.stdout.buffer.write(orjson.dumps(result, option=orjson.OPT_APPEND_NEWLINE))
        sys.stdout.flush()


def emit(result: Json, text: str | Callable[[Json], str]) -> None:
    """Print a command's result: as JSON under `--json`, and otherwise as its text."""
    if options().json:
        say_json(result)
    elif rendered := (text if isinstance(text, str) else text(result)):
        say(rendered)
