"""`artifact`: the files that explain the work."""

import binascii
import os
import sys
from typing import Any

import click

from gears_local.cli.base import group, options, read_input, say, say_json
from gears_local.cli.thin import ARTIFACTS, TextCommand, ask, offering, paged, run, word_option
from gears_schemas import limits, names
from gears_schemas.errors import UsageError

_name = click.argument("name", shell_complete=ARTIFACTS)
_file = click.option(
    "--file", type=click.Path(dir_okay=False, allow_dash=True), help="Read the content from this file."
)


@group(example="gears artifact list")
def artifact() -> None:
    """Save and read decisions, stories, ideas, shapes and other files."""


def _content(file: str | None) -> bytes:
    if file in (None, "-") and sys.stdin.isatty():
        say("Type the content, then Ctrl-D on a line of its own.", err=True)
    content = read_input(file or "-", limits.ARTIFACT_BYTES)
    # An agent's shell has no stdin, so forgetting --file would empty the artifact.
    if not (content or file) and os.path.samestat(os.fstat(0), os.stat(os.devnull)):
        raise UsageError("No content was given. Pipe it in, or name it with --file.")
    return content


@artifact.command(
    example="gears artifact save free--context.md --file context.md\n"
    "gears artifact save adr--use-sqlite.md --supersedes adr--use-files.md < decision.md"
)
@_name
@_file
@click.option("--base", metavar="REVISION", help="What this replaces. Default: what you last read or saved.")
@click.option(
    "--supersedes", metavar="NAME", shell_complete=ARTIFACTS, help="The decision that this replaces."
)
@click.option("--force", is_flag=True, help="Save over changes that you have not read.")
def save(file: str | None, **given: Any) -> None:
    """Save a file, or stdin, byte for byte.

    NAME begins with adr--, story--, idea--, index--, free-- or shape--.
    """
    names.checked_artifact_name(given["name"])  # before anyone types the content
    run("save_artifact", body=_content(file), **given)


@artifact.command(cls=TextCommand, example='gears artifact append free--memory.md "- CI has no network"')
@_name
@click.argument("text", required=False)
@_file
def append(name: str, text: str | None, file: str | None) -> None:
    """Add a line of text, a file or stdin to the end. It needs no earlier fetch."""
    if text is not None and file:
        raise UsageError("Give TEXT or --file, not both.")
    body = _content(file) if text is None or text == "-" else text.removesuffix("\n") + "\n"
    run("save_artifact", name=name, body=body, append=True)


@artifact.command(
    example="gears artifact fetch free--context.md\ngears artifact fetch free--logo.png > logo.png"
)
@_name
@click.option("--revision", metavar="REVISION", help="An earlier revision.")
def fetch(**given: Any) -> None:
    """Print the content: exact bytes to a pipe or file, and safe text on a terminal."""
    found = ask("fetch_artifact", **given)
    if options().json:
        say_json(found)
        return
    body, is_text = found["body"], found["encoding"] != "base64"
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(body.encode() if is_text else binascii.a2b_base64(body))
        sys.stdout.flush()
    elif is_text:
        say(body.removesuffix("\n").removesuffix("\r"))
    else:
        say(f"{found['name']} is not text ({found['size']:,} bytes). Send it to a file with `> FILE`.")
    if "conflicted" in found or "supersededBy" in found:
        from gears_local.render.results import artifact_cautions

        say(artifact_cautions(found), err=True)


@artifact.command("list", example="gears artifact list --type adr")
@word_option("--type", names.PREFIXES, "Only this type")
@paged(200)
def list_(**given: Any) -> None:
    """List artifacts by name."""
    run("list_artifacts", **given)


@artifact.command(example="gears artifact revisions free--context.md")
@_name
@paged(50)
def revisions(**given: Any) -> None:
    """List an artifact's revisions, newest first."""
    run("list_revisions", **given)


@artifact.command(example="gears artifact diff free--context.md")
@_name
@click.option("--from", "from_", metavar="REVISION", help="The older side.")
@click.option("--to", metavar="REVISION", help="The newer side. Default: the current one.")
def diff(**given: Any) -> None:
    """Show the latest change; in a conflict, how the other version differs from this one."""
    run("diff_artifact", **given)


@artifact.command(example="gears artifact restore free--context.md --revision 9c1e")
@_name
@click.argument("named", metavar="[REVISION]", required=False)
@click.option("--revision", metavar="REVISION", help="Default: the last one before a delete.")
def restore(name: str, named: str | None, revision: str | None) -> None:
    """Make an earlier revision the current one, or bring back a deleted artifact."""
    run("restore_artifact", name=name, revision=revision or named)


@artifact.command(example="gears artifact rename idea--cache.md story--cache.md")
@_name
@click.argument("to", metavar="NEW_NAME")
def rename(**given: Any) -> None:
    """Give an artifact another name. Cards' links follow, and earlier revisions stay under the old one."""
    run("rename_artifact", **given)


@artifact.command(example="gears artifact delete idea--cache.md")
@_name
def delete(name: str) -> None:
    """Delete an artifact on every device. Its revisions stay."""
    run("delete_artifact", name=name)


@artifact.command(
    example="gears artifact resolve free--context.md --merge\n"
    "gears artifact resolve free--context.md --keep mine"
)
@_name
@click.option(
    "--keep",
    metavar="SIDE",
    shell_complete=offering(("mine", "theirs")),
    help="mine (the file as it now stands), theirs, or a revision.",
)
@click.option("--merge", is_flag=True, help="Merge three ways. Refused if both changed the same lines.")
@_file
def resolve(file: str | None, **given: Any) -> None:
    """End a conflict on every device."""
    run("resolve_artifact", body=_content(file) if file else None, **given)
