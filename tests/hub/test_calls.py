"""`call` and `tools`: the three transports, failures, and the process that keeps backends warm."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.hub.probe_server import answer
from tests.hub.support import HERE, free_port, is_running, wait_for, write


@contextmanager
def listening(everything, transport, port):
    def accepts():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = ["node", "--require", HERE / "loopback.cjs", everything["command"], transport]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"PORT": str(port)}, **quiet) as server:
        try:
            wait_for(accepts)
            yield
        finally:
            server.kill()


def test_a_server_added_as_its_readme_says_can_be_called(user, npm_servers, tmp_path):
    write(tmp_path / "note.txt", "hello")
    words = ["-y", "@modelcontextprotocol/server-filesystem", str(tmp_path)]
    offline = ["--env", "npm_config_offline=true", "npm_config_update_notifier=false"]
    added = user.json("add-mcp", "--id", "fs", "--command", "npx", "--args", *words, *offline)
    assert added["server"]["args"] == words

    user.cwd = npm_servers  # where npx finds the package without a download
    assert "note.txt" in user.out("call", "fs", "list_directory", json.dumps({"path": str(tmp_path)}))
    missing = json.dumps({"path": str(tmp_path / "gone")})
    assert "ENOENT" in user.out("call", "fs", "read_text_file", "-", stdin=missing, code=1)
    assert """gears hub call fs read_multiple_files '{"paths": "<array>"}'""" in user.out(
        "request-skill", "fs"
    )
    assert "path" in json.loads(user.out("tools", "fs", "read_text_file"))["required"]


def test_results_arrive_whole_over_all_three_transports_and_a_restart_is_survived(user, everything):
    sse, http = free_port(), free_port()
    user.configure(
        everything,
        {"id": "sse", "type": "sse", "url": f"http://127.0.0.1:{sse}/sse"},
        {"id": "http", "type": "http", "url": f"http://127.0.0.1:{http}/mcp"},
    )
    with listening(everything, "sse", sse), listening(everything, "streamableHttp", http):
        for server in ("everything", "sse", "http"):
            assert user.out("call", server, "echo", '{"message": "é\\u2028"}') == "Echo: é\u2028\n"
            weather = user.json("call", server, "get-structured-content", '{"location": "Chicago"}')
            assert weather["structuredContent"] == json.loads(weather["content"][0]["text"])
            image = user.json("call", server, "get-tiny-image")["content"][1]
            assert (image["type"], image["mimeType"], image["data"][:5]) == ("image", "image/png", "iVBOR")
    assert image["data"] in user.out("call", "everything", "get-tiny-image")

    with listening(everything, "sse", sse), listening(everything, "streamableHttp", http):
        wait_for(lambda: all(b["idle_seconds"] > 1 for b in user.json("daemon", "status")["backends"]))
        for server in ("sse", "http"):
            assert user.out("call", server, "echo", '{"message": "back"}') == "Echo: back\n"


def test_http_with_json_replies_gets_the_filled_header_and_the_session_id(user):
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.append((request["method"], self.headers["Mcp-Session-Id"]))
            result = answer(request["method"], request.get("params") or {})
            allowed = self.headers["Authorization"] == "Bearer sesame"
            self.send_response(401 if not allowed else 200 if "id" in request else 202)
            self.send_header("Content-Type", "application/json")
            self.send_header("Mcp-Session-Id", "s1")
            self.end_headers()
            if allowed and "id" in request:
                self.wfile.write(
                    json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode()
                )

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, ExitStack() as stack:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        stack.callback(server.shutdown)
        url = f"http://127.0.0.1:{server.server_port}/mcp?key=${{KEY}}"
        user.run(
            "add-mcp", "--id", "h", "--type", "http", "--url", url, "--header", "Authorization=Bearer ${KEY}"
        )
        assert user.json("call", "h", "mirror", '{"a": 1}', env={"KEY": "sesame"})["structuredContent"] == {
            "a": 1
        }
        assert ("tools/call", "s1") in seen
        refusal = user.refused("call", "h", "mirror", env={"KEY": "wrong-value"}, code=3)
    assert "HTTP 401" in refusal and "wrong-value" not in refusal
    assert "KEY" in user.refused("call", "h", "mirror")


@pytest.mark.parametrize("text", ["{", "[]", '{"a": NaN}', '{"a": "\\ud800"}', '{"a":' * 40 + "1" + "}" * 40])
def test_arguments_that_are_not_one_json_object_exit_2(user, probe, text):
    user.configure(probe.entry)
    assert "arguments" in user.refused("call", "probe", "pid", text, code=2)
    assert not probe.log.exists()


def test_failures_name_their_cause_and_never_a_filled_value(user, probe):
    closed = f"http://127.0.0.1:{free_port()}/?key=${{VALUE}}"
    user.env["VALUE"] = "hunter two"
    user.configure(
        probe.entry | {"env": {"PROBE": "${VALUE}"}},
        {"id": "missing", "command": "no-such-program"},
        {"id": "off", "command": "true", "enabled": False},
        *({"id": kind, "type": kind, "url": closed} for kind in ("sse", "http")),
    )
    assert "no way, ${VALUE}" in user.refused("call", "probe", "refuse")
    assert "no-such-program" in user.refused("call", "missing", "x", code=3)
    assert "disabled" in user.refused("call", "off", "x")
    for kind in ("sse", "http"):
        error = user.json("call", kind, "x", code=3)["error"]
        assert error["code"] == "backend_unavailable" and "hunter" not in error["message"]

    assert "within 0.2 s" in user.refused("call", "probe", "hang", "--timeout", "0.2")
    wait_for(lambda: probe.received("notifications/cancelled"))
    assert "crashed with ${VALUE}" in user.refused("-v", "call", "probe", "crash", code=3)
    assert [m["params"]["name"] for m in probe.received("tools/call")] == ["refuse", "hang", "crash"]


def test_parallel_first_calls_share_one_process_and_one_backend(user, probe, tmp_path):
    user.configure(probe.entry)
    calls = [user.start("-v", "call", "probe", "pid") for _ in range(10)]
    outputs = [call.communicate() for call in calls]
    (backend,) = {int(out) for out, _ in outputs}
    assert sum("started the background process" in err for _, err in outputs) == 1
    assert len(probe.received("initialize")) == 1
    assert (user.socket.stat().st_mode & 0o777, user.socket.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert user.json("status")["servers"][0]["warm"]

    # Every page of tools is read, and values cross unaltered in both directions.
    assert user.out("tools", "probe").split() == ["pid", "hang", "crash", "mirror", "refuse", "grow"]
    odd = {"big": 2**70, "none": None, "long": "x" * 3_000_000}
    assert json.loads(user.out("call", "probe", "mirror", "-", stdin=json.dumps(odd))) == odd

    # Another directory or environment gets a backend of its own.
    assert int(user.out("call", "probe", "pid", cwd=tmp_path)) != backend
    assert int(user.out("call", "probe", "pid", env={"TERM": "other"})) != backend

    os.kill(backend, signal.SIGKILL)
    wait_for(lambda: len(user.json("daemon", "status")["backends"]) == 2)
    replacement = int(user.out("call", "probe", "pid"))
    assert replacement != backend

    with user.start("call", "probe", "hang") as abandoned:
        wait_for(lambda: probe.received("tools/call")[-1]["params"]["name"] == "hang")
        abandoned.terminate()  # not SIGINT, which a suite run in the background ignores
    wait_for(lambda: probe.received("notifications/cancelled"))

    daemon = user.json("daemon", "stop")["pid"]
    assert not is_running(replacement) and not user.socket.exists()
    wait_for(lambda: not is_running(daemon))
    assert user.json("daemon", "status") == {"running": False, "backends": []}


def test_a_stale_socket_is_replaced_and_an_idle_process_leaves_nothing_behind(user, probe):
    user.configure(probe.entry)
    user.socket.parent.mkdir(parents=True)
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(user.socket))
    done = user.run("-v", "call", "probe", "pid", env={"GEARS_HUB_IDLE": "0.3"})
    daemon = done.stderr.partition("started the background process ")[2].split()[0]
    wait_for(lambda: not is_running(daemon))
    assert not user.socket.exists() and not is_running(int(done.stdout))


def test_a_process_of_another_version_is_replaced(user, probe):
    user.configure(probe.entry)
    user.socket.parent.mkdir(parents=True)
    older = (
        "import gears_local as g; g.__version__ = '0'; from gears_local.hub.backends.daemon import *; main()"
    )
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(user.socket))
        listener.listen()
        old = subprocess.Popen(
            [sys.executable, "-c", older, str(listener.fileno())], pass_fds=[listener.fileno()]
        )
    user.run("call", "probe", "pid")
    assert old.wait(60) == 0
    assert user.json("daemon", "status")["pid"] != old.pid


def test_a_server_without_the_handshake_can_be_called(user, probe):
    user.configure(probe.entry | {"env": {"STATELESS": "1"}})
    assert user.json("call", "probe", "mirror", '{"a": 1}')["structuredContent"] == {"a": 1}
    assert probe.received("server/discover")


def test_without_a_socket_a_call_connects_for_itself(user, probe, tmp_path_factory):
    user.configure(probe.entry)
    assert not is_running(int(user.out("call", "probe", "pid", "--no-daemon")))
    assert not user.socket.exists()
    user.env["GEARS_HOME"] = str(user.home / ("long" * 30))
    assert not is_running(int(user.out("call", "probe", "pid")))

    user.env["XDG_RUNTIME_DIR"] = str(tmp_path_factory.mktemp("r"))
    try:
        assert is_running(int(user.out("call", "probe", "pid")))
        assert user.json("daemon", "status")["socket"].startswith(user.env["XDG_RUNTIME_DIR"])
    finally:
        user.run("daemon", "stop")


def test_a_server_that_never_answers_is_given_up_and_ended(monkeypatch, tmp_path):
    from gears_local.hub import limits
    from gears_local.hub.backends.pool import perform_once
    from gears_local.hub.servers import Server
    from gears_schemas.errors import Unreachable

    monkeypatch.setattr(limits, "START_SECONDS", 0.5)
    mute = {"id": "mute", "command": "sh", "args": ["-c", "echo $$ >pid; exec cat 3>&1 >/dev/null"]}
    launch = Server(mute, "global", "global").launch(tmp_path)
    with pytest.raises(Unreachable, match=r"did not answer within 0\.5 s"):
        perform_once({"do": "tools", "launch": launch, "idle": 0})
    assert not is_running(int((tmp_path / "pid").read_text()))


def test_the_frequent_commands_import_nothing_heavy(user, probe):
    user.configure(probe.entry)
    for words in (["list-skills"], ["call", "probe", "pid"]):
        imported = user.run(*words, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
        assert "click" in imported and {"mcp", "pydantic", "asyncio", "httpx2"}.isdisjoint(imported)
