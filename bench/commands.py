"""The tracker's commands at three sizes: by the command line, by Python and by a warm MCP."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle

from bench.common import Figures, Plan, in_turns
from bench.lab import FLOOR_COMMAND, Lab, card, card_arguments
from bench.peers import backlog, fossil
from bench.tables import FLOOR, Comparison, over_floor, table, wall
from bench.workload import RARE_WORD, records
from gears_schemas.errors import Json

SIZES = (1000, 10_000, 100_000)
BACKLOG_RUNS = (3, 1, 0)  # at each size; a command takes it seconds at the second
EVERYDAY = ("status", "list", "read", "create", "move", "search")
WHOLE = {"list, all": "list", "search, all": "search"}  # with no limit, as the peers answer
CLI, PYTHON, MCP, FOSSIL, BACKLOG = "Gears, CLI", "Gears, Python", "Gears, MCP", "Fossil", "Backlog.md"


def _work(count: int) -> dict[str, Callable[[], tuple[list[object], str, Json]]]:
    """What gives each command's next arguments, and the same as a verb and its input."""
    new, key, states = next(records(1, seed=1)), f"BENCH-{count // 2}", cycle(("review", "todo"))
    return {
        "status": lambda: (["status"], "get_status", {}),
        "list": lambda: (["card", "list"], "list_cards", {}),
        "read": lambda: (["card", "read", key], "read_card", {"key": key}),
        "create": lambda: (card_arguments(new), *card(new)),
        "move": lambda: (["card", "move", key, (to := next(states))], "move_card", {"key": key, "state": to}),
        "search": lambda: (["search", RARE_WORD], "search_record", {"query": RARE_WORD}),
        "list, all": lambda: (["card", "list", "--limit", 0], "list_cards", {"limit": 0}),
        "search, all": lambda: (
            ["search", RARE_WORD, "--limit", 0],
            "search_record",
            {"query": RARE_WORD, "limit": 0},
        ),
    }


def _at_size(count: int, peers: bool, backlog_runs: int) -> Figures:
    with Lab() as lab:
        device, work = lab.holding(count, card), _work(count)
        actions = {(FLOOR, ""): partial(lab.run, FLOOR_COMMAND)}
        actions |= {(CLI, name): lambda next=next: device.run(*next()[0]) for name, next in work.items()}
        if peers:
            folder, commands = fossil.tracker(lab, count)
            actions |= {(FOSSIL, name): partial(lab.run, line, cwd=folder) for name, line in commands.items()}
        timings = in_turns(9, actions)
        for door, opened in ((PYTHON, device.open()), (MCP, device.start_mcp())):
            calls = {(door, name): lambda o=opened, next=work[name]: o.call(*next()[1:]) for name in work}
            timings |= in_turns(25, {key: call for key, call in calls.items() if key[1] in EVERYDAY})
            timings |= in_turns(
                3, {key: call for key, call in calls.items() if key[1] in WHOLE and door != MCP}
            )
        if peers and backlog_runs:
            folder, commands = backlog.tracker(lab, count)
            actions = {(BACKLOG, name): partial(lab.run, line, cwd=folder) for name, line in commands.items()}
            timings |= in_turns(backlog_runs, actions, warm=False)
    tools: Figures = {}
    for (tool, name), timing in timings.items():
        tools.setdefault(tool, {})[name] = timing
    return {"cards": count, "floor": tools.pop(FLOOR)[""], "tools": tools}


def measure(plan: Plan) -> Figures:
    sizes = zip(SIZES, BACKLOG_RUNS, strict=True)
    return {"sizes": [_at_size(plan.size(count), plan.peers, runs) for count, runs in sizes]}


def comparisons(figures: Figures) -> Iterator[Comparison]:
    """Of each door at each size, the command that does worst."""
    for size in figures["sizes"]:
        tools = size["tools"] | {FLOOR: dict.fromkeys(EVERYDAY, size["floor"])}
        for door, rival, target in (
            (CLI, FLOOR, 1 / 1.5),
            (CLI, BACKLOG, None),
            (CLI, FOSSIL, None),
            (PYTHON, FOSSIL, 2),
            (MCP, FOSSIL, 2),
        ):
            each = [
                Comparison(
                    f"{door.partition(', ')[2]}, {size['cards']:,} cards, worst command ({name})",
                    tools[door][name]["wall"],
                    rival,
                    timing["wall"],
                    target=target,
                )
                for name, timing in tools.get(rival, {}).items()
            ]
            yield from sorted(each, key=lambda one: one.lead)[:1]
        for door, rival in ((CLI, BACKLOG), (PYTHON, FOSSIL)):
            each = [
                Comparison(
                    f"{door.partition(', ')[2]}, {size['cards']:,} cards, every row as the peer gives it ({name})",
                    tools[door][whole]["wall"],
                    rival,
                    tools[rival][name]["wall"],
                )
                for whole, name in WHOLE.items()
                if rival in tools
            ]
            yield from sorted(each, key=lambda one: one.lead)[:1]


def section(figures: Figures) -> str:
    blocks = [
        "## Tracker commands",
        "Gears lists the first 50 open cards and the best 20 matches, with their totals, unless told otherwise. The\n"
        "peers list every one: a tenth of the cards, and a hundredth for a search.\n"
        "The `all` rows ask the same of Gears. The figure in brackets is the ratio to the start-up floor.",
    ]
    for size in figures["sizes"]:
        tools = size["tools"]
        others = [tool for tool in (PYTHON, MCP, FOSSIL, BACKLOG) if tool in tools]
        rows = [
            [
                name,
                over_floor(timing, size["floor"]),
                *(
                    wall(tools[t].get(WHOLE.get(name, name) if t in (FOSSIL, BACKLOG) else name))
                    for t in others
                ),
            ]
            for name, timing in tools[CLI].items()
        ]
        blocks.append(table([f"{size['cards']:,} cards; floor {wall(size['floor'])}", CLI, *others], rows))
    return "\n\n".join(blocks)
