from pathlib import Path

import pytest

from tests.dev.project import CITATION, CRASHING, bug

HIGH = {"high": (CRASHING, bug(CITATION))}


def test_a_bug_above_the_floor_gets_a_draft_that_is_the_base_and_one_file(project, origin, gh):
    head = project.commit({"private.txt": "not for the pull request"})
    plan = project.start("tester", "averages", "--pr")["plan"]
    assert "opened by octo, against main" in " ".join(plan)

    project.iterate(HIGH | {"low": (CRASHING, bug(CITATION, severity="low"))})

    high, low = project.log("failed")
    assert (low["pr_skipped_reason"], low["branch"]) == ("below_pr_min", None)
    assert (high["branch"], high["pr_skipped_reason"]) == (f"auto-tester/averages-{high['hash']}", None)
    assert high["pr_url"] == "https://github.com/acme/app/pull/9"
    assert origin.git("rev-parse", f"{high['branch']}^") == origin.git("rev-parse", "main")
    assert origin.git("diff", "--name-status", "main", high["branch"]) == f"A\t{high['test_path']}"
    [call] = gh.calls("pr", "create")
    assert call[2:7] == ["--draft", "--base", "main", "--head", high["branch"]]
    assert all(word in call[8] for word in ("high", "averages", high["hash"]))
    assert "ZeroDivisionError" in Path(call[-1]).read_text()
    assert (project.git("rev-parse", "HEAD"), project.changes()) == (head, "")


@pytest.mark.parametrize("fault", ["rejected", "another login", "no pull request"])
def test_the_bug_is_recorded_whatever_happens_to_its_pull_request(project, origin, gh, fault):
    project.start("tester", "averages", "--pr")
    if fault == "rejected":
        origin.write({"hooks/pre-receive": "#!/bin/sh\nexit 1\n"})
        (origin.root / "hooks/pre-receive").chmod(0o755)
    else:
        gh.answer({"api user": {"login": "other"}} if fault == "another login" else {"pr create": None})

    project.iterate(HIGH)

    [line], [skipped] = project.log("failed"), project.log("skipped")
    pushed = fault == "no pull request"
    assert (line["pr_skipped_reason"], line["pr_url"]) == ("pr_failed" if pushed else "push_failed", None)
    assert ("auto-tester" in origin.git("branch")) == pushed
    assert "gh pr create --draft" in skipped["reason"]


def test_the_base_is_the_open_pull_requests_then_githubs_then_the_local_default(project, origin, gh):
    def base():
        return project.start("tester", "averages", "--pr")["base"]

    gh.answer({"pr view": {"baseRefName": "release", "state": "OPEN"}})
    assert base() == "release"
    gh.answer({"pr view": {"baseRefName": "release", "state": "MERGED"}})
    gh.answer({"repo view": {"defaultBranchRef": {"name": "trunk"}}})
    assert base() == "trunk"
    gh.answer({"repo view": None})
    assert base() == "main"
    project.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/next")
    assert base() == "next"
    gh.answer({"api user": None})
    assert "gh auth login" in project.text("dev", "tester", "start", "averages", "--pr", code=1)
