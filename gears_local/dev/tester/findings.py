"""What becomes of a verified bug or a quarantined test: its log line, card, patch and pull request."""

import shlex

from gears_local.dev import github
from gears_local.dev.languages import LANGUAGES, rust
from gears_local.dev.languages.base import Outcome, Unit
from gears_local.dev.record import Recorder
from gears_local.dev.repo import Repo
from gears_local.dev.severity import SEVERITIES, at_least
from gears_local.dev.tester import bench
from gears_local.dev.tester.ledger import Ledger
from gears_local.dev.tester.replies import Classification, CompileVerdict
from gears_local.dev.tester.state import TesterState, Trial
from gears_local.render.text import fenced, one_line
from gears_local.system.files import write_atomically
from gears_schemas.errors import GearsError, Json


def hypothesis(trial: Trial) -> Json:
    return trial.model_dump(include={"hash", "scenario", "params"})


def brief(bug: Json) -> Json:
    keys = ("unit", "hash", "severity", "summary", "card", "pr_url", "pr_skipped_reason")
    return {key: bug[key] for key in keys if bug.get(key)}


def headline(bug: Json) -> str:
    unsent = bug["pr_skipped_reason"] in ("push_failed", "pr_failed")
    pull = f"{bug['pr_skipped_reason']}, see skipped.jsonl" if unsent else bug["pr_url"]
    links = ", ".join(filter(None, [bug["card"], pull, bug["hash"]]))
    return f"  [{bug['severity']}] {bug['unit']}: {bug['summary']} ({links})"


def record_bug(
    repo: Repo, ledger: Ledger, state: TesterState, unit: Unit, trial: Trial, claim: Classification
) -> None:
    assert trial.outcome and claim.severity
    path = bench.test_path(unit, trial)
    command = shlex.join(LANGUAGES[unit.kind].test_command(repo, unit, path))
    bug = hypothesis(trial) | {
        "summary": trial.summary,
        **claim.model_dump(include={"expected", "severity", "severity_justification", "rubric_items"}),
        "actual": trial.outcome.message,
        "command": command if unit.root == "." else f"cd {shlex.quote(unit.root)} && {command}",
        "test_path": path,
        "test_source": trial.source,
        "card": None,
        "branch": None,
        "pr_url": None,
        "pr_skipped_reason": None,
    }
    if not state.consent:
        bug["pr_skipped_reason"] = "pr_mode_off"
    elif not at_least(claim.severity, state.settings.pr_min):
        bug["pr_skipped_reason"] = "below_pr_min"
    else:
        try:
            _open_pull_request(repo, ledger, state.consent, unit, bug)
        except GearsError as error:
            bug["pr_skipped_reason"] = "pr_failed" if error.code == "pr_failed" else "push_failed"
            ledger.append("skipped", unit, reason=f"{bug['pr_skipped_reason']} for {trial.hash}: {error}")
    ledger.append("failed", unit, **bug)


def file_cards(repo: Repo, ledger: Ledger, recorder: Recorder) -> list[str]:
    """Give each bug that has no card one, and return a warning for each that the record refused."""
    bugs, warnings = ledger.lines("failed"), []
    for bug in (bug for bug in bugs if not bug.get("card")):
        problem = f"The tester found a {bug['severity']} bug in {bug['unit']}: {bug['summary']}"
        try:
            bug["card"] = recorder.file_defect(repo.root, bug["hash"], _card(bug), problem)
        except GearsError as error:
            warnings.append(f"Bug {bug['hash']} has no card yet; the next start tries again. {error}")
        if bug["card"]:
            ledger.rewrite("failed", bugs)
    return warnings


def quarantine(
    repo: Repo, ledger: Ledger, unit: Unit, trial: Trial, outcome: Outcome, claim: CompileVerdict
) -> None:
    path = bench.test_path(unit, trial)
    tree = repo.tree_with("HEAD", rust.quarantine(repo, unit, path, trial.source))
    patch = ledger.folder / "quarantine" / f"{trial.hash}.patch"
    write_atomically(patch, repo.run("diff-tree", "--patch", "--full-index", "HEAD", tree).data)
    evidence = patch.with_suffix(".log")
    write_atomically(evidence, outcome.log.encode())
    fields = hypothesis(trial) | {"summary": trial.summary} | claim.model_dump()
    ledger.append("compile_failed", unit, **fields, test_path=path, evidence_file=repo.relative(evidence))


def _evidence(bug: Json) -> str:
    lines = []
    for item in bug["rubric_items"]:
        facts = "; ".join(
            f"{key}: {one_line(str(value), 400)}" for key, value in item.items() if key != "item"
        )
        lines.append(f"({item['item']}) {facts or 'the observed value differs between runs'}")
    return "\n".join(lines)


def _repro(bug: Json) -> str:
    source, command = fenced(bug["test_source"]), fenced(bug["command"], "sh")
    return f"Save this as {bug['test_path']}:\n\n{source}\n\nThen run:\n\n{command}"


def _card(bug: Json) -> Json:
    about = [f"Severity: {bug['severity']}. {bug['severity_justification']}", _evidence(bug), bug["pr_url"]]
    return {
        "title": f"{bug['unit']}: {one_line(bug['summary'], 200)}",
        "type": "defect",
        "priority": SEVERITIES.index(bug["severity"]),
        "description": "\n\n".join(filter(None, about)),
        "cardData": {
            "story": {"text": bug["summary"]},
            "defect": {"expected": bug["expected"], "actual": bug["actual"], "repro": _repro(bug)},
            "acceptance": [f"The test {bug['test_path']} passes."],
        },
    }


def _open_pull_request(repo: Repo, ledger: Ledger, terms: github.Consent, unit: Unit, bug: Json) -> None:
    branch = f"auto-tester/{unit.slug}-{bug['hash']}"
    title = f"[{bug['severity']}] {unit.id}: failing test {bug['hash']}"
    if not repo.commit(f"refs/heads/{branch}"):  # an interrupted attempt may have made it
        files = {bug["test_path"]: bug["test_source"].encode()}
        github.make_branch(
            repo, branch, github.base_commit(repo, terms), files, f"{title}\n\n{bug['summary']}\n"
        )
    bug["branch"] = branch
    sections = {
        "Scenario": fenced(f"{bug['scenario']}: {bug['params']}\n{bug['summary']}"),
        "Observed failure": fenced(bug["actual"]),
        "Evidence": fenced(f"Expected: {bug['expected']}\n{_evidence(bug)}\n{bug['severity_justification']}"),
        "Test": _repro(bug),
        "Review": "A model wrote this test and judged its failure. Please have a person review both. "
        "The test fails until the bug is fixed.",
    }
    body = ledger.folder / "pulls" / f"{bug['hash']}.md"
    write_atomically(body, "".join(f"## {name}\n\n{text}\n\n" for name, text in sections.items()).encode())
    bug["pr_url"] = github.open_draft(repo, terms, branch, title, body)
