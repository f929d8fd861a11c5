"""The hooks as clients run them: real processes, with the event on stdin."""

import json
import socket
import subprocess

import pytest

from gears_local.system.home import host_name
from gears_local.system.locks import FileLock
from gears_local.workspace import open_workspace
from tests.support.lab import GEARS, eventually

CLAUDE = f"claude-{host_name()}"
CARD = {"type": "chore", "cardData": {"story": {"text": "Dates fail."}, "acceptance": ["They parse"]}}


def hook(event, client="claude", *, command=None, **given):
    line = [GEARS, *(command or ["hook", event, "--client", client])]
    done = subprocess.run(line, input=json.dumps({"session_id": "s"} | given), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.fixture
def claude(project):
    """Claude Code's workspace, in which it holds WEB-1."""
    with open_workspace(agent=CLAUDE) as workspace:
        workspace.call("create_card", CARD | {"title": "Parse dates"})
        workspace.claim_card()
        yield workspace


def hand_off(workspace):
    workspace.send_desk(type="handoff", card="WEB-1", tried="a", result="b", next="c")


def test_a_session_starts_with_the_status_in_each_clients_format(claude):
    text = hook("session-start", source="compact")
    assert f"You are {CLAUDE}" in text and "Parse dates" in text
    context = json.loads(hook("session-start", "gemini"))["hookSpecificOutput"]["additionalContext"]
    assert f"You are gemini-{host_name()}" in context


def test_a_stop_asks_once_for_each_claim_and_session(claude):
    assert hook("stop", "codex") == ""  # it is not Codex's card
    assert hook("stop", stop_hook_active=True) == ""
    reply = json.loads(hook("stop"))
    assert reply["decision"] == "block" and "gears desk send handoff --card WEB-1" in reply["reason"]
    assert hook("stop") == ""
    assert "WEB-1" in hook("stop", session_id="later")


def test_only_a_handoff_since_the_claim_counts(claude):
    hand_off(claude)
    assert hook("stop") == ""
    claude.release_card(key="WEB-1")
    claude.claim_card()
    assert "WEB-1" in hook("stop")


def test_the_plugins_hook_and_set_ups_act_once_between_them(claude):
    lines = [["hook", "session-start", "--client", "claude"], ["dev", "hook", "session-start"]]
    for _ in range(2):  # a second compaction sends the very same event
        twins = [subprocess.Popen([GEARS, *line], stdin=-1, stdout=-1) for line in lines]
        for twin in twins:
            twin.stdin.write(b'{"session_id": "s", "source": "compact"}')
            twin.stdin.flush()
        assert sum(b"You are" in twin.communicate()[0] for twin in twins) == 1


def test_outside_a_workspace_hooks_are_silent_and_write_nothing(tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    assert hook("session-start") == hook("stop") == ""
    assert not [*tmp_path.iterdir(), *home.iterdir()]


@pytest.mark.parametrize("given", [b"[1", b"\xff", b'{"cwd": "\\u0000", "session_id": ["\\ud800"]}'])
def test_odd_input_still_gives_the_status(project, given):
    done = subprocess.run([GEARS, "hook", "session-start"], input=given, capture_output=True, check=True)
    assert b"You are laptop" in done.stdout


@pytest.mark.parametrize("line", [[], ["stopp"], ["stop", "--client", "x"], ["x", "--new", "y", "--client"]])
def test_a_wrong_command_line_never_exits_2(gears, line):
    assert "session-start or stop" in gears("hook", *line, code=1)


def test_a_damaged_replica_fails_no_client(project):
    (project / ".gears/.gearbox/replica.db").write_bytes(b"not a database" * 100)
    done = subprocess.run([GEARS, "hook", "stop"], input=b"{}", capture_output=True, check=True)
    assert not done.stdout and b"Traceback" not in done.stderr


def test_hooks_sync_and_end_with_the_server_down_or_silent(lab):
    server = lab.server()
    laptop, desktop = lab.device("laptop", server.url), lab.device("desktop", server.url)
    desktop.run("desk", "send", "info", "from the desktop")
    (desktop.artifacts / "adr--draft.md").write_text("# Half written")
    eventually(lambda: desktop.run("hook", "stop") and not desktop.json("status")["sync"]["pending"])
    assert not desktop.json("status")["sync"].get("refusedFiles")  # a fresh decision record is left to rest
    eventually(lambda: b"from the desktop" in laptop.run("hook", "session-start").stdout)
    server.stop()
    assert b"from the desktop" in laptop.run("hook", "session-start").stdout

    # A server that accepts and never answers, a lock that is never let go, and a stdin that stays open.
    with (
        socket.create_server(("127.0.0.1", server.port)),
        FileLock(desktop.path / ".gears/.gearbox/folder.lock"),
    ):
        started = [m.start("hook", "session-start", stdin=-1, stdout=-1) for m in (laptop, desktop)]
        for process in started:
            assert process.wait(28) == 0 and b"You are" in process.stdout.read()
            process.stdin.close()


def test_with_auto_log_a_stop_logs_the_last_message_unless_the_agent_wrote_an_entry(claude, lab):
    hand_off(claude)
    hook("stop", last_assistant_message="Not logged")
    lab.machine("daemon").start("run", "--auto-log", cwd=claude.place.root)
    message = {"last_assistant_message": "Next, the parser for WEB-1 \ud83d"}
    (entry,) = eventually(lambda: hook("stop", **message) or claude.read_session()["entries"])
    assert entry["text"] == "Next, the parser for WEB-1 ?"
    assert (entry["kind"], entry["automatic"], entry["agent"], entry["card"]) == (
        "next",
        True,
        CLAUDE,
        "WEB-1",
    )
    hook("stop", **message)
    claude.add_session_entry(kind="done", text="My own words")
    hook("stop", last_assistant_message="Not logged either")
    assert claude.read_session(all=True)["total"] == 2
