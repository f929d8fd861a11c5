"""`gears run`, as a coding client starts it."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack

import pytest

from gears_local.system.home import host_name
from gears_local.workspace import open_workspace
from gears_local.workspace.init import init_project
from gears_local.workspace.wake import is_daemon_running
from tests.mcp.support import CARD, FAMILIES, remote, stdio
from tests.support.lab import GEARS, end, eventually

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "sh", "version": "1"}}


@pytest.fixture
def here(tmp_path):
    init_project(tmp_path, "web", "WEB", "laptop", local=True)
    with open_workspace(tmp_path) as workspace:
        yield workspace


def script(*calls):
    messages = [{"id": 0, "method": "initialize", "params": HELLO}, {"method": "notifications/initialized"}]
    messages += [
        {"id": id, "method": "tools/call", "params": {"name": name, "arguments": given}}
        for id, (name, given) in enumerate(calls, 1)
    ]
    return "".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages).encode()


@pytest.mark.parametrize("family", FAMILIES)
def test_waits_block_nothing_and_a_cancelled_one_takes_nothing(here, family):
    with stdio(here.place.root, os.environ, "--agent", "worker", mode=family) as session:
        cancelled = [session.start("claim_card", wait=600), session.start("wait_desk", timeout=600)]
        eventually(lambda: here.replica.db.value("SELECT 1 FROM seen WHERE artifact = 'desk'"))
        assert session.call("add_session_entry", kind="done", text="Meanwhile")["agent"] == "worker"
        for call in cancelled:
            call.cancel()
        assert session.call("wait_desk", timeout=0.2)["timedOut"]

        here.create_card(**CARD)
        item = here.send_desk(type="info", text="Hello", to="worker")
        time.sleep(0.3)  # long enough for a wait that still ran to see both
        assert "claim" not in session.call("read_card", key="WEB-1")
        assert session.call("wait_desk")["items"][0]["id"] == item["id"]

        session.call("claim_card")
        waiting = session.start("claim_card", wait=600)
        here.create_card(**CARD)
        assert waiting.result(60).structured_content["key"] == "WEB-2"


def test_clients_side_by_side_are_agents_of_their_own_and_one_syncs(here):
    with ExitStack() as last:
        with stdio(here.place.root, os.environ, "--remind", "1", name="codex-mcp-client") as codex:
            claude = last.enter_context(stdio(here.place.root, os.environ, name="claude-code", mode="legacy"))
            codex.call("add_session_entry", kind="done", text="One")
            claude.call("add_session_entry", kind="done", text="Two")
            agents = [entry["agent"] for entry in here.read_session()["entries"]]
            assert agents == [f"codex-{host_name()}", f"claude-{host_name()}"]
            eventually(lambda: agents[0] in {item["to"] for item in here.list_desk(all=True)["items"]})
        eventually(lambda: is_daemon_running(here.place.gearbox))
        assert claude.call("get_status")["agent"] == agents[1]


def test_a_script_gets_every_reply_in_order_and_nothing_else(here):
    calls = [("add_session_entry", {"kind": "done", "text": f"Entry {n}"}) for n in range(20)]
    lines = b"not json\n" + script(*calls, ("wait_desk", {"timeout": 600}))
    done = subprocess.run([GEARS, "run"], input=lines, cwd=here.place.root, capture_output=True, check=True)
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert [reply["id"] for reply in replies if "result" in reply] == list(range(21))
    assert [entry["text"] for entry in here.read_session()["entries"]] == [
        given["text"] for _, given in calls
    ]
    assert b"Traceback" not in done.stderr


def test_a_signal_ends_it_during_a_wait(here):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([GEARS, "run"], cwd=here.place.root, **pipes) as process:
        process.stdin.write(script(("wait_desk", {"timeout": 600}), ("get_status", {})))
        process.stdin.flush()
        assert [json.loads(process.stdout.readline())["id"] for _ in range(2)] == [0, 2]
        process.send_signal(signal.SIGTERM)
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_a_signal_ends_it_while_it_writes_to_a_file(here, tmp_path):
    with (
        (replies := tmp_path / "replies").open("wb") as sink,
        subprocess.Popen([GEARS, "run"], cwd=here.place.root, stdin=subprocess.PIPE, stdout=sink) as process,
    ):
        process.stdin.write(script(("get_status", {})))
        process.stdin.flush()
        eventually(lambda: replies.read_bytes().count(b"\n") == 2)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0


def test_outside_a_workspace_it_says_so_and_works_once_there_is_one(tmp_path):
    with stdio(tmp_path, os.environ) as session:
        assert "gears init" in session.refusal("get_status")["message"]
        init_project(tmp_path, "web", "WEB", "laptop", local=True)
        assert session.call("get_status")["project"] == "web"
        eventually(lambda: session.call("get_status")["sync"]["daemon"])


def test_syncing_does_not_wait_for_the_sdk(site, tmp_path):
    laptop = site.laptop()
    laptop.add_session_entry(kind="done", text="Written before the client started")
    (never := tmp_path / "path").mkdir()
    (never / "mcp.py").write_text("import time\ntime.sleep(600)\n")
    env = os.environ | {"PYTHONPATH": str(never)}
    with subprocess.Popen([GEARS, "run"], cwd=laptop.place.root, env=env, stdin=subprocess.PIPE) as process:
        try:
            eventually(lambda: not laptop.replica.log.pending_count())
        finally:
            end(process)
    assert process.returncode == 0


def test_entries_cross_between_remote_and_local_without_the_poll(site):
    laptop = site.laptop()

    def texts(session):
        return [entry["text"] for entry in session.call("read_session")["entries"]]

    with remote(site.url, site.token()) as chat:
        with stdio(laptop.place.root, os.environ, "--poll", "86400") as local:
            eventually(lambda: site.waits() and local.call("get_status")["sync"]["inSync"])
            chat.call("add_session_entry", kind="done", text="From the browser")
            eventually(lambda: texts(local) == ["From the browser"])
            local.call("add_session_entry", kind="done", text="From the laptop")
            eventually(lambda: texts(chat)[1:] == ["From the laptop"])

            waiting = local.start("wait_desk")
            chat.call("send_desk", type="ask", text="Are you there?", to="laptop")
            assert "Are you there?" in waiting.result(60).content[0].text
            local.call("add_session_entry", kind="next", text="Last words")
        assert texts(chat)[2:] == ["Last words"]


def test_it_works_with_the_server_down(here):
    with here.replica.write():
        here.replica.set("has_server", 1)
    with stdio(here.place.root, os.environ) as session:
        key = session.call("create_card", **CARD)["key"]
        assert session.call("claim_card", key=key)["claim"]["confirmed"] is False
        assert session.call("get_status")["sync"]["pending"] > 0


def test_one_session_cannot_save_over_what_another_in_its_worktree_saved(here):
    here.save_artifact(name="free--context.md", body="one")
    with stdio(here.place.root, os.environ) as first, stdio(here.place.root, os.environ) as second:
        first.call("get_brief")
        second.call("save_artifact", name="free--context.md", body="two")
        assert first.refusal("save_artifact", name="free--context.md", body="lost")["code"] == "stale"
        first.call("fetch_artifact", name="free--context.md")
        first.call("save_artifact", name="free--context.md", body="three")
