"""H32 to H35: living inside a git repository."""

import shutil
import subprocess

import pytest

from tests.support.cloud import STORY
from tests.support.lab import eventually

PLAN = "free--plan.md"
TRACKED = f".gears/artifacts/{PLAN}"


@pytest.fixture
def repository(lab):
    def repository(name, url=None):
        machine = lab.machine(name)
        machine.git("init", "-q", "-b", "main")
        machine.run("init", "--project", "web", "--agent", name)
        if url:
            machine.login(url)
        machine.git("add", "-A")
        machine.git("commit", "-qm", "Start")
        return machine

    return repository


def commit(machine, *paths):
    machine.git("add", "-f", *paths)
    machine.git("commit", "-qm", "Track")


@pytest.mark.parametrize("autocrlf", ["false", "true"])
def test_h32_a_checkout_that_rewinds_a_file_is_no_edit(lab, server, repository, settle, autocrlf):
    a, b = repository("a", server.url), lab.device("b", server.url)
    for version in ("v1\n", "v2\n"):
        a.run("artifact", "save", PLAN, input=version)
        commit(a, TRACKED)
    a.run("session", "new", "--kind", "done", "kept")
    a.run("sync")
    a.git("config", "core.autocrlf", autocrlf)
    a.git("checkout", "-q", "HEAD~1")
    if autocrlf == "true":  # the record lacks those bytes, so they are left where they are
        assert "old revision" in a.json("sync", code=1)["refusedFiles"][0]["reason"]
    else:
        assert a.json("sync")["rewound"] == [PLAN]
    settle(a, b)
    assert sorted(path.name for path in b.artifacts.glob("free--*")) == [PLAN]
    assert (b.artifacts / PLAN).read_bytes() == a.run("artifact", "fetch", PLAN).stdout == b"v2\n"
    assert b.texts() == ["kept"]


def test_an_undo_by_hand_is_an_edit_even_in_a_tracked_folder(repository):
    a = repository("a")
    for version in ("v1\n", "v2\n"):
        a.run("artifact", "save", PLAN, input=version)
    commit(a, TRACKED)
    (a.artifacts / PLAN).write_text("v1\n")
    assert a.json("sync")["rewound"] == []
    assert a.run("artifact", "fetch", PLAN).stdout == b"v1\n"


def test_h33_line_endings_are_never_altered_and_never_bounce(lab, server, repository, settle):
    a, b = lab.device("a", server.url), repository("b", server.url)
    files = {"free--lf": b"a\nb\n", "free--crlf": b"a\r\nb\r\n", "free--mixed": b"a\r\nb\nc\r"}
    for name, content in files.items():
        (a.artifacts / name).write_bytes(content)
    settle(a, b)
    assert {name: (b.artifacts / name).read_bytes() for name in files} == files
    commit(b, *(f".gears/artifacts/{name}" for name in files))
    b.git("config", "core.autocrlf", "true")
    for name in files:
        (b.artifacts / name).unlink()
    b.git("checkout", "--", ".")
    settle(b, a)
    settle(a, b)
    assert not list(a.artifacts.glob("*.conflict")) + list(b.artifacts.glob("*.conflict"))
    assert all((a.artifacts / name).read_bytes() == (b.artifacts / name).read_bytes() for name in files)


def test_h34_git_clean_leaves_the_replica(lab, server, repository, settle):
    a, b = repository("a", server.url), lab.device("b", server.url)
    a.run("artifact", "save", PLAN, input="the plan")
    a.run("sync")
    server.stop()
    daemon = a.start("run", "--no-mcp", "--poll", 0.3, stderr=subprocess.PIPE)
    eventually(lambda: a.json("status")["sync"]["daemon"])
    a.run("session", "new", "--kind", "done", "unsent")
    a.git("clean", "-fdxq")
    a.git("add", "-A")
    assert a.git("status", "--porcelain") == b""
    a.run("session", "new", "--kind", "done", "after")
    server.start()
    settle(a, b)
    assert b.texts() == ["unsent", "after"]
    assert (a.artifacts / PLAN).read_text() == (b.artifacts / PLAN).read_text() == "the plan"

    (a.path / ".gears").rename(a.home / "removed")
    shutil.rmtree(a.home / "removed", ignore_errors=True)
    assert daemon.wait(60) == 1
    assert b"was removed" in daemon.stderr.read()
    assert not (a.path / ".gears").exists()


def test_h35_a_worktree_shares_the_record_and_its_writes_outlive_it(repository):
    a = repository("a")
    a.run("card", "create", "In main", "--story", STORY, "--accept", "x")
    a.git("worktree", "add", "-q", "-b", "feature", tree := a.home / "tree")
    assert a.json("card", "list", cwd=tree)["total"] == 1
    a.run("init", cwd=tree)
    a.run("card", "create", "In the worktree", "--story", STORY, "--accept", "x", cwd=tree)
    assert a.json("card", "claim", cwd=tree)["git"]["branch"] == "feature"
    assert not (tree / ".gears").exists()
    a.git("worktree", "remove", tree)
    assert [card["state"] for card in a.json("card", "list")["cards"]] == ["doing", "todo"]
