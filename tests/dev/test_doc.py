import json
import subprocess
from pathlib import Path

import pytest

from tests.dev.project import AVERAGES, STATS

DRAFT = "Averages of whole numbers.\n\nStart with `mean`.\n\nResults are rounded down.\n"
INIT = "py/src/averages/__init__.py"
PANEL = ("--verifiers", "opus:1,sonnet:1")
APPROVAL = {"findings": []}


def finding(severity, quote="Results are rounded down."):
    fields = {"category": "fact", "issue": "Wrong.", "evidence": "lib.rs:1", "fix": "Mend it."}
    return {"findings": [{"severity": severity, "quote": quote, **fields}]}


def write(project, text, kind):
    task = project.task()
    assert task["kind"] == kind
    Path(task["output"]).write_text(text)
    project.submit(task, {})
    return task


def drafted(project, *args, draft=DRAFT):
    project.start("doc", *args)
    if project.task()["kind"] == "context":
        write(project, "Notes.", "context")
    return write(project, draft, "draft")


def review(project, *replies):
    tasks = project.next()["tasks"]
    for task, reply in zip(tasks, replies, strict=True):
        assert task["kind"] == "verify"
        project.submit(task, reply)
    return tasks


def verdict(project, code=0):
    [unit] = project.next(code)["units"]
    return unit["verdict"], unit["rounds"]


def test_a_package_gets_its_docstring_and_is_then_unchanged(project, gh):
    project.gears("init", "--project", "app")
    task = drafted(project, "package", "averages", "be", "brief", *PANEL, draft=DRAFT.replace("\n", " \r\n"))
    assert task["details"]["direction"] == "be brief"
    assert [task["model"] for task in review(project, APPROVAL, finding("low"))] == ["opus", "sonnet"]

    assert verdict(project) == ("approved", 1)
    assert (project.root / INIT).read_text() == f'"""{DRAFT}"""\n' + AVERAGES.partition("\n")[2]
    assert json.loads((project.root / "target/.gear-doc/summary.json").read_text())["units"][0]["added"] == 6
    assert [entry["kind"] for entry in project.gears("session", "list")["entries"]] == ["done"]
    assert gh.calls() == []

    project.start("doc", "averages", "be brief", *PANEL)
    assert verdict(project) == ("unchanged", 0)
    assert "averages: unchanged" in project.text("dev", "doc", "status")
    project.start("doc", "averages", "be thorough", *PANEL)
    assert project.task()["kind"] == "draft"
    project.write({"py/src/averages/weights.py": "WEIGHT = 2\n"})
    project.start("doc", "averages", "be brief", *PANEL)
    assert project.task()["kind"] == "context"


def test_a_crate_and_its_modules_get_doc_blocks_and_still_compile(polyglot):
    module = "core/stats/src/sorting.rs"
    root = DRAFT + "\n```no_run\nstats::mean(&[1]);\n```\n"
    draft = f"{root}\n<!-- file: {module} -->\nSorting, by [`sort`].\n"
    drafted(polyglot, "stats", "--scope", "with-modules", "--refine", 0, draft=draft)
    assert verdict(polyglot) == ("unreviewed", 0)

    block = "".join(f"//! {line}".rstrip() + "\n" for line in root.splitlines())
    assert (polyglot.root / "core/stats/src/lib.rs").read_text() == STATS.replace("\n\n", f"\n\n{block}\n", 1)
    assert (polyglot.root / module).read_text() == "//! Sorting, by [`sort`].\n\npub fn sort() {}\n"
    assert polyglot.changes().split() == ["M", "core/stats/src/lib.rs", "M", module]
    subprocess.run(["cargo", "test", "--doc", "-p", "stats"], cwd=polyglot.root / "core", check=True)


def test_a_lone_medium_finding_is_ignored(project):
    drafted(project, "averages", *PANEL)
    review(project, APPROVAL, finding("medium"))
    assert verdict(project) == ("nothing_to_fix", 1)


@pytest.mark.parametrize(
    "replies",
    [
        [APPROVAL, finding("high")],
        [finding("low", "results are  rounded down"), finding("medium")],
        [finding("medium")],
    ],
)
def test_a_grave_shared_or_sole_members_finding_is_fixed_until_it_repeats(project, replies):
    drafted(project, "averages", "--verifiers", f"sonnet:{len(replies)}")
    review(project, *replies)
    task = write(project, DRAFT.replace("Start", "Begin"), "fix")
    assert "Mend it." in Path(task["inputs"]["findings"]).read_text()
    review(project, *replies)
    assert verdict(project) == ("fixes_repeated", 2)
    assert "Begin with" in (project.root / INIT).read_text()


def test_rounds_end_when_refine_is_spent(project):
    drafted(project, "averages", "--refine", 1, *PANEL)
    review(project, APPROVAL, finding("critical"))
    write(project, DRAFT, "fix")
    assert verdict(project) == ("refine_spent", 1)


@pytest.mark.parametrize("answer", ["Finance", "leave it open"])
def test_only_a_question_raised_twice_running_goes_to_the_user(project, answer):
    def asking(*questions):
        return {"findings": [], "questions": [{"question": text} for text in questions]}

    drafted(project, "averages", *PANEL)
    review(project, asking("Who uses it?", "Why floor?"), finding("high"))
    write(project, DRAFT, "fix")
    tasks = review(project, asking("who uses it", "Is it fast?"), APPROVAL)
    assert tasks[0]["details"]["questions"] == ["Who uses it?", "Why floor?"]
    ask = project.next()
    assert (ask["action"], ask["question"], ask["options"]) == ("ask", "who uses it", ["Leave it open"])
    project.submit(ask, {"answer": answer})
    if answer == "Finance":
        assert write(project, DRAFT, "fix")["details"]["answers"][0]["answer"] == "Finance"
    assert verdict(project) == ("approved", 2)
    assert "Is it fast? (open)" in project.next()["summary"]


def test_a_name_found_only_in_a_comment_drops_that_units_doc_alone(project):
    drafted(project, "all", "--refine", 0, draft=DRAFT.replace("`mean`", "`median_of_three()`"))
    write(project, "Notes.", "context")
    write(project, DRAFT.replace("`mean`", "nothing"), "draft")
    done = project.next(code=1)
    assert [unit["verdict"] for unit in done["units"]] == ["unknown_names", "unreviewed"]
    assert "median_of_three()" in done["summary"]
    assert project.changes() == "M py/extras/__init__.py"


def test_a_unit_fails_if_every_verifier_abstains(project):
    drafted(project, "averages", "--verifiers", "opus")
    task = project.task()
    for _ in range(3):
        assert "not in it" in project.refusal(task, finding("high", "Words of its own."))
    assert verdict(project, code=1) == ("failed", 1)
    assert project.changes() == ""


@pytest.mark.parametrize(
    ("answer", "text"), [("proceed", "Very long."), ("shorten", "Short."), ("drop", "for reports")]
)
def test_a_draft_ten_times_as_long_is_the_users_choice(project, answer, text):
    drafted(project, "averages", "--refine", 0, draft=DRAFT + "Very long. " * 70)
    ask = project.next()
    assert "proceed, shorten, drop" in project.refusal(ask, {"answer": "maybe"})
    project.submit(ask, {"answer": answer})
    if answer == "shorten":
        write(project, "Short.", "shorten")
    assert project.next()["reason"] == "complete"
    assert text in (project.root / INIT).read_text()


def test_a_style_file_lifts_the_baseline(project):
    project.start("doc", "averages", "--refine", 0)
    write(project, "Notes.", "context")
    task = project.task()
    Path(task["output"]).write_text("# Averages 🚀\n\n```\n" + "x\n" * 21 + "```")
    assert len(json.loads(project.refusal(task, {}))) == 4
    project.write({"py/.gear-doc/style.md": "Be jolly."})
    assert project.submit(task, {})["accepted"]


def test_an_empty_panel_and_a_contract_are_usage_errors(project, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: None if name == "codex" else name)
    assert "opus:1, sonnet:1." in project.start("doc", "all")["plan"][0]
    for args in (["all", "--verifiers", "codex:2"], ["all", "--verifiers", "gpt:1"], ["Vault", "contract"]):
        assert project.dev("doc", "start", *args, code=2)["error"]["code"] == "usage"


def test_with_pr_the_docs_go_on_a_branch_off_the_base(project, origin, gh, clock):
    branch = "octo/doc/crate-level-20270115"
    origin.git("branch", branch, "main")
    project.commit({INIT: AVERAGES + "UNPUBLISHED = 1\n"})
    drafted(project, "averages", "--refine", 0, "--pr")
    done = project.next()
    assert (done["branch"], done["pr_url"]) == (f"{branch}-2", "https://github.com/acme/app/pull/9")
    assert origin.git("log", "--format=%s", f"main..{branch}-2").startswith("docs(averages): ")
    published = origin.git("show", f"{branch}-2:{INIT}")
    assert "Start with" in published
    assert "UNPUBLISHED" not in published
    assert project.changes() == ""

    gh.answer({"pr create": None})
    drafted(project, "averages", "again", "--refine", 0, "--pr")
    printed = project.text("dev", "doc", "next", project.run, code=1)
    assert f"gh pr create --draft --base main --head {branch}-3" in printed


def test_a_pull_requests_doc_is_held_to_what_the_base_has(project, origin, gh):
    project.commit({INIT: AVERAGES + "UNPUBLISHED = 1\n", "py/src/brand_new/__init__.py": ""})
    assert "not on the base branch" in project.start("doc", "brand_new", "--pr")["plan"][-1]
    assert verdict(project) == ("skipped", 0)

    drafted(project, "averages", "--refine", 0, "--pr", draft=DRAFT.replace("mean", "UNPUBLISHED"))
    assert verdict(project, code=1) == ("unknown_names", 0)
    assert gh.calls("pr", "create") == []


def test_every_replaced_doc_is_kept(project):
    for direction, draft in (("first", DRAFT), ("second", DRAFT.replace("Start", "Begin"))):
        drafted(project, "averages", direction, "--refine", 0, draft=draft)
        project.next()
    previous = (project.root / "target/.gear-doc/averages/previous.md").read_text()
    assert previous.index("Start with") < previous.index("no use for fractions")
