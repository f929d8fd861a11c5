"""H36, H37, H39, H43 and H44: many processes on one replica."""

import signal
import subprocess
import sys
import threading

import pytest

from gears_local.system.locks import FileLock
from gears_local.workspace import open_workspace
from gears_schemas.errors import GearsError
from tests.support.cloud import STORY
from tests.support.lab import eventually

COMMENTER = """
import sys
from gears_local import open_workspace
with open_workspace() as workspace:
    for n in range(50):
        workspace.comment_card(key=sys.argv[2], text=f"{sys.argv[1]}.{n}")
"""


def has_daemon(machine):
    return machine.json("status")["sync"]["daemon"]


def test_h36_h37_many_writers_beside_a_pull_meet_no_lock_error(lab, server, settle, log_many):
    a, b = lab.device("a", server.url), lab.device("b", server.url)
    log_many(b, [f"backlog {n}" for n in range(10_000)])
    b.run("sync")
    keys = [a.json("card", "create", "Busy", "--story", STORY, "--accept", "x")["key"] for _ in range(8)]
    writers = [
        subprocess.Popen([sys.executable, "-c", COMMENTER, str(n), keys[n % 8]], cwd=a.path, env=a.env)
        for n in range(32)
    ]
    lab.processes += writers
    a.start("run", "--no-mcp")
    assert [writer.wait() for writer in writers] == [0] * 32
    settle(a, b)
    assert b.json("query", "SELECT count(DISTINCT text) AS n FROM comments")["rows"] == [{"n": 1600}]


def test_h37_no_commit_or_checkpoint_happens_outside_the_lock(cloud):
    a = cloud.device("a")
    outside, rival = [], FileLock(a.replica.db.lock.path)

    def note(statement):
        writes = statement.startswith(("INSERT", "UPDATE", "DELETE", "VACUUM", "PRAGMA wal_checkpoint"))
        if (writes or (statement == "COMMIT" and note.wrote)) and rival.acquire(wait=False):
            rival.release()
            outside.append(statement)
        note.wrote = statement != "COMMIT" and (writes or note.wrote)

    note.wrote = False
    a.replica.db.connection.set_trace_callback(note)
    a.claim_card(key=a.card()["key"])
    a.save_artifact(name="free--x", body="a made-up secret")
    a.search_record(query="secret")
    a.redact_text(text="made-up", confirm=True)
    a.sync()
    assert outside == []


def test_a_lock_wait_times_out_and_says_who_holds_it(tmp_path):
    with FileLock(tmp_path / "lock"), pytest.raises(GearsError, match=r"which process \d+ .* holds"):
        FileLock(tmp_path / "lock", timeout=0.05).acquire()
    with FileLock(tmp_path / "lock", timeout=30) as lock:
        assert lock.path.exists()


def test_h39_the_daemon_keeps_its_locks_through_every_scan(lab, server):
    a, b = lab.device("a", server.url), lab.device("b", server.url)
    daemon = a.start("run", "--no-mcp", "--poll", 0.1)
    eventually(lambda: has_daemon(a))
    wal = a.path / ".gears/.gearbox/replica.db-wal"
    inode = wal.stat().st_ino
    (a.artifacts / "free--note").write_text("by hand")
    eventually(lambda: a.json("artifact", "list")["total"])
    a.run("verify")
    b.run("artifact", "save", "free--pulled", input="through the daemon")
    b.run("sync")
    eventually((a.artifacts / "free--pulled").exists)
    assert wal.stat().st_ino == inode
    daemon.kill()
    daemon.wait()
    assert a.json("artifact", "list")["total"] == 2
    assert a.json("verify")["ok"]


def test_h43_a_stalled_reader_does_not_pin_the_wal(lab, server, log_many):
    a = lab.device("a", server.url)
    log_many(a, ["x" * 200] * 2000)
    a.start("run", "--no-mcp")
    for more in ((), ("--follow",)):
        a.start("session", "list", "--limit", 0, *more, stdout=subprocess.PIPE).stdout.read(1)
    wal, largest = a.path / ".gears/.gearbox/replica.db-wal", 0
    line = {"verb": "add_session_entry", "input": {"kind": "done", "text": "y" * 1000}}
    with open_workspace(a.path) as workspace:
        for _ in range(1000):
            workspace.batch(enumerate([line] * 20))
            largest = max(largest, wal.stat().st_size)
        assert workspace.read_session(all=True, limit=1)["total"] == 22_000
    assert largest < 40_000_000  # unchecked, these writes make over 200 MB


def test_h44_one_daemon_syncs_and_another_takes_over(lab, server):
    a, b = lab.device("a", server.url), lab.device("b", server.url)
    daemons = [a.start("run", "--no-mcp") for _ in range(5)]
    b.start("run", "--no-mcp")
    election = a.path / ".gears/.gearbox/daemon.lock"

    def elected():
        named = election.read_text().split()[:1] if election.exists() else []
        return next((one for one in daemons if [str(one.pid)] == named and one.poll() is None), None)

    for n in range(4):
        leader = eventually(elected)
        a.run("session", "new", "--kind", "done", f"under daemon {n}")
        leader.kill()
        leader.wait()
        eventually(lambda n=n: len(b.texts()) == n + 1)
    eventually(lambda: a.json("status")["sync"]["inSync"])
    survivor, gearbox = eventually(elected), election.parent
    with FileLock(gearbox / "folder.lock"), FileLock(gearbox / "replica.lock"):  # so that it is idle
        survivor.send_signal(signal.SIGSTOP)
        threading.Event().wait(0.1)
    try:
        a.run("card", "create", "While suspended", "--story", STORY, "--accept", "x")
        a.run("artifact", "save", "free--x", input="x")
        a.run("sync")
    finally:
        survivor.send_signal(signal.SIGCONT)
    eventually(lambda: b.json("card", "list")["total"] == 1)
