"""`gears import`, `gears export` and `gears uninit`."""

from collections.abc import Iterable
from pathlib import Path

import click

from gears_local.cli.base import command, emit
from gears_local.cli.calling import workspace
from gears_local.cli.sync import progress_bar
from gears_local.render.record_text import inline, joined, lines
from gears_local.render.text import count
from gears_schemas.errors import Json

_SOURCES = ("beads", "backlog", "adr", "notes", "gears-v2", "gears")
_NOUNS = {
    "cards": ("card",),
    "artifacts": ("artifact",),
    "desk": ("desk item",),
    "entries": ("log entry", "log entries"),
}
_FOLDER = click.Path(file_okay=False, path_type=Path)
_SHOWN = 20  # remarks
_PLACES = 3  # for each


@command("import", example="gears import beads .beads/issues.jsonl --dry-run\ngears import backlog backlog/")
@click.argument("format", type=click.Choice(_SOURCES, case_sensitive=False))
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Show what would come in, and how it maps. Write nothing.")
def import_(format: str, path: Path, dry_run: bool) -> None:
    """Bring in another tool's records, or an export. Safe to repeat."""
    from gears_local.importers.importing import import_source

    with workspace() as opened, opened.as_a_job(not dry_run), progress_bar("Importing") as progress:
        result = import_source(opened, format, path, dry_run, progress)
    emit(result, _import_text)


@command(example="gears export ../backup\ngears export --format markdown ../record")
@click.argument("destination", metavar="DIR", type=_FOLDER)
@click.option(
    "--format",
    type=click.Choice(("jsonl", "markdown"), case_sensitive=False),
    default="jsonl",
    help="jsonl (the default) can be imported without loss; markdown is for reading.",
)
def export(destination: Path, format: str) -> None:
    """Write the whole record to a folder."""
    from gears_local.importers.export import export as write_export

    with workspace() as opened, opened.as_a_job(False), opened.folder.lock:
        opened.folder.run(write=False)
        with opened.reading() as ctx:
            result = write_export(ctx, destination, [format])
    emit(result, _export_text)


@command(example="gears uninit\ngears uninit --to ../web-record")
@click.option(
    "--to", "destination", metavar="DIR", type=_FOLDER, help="Where to export. Default: gears-export."
)
def uninit(destination: Path | None) -> None:
    """Export the record, check the export, then remove what `init` and `setup` added."""
    from gears_local.importers.uninit import uninit as leave

    with workspace() as opened:
        result = leave(opened, destination)
    emit(result, _uninit_text)


def _contents(counts: Json) -> str:
    return ", ".join(count(counts[name], *noun) for name, noun in _NOUNS.items() if counts.get(name))


def _grouped(heading: str, pairs: Iterable[tuple[str, str]]) -> str:
    """Each different remark, above the first places that it is about."""
    refs: dict[str, list[str]] = {}
    for ref, remark in pairs:
        refs.setdefault(remark, []).append(ref)
    rows = [
        f"  {inline(remark, 400)}\n    {', '.join(inline(ref, 60) for ref in found[:_PLACES])}"
        + f" and {len(found) - _PLACES:,} more" * (len(found) > _PLACES)
        for remark, found in list(refs.items())[:_SHOWN]
    ]
    is_cut = len(refs) > _SHOWN or any(len(found) > _PLACES for found in refs.values())
    return lines(f"{heading}{' (--json lists all)' * is_cut}:", *rows) if rows else ""


def _import_text(result: Json) -> str:
    is_dry, counts = result.get("dryRun"), result["counts"]
    tally = ", ".join(f"{result[name]:,} {name}" for name in ("created", "updated", "unchanged"))
    verdict = "Dry run, nothing written" if is_dry else "Imported"
    mapping = [
        f"  {row['field']:<9}{inline(row['from'], 50) or '(none)'} -> {row['to']} ({row['count']:,})"
        for row in result.get("mapping", ())
    ]
    return lines(
        f"{verdict}: {tally}, {len(result['skipped']):,} skipped.",
        _contents(counts) and f"The source holds {_contents(counts)}.",
        counts.get("unshaped")
        and "Some lack a part that their shape asks for. They work all the same; `gears shape check` has more.",
        is_dry and mapping and lines("Mapping:", *mapping),
        _grouped("Skipped", ((row["ref"], row["reason"]) for row in result["skipped"])),
        _grouped("Notes", ((row["ref"], row["note"]) for row in result["notes"])),
        _grouped(
            "Where the ready list differs from the source's",
            ((row["ref"], row["reason"]) for row in result.get("readyDifferences", ())),
        ),
        "moved" in result and f"Moved {count(result['moved'], 'old file')} to {result['movedTo']}.",
        not is_dry and counts.get("cards") and "The old ids work as keys. `gears board` shows the cards.",
    )


def _export_text(result: Json) -> str:
    return lines(
        f"Exported {_contents(result) or 'an empty record'} to {result['path']}.",
        result.get("gitIgnored")
        and "It holds other projects' records too, so a .gitignore there keeps it out of this repository.",
    )


def _uninit_text(result: Json) -> str:
    return lines(
        _export_text(result["export"]),
        "The export was read back and checked.",
        result.get("unsent") and f"The server lacks {count(result['unsent'], 'write')}; the export has them.",
        result["removed"] and f"Removed Gears from: {joined(result['removed'])}",
        result["kept"] and f"Left in place, since the record does not hold them: {joined(result['kept'])}",
        "To come back, run `gears init`, then `gears import gears` on the export.",
    )
