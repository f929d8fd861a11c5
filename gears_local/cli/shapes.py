"""`shape`: the rules that writes must meet."""

from typing import Any

import click

from gears_local.cli.base import group
from gears_local.cli.thin import offering, paged, run
from gears_schemas.shapes import SHAPE_NAMES


@group(example="gears shape show card-defect")
def shape() -> None:
    """Show the rules for cards, desk items and artifacts.

    To change one, save an artifact such as shape--card.yaml.
    """


@shape.command("list", example="gears shape list")
def list_() -> None:
    """List the shapes, and the artifacts that override them."""
    run("list_shapes")


@shape.command(example="gears shape show adr")
@click.argument("name", shell_complete=offering(SHAPE_NAMES))
def show(name: str) -> None:
    """Print the shape in force, as YAML."""
    run("show_shape", name=name)


@shape.command(example="gears shape check")
@paged(50, offset=False)
def check(**given: Any) -> None:
    """List the open cards and items, and the artifacts, that today's shapes would refuse.

    They all stay valid, so it exits 0; --json gives "ok".
    """
    run("check_shapes", **given)
