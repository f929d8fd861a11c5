"""Starting the doc writer, and saying how it stands."""

import re
import shutil

from gears_local.dev import github, runs, targets
from gears_local.dev.doc import panel, results
from gears_local.dev.doc.shelf import Shelf
from gears_local.dev.doc.state import DocState, Job, Settings
from gears_local.dev.doc.workflow import Doc
from gears_local.dev.repo import Repo
from gears_local.render.text import count
from gears_local.system.files import read_text, write_atomically
from gears_schemas.errors import GearsError, Json, UsageError


def start(target: targets.Target, settings: Settings) -> Json:
    if settings.refine and not settings.panel:
        raise UsageError(
            "The panel is empty (codex counts only if its CLI is installed). "
            "Name verifiers, as in --verifiers opus:1,sonnet:1, or skip the panel with --refine 0."
        )
    if target.kind == "contract":
        raise targets.unsupported(target.text)
    repo = Repo.here()
    units, warnings = targets.resolve(repo, target)
    if units[0].kind == "contract":
        raise targets.unsupported(f"{units[0].name} contract")
    consent = github.consent(repo) if settings.pr else None
    folder = Doc.make_home()
    with runs.mutex(folder):
        previous = runs.load(folder, DocState)
        if previous and not previous.ending:
            warnings.append(f"This replaces run {previous.run}, which had not finished.")
        state = DocState(settings=settings, consent=consent, jobs=[Job(unit=unit) for unit in units])
        seats = panel.describe(settings.panel) if settings.refine else "none"
        plan = [f"Scope: {settings.scope}. Panel: {seats}. At most {count(settings.refine, 'round')}."]
        plan += [f"Direction: {settings.direction}"] if settings.direction else []
        plan.append(str(consent or "Changes stay in the working tree."))
        base = repo.tip(consent.base) if consent else None
        for job in state.jobs:
            plan += _survey(Shelf(repo, folder, job), settings, base)
        shutil.rmtree(folder / "work", ignore_errors=True)
        write_atomically(folder / "plan.md", "".join(f"- {line}\n" for line in plan).encode())
        doc = Doc(folder, state)
        doc.warnings = warnings
        terms = {"login": consent.login, "base": consent.base} if consent else {}
        return doc.started(plan, units=[unit.id for unit in units], **terms)


def status() -> Json:
    state = runs.load(Doc.home(), DocState)
    if state is None:
        return {"units": [], "summary": "The doc writer has not run in this repository."}
    news = "is finished" if state.ending else f"is open. Carry it on with `gears dev doc next {state.run}`"
    summary = "\n".join([f"Run {state.run} {news}.", *map(results.line, state.jobs)])
    return runs.progress(state) | {"units": list(map(results.row, state.jobs)), "summary": summary}


def _survey(shelf: Shelf, settings: Settings, base: str | None) -> list[str]:
    """Settle which of the unit's files get a doc, and return the plan's lines for them."""
    job, root = shelf.job, shelf.repo.root
    try:
        if job.unit.entry and (root / job.unit.entry).is_file():
            modules = shelf.language.modules(shelf.repo, job.unit) if settings.scope == "with-modules" else []
            # A doc that is included from another file is not ours to replace, and a second would repeat it.
            included = re.compile(r"^#!\[doc\s*=\s*include_str!", re.MULTILINE)
            job.files = [p for p in [job.unit.entry, *modules] if not included.search(read_text(root / p))]
        if base and job.files:
            if shelf.repo.read(base, job.files[0]) is None:
                raise results.not_on_base(job.files[0])
            job.files = [path for path in job.files if shelf.repo.read(base, path) is not None]
        present = shelf.present_docs()
    except GearsError as error:
        job.step, job.verdict, job.note = "over", "skipped", error.message
    else:
        if job.unit.entry not in present:
            job.step, job.verdict = "over", "skipped"
            job.note = "It has no root file, or one that includes its doc from another file."
        elif shelf.read("written.sha") == shelf.fingerprint(settings):
            job.step, job.verdict = "over", "unchanged"
    if job.step == "over":
        return [results.line(job)]
    sizes = {path: count(len(doc.splitlines()), "line") if doc else "none" for path, doc in present.items()}
    return [f"{job.unit.id}: {path} (present doc: {size})" for path, size in sizes.items()]
