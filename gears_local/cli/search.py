"""`search`, `history` and `query`: looking things up."""

from typing import Any

import click

from gears_local.cli.base import TEXT, command
from gears_local.cli.thin import KEYS, TextCommand, paged, run, since_option, word_option


class _WordsCommand(TextCommand):
    """Whatever is not one of its own options is a word to search for."""

    def is_text(self, name: str) -> bool:
        own = ("-", "--", "-h", "--help", *(flag for param in self.params for flag in param.opts))
        return name not in own and not name.startswith("-C/")


@click.command(
    cls=_WordsCommand, example='gears search password reset\ngears search "parse_args()" --kind card'
)
@click.argument("words", nargs=-1, required=True, type=TEXT)
@word_option("--kind", ("card", "desk", "artifact", "entry"), "Only this kind")
@paged(20)
def search(words: tuple[str, ...], **given: Any) -> None:
    """Rank the cards, desk items, artifacts and log entries that hold all the words.

    A word matches in any of its forms, and one that ends in * matches as a beginning.
    """
    run("search_record", query=" ".join(words), **given)


@command(example="gears history WEB-12\ngears history --since 2h")
@click.argument("ref", required=False, shell_complete=KEYS)
@since_option()
@paged(50)
def history(**given: Any) -> None:
    """Show who changed what, and when. REF is a card, a desk item or an artifact."""
    run("read_history", **given)


@click.command(cls=TextCommand, example='gears query "SELECT state, count(*) AS n FROM cards GROUP BY state"')
@click.argument("sql", type=TEXT)
@paged(200, offset=False)
def query(**given: Any) -> None:
    """Run read-only SQL.

    The views are cards, blockers, labels, comments, desk, entries, artifacts, agents and projects.
    """
    run("query_record", **given)
