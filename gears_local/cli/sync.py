"""`gears sync` and `gears parked`."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import click

from gears_local.cli.base import command, emit, group
from gears_local.cli.calling import workspace
from gears_local.render.text import count, one_line
from gears_schemas.errors import Json


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, shown only once there is more to do than one step."""
    with ExitStack() as stack:
        shown: list[Callable[[int, int], None]] = []

        def advance(done: int, total: int) -> None:
            if not shown and done < total and sys.stderr.isatty():
                from rich.console import Console
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                task = bar.add_task(label)
                shown.append(lambda done, total: bar.update(task, completed=done, total=total))
            for update in shown:
                update(done, total)

        yield advance


def sync_text(result: Json) -> str:
    if "server" in result:
        lines = [f"Pushed {result['pushed']:,}, pulled {result['pulled']:,}."]
    else:
        lines = ["The files are scanned and written. There is no server, so this is the only copy."]
    if "healed" in result:
        lines.append(
            "The server had lost part of its history, as after a restore. This device offered it again."
        )
    if skew := result.get("clockSkewSeconds"):
        way = "behind" if skew > 0 else "ahead of"
        lines.append(
            f"This device's clock is {abs(skew):,} s {way} the server's. Gears corrects for it; set it right."
        )
    if result["parked"]:
        lines.append(f"The server refused {count(result['parked'], 'op')}. See `gears parked list`.")
    lines += [
        f"Conflict: {name}. The other version is in {name}.conflict. "
        f"To end it: `gears artifact resolve {shlex.quote(name)} --merge`."
        for name in result["conflicts"]
    ]
    lines += [
        f"Kept: {name} was deleted on one device and edited on another."
        for name in result["keptDespiteDelete"]
    ]
    lines += [
        f"Clash: two devices changed one field of {key}. `gears card read {key}` shows both values."
        for key in result.get("newClashes", ())
    ]
    lines += [f"{one['card']}: {one_line(one['text'], 300)}" for one in result.get("notices", ())]
    lines += [f"Put back: {name} held an old revision, which is no edit." for name in result["rewound"]]
    lines += [f"Not saved: {file['reason']}" for file in result["refusedFiles"]]
    return "\n".join(lines)


def sync_exit_code(result: Json) -> int:
    return int(bool(result["newlyParked"]) or any(file["new"] for file in result["refusedFiles"]))


@command(example="gears sync")
def sync() -> int:
    """Scan the artifact files, push, pull, and write the files."""
    with workspace() as opened, progress_bar("Syncing") as progress:
        before = opened.replica.log.newest()
        result = opened.sync(progress)
        if result["pulled"]:
            from gears_local.sync.news import news_since

            with opened.reading() as ctx:
                result |= news_since(ctx, before)
    emit(result, sync_text)
    return sync_exit_code(result)


@group(example="gears parked list")
def parked() -> None:
    """See and settle what the server refused."""


@parked.command("list", example="gears parked list")
@click.option("--limit", type=click.IntRange(0), default=50, help="At most this many; 0 for all.")
def list_(limit: int) -> None:
    """List the refused ops, each with its reason."""
    from gears_local.sync.parking import list_parked

    with workspace() as opened, opened.reading() as ctx:
        result = list_parked(ctx, limit)
    lines = [
        f"{op['id'][:8]} {op['action']} {one_line(op.get('ref', ''))}: {one_line(op['reason'], 300)}"
        for op in result["parked"]
    ]
    lines += [f"... and {result['omitted']:,} more"] * bool(result["omitted"])
    emit(result, "\n".join(lines) or "Nothing is parked.")


@parked.command(example="gears parked retry && gears sync")
@click.argument("ids", nargs=-1)
def retry(ids: tuple[str, ...]) -> None:
    """Offer these parked ops, or all, again at the next sync."""
    from gears_local.sync import parking

    with workspace() as opened, opened.transaction() as ctx:
        result = parking.retry(ctx, list(ids))
    emit(result, f"{count(result['retried'], 'op')} will be offered at the next sync.")


@parked.command(example="gears parked drop 3fa85f64")
@click.argument("ids", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Drop every parked op.")
def drop(ids: tuple[str, ...], everything: bool) -> None:
    """Give up parked ops, and those that depend on them. They are first written to a file."""
    from gears_local.sync import parking

    if bool(ids) == everything:
        raise click.UsageError("Name the ops to drop, or give --all.")
    with workspace() as opened, opened.transaction() as ctx:
        result = parking.drop(ctx, list(ids), opened.place.gearbox / "dropped")
    emit(
        result,
        f"Dropped {count(result['dropped'], 'op')}."
        + (f" A copy is in {result['file']}." if "file" in result else ""),
    )
