"""`gears dev`: the mechanical half of the gear-dev plugin, for any client that has a shell."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gears_local.cli.base import Group, emit, group, options, read_input, say
from gears_local.dev.guide import COMMANDS, markdown
from gears_local.dev.severity import SEVERITIES
from gears_local.system.files import decode
from gears_schemas.errors import Json, UsageError
from gears_schemas.times import parse_duration

if TYPE_CHECKING:
    from gears_local.dev.record import Recorder
    from gears_local.dev.runs import Workflow

PR = click.option("--pr", is_flag=True, help="Open draft pull requests, through gh.")


@group(example="gears dev doctor\ngears dev guide tester")
def dev() -> None:
    """Find bugs, write docs and explain changes, with a model doing the judging."""


@dev.command(example="gears dev doctor")
def doctor() -> None:
    """Check that the plugin's tools are installed."""
    from gears_local.dev import doctor

    found = doctor.checks(Path.cwd())
    healthy = all(check.status != "failed" for check in found)
    rows = [{name: value for name, value in vars(check).items() if value} for check in found]
    emit({"ok": healthy, "checks": rows}, doctor.report(found))


@dev.command(example="gears dev guide tester")
@click.argument("command", type=click.Choice(COMMANDS, case_sensitive=False))
def guide(command: str) -> None:
    """Print a command's instructions, for a client without the plugin."""
    emit({"command": command, "markdown": markdown(command)}, markdown(command).rstrip())


@dev.command(example="gears dev hook session-start")
@click.argument("event", type=click.Choice(["session-start", "stop"]))
def hook(event: str) -> None:
    """Run one of the plugin's hooks: those of `gears setup`, plus any failed doctor check."""
    from gears_local.setup.hooks import run_hook

    def failed_checks(folder: Path) -> str:
        from gears_local.dev import doctor

        failed = [check for check in doctor.checks(folder) if check.status == "failed"]
        return doctor.report(failed) if failed else ""

    run_hook(event, extra=failed_checks)


@dev.command("targets", example="gears dev targets all\ngears dev targets all crates with prefix net")
@click.argument("target", nargs=-1, required=True)
def list_targets(target: tuple[str, ...]) -> None:
    """Print the crates, packages or contract that a target means."""
    from gears_local.dev import targets
    from gears_local.dev.repo import Repo

    wanted = targets.parse_whole(target)
    units, warnings = targets.resolve(Repo.here(), wanted)
    rows = [{"unit": u.id, "name": u.name, "kind": u.kind, "root": u.root, "path": u.path} for u in units]
    width = max(len(unit.id) for unit in units)
    table = "\n".join(f"{unit.id:{width}}  {unit.kind:8}  {unit.path}" for unit in units)
    _report({"units": rows, "warnings": warnings}, table)


@dev.group(example="gears dev tester start all\ngears dev tester next 3fa9c2d1")
def tester() -> None:
    """Look for edge-case bugs, and file the verified ones as defect cards."""


@tester.command("start", example="gears dev tester start all --loop 15m --time-budget 2h")
@click.argument("target", nargs=-1, required=True)
@click.option(
    "--count", type=click.IntRange(1, 50), default=3, show_default=True, help="Tests per iteration."
)
@click.option("--loop", metavar="INTERVAL", help="Start an iteration this often, such as 15m.")
@click.option("--time-budget", metavar="DURATION", help="Start no iteration after this long.")
@click.option(
    "--max-entries-per-unit", type=click.IntRange(1), help="Leave a unit once it has this many tests."
)
@PR
@click.option(
    "--pr-min",
    type=click.Choice(SEVERITIES, case_sensitive=False),
    default="medium",
    show_default=True,
    help="The lowest severity that gets a pull request.",
)
def start_tester(target: tuple[str, ...], **flags: Any) -> None:
    """Check the repository, print the plan and begin a run."""
    from gears_local.dev import targets
    from gears_local.dev.tester import control, state

    for name in ("loop", "time_budget"):
        flags[name] = _duration(flags[name])
    _report_start(control.start(targets.parse_whole(target), state.Settings(**flags), _recorder()))


@tester.command(example="gears dev tester stop enough for today")
@click.argument("reason", nargs=-1)
def stop(reason: tuple[str, ...]) -> None:
    """End the run once its open iteration has finished."""
    from gears_local.dev.tester import control

    _report(control.stop(" ".join(reason)))


@tester.command("status", example="gears dev tester status")
def tester_status() -> None:
    """Show the run, each unit's results and the bugs found."""
    from gears_local.dev.tester import control

    _report(control.status())


@dev.group(example="gears dev doc start all\ngears dev doc next 3fa9c2d1")
def doc() -> None:
    """Write a crate's or package's top-level doc, checked by a panel of models."""


@doc.command("start", example="gears dev doc start package billing --refine 2 stress the retry rules")
@click.argument("words", metavar="TARGET [DIRECTION]...", nargs=-1, required=True)
@click.option("--refine", type=click.IntRange(0, 20), default=3, show_default=True, help="Rounds of review.")
@click.option("--verifiers", default="opus:1,sonnet:1,codex:1", show_default=True, help="The panel.")
@PR
@click.option(
    "--scope",
    type=click.Choice(["crate-root", "with-modules"], case_sensitive=False),
    default="crate-root",
    show_default=True,
    help="Whether first-level modules get a doc too.",
)
def start_doc(words: tuple[str, ...], verifiers: str, **flags: Any) -> None:
    """Print the plan and begin a run. Words after the target are a direction for every task."""
    from gears_local.dev import targets
    from gears_local.dev.doc import control, panel, state

    target, direction = targets.parse(words)
    settings = state.Settings(panel=panel.parse(verifiers), direction=direction, **flags)
    _report_start(control.start(target, settings))


@doc.command("status", example="gears dev doc status")
def doc_status() -> None:
    """Show the run and each unit's verdict."""
    from gears_local.dev.doc import control

    _report(control.status())


@dev.group(example="gears dev explain start HEAD\ngears dev explain next 3fa9c2d1")
def explain() -> None:
    """Explain a pull request, issue, commit, range, branch, file or pasted text."""


@explain.command("start", example="gears dev explain start HEAD~3..HEAD --depth low --lang de")
@click.argument("source", nargs=-1, required=True)
@click.option("--lang", metavar="CODE", default="en", show_default=True, help="The explanation's language.")
@click.option(
    "--depth",
    type=click.Choice(["low", "middle", "deep"], case_sensitive=False),
    default="middle",
    show_default=True,
    help="How much to say.",
)
def start_explain(source: tuple[str, ...], lang: str, depth: str) -> None:
    """Gather the material and begin a run. A SOURCE of - is text on stdin."""
    from gears_local.dev.explain import sources, workflow

    is_pasted = source == ("-",)
    text = decode(read_input("-", sources.MATERIAL_BYTES), "The input") if is_pasted else " ".join(source)
    _report_start(workflow.start(text, is_pasted=is_pasted, lang=lang, depth=depth))


def _add_driver_commands(parent: Group) -> None:
    def workflow() -> "type[Workflow[Any]]":
        import importlib

        module = importlib.import_module(f"gears_local.dev.{parent.name}.workflow")
        found: type[Workflow[Any]] = getattr(module, str(parent.name).title())
        return found

    @parent.command("next", example=f"gears dev {parent.name} next 3fa9c2d1")
    @click.argument("run")
    def next_action(run: str) -> int:
        """Do the run's mechanical work, then print what is wanted: task, ask, wait or done."""
        # A client that gives up on this command must not leave a generated test running, or in the tree.
        for ending in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(ending, signal.default_int_handler)
        with workflow().resume(run, _recorder()) as running:
            action = running.next()
        _report(action, _describe(action))
        return int("error" in action)

    @parent.command(example=f"gears dev {parent.name} submit 3fa9c2d1 TASK reply.json")
    @click.argument("run")
    @click.argument("task")
    @click.argument("file", default="-")
    def submit(run: str, task: str, file: str) -> None:
        """Hand in the reply to a task or question: one JSON object, from FILE or stdin."""
        from gears_local.dev.replies import REPLY_BYTES

        if file == "-" and sys.stdin.isatty():
            raise UsageError("Give the reply as a file, or pipe it in.")
        data = read_input(file, REPLY_BYTES)
        with workflow().resume(run, _recorder()) as running:
            result = running.submit(task, data)
        repeats = [f"Tried before, so left out: {hypothesis}" for hypothesis in result.get("rejected", [])]
        _report(result, "\n".join([f"{task} is accepted.", *repeats]))


for _parent in (tester, doc, explain):
    assert isinstance(_parent, Group)
    _add_driver_commands(_parent)


def _recorder() -> "Recorder":
    from gears_local.dev.record import Recorder

    return Recorder(options().agent, options().project)


def _duration(text: str | None) -> int | None:
    if text is None:
        return None
    # A bare 15 would be seconds, where whoever typed it surely meant minutes.
    if text.strip().isdecimal() or not 0 < (seconds := parse_duration(text)) <= 366 * 86400:
        raise UsageError(
            f"{text!r} will not do. Write a number and a unit, from 1s to a year: 90s, 15m or 2h."
        )
    return seconds


def _report(result: Json, text: str | None = None) -> None:
    emit(result, text or result["summary"])
    for warning in result.get("warnings", []):
        say(f"gears: warning: {warning}", err=True)


def _report_start(result: Json) -> None:
    _report(result, "\n".join([*result["plan"], f"run: {result['run']}", f"next: {result['next']}"]))


def _describe(action: Json) -> str:
    """An action in few words, so that the driving agent's context stays small."""
    if action["action"] == "task":
        return "\n".join(f"task {t['id']} (model: {t['model']}): {t['brief']}" for t in action["tasks"])
    if action["action"] == "wait":
        return f"wait {action['seconds']} seconds (the next iteration is due at {action['until']})"
    if action["action"] == "ask":
        choices = [*action["options"], *["(or the user's own words)"] * action["free_text"]]
        reply = f'Send {{"answer": "..."}} on stdin to: {action["submit"]}'
        return "\n".join([f"ask {action['id']}: {action['question']}", *(f"  - {o}" for o in choices), reply])
    lines = [f"done ({action['reason']})", action["summary"]]
    if error := action.get("error"):
        lines += [error["message"], *(f"  {p['path']} {p['message']}" for p in error["problems"])]
    return "\n".join(lines)
