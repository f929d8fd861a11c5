"""Each commit that is made here is logged once."""

import subprocess

import pytest

from gears_local.daemon.auto_log import commit_logger
from gears_local.workspace import open_workspace


def git(*args):
    return subprocess.run(["git", *map(str, args)], check=True, capture_output=True, text=True).stdout.strip()


def commit(message, *more):
    git("commit", "--allow-empty", "-m", message, *more)


@pytest.fixture
def workspace(project):
    with open_workspace() as opened:
        yield opened


def logged(workspace, *chores):
    for chore in chores:
        chore(workspace)
    entries = workspace.read_session(all=True)["entries"]
    assert all(entry["automatic"] and entry["kind"] == "done" for entry in entries)
    return [entry["text"].partition(": ")[2] for entry in entries]


def test_several_daemons_and_a_restart_log_each_commit_once(workspace):
    one, other = commit_logger(), commit_logger()
    assert logged(workspace, one, other) == []
    commit("First")
    commit("Same")
    commit("Same")
    assert logged(workspace, one, other, one) == ["First", "Same", "Same"]
    commit("While none ran")
    assert logged(workspace, commit_logger(), other)[3:] == ["While none ran"]
    assert git("rev-parse", "--short=8", "HEAD") in workspace.read_session(all=True)["entries"][-1]["text"]


def test_a_redaction_leaves_no_copy_of_the_latest_commits_subject(workspace):
    chore = commit_logger()
    chore(workspace)
    commit("Use the key hunter2hunter2")
    chore(workspace)
    workspace.redact_text(text="hunter2hunter2", confirm=True)
    assert logged(workspace, commit_logger()) == ["Use the key [redacted]"]
    assert "hunter2" not in str(workspace.replica.db.rows("SELECT * FROM meta"))


def test_history_pulls_checkouts_and_rebases_are_not_new_commits(workspace, tmp_path):
    commit("Before")
    chore = commit_logger()
    assert logged(workspace, chore) == []
    git("clone", ".", tmp_path / "theirs")
    git("-C", tmp_path / "theirs", "commit", "--allow-empty", "-m", "Theirs")
    git("checkout", "-b", "side")
    commit("Mine")
    git("checkout", "main")
    git("pull", tmp_path / "theirs")
    git("rebase", "main", "side")
    git("checkout", "main")
    git("merge", "--no-ff", "side", "-m", "Merge side")
    git("reset", "--hard", "HEAD~")
    assert logged(workspace, chore) == ["Mine", "Merge side"]
    git("reflog", "expire", "--expire=all", "--all")
    commit("After the reflog expired")
    assert logged(workspace, chore)[2:] == ["After the reflog expired"]


def test_a_start_on_an_unborn_branch_does_not_log_old_commits(workspace, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        commit("Old")
    git("checkout", "--orphan", "pages")
    assert logged(workspace, chore := commit_logger()) == []
    commit("New")
    assert logged(workspace, chore) == ["New"]


def test_a_root_logs_each_projects_commits_in_that_project(tmp_path, gears, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gears("init", "--workspace", "all")
    git("init", "projects/api")
    gears("-C", "projects/api", "init")
    with open_workspace(tmp_path) as root:
        chore = commit_logger()
        chore(root)
        commit("In the API")
        assert logged(root, chore) == ["In the API"]
        assert root.read_session(all=True)["entries"][0]["project"] == "api"
