"""What the hub's commands share: their options, the catalog, and reports of several items."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

from gears_local.cli.base import COMMON_OPTIONS, Command, Group, common_option, emit, options, say
from gears_local.hub.catalog import Catalog
from gears_local.hub.places import GLOBAL, Scope, find_project
from gears_schemas.errors import Json, UsageError

_HUB_OPTIONS = [
    *(option for option in COMMON_OPTIONS if option.name != "project"),
    common_option("-p", "--project", metavar="PATH", help="Use the project at this path."),
    common_option("-v", "--verbose", is_flag=True, help="Log to stderr what the hub does."),
]


class Words(click.Option):
    """An option that takes several words at once, as in `--env A=1 B=2`, or may be repeated.

    With `any_word`, it takes all up to the command's next long option, or after `--` all the rest.
    """

    def __init__(self, *args: Any, any_word: bool = False, **settings: Any) -> None:
        settings["multiple"] = True
        super().__init__(*args, **settings)
        self.any_word = any_word

    def takes(self, word: str, long_options: set[str]) -> bool:
        if self.any_word:
            return word.partition("=")[0] not in long_options
        return word.lower() in self.type.choices if isinstance(self.type, click.Choice) else word[:1] != "-"


class HubCommand(Command):
    common = _HUB_OPTIONS

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lists = {param.opts[0]: param for param in self.params if isinstance(param, Words)}
        long_options = {name for p in self.params for name in p.opts if name.startswith("--")} | {"--help"}
        spread, rest = [], args[::-1]
        while rest:
            word = rest.pop()
            option, taken = lists.get(word), []
            if option and option.any_word and rest[-1:] == ["--"]:
                taken, rest = rest[-2::-1], []
            while option and rest and option.takes(rest[-1], long_options):
                taken.append(rest.pop())
            spread += [f"{word}={each}" for each in taken] or [word] * (not option or not option.any_word)
        return super().parse_args(ctx, spread)


class HubGroup(Group):
    common = _HUB_OPTIONS
    command_class = HubCommand


def command(name: str | None = None, *, example: str, **settings: Any) -> Callable[[Any], HubCommand]:
    return click.command(name, cls=HubCommand, example=example, **settings)


scope_option = click.option(
    "--scope",
    type=click.Choice(["global", "project"], case_sensitive=False),
    default="global",
    help="Where the entry lives (default: global).",
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")


def chosen_scope(name: str) -> Scope:
    if name == "global":
        return GLOBAL
    if root := find_project(options().project):
        return Scope(root)
    raise UsageError("No project was found: no directory here or above holds .gearcore/. Add `--project .`.")


def debug(message: str) -> None:
    if getattr(options(), "verbose", False):
        say(f"gears: debug: {message}", err=True)


def log_backends() -> None:
    """Under --verbose, show what the connections made by this process do."""
    if getattr(options(), "verbose", False):
        import logging

        logging.basicConfig(format="gears: debug: %(message)s")
        logging.getLogger("gears.hub").setLevel(logging.DEBUG)


def open_catalog(*, with_shared: bool = True) -> Catalog:
    catalog = Catalog(find_project(options().project), named=bool(options().project), with_shared=with_shared)
    for scope in dict.fromkeys((GLOBAL, Scope(catalog.root))):
        debug(f"{scope.name} config: {scope.config}{'' if os.path.exists(scope.config) else ' (absent)'}")
    return catalog


def warn(warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        say(f"gears: warning: {warning}", err=True)


def report(items: Sequence[Json], *, dry_run: bool, warnings: Iterable[str] = ()) -> int:
    """Print one line for each item, and fail if any did."""

    def line(item: Json) -> str:
        pending = dry_run and item["status"] in ("added", "updated", "removed")
        label = " ".join(dict.fromkeys((item["kind"], item["name"])))
        detail = f" ({item['detail']})" if "detail" in item else ""
        return f"{label}: {'would be ' * pending}{item['status']}{detail}"

    warn(warnings)
    emit({"items": list(items), "dry_run": dry_run}, "\n".join(map(line, items)) or "Nothing to do.")
    return int(any(item["status"] == "failed" for item in items))
