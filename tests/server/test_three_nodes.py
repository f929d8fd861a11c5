"""Three real nodes on PostgreSQL, behind a round-robin proxy with no sticky sessions."""

import hmac
import json
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest

from gears_local.workspace import open_workspace
from gears_schemas import limits
from tests.mcp.support import CARD, FAMILIES, hidden_fields, post_tool, remote
from tests.mcp.test_oauth import App
from tests.server.farm import files_holding
from tests.server.nodes import Balancer, Node, client
from tests.support.lab import PASSWORD, Lab, eventually
from tests.support.postgres import DATABASE_PASSWORD

NO_POLL = ("run", "--no-mcp", "--poll", 3600, "--remind", 0)


class Cluster:
    """The daemon of `desktop` never polls, so it hears of a write by its stream or not at all."""

    def __init__(self, folder, database, closing_all):
        self.lab, self.database = closing_all.enter_context(Lab(folder)), database
        self.proxy, self.closing = closing_all.enter_context(closing(Balancer())), closing_all
        self.url = self.proxy.url
        launched = [
            Node(self.lab, f"node-{n}", database, "--public-url", self.url).launch() for n in range(3)
        ]
        self.nodes = self.proxy.nodes = [node.ready() for node in launched]
        self.laptop, self.desktop = (self.lab.device(name, self.url) for name in ("laptop", "desktop"))
        self.desktop.start(*NO_POLL)
        self.mirror = closing_all.enter_context(open_workspace(self.desktop.path))

    def browser(self):
        return self.closing.enter_context(client(self.url))

    def token(self, agent):
        return self.laptop.json("device", "add", "--agent", agent)

    def write(self, text):
        self.laptop.run("session", "new", "--kind", "done", text)

    def arrives(self, text):
        eventually(lambda: text in str(self.mirror.run("read_session", {"all": True, "limit": 0})))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres):
    with ExitStack() as closing_all:
        yield Cluster(tmp_path_factory.mktemp("cluster"), postgres.new_database(), closing_all)


def lengths_in(response):
    return (int(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def test_every_nodes_stream_tells_of_a_write(cluster):
    token = cluster.token("watcher")["token"]
    with ExitStack() as streams:
        clients = [streams.enter_context(client(node.url, token)) for node in cluster.nodes]
        heard = [lengths_in(streams.enter_context(http.stream("GET", "/v1/events"))) for http in clients]
        (start,) = set(map(next, heard))
        assert all(node.metric("gears_open_streams") for node in cluster.nodes)
        post_tool(clients[0], token, "add_session_entry", {"kind": "done", "text": "heard everywhere"})
        assert [next(length for length in lengths if length > start) for lengths in heard] == [start + 1] * 3
    cluster.arrives("heard everywhere")


def test_keys_stay_unique_and_a_claim_has_one_winner(cluster):
    tokens = [cluster.token(f"racer-{n}")["token"] for n in range(3)] * 3

    def racing(tool, given):
        def call(token):
            with client(cluster.url) as http:
                event = post_tool(http, token, tool, given).text
                return json.loads(event[event.index("{") :])["result"]["structuredContent"]

        return list(threads.map(call, tokens))

    with ThreadPoolExecutor(len(tokens)) as threads:
        keys = [card["key"] for card in racing("create_card", CARD)]
        assert len(set(keys)) == 9
        assert all(key.removeprefix("WEB-").isdigit() for key in keys)
        cluster.laptop.run("sync")
        device = cluster.laptop.start("card", "claim", keys[0], "--json", stdout=subprocess.PIPE)
        answers = [*racing("claim_card", {"key": keys[0]}), json.loads(device.communicate()[0])]
        (holder,) = {card["claim"]["agent"] for card in racing("read_card", {"key": keys[0]})}
    # A device that waits too long for the answer is told that its claim is provisional.
    told = [one["claim"]["agent"] for one in answers if one.get("claim", {}).get("confirmed")]
    assert told == [holder] or (told, holder) == ([], "laptop")


@pytest.mark.parametrize("family", FAMILIES)
def test_oauth_and_remote_mcp_need_no_node_twice(cluster, family):
    app = App(cluster)
    refreshed = app.refresh(app.tokens(agent=f"chat-{family}", project="web")["refresh_token"]).json()
    name = f"free--{family}.md"
    with remote(cluster.url, refreshed["access_token"], mode=family) as chat:
        for version in range(4):  # each save rests on what another node saw it save
            chat.call("save_artifact", name=name, body=f"version {version}\n")
        chat.call("wait_desk", timeout=0)
        waiting = chat.start("wait_desk", timeout=120)
        cluster.laptop.run("desk", "send", "info", "wake up")
        cluster.laptop.run("sync")
        assert [item["text"] for item in waiting.result().structured_content["items"]] == ["wake up"]
        assert [chat.call("wait_desk", timeout=0)["items"] for _ in range(3)] == [[], [], []]
    file = cluster.desktop.artifacts / name
    eventually(lambda: file.exists() and file.read_text() == "version 3\n")


def test_a_webhook_delivered_to_every_node_at_once_is_one_item(cluster):
    hook, body = cluster.laptop.json("webhook", "add", "generic"), b'{"text": "the build broke"}'
    signature = "sha256=" + hmac.digest(hook["secret"].encode(), body, "sha256").hex()

    def deliver(_):
        with client(cluster.url) as http:
            return http.post(hook["url"], content=body, headers={"X-Hub-Signature-256": signature}).json()

    with ThreadPoolExecutor(6) as threads:
        assert sorted(answer["created"] for answer in threads.map(deliver, range(6))) == [False] * 5 + [True]
    eventually(lambda: len(cluster.mirror.run("list_desk", {"type": "event", "all": True})["items"]) == 1)
    assert not any(hook["url"].rpartition("/")[2] in node.log.read_text() for node in cluster.nodes)


def test_the_web_view_keeps_its_login_and_shows_each_write_at_once(cluster):
    browser = cluster.browser()
    root = browser.post("/login", data={"user": "owner", "password": PASSWORD}).headers["location"]
    with browser.stream("GET", f"{root}events") as events:
        start = next(lengths := lengths_in(events))
        for n in range(3):
            form = {"csrf": hidden_fields(browser.get(f"{root}w/web/desk").text)["csrf"], "do": "send_desk"}
            sent = browser.post(
                f"{root}w/web/desk", data=form | {"type": "work", "text": f"from the web {n}"}
            )
            assert f"from the web {n}" in browser.get(sent.headers["location"]).text
        assert any(length > start for length in lengths)


def test_a_revoked_token_and_a_redaction_take_effect_on_every_node(cluster):
    made, secret = cluster.token("leaver"), "sk-live-three-nodes"
    cluster.write(f"the key is {secret}")
    cluster.laptop.run("sync")
    assert [node.get("/v1/projects", made["token"]).status_code for node in cluster.nodes] == [200] * 3
    assert all(files_holding(secret, node.data) for node in cluster.nodes)

    cluster.laptop.run("device", "revoke", made["id"])
    assert [node.get("/v1/projects", made["token"]).status_code for node in cluster.nodes] == [401] * 3
    cluster.laptop.run("redact", "-", "--yes", input=secret)
    cluster.laptop.run("sync")
    eventually(lambda: not files_holding(secret, cluster.lab.folder))


def test_a_node_killed_while_it_holds_the_tenants_lock_mid_push_loses_nothing(cluster, postgres):
    (cluster.laptop.artifacts / "free--big.bin").write_bytes(content := os.urandom(3 * limits.MB))
    killed = []
    with psycopg.connect(cluster.database) as blocker:
        # The node takes the tenant's lock and admits the page, then waits for this lock to store it.
        blocker.execute("LOCK ops IN SHARE MODE")
        cluster.proxy.sent = lambda node, _path, body: killed.extend(
            [node] * (len(body) > limits.CHUNK_BYTES)
        )
        daemon = cluster.laptop.start(*NO_POLL)
        eventually(
            lambda: postgres.query("SELECT 1 FROM pg_locks WHERE NOT granted AND mode = 'RowExclusiveLock'")
        )
        killed[0].process.send_signal(signal.SIGKILL)
        killed[0].process.wait()
    file = cluster.desktop.artifacts / "free--big.bin"
    eventually(lambda: file.exists() and file.read_bytes() == content)
    daemon.terminate()
    killed[0].start()


def test_a_restart_of_postgresql_loses_nothing_and_shows_in_healthz(cluster, postgres):
    cluster.write("before the crash")
    cluster.laptop.run("sync")
    postgres.stop()
    try:
        assert [node.get("/healthz").status_code for node in cluster.nodes] == [503] * 3
        assert cluster.nodes[0].metric("gears_database_up") == 0
        cluster.desktop.run("session", "new", "--kind", "done", "during the outage")
        cluster.laptop.run("sync", code=3)
    finally:
        postgres.start()
    assert [node.get("/healthz").status_code for node in cluster.nodes] == [200] * 3
    eventually(lambda: cluster.laptop.run("sync") and "during the outage" in cluster.laptop.texts())
    cluster.arrives("before the crash")


def test_dropping_every_listen_connection_loses_nothing(cluster, postgres):
    listeners = "FROM pg_stat_activity WHERE application_name = 'gears listening'"
    eventually(lambda: len(postgres.query(f"SELECT pid {listeners}")) == 3)
    cluster.write("while deaf")
    postgres.query(f"SELECT pg_terminate_backend(pid, 9000) {listeners}")
    cluster.laptop.run("sync")
    cluster.arrives("while deaf")
    eventually(lambda: all(node.logged("listening_again") for node in cluster.nodes))


def test_deleting_every_replica_under_its_node_loses_nothing(cluster):
    for node in cluster.nodes:
        shutil.rmtree(node.data)
    cluster.write("after the deletion")
    cluster.laptop.run("sync")
    cluster.arrives("after the deletion")
    newcomer = cluster.lab.device("newcomer", cluster.url)
    cluster.laptop.run("sync")
    assert newcomer.json("verify")["digest"] == cluster.laptop.json("verify")["digest"]


def test_a_restore_under_the_nodes_is_healed_by_a_daemon_unasked(cluster):
    node, backup = cluster.nodes[0], cluster.lab.folder / "backup"
    node.admin("backup", backup)
    cluster.write("after the backup")
    cluster.laptop.run("sync")
    cluster.arrives("after the backup")
    node.admin("restore", backup)
    token = cluster.token("reader")["token"]
    with client(cluster.url) as http:
        eventually(lambda: "after the backup" in post_tool(http, token, "read_session").text)


def test_the_logs_hold_no_failure_and_no_secret(cluster):
    for node in cluster.nodes:
        assert [line for line in node.logged() if line["level"] == "error"] == []
        for secret in (PASSWORD, DATABASE_PASSWORD, "[token]", "sk-live"):
            assert secret not in node.log.read_text()
