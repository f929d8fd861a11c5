"""Where finished docs go, and how a run is summed up."""

import difflib
import itertools
from pathlib import Path

from gears_local.dev import clock, github
from gears_local.dev.doc import blocks, drafts, panel
from gears_local.dev.doc.state import DocState, Job
from gears_local.dev.languages import DOCUMENTED
from gears_local.dev.repo import Repo
from gears_local.render.text import count
from gears_local.system.files import write_atomically
from gears_schemas.errors import GearsError, Json


def not_on_base(path: str) -> GearsError:
    return GearsError("not_on_base", f"{path} is not on the base branch. Run again without --pr.")


def rewritten(repo: Repo, job: Job, commit: str | None = None) -> dict[str, bytes]:
    """The job's files with their new docs, from the working tree or a commit. Counts the lines changed."""
    files = {}
    job.added = job.removed = 0
    for path, prose in drafts.split(job.draft, job.files[0]).items():
        old = repo.read(commit, path) if commit else (repo.root / path).read_bytes()
        if old is None:
            raise not_on_base(path)
        files[path] = blocks.write(DOCUMENTED[job.unit.kind], old, path, prose)
        matcher = difflib.SequenceMatcher(None, old.splitlines(), files[path].splitlines())
        for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            if change != "equal":
                job.removed += old_end - old_start
                job.added += new_end - new_start
    return files


def commit_docs(repo: Repo, state: DocState, terms: github.Consent, jobs: list[Job]) -> str:
    """Make the branch, and return its name."""
    base = github.base_commit(repo, terms)
    files = {path: data for job in jobs for path, data in rewritten(repo, job, base).items()}
    stem = f"{terms.login}/doc/crate-level-{clock.iso(state.started)[:10].replace('-', '')}"
    listed = repo.ask("ls-remote", "--heads", "origin", f"{stem}*") or ""
    taken = {line.partition("\trefs/heads/")[2] for line in listed.splitlines()}
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    branch = next(name for name in names if name not in taken and not repo.commit(f"refs/heads/{name}"))
    github.make_branch(repo, branch, base, files, f"{_title(jobs)}\n")
    return branch


def open_pull_request(repo: Repo, folder: Path, state: DocState, jobs: list[Job]) -> str:
    assert state.consent and state.branch
    body = [
        "A model wrote these top-level docs. Please review them against the code.\n",
        *(f"- {line(job)}" for job in jobs),
        f"\nPanel: {seats(state)}.\n",
    ]
    write_atomically(folder / "pull-request.md", "\n".join(body).encode())
    return github.open_draft(repo, state.consent, state.branch, _title(jobs), folder / "pull-request.md")


def _title(jobs: list[Job]) -> str:
    names = ", ".join(job.unit.name for job in jobs)
    return f"docs({names if len(names) <= 150 else count(len(jobs), 'unit')}): write top-level documentation"


def seats(state: DocState) -> str:
    return panel.describe(state.settings.panel if state.settings.refine else [])


def row(job: Job) -> Json:
    verdict = job.verdict if job.step == "over" else "in_progress"
    fields = job.model_dump(include={"rounds", "files", "added", "removed", "written"})
    return {"unit": job.unit.id, "verdict": verdict, **fields} | ({"note": job.note} if job.note else {})


def line(job: Job) -> str:
    parts = [f"{job.unit.id}: {row(job)['verdict'].replace('_', ' ')}"]
    parts += [count(job.rounds, "round")] if job.rounds else []
    parts += [f"+{job.added} -{job.removed} lines in {', '.join(job.files)}"] if job.written else []
    return f"{', '.join(parts)}. {job.note}".rstrip()


def questions(job: Job) -> list[Json]:
    answers = dict.fromkeys(q.question for q in job.questions) | job.answers
    return [{"unit": job.unit.id, "question": q} | ({"answer": a} if a else {}) for q, a in answers.items()]
