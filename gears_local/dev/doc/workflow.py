"""One unit after another: context, draft, rounds of verifying and fixing, the check of names, the write."""

import json
from pathlib import Path
from typing import Any, ClassVar

from gears_local.dev import clock
from gears_local.dev.doc import drafts, panel, results
from gears_local.dev.doc.panel import Context, Review
from gears_local.dev.doc.shelf import Shelf
from gears_local.dev.doc.state import DocState, Job
from gears_local.dev.replies import Reply, Written, read_written, refuse
from gears_local.dev.runs import RepositoryWorkflow, Task, save_json
from gears_local.system.files import write_atomically
from gears_schemas.errors import GearsError, Json

GROWTH = 10  # times the present doc's length, past which the user is asked
LEAVE_OPEN = "Leave it open"


class Doc(RepositoryWorkflow[DocState]):
    name = "doc"
    state_type = DocState
    replies: ClassVar[dict[str, type[Reply]]] = {
        "context": Context,
        "draft": Written,
        "verify": Review,
        "fix": Written,
        "shorten": Written,
    }

    @property
    def job(self) -> Job:
        return next(job for job in self.state.jobs if job.step != "over")

    @property
    def shelf(self) -> Shelf:
        return Shelf(self.repo, self.folder, self.job)

    def advance(self) -> None:
        if all(job.step == "over" for job in self.state.jobs):
            self._end()
            return
        steps = {
            "context": self._learn,
            "draft": lambda: self._assign("draft", "sonnet", "iter-0-draft.md"),
            "verify": self._verify,
            "judge": self._judge,
            "fix": self._fix,
            "check": self._check,
            "shorten": self._shorten,
            "write": self._write,
        }
        steps[self.job.step]()

    def _assign(
        self, kind: str, model: str, output: str | None, findings: Path | None = None, **more: Any
    ) -> None:
        job, shelf = self.job, self.shelf
        inputs = {
            "repository": self.repo.root,
            "source": self.repo.root / job.unit.path,
            "present": shelf.write("present.md", drafts.join(shelf.present_docs())),
            "context": shelf.folder / "context.md" if kind != "context" else None,
            "draft": shelf.write("current.md", job.draft) if job.draft else None,
            "findings": findings,
            "style": shelf.style(),
        }
        if output:  # an earlier run's file would pass for new work
            (shelf.folder / output).unlink(missing_ok=True)
        self.assign(
            kind,
            model,
            {name: path for name, path in inputs.items() if path},
            shelf.folder / output if output else None,
            unit=job.unit.id,
            language=shelf.language.name,
            files=job.files,
            direction=self.state.settings.direction,
            answers=[{"question": q, "answer": answer} for q, answer in job.answers.items() if answer],
            **more,
        )

    def _learn(self) -> None:
        job, shelf = self.job, self.shelf
        for stale in shelf.folder.glob("iter-*"):
            stale.unlink()
        job.source = shelf.source_fingerprint()
        if shelf.read("context.sha") == job.source and shelf.read("context.md"):
            job.step = "draft"
        else:
            shelf.write("context.sha", "")
            others = [other.unit.id for other in self.state.jobs if other is not job]
            self._assign("context", "opus", "context.md", other_units=others[:100])

    def _unknown_names(self) -> list[str]:
        """A pull request's doc must be true of its base, and give away no name that is unpublished."""
        base = self.repo.tip(self.state.consent.base) if self.state.consent else None
        return drafts.unknown_names(self.repo, self.job.unit, self.job.draft, base)

    def _verify(self) -> None:
        job = self.job
        if job.rounds == self.state.settings.refine:
            self._conclude("refine_spent" if job.rounds else "unreviewed")
            return
        job.rounds, job.reviews, job.step = job.rounds + 1, [], "judge"
        unknown = self._unknown_names()
        questions = [question.question for question in job.questions if question.question not in job.answers]
        for model in self.state.settings.panel:
            self._assign("verify", model, None, round=job.rounds, unknown_names=unknown, questions=questions)

    def _judge(self) -> None:
        job = self.job
        if not job.reviews:
            self._give_up("failed", "Every verifier abstained.")
            return
        reviews = [review.model_dump() for review in job.reviews]
        self.shelf.write(f"iter-{job.rounds}-findings.json", json.dumps(reviews, indent=2))
        earlier = {panel.key(question.question) for question in job.questions} if job.rounds > 1 else set()
        settled = set(map(panel.key, job.answers))
        raised = {panel.key(q.question): q for review in job.reviews for q in review.questions}
        job.questions = [question for key, question in raised.items() if key not in settled]
        for question in job.questions:
            if panel.key(question.question) in earlier:
                self.ask(question.question, [*question.options, LEAVE_OPEN], free=True)
        job.step = "fix"

    def _fix(self) -> None:
        job = self.job
        job.approved = all(map(panel.approves, job.reviews))
        fixes = [] if job.approved else panel.fix_set(job.reviews)
        repeated = bool(fixes) and panel.signature(fixes) == job.last_fixes
        if (fixes and not repeated) or job.new_answers:
            job.last_fixes = panel.signature(fixes)
            listing = json.dumps([finding.model_dump() for finding in fixes], indent=2)
            findings = self.shelf.write(f"iter-{job.rounds}-fix-set.json", listing)
            self._assign("fix", "sonnet", f"iter-{job.rounds}-fixed.md", findings)
        else:
            self._conclude("approved" if job.approved else "fixes_repeated" if repeated else "nothing_to_fix")

    def _conclude(self, verdict: str) -> None:
        self.job.verdict, self.job.step = verdict, "check"

    def _give_up(self, verdict: str, note: str) -> None:
        job = self.job
        job.verdict, job.note, job.step = verdict, note, "over"

    def _lengths(self) -> tuple[int, int]:
        """The length of the present docs and of the draft, over the files that have a doc today."""
        present = {path: doc for path, doc in self.shelf.present_docs().items() if doc}
        docs = drafts.split(self.job.draft, self.job.files[0])
        return sum(map(len, present.values())), sum(len(docs[path]) for path in present)

    def _check(self) -> None:
        job = self.job
        old, new = self._lengths()
        if unknown := self._unknown_names():
            draft = self.shelf.write("current.md", job.draft)
            self._give_up(
                "unknown_names", f"Dropped, as the code has no {', '.join(unknown)}. Draft: {draft}"
            )
        elif new > GROWTH * old:
            draft = self.shelf.write("current.md", job.draft)
            self.ask(
                f"The new doc of {job.unit.id} ({draft}) has {new:,} characters, over {GROWTH} times "
                f"the present {old:,}. Write it, shorten it or drop it?",
                ["proceed", "shorten", "drop"],
            )
        else:
            job.step = "write"

    def _shorten(self) -> None:
        self._assign("shorten", "sonnet", "shortened.md", max_characters=GROWTH * self._lengths()[0])

    def _write(self) -> None:
        job, shelf = self.job, self.shelf
        shelf.write("final.md", job.draft)
        if not self.state.consent:
            context_holds = shelf.source_fingerprint() == job.source
            shelf.keep_previous(drafts.join(shelf.present_docs()))
            for path, data in results.rewritten(self.repo, job).items():
                write_atomically(self.repo.root / path, data)
            if context_holds:  # otherwise the source moved on meanwhile, and the next run should look again
                shelf.write("context.sha", shelf.source_fingerprint())
                shelf.write("written.sha", shelf.fingerprint(self.state.settings))
        job.written, job.step = True, "over"

    def _publish(self) -> Json:
        state, jobs = self.state, [job for job in self.state.jobs if job.written]
        if not state.consent or not jobs:
            return {}
        if not state.branch:
            state.branch = results.commit_docs(self.repo, state, state.consent, jobs)
            self.save()
        url = results.open_pull_request(self.repo, self.folder, state, jobs)
        for shelf in (Shelf(self.repo, self.folder, job) for job in jobs):
            if shelf.source_fingerprint() == shelf.job.source:
                shelf.write("written.sha", shelf.fingerprint(state.settings))
        return {"branch": state.branch, "pr_url": url}

    def _end(self) -> None:
        state = self.state
        problems = [
            (job.unit.id, job.note) for job in state.jobs if job.verdict in ("failed", "unknown_names")
        ]
        error = GearsError("doc_dropped", "Some docs were not written:", problems) if problems else None
        try:
            published = self._publish()
        except GearsError as failure:
            published = {"branch": state.branch} if state.branch else {}
            error = GearsError(failure.code, failure.message, failure.problems + problems)
            for job in state.jobs if not state.branch else []:
                if job.written:
                    job.written = False
                    job.note = f"Kept in {Shelf(self.repo, self.folder, job).folder}/final.md"
        facts: Json = {
            "duration": clock.now() - state.started,
            "panel": results.seats(state),
            "questions": [question for job in state.jobs for question in results.questions(job)],
            "units": [results.row(job) for job in state.jobs],
        } | published
        lines = [
            f"The doc run took {facts['duration']} s. Panel: {facts['panel']}.",
            *map(results.line, state.jobs),
        ]
        lines += [f"Question: {q['question']} {q.get('answer', '(open)')}" for q in facts["questions"]]
        lines += [f"Pull request: {published['pr_url']}"] if "pr_url" in published else []
        save_json(self.folder / "summary.json", facts)
        self.warnings += self.recorder.log_done(self.repo.root, "\n".join(lines[:50]))
        self.finish("failed" if error else "complete", "\n".join(lines), error, **facts)

    def accept(self, task: Task, reply: Any) -> None:
        job, shelf = self.job, self.shelf
        if task.kind == "ask":
            self._take_answer(task.details["question"], reply.answer)
        elif task.kind == "context":
            read_written(Path(str(task.output)))
            shelf.write("context.sha", job.source)
            job.questions, job.step = reply.questions, "draft"
        elif task.kind == "verify":
            refuse(
                (f"findings.{index}.quote", "Quote the draft exactly: these words are not in it.")
                for index, finding in enumerate(reply.findings)
                if finding.category != "missing"
                and not (finding.quote.strip() and panel.key(finding.quote) in panel.key(job.draft))
            )
            job.reviews.append(reply)
        else:
            draft = read_written(Path(str(task.output)))
            style = drafts.style_faults(draft, job.unit, may_be_short=task.kind == "shorten")
            refuse([*drafts.faults(draft, shelf.present_docs()), *([] if shelf.style() else style)])
            job.draft, job.new_answers = draft, False
            job.step = "check" if task.kind == "shorten" else "verify"
            if job.approved and task.kind == "fix":  # it only worked in the user's answers
                self._conclude("approved")

    def _take_answer(self, question: str, answer: str) -> None:
        job = self.job
        if job.step != "check":
            job.answers[question] = None if answer == LEAVE_OPEN else answer
            job.new_answers |= answer != LEAVE_OPEN
        elif answer == "drop":
            self._give_up("dropped", "You dropped it for its length.")
        else:
            job.step = "write" if answer == "proceed" else "shorten"

    def abandon(self, task: Task) -> None:
        if task.kind == "ask":
            self._take_answer(task.details["question"], "drop" if self.job.step == "check" else LEAVE_OPEN)
        elif task.kind != "verify":  # a verifier that gives nothing usable abstains
            self._give_up("failed", f"Its {task.kind} task was abandoned.")
