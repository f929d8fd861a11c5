"""/mcp with a device's token."""

import base64
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sync_server.mcp_gate import address_for
from tests.mcp.support import CARD, FAMILIES, Site, post_tool, remote
from tests.support.lab import PASSWORD, eventually


def reply_of(response):
    (line,) = (line for line in response.text.splitlines() if line.startswith("data: "))
    return json.loads(line.removeprefix("data: "))["result"]["structuredContent"]


def cancel(site, token, id, headers=()):
    message = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}
    sent = {
        "Authorization": f"Bearer {token}",
        "Accept": "application/json, text/event-stream",
        **dict(headers),
    }
    assert site.browser().post("/mcp", json=message, headers=sent).status_code == 202
    eventually(lambda: site.server.records.of_account("cancelled", site.account))


def test_the_server_starts_without_the_sdk():
    program = "import sys, sync_server.app, sync_server.cli.serve; print('mcp' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout == b"False\n"
    )


def test_only_a_live_token_of_a_device_gets_in(site):
    http, accounts = site.browser(), site.server.accounts
    refused = post_tool(http, None)
    assert refused.status_code == 401
    assert f"{site.url}/.well-known/oauth-protected-resource/mcp" in refused.headers["www-authenticate"]
    device, token = accounts.issue(site.account, "device", "chat")
    assert post_tool(http, token).status_code == 200
    accounts.revoke(site.account, device.id)
    cookie = accounts.issue(site.account, "web", "web")[1]
    for wrong in (token, cookie, "gears_made-up"):
        assert post_tool(http, wrong).status_code == 401


def test_another_tenants_token_reaches_nothing_of_ours(site):
    laptop = site.laptop()
    card = laptop.create_card(**CARD)
    laptop.sync()
    stranger = site.server.accounts.add("stranger", PASSWORD)
    with remote(site.url, site.token("laptop", stranger)) as session:
        assert session.refusal("read_card", key=card["id"])["code"] == "project_needed"
        assert session.refusal("read_card", key="WEB-1", project="web")["code"] == "unknown_project"
        assert [agent["label"] for agent in session.call("list_agents")["agents"]] == ["user"]


def test_a_foreign_host_or_origin_is_refused(site):
    http, token = site.browser(), site.token()
    assert post_tool(http, token, headers={"Host": "evil.example"}).status_code == 421
    for origin in ("https://evil.example", "null", "http://127.0.0.1:1"):
        assert post_tool(http, token, headers={"Origin": origin}).status_code == 403
    assert post_tool(http, token, headers={"Origin": site.url}).status_code == 200
    for path in ("/.well-known/oauth-authorization-server", "/authorize", "/consent"):
        assert http.get(path, headers={"Host": "evil.example"}).status_code == 421


@pytest.mark.parametrize(
    ("host", "public", "address"),
    [
        ("localhost:7420", "http://127.0.0.1:7420", "http://localhost:7420"),
        ("[::1]:8000", "http://0.0.0.0:7420", "http://[::1]:8000"),
        ("Gears.Example:443", "https://gears.example", "https://gears.example"),
        ("127.0.0.1:7420", "https://gears.example", "https://gears.example"),
        ("nas:7420", "http://0.0.0.0:7420", None),
        ("localhost.evil.example", "http://127.0.0.1:7420", None),
        ("localhost:1@evil.example", "http://127.0.0.1:7420", None),
        ("localhost:99999", "http://127.0.0.1:7420", None),
        ("", "http://127.0.0.1:7420", None),
    ],
)
def test_which_address_a_host_stands_for(host, public, address):
    assert address_for(host, public) == address


def test_behind_a_proxy_discovery_names_the_public_address(tmp_path):
    with Site(tmp_path / "data", "https://gears.example") as site:
        for http in (site.browser(), site.browser(headers={"Host": "gears.example"})):
            found = http.get("/.well-known/oauth-protected-resource/mcp").json()
            assert found["resource"] == "https://gears.example/mcp"
            assert found["authorization_servers"] == ["https://gears.example"]
            assert (
                post_tool(http, site.token(), headers={"Origin": "https://gears.example"}).status_code == 200
            )


def test_over_plain_http_tokens_work_and_oauth_says_what_it_needs(tmp_path):
    with Site(tmp_path / "data", "http://nas:7420") as site:
        http = site.browser(headers={"Host": "nas:7420"})
        assert [post_tool(http, token).status_code for token in (site.token(), None)] == [200, 401]
        assert "https" in http.get("/.well-known/oauth-authorization-server").text


def test_a_token_names_a_project_only_where_there_is_a_choice(site):
    site.laptop("web")
    with remote(site.url, site.token()) as session:
        assert session.call("create_card", **CARD)["key"] == "WEB-1"
        site.laptop("api")
        assert "api, web" in session.refusal("create_card", **CARD)["message"]
        assert session.call("create_card", **CARD, project="API")["key"] == "API-1"


@pytest.mark.parametrize("family", FAMILIES)
def test_a_wait_holds_nothing_and_ends_on_news_cancellation_or_revocation(site, family):
    site.laptop()
    device, token = site.server.accounts.issue(site.account, "device", "chat")
    with remote(site.url, token, mode=family) as chat, remote(site.url, site.token("other")) as other:
        assert all(chat.call("wait_desk", timeout=seconds)["timedOut"] for seconds in (0, 0.0101, 0.0304))
        assert chat.refusal("claim_card", wait=0.05)["code"] == "none_ready"

        desk, claim = chat.start("wait_desk"), chat.start("claim_card", wait=600)
        eventually(lambda: site.waits() == 2)
        other.call("send_desk", type="info", text="Hello")
        other.call("create_card", **CARD)
        assert desk.result(60).structured_content["items"][0]["text"] == "Hello"
        assert claim.result(60).structured_content["claim"]["confirmed"]

        claim = chat.start("claim_card", wait=600)
        eventually(lambda: site.waits() == 1)
        claim.cancel()
        eventually(lambda: not site.waits() or site.server.records.of_account("cancelled", site.account))
        other.call("create_card", **CARD)
        eventually(lambda: not site.waits())
        assert "claim" not in other.call("read_card", key="WEB-2")

        desk = chat.start("wait_desk")
        eventually(lambda: site.waits() == 1)
        site.server.accounts.revoke(site.account, device.id)
        other.call("send_desk", type="info", text="A secret")
        assert desk.result(60).structured_content["error"]["code"] == "unauthorized"


def test_a_cancellation_that_reaches_another_node_stops_the_claim(site):
    site.laptop()
    token = site.token()
    with Site(site.server.data) as second, ThreadPoolExecutor() as threads:
        claim = threads.submit(post_tool, site.browser(), token, "claim_card", {"wait": 600}, id=7)
        eventually(site.waits)
        cancel(second, token, 7)
        post_tool(site.browser(), token, "create_card", CARD)
        assert reply_of(claim.result(60))["error"]["code"] == "cancelled"
        assert reply_of(post_tool(site.browser(), token, "claim_card", {"wait": 5}, id=7))["key"] == "WEB-1"


def test_a_cancellation_leaves_the_grants_other_connections_waiting(site):
    site.laptop()
    http, token = site.browser(), site.token()
    ours, theirs = ({"mcp-session-id": post_tool(http, token).headers["mcp-session-id"]} for _ in range(2))
    with ThreadPoolExecutor() as threads:
        claim = threads.submit(post_tool, http, token, "claim_card", {"wait": 60}, ours, id=7)
        eventually(site.waits)
        cancel(site, token, 7, theirs)
        post_tool(http, token, "create_card", CARD)
        assert reply_of(claim.result(60))["key"] == "WEB-1"


def test_what_a_caller_has_read_is_on_no_single_node(site):
    laptop, token = site.laptop(), site.token()
    laptop.save_artifact(name="free--a.md", body="one")
    laptop.sync()
    with Site(site.server.data) as second, remote(site.url, token) as one, remote(second.url, token) as two:
        assert one.refusal("save_artifact", name="free--a.md", body="two")
        one.call("fetch_artifact", name="free--a.md")
        laptop.send_desk(type="info", text="Hello")
        laptop.sync()
        assert "from laptop" in two.call("save_artifact", name="free--a.md", body="two")["deskNews"]
        assert "deskNews" not in one.call("list_cards")
        assert [len(node.call("wait_desk", timeout=0)["items"]) for node in (one, two)] == [1, 0]


def test_an_artifact_may_be_larger_than_the_sdks_default_limit(site):
    site.laptop()
    body = base64.b64encode(bytes(range(256)) * 16_384).decode()
    given = {"name": "free--big.bin", "body": body, "encoding": "base64"}
    assert reply_of(post_tool(site.browser(), site.token(), "save_artifact", given))["size"] == 4 * 1024**2


def test_one_conversation_cannot_save_over_what_another_of_its_grant_saved(site):
    laptop, token = site.laptop(), site.token()
    laptop.save_artifact(name="free--a.md", body="one")
    laptop.sync()
    with remote(site.url, token, mode="legacy") as first, remote(site.url, token, mode="legacy") as second:
        for chat in (first, second):
            chat.call("fetch_artifact", name="free--a.md")
        second.call("save_artifact", name="free--a.md", body="two")
        assert first.refusal("save_artifact", name="free--a.md", body="lost")["code"] == "stale"
        first.call("fetch_artifact", name="free--a.md")
        assert first.call("claim_card", key=first.call("create_card", **CARD)["key"])
    with remote(site.url, token, mode="legacy") as reconnected:
        reconnected.call("save_artifact", name="free--a.md", body="three")
        reconnected.call("release_card", key="WEB-1")
        assert reconnected.call("list_desk")["items"] == []
