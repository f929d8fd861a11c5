"""What the record's commands share: each parses its line, calls one verb and shows the result."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import click

from gears_local.cli.base import Command, options, say, say_json
from gears_local.cli.calling import call
from gears_local.verbs.registry import camel
from gears_schemas.errors import GearsError, Json

Decorator = Callable[[Any], Any]

_AS_TEXT = "\0"  # no argument can hold this, so it can mark one for the length of a parse


def ask(verb: str, **values: Any) -> Json:
    """Call the verb with the options that were given."""
    given = {camel(name): value for name, value in values.items() if value is not False and value != ()}
    return call(verb, **{name: list(v) if type(v) is tuple else v for name, v in given.items()})


def show(verb: str, result: Json) -> None:
    if options().json:
        say_json(result)
    elif sys.stdout.isatty():
        from gears_local.render.terminal import draw

        draw(verb, result)
    else:
        from gears_local.render.results import render

        say(render(verb, result))


def run(verb: str, **values: Any) -> None:
    show(verb, ask(verb, **values))


class TextCommand(Command):
    """A command whose text may begin with a dash, as a Markdown list does."""

    def is_text(self, name: str) -> bool:
        return any(map(str.isspace, name)) and not name.startswith("-C")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        marked = [_AS_TEXT + a if a[:1] == "-" and self.is_text(a.partition("=")[0]) else a for a in args]
        rest = super().parse_args(ctx, marked)
        ctx.params = {name: _unmarked(value) for name, value in ctx.params.items()}
        return rest


def _unmarked(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_unmarked, value))
    return value.removeprefix(_AS_TEXT) if type(value) is str else value


def paged(default: int, offset: bool = True) -> Decorator:
    def decorate(function: Any) -> Any:
        whole = click.IntRange(0)
        if offset:
            click.option("--offset", type=whole, metavar="N", help="Pass over this many.")(function)
        words = f"Show at most this many; 0 for all. Default: {default}."
        return click.option("--limit", type=whole, metavar="N", default=default, help=words)(function)

    return decorate


Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def offering(words: Sequence[str]) -> Completer:
    """Complete from fixed words. The verb checks them, so that every door refuses alike."""
    return lambda _ctx, _param, typed: [word for word in words if word.startswith(typed.lower())]


def looking_up(verb: str, rows: str, field: str, width: int | None = None) -> Completer:
    """Complete from the record."""

    def complete(ctx: click.Context, _param: click.Parameter, typed: str) -> list[str]:
        with suppress(GearsError), ctx:
            words = (row[field][:width] for row in call(verb, limit=2000)[rows])
            return [word for word in words if word.lower().startswith(typed.lower()) and word.isprintable()]
        return []

    return complete


KEYS = looking_up("list_cards", "cards", "key")
LABELS = looking_up("list_agents", "agents", "label")
ARTIFACTS = looking_up("list_artifacts", "artifacts", "name")

item_argument = click.argument("id", shell_complete=looking_up("list_desk", "items", "id", 8))


def key_option(*names: str, **settings: Any) -> Decorator:
    return click.option(*names, metavar="KEY", shell_complete=KEYS, **settings)


def agent_option(*names: str, **settings: Any) -> Decorator:
    return click.option(*names, metavar="LABEL", shell_complete=LABELS, **settings)


def word_option(name: str, words: Sequence[str], help: str, **settings: Any) -> Decorator:
    described = f"{help}: {', '.join(words)}."
    return click.option(
        name, metavar=name[2:].upper(), shell_complete=offering(words), help=described, **settings
    )


def since_option(words: str = "") -> Decorator:
    return click.option("--since", metavar="WHEN", help=f"A duration back, such as 12h, or a date.{words}")
