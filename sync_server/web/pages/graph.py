"""Placing a card's dependencies: blockers on the left, and what it blocks on the right."""

from gears_schemas.errors import Json

_ROOM, _WIDTHS, _HEIGHT, _GAP_ACROSS, _GAP_DOWN = 720, (156, 216), 56, 32, 10  # pixels


def laid_out(dependencies: Json) -> Json | None:
    cards = dependencies["cards"]
    if len(cards) < 2:
        return None
    ranks = _ranks(cards)
    columns = [[card for card in cards if ranks[card["key"]] == rank] for rank in sorted(set(ranks.values()))]
    width = max(_WIDTHS[0], min(_WIDTHS[1], (_ROOM + _GAP_ACROSS) // len(columns) - _GAP_ACROSS))
    tallest, across, down = max(map(len, columns)), width + _GAP_ACROSS, _HEIGHT + _GAP_DOWN
    nodes = {
        card["key"]: card | {"x": x * across, "y": (2 * y + tallest - len(column)) * down // 2}
        for x, column in enumerate(columns)
        for y, card in enumerate(column)
    }
    edges = [
        {"path": _curve(nodes[key], node, width), "is_open": nodes[key]["state"] not in ("done", "dropped")}
        for node in nodes.values()
        for key in node["blockedBy"]
        if key in nodes and nodes[key]["x"] < node["x"]
    ]
    return {
        "nodes": list(nodes.values()),
        "edges": edges,
        "node": (width, _HEIGHT),
        "size": (len(columns) * across - _GAP_ACROSS, tallest * down - _GAP_DOWN),
        "omitted": dependencies["omitted"],
    }


def _ranks(cards: list[Json]) -> dict[str, int]:
    """Where two cards on one side are linked, the farther moves out. The rounds are counted, as links can loop."""
    ranks = {card["key"]: card["distance"] for card in cards}
    links = [(key, card["key"]) for card in cards for key in card["blockedBy"] if key in ranks]
    for blocker, blocked in links * len(cards):
        if ranks[blocked] <= ranks[blocker] < 0:
            ranks[blocker] = ranks[blocked] - 1
        elif 0 < ranks[blocked] <= ranks[blocker]:
            ranks[blocked] = ranks[blocker] + 1
    return ranks


def _curve(start: Json, end: Json, width: int) -> str:
    """From the side of one card to the other's, with an arrowhead."""
    left, right, y0, y1 = start["x"] + width, end["x"] - 1, start["y"] + _HEIGHT // 2, end["y"] + _HEIGHT // 2
    middle = (left + right) // 2 - 2
    return f"M{left} {y0}C{middle} {y0} {middle} {y1} {right - 5} {y1}H{right}m-4 -3.5l4 3.5l-4 3.5"
