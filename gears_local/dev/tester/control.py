"""Starting the tester, stopping it, and saying how it stands."""

from pathlib import Path

from gears_local.dev import clock, github, runs, targets
from gears_local.dev.languages import LANGUAGES
from gears_local.dev.languages.base import Unit, join
from gears_local.dev.record import Recorder
from gears_local.dev.repo import Repo
from gears_local.dev.tester import bench, findings, schedule
from gears_local.dev.tester.ledger import LEASE_SECONDS, Ledger
from gears_local.dev.tester.state import Settings, TesterState
from gears_local.dev.tester.workflow import Tester
from gears_local.render.text import count
from gears_schemas.errors import GearsError, Json


def start(target: targets.Target, settings: Settings, recorder: Recorder) -> Json:
    repo = Repo.here()
    units, warnings = targets.resolve(repo, target)
    _require_tools(repo, units)
    ledger = Ledger(Tester.make_home())
    ledger.refuse_if_held()  # before the mutex too, which a live run holds for as long as a test takes
    with runs.mutex(ledger.folder):
        ledger.refuse_if_held()
        warnings += _break_lease(repo, ledger)
        _require_clean_checkout(repo, units)
        consent = github.consent(repo) if settings.pr else None
        tester = Tester(ledger.folder, TesterState(settings=settings, consent=consent, units=units))
        tester.empty_work_folder()
        ledger.remove("stop")
        ledger.write("start_ts", f"{tester.state.started}\n")
        ledger.write("workspace_map.tsv", "".join(f"{unit.id}\t{unit.root}\n" for unit in units))
        tester.warnings = warnings + findings.file_cards(repo, ledger, recorder)
        terms = {"login": consent.login, "base": consent.base} if consent else {}
        return tester.started(_plan(tester.state, ledger.folder), units=[unit.id for unit in units], **terms)


def stop(reason: str) -> Json:
    ledger = Ledger(Tester.home())
    if not ledger.folder.is_dir():
        return {"stopped": False, "running": False, "summary": "The tester has not run in this repository."}
    ledger.write("stop", f"{clock.iso(clock.now())} {reason}".rstrip() + "\n")
    running = _is_running(ledger)
    news = "An iteration is still running, and will finish first." if running else "No iteration is running."
    summary = f"The tester will start no further iteration. {news} Its state and pull requests are kept."
    return {"stopped": True, "running": running, "summary": summary}


def status() -> Json:
    ledger = Ledger(Tester.home())
    state = runs.load(ledger.folder, TesterState)
    if state is None:
        return {"units": [], "bugs": [], "summary": "The tester has not run in this repository."}
    verdicts, saturation = list(ledger.verdicts().values()), ledger.saturation()
    units = [
        {"unit": name, "tally": schedule.tally(line for line in verdicts if line["unit"] == name)}
        | saturation.get(name, {})
        for name in sorted({*(unit.id for unit in state.units), *(line["unit"] for line in verdicts)})
    ]
    bugs = [line for line in verdicts if line["log"] == "failed"]
    if state.ending:
        news = schedule.ENDINGS[state.ending["reason"]]
    else:
        news = f"is testing {state.iteration.unit.id}" if state.iteration else "is between iterations"
        news += f". Carry it on with `gears dev tester next {state.run}`"
    lines = [f"Run {state.run} {news}."]
    lines += [
        f"{u['unit']}: {u['tally']}{'; deprioritised' if u.get('deprioritized') else ''}" for u in units
    ]
    return runs.progress(state) | {
        "running": _is_running(ledger),
        "units": units,
        "bugs": [findings.brief(bug) for bug in bugs],
        "summary": "\n".join([*lines, *map(findings.headline, bugs)]),
    }


def _is_running(ledger: Ledger) -> bool:
    lease = ledger.lease()
    return lease is not None and lease[1] < LEASE_SECONDS


def _require_tools(repo: Repo, units: list[Unit]) -> None:
    """A tool that only some of the units need is no reason to refuse: those units are skipped."""
    advice = []
    for unit in {(unit.kind, unit.root): unit for unit in units}.values():
        if not (absent := LANGUAGES[unit.kind].missing_tool(repo, unit)):
            return
        advice.append(absent)
    raise GearsError("missing_tool", "\n".join(dict.fromkeys(advice)))


def _break_lease(repo: Repo, ledger: Ledger) -> list[str]:
    previous = runs.load(ledger.folder, TesterState)
    if previous and previous.iteration:
        bench.clean(repo, previous.iteration)
    if not (lease := ledger.lease()):
        return []
    ledger.remove("lock")
    return [f"Run {lease[0]} was idle for {lease[1]} s, so its lease was broken and its leftovers removed."]


def _require_clean_checkout(repo: Repo, units: list[Unit]) -> None:
    if repo.branch() is None:
        raise GearsError("detached_head", "HEAD is detached. Check out a branch first: git switch BRANCH")
    for build in sorted({join(unit.root, "target") for unit in units if unit.kind == "crate"}):
        if repo.ask("check-ignore", "--", f"{build}/debug/") is None:
            message = (
                f"Git does not ignore {build}/, where cargo builds. Add `target/` to .gitignore and commit."
            )
            raise GearsError("target_not_ignored", message)
    if changes := repo.changes():
        message = "The tester needs a clean working tree. Commit or stash these first:"
        raise GearsError("dirty_tree", message, [("", line) for line in changes[:50]])


def _plan(state: TesterState, folder: Path) -> list[str]:
    settings = state.settings
    pace = "One iteration" if settings.loop is None else f"An iteration every {settings.loop} s"
    plan = [
        f"{count(len(state.units), 'unit')}: {', '.join(unit.id for unit in state.units)}",
        f"{pace}, on one unit, with up to {count(settings.count, 'test')}.",
    ]
    if settings.time_budget is not None:
        plan.append(f"Time budget: {settings.time_budget} s.")
    if settings.max_entries_per_unit is not None:
        plan.append(f"Ceiling: {count(settings.max_entries_per_unit, 'entry', 'entries')} per unit.")
    pushing = "Nothing will be committed or pushed."
    if state.consent:
        pushing = f"{state.consent} Each bug of severity {settings.pr_min} or above gets one."
    return [*plan, pushing, "Generated tests run with your rights, in no sandbox.", f"State: {folder}"]
