"""`card create`, `card update` and `desk promote`, which share their flags."""

from typing import Any

import click

from gears_local.cli.base import TEXT, Command, options
from gears_local.cli.thin import (
    ARTIFACTS,
    KEYS,
    TextCommand,
    agent_option,
    item_argument,
    key_option,
    run,
    word_option,
)
from gears_local.verbs.registry import camel
from gears_schemas import card_input
from gears_schemas.errors import Json, UsageError
from gears_schemas.folds.cards import STATES, TYPES


@click.command()
@word_option("--type", TYPES, "The type (story by default)")
@click.option("--story", type=TEXT, help='"As a ..., I want ..., so that ...", or one sentence.')
@click.option("--as-a", type=TEXT, help="The story's role.")
@click.option("--i-want", type=TEXT, help="The story's goal.")
@click.option("--so-that", type=TEXT, help="The story's reason.")
@click.option("--accept", type=TEXT, multiple=True, help="An acceptance criterion. Repeatable.")
@click.option("--description", type=TEXT, help="Anything else worth knowing.")
@word_option("--state", STATES, "The state (todo by default)")
@click.option("--set", "set_", multiple=True, metavar="FIELD=TEXT", help="Fill a section. Repeatable.")
@click.option("--priority", metavar="0-4", help="0 is first. Default: 2.")
@click.option("--label", "labels", multiple=True, metavar="NAME", help="Add a label. Repeatable.")
@agent_option("--assignee", help="The agent that should take it.")
@key_option("--blocked-by", multiple=True, help="A card that must close first. Repeatable.")
@key_option("--parent", help="The card that this is a part of.")
@click.option(
    "--artifact",
    "artifacts",
    multiple=True,
    metavar="NAME",
    shell_complete=ARTIFACTS,
    help="Link an artifact. Repeatable.",
)
@click.option("--external", metavar="REF", help="Its key in another tracker.")
@word_option("--source", ("agent", "user"), "Who said so")
@click.option(
    "--file",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Read the card from JSON or YAML; - is stdin. Flags override it.",
)
def _content() -> None:
    """Never run: it holds the flags of all three commands, so that they are built once."""


def _write(verb: str, file: str | None, set_: tuple[str, ...], priority: str | None, **flags: Any) -> None:
    settings = _settings(set_)
    for part in ("as_a", "i_want", "so_that"):
        if (words := flags.pop(part)) is not None:
            settings[f"story.{camel(part)}"] = words
    flags["set"] = settings or None
    flags["priority"] = None if priority is None else card_input.parse_priority(priority)
    given = {camel(name): value for name, value in flags.items() if value not in (None, ())}
    if file:
        from gears_local.cli.card_file import with_file

        given = with_file(file, given, updating=verb == "update_card")
        filed = given.pop("project", None)
        options().project = options().project or filed
    run(verb, **given)


def _settings(pairs: tuple[str, ...]) -> Json:
    settings: Json = {}
    for pair in pairs:
        path, equals, words = pair.partition("=")
        if not equals:
            raise UsageError(f"--set takes FIELD=TEXT, such as defect.actual=Crashes. It got {pair[:80]!r}.")
        path, words = path.strip().removeprefix("cardData."), TEXT.convert(words, None, None)
        if (section := card_input.spelled(path)) in card_input.LIST_SECTIONS:
            settings.setdefault(section, []).append(words)
        else:
            settings[path] = words
    return settings


@click.command(
    cls=TextCommand,
    params=[*_content.params],
    example='gears card create "Reset a password" --accept "The link works once" \\\n'
    '  --story "As a member, I want to reset my password, so that I can get back in"\n'
    'gears card create "Login loops" --type defect --story "Login never ends in Safari" \\\n'
    '  --accept "Safari reaches the home page" --set defect.actual="It redirects for ever"\n'
    "gears card create --file card.yaml",
)
@click.argument("title", type=TEXT, required=False)
def create(**flags: Any) -> None:
    """Create a card. It needs a story and at least one acceptance criterion."""
    _write("create_card", **flags)


@click.command(
    cls=TextCommand,
    params=[*_content.params],
    example='gears desk promote 3f9a --type chore --story "Builds are slow" --accept "CI takes under 5 min"',
)
@item_argument
@click.argument("title", type=TEXT, required=False)
@click.option("--title", "named_title", type=TEXT, help="Default: the item's first line.")
def promote(id: str, title: str | None, named_title: str | None, **flags: Any) -> None:
    """Turn a work item or an event into a card, and close it."""
    _write("create_card", from_desk=id, title=named_title or title, **flags)


@click.command(
    cls=Command,
    params=[*_content.params],
    example="gears card update WEB-12 --tick 1 --label api --no-assignee\n"
    "gears card read WEB-12 --json > card.json && $EDITOR card.json\n"
    "gears card update WEB-12 --file card.json",
)
@click.argument("key", shell_complete=KEYS)
@click.option("--title", type=TEXT, help="A new title.")
@click.option("--tick", type=int, multiple=True, metavar="N", help="Tick criterion N, counted from 1.")
@click.option("--untick", type=int, multiple=True, metavar="N", help="Untick criterion N.")
@click.option(
    "--remove-accept", "--no-accept", type=int, multiple=True, metavar="N", help="Remove criterion N."
)
@click.option(
    "--remove-label", "--no-label", "remove_labels", multiple=True, metavar="NAME", help="Remove it."
)
@key_option("--unblock", "--no-blocked-by", multiple=True, help="Remove this blocker.")
@click.option(
    "--remove-artifact", "--no-artifact", "remove_artifacts", multiple=True, metavar="NAME", help="Unlink it."
)
@click.option("--unset", multiple=True, metavar="FIELD", help="Remove a section, or a field of one.")
@click.option("--no-description", is_flag=True, help="Remove the description.")
@click.option("--no-assignee", is_flag=True, help="Remove the assignee.")
@click.option("--no-parent", is_flag=True, help="Remove the parent.")
@click.option("--no-external", is_flag=True, help="Remove the external key.")
def update(unset: tuple[str, ...], **flags: Any) -> None:
    """Change what is named, and nothing else.

    Flags add to a card's lists. A list or section in --file replaces the card's own.
    """
    cleared = [name for name in card_input.CLEARABLE if flags.pop(f"no_{name}")]
    _write("update_card", unset=(*unset, *cleared), **flags)
