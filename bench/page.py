"""docs/performance.md and its chart, written from the results."""

import importlib
from html import escape
from math import log10
from pathlib import Path
from types import ModuleType

from bench.common import Figures, write
from bench.tables import Comparison, amount, number, table

PEERS = ("Backlog.md", "Fossil", "git", "PouchDB", "Syncthing", "Unison", "GearCore", "mcporter")

METHOD = """\
## Method

`scripts/bench` installs this checkout as a byte-compiled package, fetches the peers into `.tools/`, runs every part
and writes this page. `scripts/bench latency files` runs only those parts, and `--scale 0.02` makes a quick trial.
It needs Linux with `apt-get`, `micromamba`, git, GNU time and PostgreSQL (`scripts/tools/debian`).
The raw figures are in `bench/results.json`.

- Times are wall-clock medians with a warm disk cache. Servers run on the same machine, on loopback.
- Gears keeps SQLite at `synchronous=FULL`, so every write is on disk before it is acknowledged.
- The start-up floor is a Python process that imports click, sqlite3, json and blake3, and does nothing.
- A record is a 40-byte title and a 260-byte body of seeded, Zipf-distributed words. One in ten is open.
- The peers are Backlog.md 1.52.0, Fossil 2.27, PouchDB 9.0.0 with CouchDB 3.3.1, Syncthing 2.0.15, Unison 2.52 and
  the system's git. Each one's settings are in its driver under `bench/peers/`.
- Compare figures only within one part: a shared machine's speed drifts between runs.
- Not measured: real networks, cold caches, and slow disks, where each write waits longer for its flush."""


def _part(name: str) -> ModuleType:
    return importlib.import_module(f"bench.{name}")


def _lead(lead: float) -> str:
    return f"{number(round(lead, 2))}x better" if lead >= 1 else f"{number(round(1 / lead, 2))}x worse"


def _target(target: float | None) -> str:
    if target is None:
        return ""
    return "no worse" if target == 1 else f"{target:g}x better" if target > 1 else f"within {1 / target:g}x"


def _summary(comparisons: list[Comparison]) -> str:
    rows = [
        [
            one.work,
            amount(one.gears, one.unit),
            f"{one.rival}: {amount(one.theirs, one.unit)}",
            _lead(one.lead),
            _target(one.target),
            "" if one.target is None else "yes" if one.is_met else "**no**",
        ]
        for one in comparisons
    ]
    return table(["work", "Gears", "against", "Gears is", "target", "met"], rows)


def _chart(comparisons: list[Comparison]) -> str:
    """A bar for each comparison with a peer, on a logarithmic scale."""
    width, parity, decade, step, top = 980, 640, 95, 18, 46
    height = top + step * len(comparisons) + 10

    def x(lead: float) -> float:
        return round(parity + decade * max(-1.4, min(2.8, log10(lead))), 1)

    shapes = [
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        f'<text x="{parity - 8}" y="16" text-anchor="end" font-weight="bold">the peer wins</text>',
        f'<text x="{parity + 8}" y="16" font-weight="bold">Gears wins (a tick marks the target)</text>',
    ]
    for lead in (0.1, 1, 10, 100):
        shapes.append(
            f'<path d="M{x(lead)} {top - 6}V{height - 6}" stroke="{"#555" if lead == 1 else "#ddd"}"/>'
        )
        shapes.append(f'<text x="{x(lead)}" y="36" text-anchor="middle">{max(lead, 1 / lead):g}x</text>')
    for row, one in enumerate(comparisons):
        y, (left, right) = top + step * row, sorted((parity, x(one.lead)))
        colour = "#2b6cb0" if one.lead >= 1 else "#dd6b20"
        label = escape(f"{one.work.replace('`', '')} · {one.rival}")
        shapes += [
            f'<text x="495" y="{y + 11}" text-anchor="end">{label}</text>',
            f'<rect x="{left}" y="{y + 1}" width="{right - left:.1f}" height="12" fill="{colour}"/>',
            f'<text x="{width - 8}" y="{y + 11}" text-anchor="end">{_lead(one.lead)}</text>',
        ]
        if one.target:
            shapes.append(f'<path d="M{x(one.target)} {y - 1}v16" stroke="#000" stroke-width="2"/>')
    frame = f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>'
    return "\n".join((opening, *shapes, "</svg>\n"))


def of_part(name: str, result: Figures) -> str:
    part, figures = _part(name), result["figures"]
    return f"{part.section(figures)}\n\n{_summary(list(part.comparisons(figures)))}\n"


def write_page(results: Figures, folder: Path) -> None:
    comparisons = [
        one for name, result in results.items() for one in _part(name).comparisons(result["figures"])
    ]
    targets = [one for one in comparisons if one.target]
    runs = [
        [
            f"`{name}`",
            run["date"],
            run["commit"],
            "{:.1f} to {:.1f}".format(*run["load"]),
            f"{run['seconds']:.0f} s",
        ]
        for name, run in results.items()
    ]
    machines = "; ".join(sorted({run["hardware"] for run in results.values()}))
    blocks = [
        "<!-- Written by scripts/bench from bench/results.json. -->\n# Performance",
        f"Gears and its peers, timed side by side on {machines}.\n"
        f"{sum(one.is_met for one in targets)} of {len(targets)} targets are met.",
        "![How many times better or worse Gears is than each peer](performance.svg)",
        _summary(comparisons),
        *(_part(name).section(result["figures"]) for name, result in results.items()),
        METHOD,
        table(["part", "date", "commit", "load average", "took"], runs),
    ]
    write(folder / "performance.md", "\n\n".join(blocks) + "\n")
    write(folder / "performance.svg", _chart([one for one in comparisons if one.rival in PEERS]))
