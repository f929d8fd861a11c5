"""One real server, as its operator meets it: logs, metrics, health, signals and `gears admin`."""

import io
import json
import logging
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from gears_schemas import wire
from sync_server import logs
from sync_server.app import create_app
from sync_server.auth.accounts import new_secret
from tests.server.nodes import METRICS_TOKEN, Node, client
from tests.support.lab import PASSWORD, eventually


@pytest.fixture
def node(lab):
    return Node(lab, "server", None, "--trust-proxy", "10.0.0.0/24").start()


def token_at(node):
    with client(node.url) as http:
        return http.post("/v1/login", json={"password": PASSWORD, "agent": "laptop"}).json()["token"]


def test_requests_are_logged_and_counted_by_route_and_metrics_need_their_own_token(node):
    token = token_at(node)
    with client(node.url, token) as http:
        http.get(
            f"/v1/projects?code={PASSWORD}", headers={"X-Forwarded-For": "10.9.9.9, 192.0.2.7, 10.0.0.5"}
        )
    node.get(f"/no/such/{token}")
    assert [node.get("/metrics", given).status_code for given in (None, token, METRICS_TOKEN)] == [
        401,
        401,
        200,
    ]

    assert node.metric('gears_requests_total{method="GET",route="/v1/projects",status="200"}') == 1
    assert [
        node.metric(f"gears_{name}") for name in ("ops_written_total", "open_tenants", "database_up")
    ] == [1] * 3
    (line,) = (line for line in node.logged("request") if line["route"] == "/v1/projects")
    assert [line["account"]] == [account["id"] for account in node.admin("list-accounts")["accounts"]]
    assert (line["status"], line["address"]) == (200, "192.0.2.7")
    said = node.log.read_text() + node.get("/metrics", METRICS_TOKEN).text
    assert not any(secret in said for secret in (token, "[token]", "horse", METRICS_TOKEN))

    (node.data / "accounts.db").unlink()
    assert node.get("/healthz").status_code == 503


def test_a_failure_is_logged_by_its_place_and_never_by_its_words(farm, monkeypatch):
    def fail(token):
        logging.getLogger("a.library").warning("cannot read %s", PASSWORD)
        raise ValueError(PASSWORD)

    monkeypatch.setattr(sys, "stderr", said := io.StringIO())
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(farm.nodes[0].accounts, "device_for", fail)
    logs.start_logging("info")
    http = TestClient(create_app(farm.nodes[0]))
    response = http.get("/v1/projects", headers={"Authorization": "Bearer x"})
    logs.note("careless", token=new_secret())

    assert (response.status_code, response.json()["error"]["code"]) == (500, "internal")
    library, failure, request, careless = map(json.loads, said.getvalue().splitlines())
    assert (library["logger"], failure["exception"], request["status"]) == ("a.library", "ValueError", 500)
    assert failure["stack"][-1].endswith(" fail")
    assert careless["token"] == "[token]"
    assert PASSWORD not in said.getvalue()
    assert http.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


def test_a_signal_ends_the_streams_and_answers_the_request_under_way(node):
    token = token_at(node)
    page = wire.pack(lambda _: {"cursor": wire.Cursor().to_json()}, [])[0]
    head = f"POST /v1/sync HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(page)}\r\n"
    with (
        client(node.url, token) as http,
        http.stream("GET", "/v1/events") as events,
        socket.create_connection(("127.0.0.1", node.port), 60) as slow,
    ):
        slow.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert slow.recv(1000).startswith(b"HTTP/1.1 100")
        node.process.terminate()
        assert events.read().startswith(b"data:")
        slow.sendall(page)
        assert slow.recv(1000).startswith(b"HTTP/1.1 200")
    assert node.process.wait(60) == 0
    assert [line["event"] for line in node.logged() if line["event"] != "request"] == ["started", "stopped"]


def test_a_device_carries_on_across_the_move_to_postgresql(lab, node, postgres):
    laptop, url = lab.device("laptop", node.url), postgres.new_database()
    laptop.run("session", "new", "--kind", "done", "on SQLite")
    laptop.run("sync")
    assert node.admin("migrate", "--database", url, code=1)["error"]["code"] == "locked"
    assert node.machine.json("serve", "--data", node.data, "--port", 0, code=1)["error"]["code"] == "locked"
    node.stop()
    laptop.run("session", "new", "--kind", "done", "in between")

    moved = node.admin("migrate", "--database", url)
    assert (
        "--database"
        in node.machine.json("serve", "--data", node.data, "--port", 0, code=1)["error"]["message"]
    )
    node.machine.env["GEARS_DATABASE"] = url
    node.start()
    assert [laptop.json("sync")[count] for count in ("pushed", "pulled")] == [1, 0]
    assert postgres.query("SELECT length FROM tenants", url=url) == [(moved["ops"] + 1,)]
    assert lab.device("desktop", node.url).texts() == ["on SQLite", "in between"]


@pytest.mark.parametrize("is_journal", [False, True])
def test_the_first_password_is_shown_but_never_to_systemds_journal(lab, is_journal):
    machine = lab.machine("server")
    with (machine.path / "output").open("w+") as output:
        stream = os.fstat(output.fileno())
        env = {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino + (not is_journal)}"}
        machine.start("serve", "--port", 0, stdout=output, env=env)
        said = eventually(lambda: Path(output.name).read_text())
    assert ("shown only now" in said, "set-password" in said) == (not is_journal, is_journal)


def test_psycopg_is_needed_only_for_a_database(tmp_path):
    script = f"""
import sys
from pathlib import Path
sys.modules["psycopg"] = None
from gears_local.cli.main import main
from sync_server.app import Server, create_app
create_app(Server(Path({str(tmp_path / "sqlite")!r})))
sys.argv = ["gears", "serve", "--port=0", "--data", {str(tmp_path / "node")!r}, "--database=postgresql:///x"]
main()"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr.startswith("gears: --database needs psycopg")
