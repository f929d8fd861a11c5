"""From discovery to a tool call, and everything on the way that must be refused."""

import base64
import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import anyio
import pytest
from mcp.client.oauth import BrowserAuth
from playwright.sync_api import sync_playwright

from tests.mcp.support import CARD, Site, connect, hidden_fields, post_tool, remote
from tests.support.lab import PASSWORD

BACK = "http://127.0.0.1:9/callback"
VERIFIER = "v" * 50
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def answer_in(response):
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


class App:
    """An OAuth client and its user, by hand."""

    def __init__(self, site, **metadata):
        self.site, self.http = site, site.browser()
        metadata = {
            "client_name": "Chat",
            "redirect_uris": [BACK],
            "token_endpoint_auth_method": "none",
        } | metadata
        self.registration = self.http.post("/register", json=metadata)
        known = self.registration.json()
        self.identity = {name: known[name] for name in ("client_id", "client_secret") if known.get(name)}

    def authorize(self, **more):
        query = {"client_id": self.identity["client_id"], "response_type": "code", "redirect_uri": BACK}
        return self.http.get(
            "/authorize", params=query | {"code_challenge": CHALLENGE, "state": "a&b"} | more
        )

    def page(self, **query):
        if not self.http.cookies:
            login = self.http.post("/login", data={"user": "owner", "password": PASSWORD})
            self.consent_path = f"{login.headers['location']}consent"
        asked = urlsplit(self.authorize(**query).headers["location"]).query
        return self.http.get(f"{self.consent_path}?{asked}")

    def consent(self, **form):
        chosen = {"agent": "chat", "new_project": "web", "decision": "allow"} | form
        hidden = hidden_fields(self.page().text)
        return self.http.post(self.consent_path, data=hidden | chosen)

    def exchange(self, code, **more):
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "code_verifier": VERIFIER,
            "redirect_uri": BACK,
        }
        return self.http.post("/token", data=self.identity | form | more)

    def tokens(self, **form):
        return self.exchange(answer_in(self.consent(**form))["code"]).json()

    def refresh(self, token):
        return self.http.post(
            "/token", data=self.identity | {"grant_type": "refresh_token", "refresh_token": token}
        )

    def gets_in(self, token):
        return post_tool(self.http, token).status_code == 200


def test_the_sdks_client_goes_through_chromium_to_a_call_and_refreshes(site):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed: run scripts/tools/debian")
    site.laptop("api")
    laptop, visits = site.laptop("web"), []

    def log_in_and_allow(url):
        with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
            page = browser.new_page()
            page.on("console", lambda message: message.type == "error" and visits.append(message.text))
            page.goto(url)
            page.get_by_label("Password").fill(PASSWORD)
            page.get_by_role("button", name="Log in").click()
            page.get_by_label("Agent").fill("my-chat")
            visits.append(page.get_by_role("heading").inner_text())
            page.get_by_label("Default project").select_option("web")
            page.get_by_role("button", name="Allow").click()
            page.wait_for_url("**/callback*")

    with ThreadPoolExecutor() as threads:
        browsing = []

        async def open_url(url):
            browsing.append(threads.submit(log_in_and_allow, url))
            await anyio.lowlevel.checkpoint()

        address = site.url.replace("127.0.0.1", "localhost")
        with connect(f"{address}/mcp", auth=BrowserAuth("<b>Chat</b>", open_url=open_url)) as session:
            assert session.call("create_card", **CARD)["key"] == "WEB-1"
            site.clock.advance(2 * 3600)
            assert session.call("create_card", **CARD, project="api")["key"] == "API-1"
        (only,) = browsing
        only.result()
    assert visits[0] == "Let <b>Chat</b> use your record?"
    assert len(site.server.records.of_account("oauth-spent", site.account)) == 1
    laptop.sync()
    assert laptop.read_history(ref="WEB-1")["events"][0]["agent"] == "my-chat"


def test_a_grant_is_listed_and_revoked_like_any_device(site):
    app, owner = App(site), {"Authorization": f"Bearer {site.token()}"}
    tokens = app.tokens()
    (grant,) = (
        one for one in app.http.get("/v1/devices", headers=owner).json()["devices"] if one["kind"] == "oauth"
    )
    assert (grant["agent"], grant["host"]) == ("chat", "Chat")
    assert app.gets_in(tokens["access_token"])
    app.http.post("/v1/devices/revoke", headers=owner, json={"id": grant["id"]}).raise_for_status()
    assert not app.gets_in(tokens["access_token"])
    assert app.refresh(tokens["refresh_token"]).json()["error"] == "invalid_grant"


def test_each_token_is_good_for_one_thing_and_none_is_stored_in_clear(site):
    app = App(site)
    tokens = app.tokens()
    assert not app.gets_in(tokens["refresh_token"])
    for wrong in (tokens["access_token"], site.token()):
        assert app.refresh(wrong).status_code == 400
    assert App(site).refresh(tokens["refresh_token"]).status_code == 400
    stored = repr([site.server.sql.rows(f"SELECT * FROM {table}") for table in ("devices", "records")])
    for token in (tokens["access_token"], tokens["refresh_token"]):
        assert app.http.get("/v1/devices", headers={"Authorization": f"Bearer {token}"}).status_code == 401
        assert token not in stored
    app.http.post("/revoke", data=app.identity | {"token": tokens["access_token"]}).raise_for_status()
    assert app.refresh(tokens["refresh_token"]).status_code == 400


def test_a_code_is_good_once_for_its_client_with_its_verifier_for_five_minutes(site):
    app = App(site)
    answer = answer_in(app.consent())
    assert answer["state"] == "a&b"
    assert app.exchange(answer["code"], code_verifier="w" * 50).status_code == 400
    assert App(site).exchange(answer["code"]).status_code == 400
    with ThreadPoolExecutor(6) as threads:
        statuses = [reply.status_code for reply in threads.map(app.exchange, [answer["code"]] * 6)]
    assert sorted(statuses) == [200, *[400] * 5]
    assert app.exchange(answer["code"]).json()["error"] == "invalid_grant"
    late = answer_in(app.consent())["code"]
    site.clock.advance(301)
    assert app.exchange(late).status_code == 400


def test_refresh_tokens_rotate_and_a_late_repeat_ends_the_grant(site):
    app = App(site)
    first = app.tokens()
    site.clock.advance(3601)
    assert not app.gets_in(first["access_token"])
    with ThreadPoolExecutor(4) as threads:
        (second,) = (r.json() for r in threads.map(app.refresh, [first["refresh_token"]] * 4) if r.is_success)
    assert app.gets_in(second["access_token"])
    site.clock.advance(61)
    assert app.refresh(first["refresh_token"]).status_code == 400
    assert not app.gets_in(second["access_token"])


def test_which_redirects_can_be_registered(site):
    refused = [
        "javascript:alert(1)",
        "JavaScript://localhost/%0aalert(1)",
        "data:text/html,x",
        "file:///tmp/x",
    ]
    refused += ["http://evil.example/", "http://localhost@evil.example/", "https://a.example/#x"]
    for uri in (*refused, f"https://a.example/{'x' * 2000}"):
        assert App(site, redirect_uris=[BACK, uri]).registration.json()["error"] == "invalid_redirect_uri", (
            uri
        )
    for uri in (
        "https://chat.example/cb",
        "http://[::1]:1/cb",
        "http://localhost",
        "cursor://a/b",
        "com.a.b:/cb",
    ):
        assert (
            "/consent?" in App(site, redirect_uris=[uri]).authorize(redirect_uri=uri).headers["location"]
        ), uri


def test_a_request_must_fit_its_registration_but_for_a_loopback_port(site):
    app = App(site)
    assert "/consent?" in app.authorize(redirect_uri="http://127.0.0.1:5555/callback").headers["location"]
    for uri in ("http://127.0.0.1:9/other", "https://evil.example/callback", "javascript:alert(1)"):
        assert app.authorize(redirect_uri=uri).status_code == 400
    for forged in (app.identity["client_id"][1:], "nobody", "é.é"):
        assert app.authorize(client_id=forged).status_code == 400
    assert answer_in(app.authorize(resource="https://other.example/mcp"))["error"] == "invalid_target"
    for wrong in ({"code_challenge": ""}, {"code_challenge_method": "plain"}, {"state": "x" * 5000}):
        assert answer_in(app.authorize(**wrong))["error"] == "invalid_request"


def test_a_client_with_a_secret_must_give_it(site):
    app = App(site, token_endpoint_auth_method="client_secret_post", scope="anything")
    code = answer_in(app.consent())["code"]
    assert app.exchange(code, client_secret="wrong").status_code == 401
    assert app.gets_in(app.exchange(code).json()["access_token"])


def test_strangers_cannot_make_the_store_grow(site):
    http = site.browser()
    for _ in range(30):
        id = http.post("/register", json={"redirect_uris": [BACK]}).json()["client_id"]
        query = {"client_id": id, "response_type": "code", "code_challenge": CHALLENGE}
        assert (
            "/login?"
            in http.get(http.get("/authorize", params=query).headers["location"]).headers["location"]
        )
    assert site.server.sql.rows("SELECT kind, key FROM records") == [("oauth", "key")]


def test_each_step_may_reach_another_node(site):
    app = App(site)
    with Site(site.server.data, site.url) as second:
        code = answer_in(app.consent())["code"]
        app.http = second.browser()
        token = app.exchange(code).json()["access_token"]
    assert post_tool(site.browser(), token).status_code == 200


def test_consent_needs_the_login_its_own_form_and_a_fresh_link(site):
    app = App(site)
    page = app.page()
    assert page.headers["x-frame-options"] == "DENY"
    form = hidden_fields(page.text) | {"agent": "chat", "new_project": "web", "decision": "allow"}
    assert site.browser().post(app.consent_path, data=form).status_code == 401
    assert app.http.post(app.consent_path, data=form | {"csrf": "x"}).status_code == 403
    assert (
        app.http.post(app.consent_path, data=form, headers={"Origin": "https://evil.example"}).status_code
        == 403
    )
    assert (
        app.http.post(app.consent_path, data=form | {"request": app.identity["client_id"]}).status_code == 404
    )
    assert answer_in(app.consent(decision="deny")) == {"error": "access_denied", "state": "a&b"}
    site.clock.advance(3601)
    assert "Connect again" in app.http.post(app.consent_path, data=form).text


def test_consent_picks_or_creates_the_agent_and_the_project(site):
    app = App(site)
    for wrong, words in (
        ({"agent": "User"}, "your own"),
        ({"agent": " "}, "name of an agent"),
        ({"new_project": ""}, "Pick a project"),
        ({"new_project": "", "project": "gone"}, "no project"),
    ):
        page = app.consent(**wrong)
        assert page.status_code == 400 and words in page.text
    with remote(site.url, app.tokens(new_project="Shop")["access_token"]) as session:
        assert session.call("create_card", **CARD)["key"] == "SHOP-1"
    with remote(
        site.url, app.tokens(agent="CHAT", new_project="", project="shop")["access_token"]
    ) as session:
        status = session.call("get_status")
        assert (status["agent"], status["project"], len(status["ready"])) == ("chat", "Shop", 1)
        assert [agent["label"] for agent in session.call("list_agents")["agents"]] == ["user", "chat"]
