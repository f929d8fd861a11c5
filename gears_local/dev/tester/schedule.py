"""Which unit is next, when, and when a run is over."""

from collections import Counter
from collections.abc import Iterable

from gears_local.dev import clock
from gears_local.dev.languages.base import Unit
from gears_local.dev.severity import SEVERITIES, at_least
from gears_local.dev.tester.ledger import Ledger
from gears_local.dev.tester.state import Iteration, TesterState
from gears_local.render.text import count
from gears_schemas.errors import Json

SHORTEST_PAUSE = 60
LONGEST_WAIT = 3600
BARREN_ITERATIONS = 3
BARREN_ITERATIONS_WITH_PR = 5

ENDINGS = {
    "stopped": "was stopped",
    "time_budget": "used up its time budget",
    "ceiling": "reached the ceiling of entries for every unit",
    "complete": "is complete",
    "all_skipped": "could test no unit",
    "tree_changed": "ended because the working tree changed",
}


def room(ledger: Ledger, state: TesterState) -> dict[str, int]:
    """How many tests each unit may get in its next iteration."""
    settings = state.settings
    if settings.max_entries_per_unit is None:
        return {unit.id: settings.count for unit in state.units}
    entries = Counter(line["unit"] for line in ledger.verdicts().values())
    left = {unit.id: settings.max_entries_per_unit - entries[unit.id] for unit in state.units}
    return {name: max(0, min(settings.count, number)) for name, number in left.items()}


def reason_to_end(ledger: Ledger, state: TesterState) -> str | None:
    settings = state.settings
    if (ledger.folder / "stop").exists():
        return "stopped"
    if settings.time_budget is not None and clock.now() - state.started >= settings.time_budget:
        return "time_budget"
    with_room = [name for name, number in room(ledger, state).items() if number]
    if not with_room:
        return "ceiling"
    if all(name in state.skipped for name in with_room):
        return "all_skipped" if len(state.skipped) == len(state.units) else "ceiling"
    return "complete" if state.iterations and settings.loop is None else None


def pick(ledger: Ledger, state: TesterState) -> Unit:
    """The next unit from the cursor on, which moves past it. `reason_to_end` has seen that there is one."""
    start, space, saturation = ledger.cursor() % len(state.units), room(ledger, state), ledger.saturation()
    in_turn = state.units[start:] + state.units[:start]
    remaining = [unit for unit in in_turn if space[unit.id] and unit.id not in state.skipped]
    fresh = [unit for unit in remaining if not saturation.get(unit.id, {}).get("deprioritized")]
    if not fresh:
        for unit in remaining:
            saturation[unit.id] |= {"consecutive_no_bugs": 0, "deprioritized": False}
        ledger.save_saturation(saturation)
    chosen = (fresh or remaining)[0]
    ledger.write("cursor", f"{(state.units.index(chosen) + 1) % len(state.units)}\n")
    return chosen


def close_iteration(ledger: Ledger, state: TesterState, iteration: Iteration) -> None:
    """Count the iteration towards its unit's saturation, note it, and set when the next is due."""
    verdicts, now = ledger.verdicts(), clock.now()
    lines = [verdicts[trial.hash] for trial in iteration.trials]
    bugs = [line for line in lines if line["log"] == "failed"]
    fruitful = any(at_least(bug["severity"], "medium") for bug in bugs)
    fruitful |= any(line["log"] == "compile_failed" for line in lines)
    saturation = ledger.saturation()
    before = saturation.get(iteration.unit.id, {})
    barren = 0 if fruitful else before.get("consecutive_no_bugs", 0) + 1
    saturation[iteration.unit.id] = {
        "iters": before.get("iters", 0) + 1,
        "bugs": before.get("bugs", 0) + len(bugs),
        "consecutive_no_bugs": barren,
        "deprioritized": barren >= (BARREN_ITERATIONS_WITH_PR if state.consent else BARREN_ITERATIONS),
    }
    ledger.save_saturation(saturation)
    context = "built" if iteration.context_built else "cached"
    duration = now - iteration.started
    ledger.add_note(f"{clock.iso(now)} {iteration.unit.id}: {tally(lines)}; context {context}; {duration} s")
    state.iterations += 1
    state.skipped = []
    state.due = max(iteration.started + (state.settings.loop or 0), now + SHORTEST_PAUSE)


def wait(state: TesterState) -> Json | None:
    seconds = min(state.due - clock.now(), LONGEST_WAIT)
    return {"action": "wait", "seconds": seconds, "until": clock.iso(state.due)} if seconds > 0 else None


def tally(lines: Iterable[Json]) -> str:
    logs: Counter[str] = Counter()
    for line in lines:
        logs.update([line["log"], line.get("severity", ""), "pr" if line.get("pr_url") else ""])
    tiers = ", ".join(f"{logs[tier]} {tier}" for tier in SEVERITIES if logs[tier])
    bugs = count(logs["failed"], "bug") + (f" ({tiers})" if tiers else "")
    return (
        f"{logs['ok']} passed, {bugs}, {logs['dropped']} dropped, "
        f"{logs['compile_failed']} quarantined, {count(logs['pr'], 'PR')}"
    )
