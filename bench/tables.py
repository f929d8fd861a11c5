"""How a part states its figures: as comparisons with a target, and as Markdown tables."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

FLOOR = "start-up floor"


class Comparison(NamedTuple):
    work: str
    gears: float
    rival: str  # a peer or a floor
    theirs: float
    unit: str = "ms"
    target: float | None = None  # the least lead that meets it; 1 / 1.5 is "within 1.5x"
    more_is_better: bool = False

    @property
    def lead(self) -> float:
        """How many times better Gears is. Under 1, the rival wins."""
        return self.gears / self.theirs if self.more_is_better else self.theirs / self.gears

    @property
    def is_met(self) -> bool:
        return self.target is None or self.lead >= self.target


def number(value: float) -> str:
    """Three significant digits, or all the whole ones."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}" if value >= 0.01 else f"{value:.3f}"


def amount(value: float | None, unit: str = "ms") -> str:
    if value is None:
        return ""
    if unit == "ms" and value >= 1000:
        value, unit = value / 1000, "s"
    return f"{number(value)} {unit}"


def wall(timing: dict[str, float] | None) -> str:
    return amount(timing["wall"]) if timing else ""


def over_floor(timing: dict[str, float], floor: dict[str, float]) -> str:
    return f"{wall(timing)} ({timing['wall'] / floor['wall']:.2f}x)"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
