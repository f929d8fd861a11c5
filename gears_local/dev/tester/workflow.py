"""An iteration, step by step: pick a unit, learn it, propose tests, run them, and judge what failed."""

import shutil
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from gears_local.dev import clock
from gears_local.dev.languages import LANGUAGES
from gears_local.dev.replies import Reply, Written, read_written, refuse
from gears_local.dev.runs import RepositoryWorkflow, Task
from gears_local.dev.tester import bench, findings, intake, rubric, schedule
from gears_local.dev.tester.ledger import Ledger
from gears_local.dev.tester.replies import Classification, CompileVerdict, Proposal, Proposals
from gears_local.dev.tester.state import Iteration, TesterState, Trial
from gears_local.render.text import count
from gears_local.system.files import write_atomically
from gears_schemas.errors import GearsError, Json

PROPOSALS_PER_TEST = 3
MESSAGE_CHARS = 4000
LOG_CHARS = 100_000


class Tester(RepositoryWorkflow[TesterState]):
    name = "tester"
    state_type = TesterState
    replies: ClassVar[dict[str, type[Reply]]] = {
        "context": Written,
        "tests": Proposals,
        "compile": CompileVerdict,
        "classify": Classification,
    }

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.folder)

    @property
    def iteration(self) -> Iteration:
        assert self.state.iteration
        return self.state.iteration

    def renew(self) -> None:
        if self.state.iteration:
            self.ledger.hold(self.state.run)

    def empty_work_folder(self) -> None:
        shutil.rmtree(self.ledger.work, ignore_errors=True)
        self.ledger.work.mkdir(exist_ok=True)

    def advance(self) -> Json | None:
        if self.state.iteration:
            self._step()
        elif reason := schedule.reason_to_end(self.ledger, self.state):
            self._end(reason)
        elif pause := schedule.wait(self.state):
            return pause
        else:
            unit = schedule.pick(self.ledger, self.state)
            self.empty_work_folder()
            self.state.iteration = Iteration(
                unit=unit,
                started=clock.now(),
                head=self.repo.commit("HEAD"),
                leftovers=bench.absent_leftovers(self.repo, unit),
                wanted=schedule.room(self.ledger, self.state)[unit.id],
            )
        self.renew()
        return None

    def _step(self) -> None:
        iteration, settled = self.iteration, self.ledger.verdicts()
        unsettled = [trial for trial in iteration.trials if trial.hash not in settled]
        # Checked before every step, so that no verdict rests on source that was edited meanwhile.
        if changes := bench.foreign_changes(self.repo, iteration):
            self._release()
            message = (
                "The working tree changed, and was left as it is. Commit or undo this, then start again:"
            )
            self._end("tree_changed", GearsError("tree_changed", message, [("", c) for c in changes[:50]]))
        elif not iteration.built:
            self._build()
        elif not iteration.trials and not self.ledger.context(iteration.unit).exists():
            output = self.ledger.work / "context.md"
            self._assign("context", "opus", {"source": self.repo.root / iteration.unit.path}, output)
        elif wanted := self._still_wanted():
            self._ask_for_tests(wanted, settled)
        elif trial := next((trial for trial in unsettled if not trial.outcome), None):
            self._run(trial)
        elif unjudged := [trial for trial in unsettled if not trial.verdict]:
            for trial in unjudged:
                self._ask_for_verdict(trial)
        elif unsettled:
            self._settle(unsettled[0])
        else:
            schedule.close_iteration(self.ledger, self.state, iteration)
            self._release()

    def _build(self) -> None:
        unit = self.iteration.unit
        language = LANGUAGES[unit.kind]
        gone = None if (self.repo.root / unit.path).exists() else f"{unit.path} is no longer there."
        obstacle = gone or unit.untestable or language.missing_tool(self.repo, unit)
        if not obstacle and not (result := language.check(self.repo, unit, self.folder)).ok:
            obstacle = f"It does not build or import: {result.complaint}"
        self.iteration.built = True
        if obstacle:
            self._skip(obstacle)

    def _skip(self, reason: str) -> None:
        unit = self.iteration.unit
        self.ledger.append("skipped", unit, reason=reason)
        self.state.skipped.append(unit.id)
        self.warnings.append(f"Skipped {unit.id}. {reason}")
        self._release()

    def _release(self) -> None:
        self.warnings += findings.file_cards(self.repo, self.ledger, self.recorder)
        bench.clean(self.repo, self.iteration)
        self.state.hashes += [trial.hash for trial in self.iteration.trials]
        self.state.iteration = None
        self.ledger.remove("lock")

    def _end(self, reason: str, error: GearsError | None = None) -> None:
        verdicts = self.ledger.verdicts()
        lines = [verdicts[digest] for digest in dict.fromkeys(self.state.hashes) if digest in verdicts]
        bugs = [line for line in lines if line["log"] == "failed"]
        done = f"{count(self.state.iterations, 'iteration')}: {schedule.tally(lines)}"
        summary = [f"The tester run {schedule.ENDINGS[reason]}. {done}.", *map(findings.headline, bugs)]
        self.warnings += self.recorder.log_done(self.repo.root, "\n".join(summary[:50]))
        if self.state.skipped:
            summary.append(f"  skipped (see skipped.jsonl): {', '.join(self.state.skipped)}")
        for line in lines:
            if line["log"] in ("dropped", "compile_failed"):
                fate = "dropped" if line["log"] == "dropped" else f"quarantine/{line['hash']}.patch"
                summary.append(f"  {fate}: {line['params']}: {line['reason'][:300]}")
        self.finish(reason, "\n".join(summary[:100]), error, bugs=[findings.brief(bug) for bug in bugs])

    def _assign(
        self, kind: str, model: str, inputs: dict[str, Path], output: Path | None, **more: Any
    ) -> None:
        unit = self.iteration.unit
        inputs = {"repository": self.repo.root, **inputs}
        if kind != "context":
            inputs |= {"source": self.repo.root / unit.path, "context": self.ledger.context(unit)}
        about = {"unit": unit.id, "name": unit.name, "language": LANGUAGES[unit.kind].name}
        self.assign(kind, model, inputs, output, **about, **more)

    def _still_wanted(self) -> int:
        iteration = self.iteration
        allowed = PROPOSALS_PER_TEST * self.state.settings.count - iteration.offered
        return 0 if iteration.out_of_ideas else min(iteration.wanted - len(iteration.trials), allowed)

    def _ask_for_tests(self, wanted: int, settled: dict[str, Json]) -> None:
        iteration, unit, tried = self.iteration, self.iteration.unit, self.ledger.work / "tried.txt"
        lines = [line for line in settled.values() if line["unit"] == unit.id]
        lines += [findings.hypothesis(trial) | {"log": "accepted"} for trial in iteration.trials]
        listing = "".join(f"{line['scenario']}: {line['params']} ({line['log']})\n" for line in lines)
        write_atomically(tried, (listing or "Nothing has been tried yet.\n").encode())
        place = LANGUAGES[unit.kind].test_path(unit, "HASH")
        details = {"count": wanted, "runs_as": place, "rejected": iteration.rejected}
        self._assign("tests", "sonnet", {"tried": tried}, self.ledger.work, **details)

    def _run(self, trial: Trial) -> None:
        unit = self.iteration.unit
        [outcome] = bench.run(self.repo, unit, trial, self.folder)
        trial.outcome = replace(outcome, log=_ends(outcome.log), output=_ends(outcome.output))
        if outcome.status == "passed":
            self.ledger.append("ok", unit, **findings.hypothesis(trial), summary=trial.summary)
        elif outcome.status in ("timeout", "no_test"):
            self._drop(trial, f"{outcome.status}: {outcome.message}")

    def _ask_for_verdict(self, trial: Trial) -> None:
        assert trial.outcome
        test = self.ledger.work / Path(bench.test_path(self.iteration.unit, trial)).name
        log = self.ledger.work / f"{trial.hash}.log"
        write_atomically(test, trial.source.encode())
        write_atomically(log, trial.outcome.log.encode())
        details = findings.hypothesis(trial) | {
            "summary": trial.summary,
            "failure": trial.outcome.message[:500],
        }
        if trial.outcome.status == "compile_error":
            self._assign("compile", "opus", {"test": test, "log": log}, None, **details)
        else:
            details["raised_outside_test"] = trial.outcome.raised_outside_test
            self._assign("classify", "sonnet", {"test": test, "log": log}, None, **details)

    def _settle(self, trial: Trial) -> None:
        unit, claim, failure = self.iteration.unit, trial.verdict, trial.outcome
        assert claim and failure
        if isinstance(claim, CompileVerdict) and claim.verdict == "api_gap":
            findings.quarantine(self.repo, self.ledger, unit, trial, failure, claim)
        elif isinstance(claim, Classification) and claim.verdict == "bug":
            fault = rubric.fault_in_claims(self.repo, unit, claim.rubric_items, failure)
            if not fault:
                reruns = bench.run(self.repo, unit, trial, self.folder, rubric.RERUNS)
                fault = rubric.fault_in_reruns(claim.rubric_items, failure, reruns)
            if fault:
                self._drop(trial, fault)
            else:
                trial.outcome = replace(
                    failure, message=failure.message[:MESSAGE_CHARS] or "The test failed."
                )
                findings.record_bug(self.repo, self.ledger, self.state, unit, trial, claim)
        else:
            if claim.verdict == "context_wrong":
                self.ledger.context(unit).unlink(missing_ok=True)
            self._drop(trial, f"{claim.verdict}: {claim.reason}" if claim.reason else claim.verdict)

    def _drop(self, trial: Trial, reason: str) -> None:
        self.ledger.append("dropped", self.iteration.unit, **findings.hypothesis(trial), reason=reason)

    def accept(self, task: Task, reply: Any) -> Json | None:
        if task.kind == "tests":
            return self._accept_tests(task, reply.proposals)
        if task.kind == "context":
            text = read_written(Path(str(task.output)))
            refuse(intake.context_faults(text))
            write_atomically(self.ledger.context(self.iteration.unit), text.encode())
            self.iteration.context_built = True
        else:
            refuse(intake.verdict_faults(self.repo, self.iteration.unit, reply))
            self._trial(task).verdict = reply
        return None

    def abandon(self, task: Task) -> None:
        if task.kind == "context":
            self._skip("Its context task was abandoned.")
        elif task.kind == "tests":
            self.iteration.out_of_ideas = True
        else:
            self._drop(self._trial(task), f"abandoned: the {task.kind} task got no usable reply")

    def _trial(self, task: Task) -> Trial:
        return next(trial for trial in self.iteration.trials if trial.hash == task.details["hash"])

    def _accept_tests(self, task: Task, proposals: list[Proposal]) -> Json:
        iteration = self.iteration
        trials = intake.read_trials(iteration.unit, self.ledger.work, proposals, task.details["count"])
        known, rejected = {*self.ledger.verdicts(), *(trial.hash for trial in iteration.trials)}, []
        for trial in trials:
            if trial.hash in known:
                rejected.append(f"{trial.scenario}: {trial.params}")
            else:
                known.add(trial.hash)
                iteration.trials.append(trial)
        iteration.offered += len(trials)
        iteration.rejected += rejected
        iteration.out_of_ideas = not rejected  # only a repeat earns a replacement
        return {"rejected": rejected}


def _ends(text: str) -> str:
    """Long output without its middle."""
    half = LOG_CHARS // 2
    return text if len(text) <= LOG_CHARS else f"{text[:half]}\n[…]\n{text[-half:]}"
