"""Text stays text, and only the developer's own pages act."""

import json
import re
import subprocess

import pytest

from sync_server.auth.sessions import safe_next
from sync_server.cli.serve import _checked_public_url
from tests.support.lab import PASSWORD
from tests.web.site import Client, Page

MARKUP = "\"'><script>alert(1)</script><img src=x onerror=alert(1)>"
HOSTILE = (
    f"{MARKUP} [a](javascript:alert(1)) [b](JaVa&#x53;cript:alert(1)) <javascript:alert(1)> [c](//example.com)"
    ' [d](data:text/html,x) ![e](http://example.com/e.png) http://example.com/"onclick="x {{ 7 * 7 }}'
)
FILE = "free--'onload='alert(1) &lt;b&gt; #%2f.md"


def test_markup_in_any_text_stays_text_on_every_page_that_links_lead_to(site):
    laptop, desktop = site.device("laptop"), site.device("desktop")
    site.conflict(
        laptop, desktop, FILE, f"# {HOSTILE}", f"# {HOSTILE}\n|a|\n|-:|\n|b|", f"{HOSTILE}\n{HOSTILE}"
    )
    agent = laptop.as_agent(MARKUP)
    data = {"story": dict.fromkeys(("asA", "iWant", "soThat"), HOSTILE), "<img src=x>": {"<img>": [HOSTILE]}}
    texts = dict.fromkeys(("title", "description", "external"), HOSTILE)
    card = agent.create_card(**texts, card_data=data, accept=[HOSTILE], labels=[MARKUP], state="review")["id"]
    agent.card(HOSTILE, blocked_by=[card], artifacts=[FILE], assignee=MARKUP)
    agent.comment_card(key=card, text=HOSTILE)
    agent.add_session_entry(kind="done", text=HOSTILE, card=card)
    agent.send_desk(type="ask", to="user", text=HOSTILE)
    agent.send_desk(type="handoff", tried=HOSTILE, result=HOSTILE, next=HOSTILE)
    with agent.transaction() as ctx:
        webhook = {"type": "event", "text": HOSTILE, "outside": True, "link": "javascript:alert(1)"}
        ctx.write("desk.create", ctx.writer.new_id("d"), webhook, ctx.project.id)
    site.settle(laptop, desktop)
    for device in (laptop, desktop):
        device.update_card(key=card, title=f"{HOSTILE} {device.path.name}")
    site.settle(laptop, desktop)

    client, seen, waiting, shown = site.client(), set(), ["/w/web/", "/w/web/search?q=alert"], 0
    while waiting:
        page = client.page(waiting.pop())
        shown += MARKUP in page.text
        assert [attributes["src"][:8] for tag, attributes in page.elements if "src" in attributes] == [
            "/static/"
        ] * 3
        assert not [
            name for _, attributes in page.elements for name in attributes if name.startswith(("on", "style"))
        ]
        for link in page.links:
            assert link.startswith((f"{client.root}/w/web/", "#", "http://example.com/")), link
            # One page for each path and kind of filter is enough.
            path, _, query = link.partition("#")[0].partition("?")
            kind = path, query.partition("=")[0]
            if link.startswith("/") and kind not in seen and not path.endswith("/raw"):
                seen.add(kind)
                waiting.append(link)
    assert shown > 20


def test_artifacts_are_never_served_as_active_content(site):
    laptop = site.device("laptop")
    kinds = {"html": "application/octet-stream", "svg": "application/octet-stream", "png": "image/png"}
    for ending in kinds:
        laptop.save_artifact(name=f"free--é.{ending}", body=MARKUP)
    laptop.sync()
    client = site.client()
    for ending, kind in kinds.items():
        response = client.get(f"/w/web/artifacts/free--é.{ending}/raw")
        assert (response.text, response.headers["content-type"]) == (MARKUP, kind)
        assert (
            response.headers["content-disposition"] == f"attachment; filename*=UTF-8''free--%C3%A9.{ending}"
        )
        assert response.headers["content-security-policy"] == "default-src 'none'; sandbox"
        assert response.headers["x-content-type-options"] == "nosniff"
    assert MARKUP in client.page("artifacts/free--é.svg").text


def test_only_a_form_of_this_login_and_site_is_taken(site):
    laptop = site.device("laptop")
    client, other, stranger = site.client(), site.client(), site.client(None)
    work = {"type": "work", "text": "Do it"}
    for refused in (
        client.send_form("desk", "send_desk", csrf="", **work),
        client.send_form("desk", "send_desk", csrf=other.page("new").field("csrf"), **work),
        client.send_form("desk", "send_desk", {"Origin": "http://127.0.0.1:1"}, **work),
        client.send_form("desk", "send_desk", {"Sec-Fetch-Site": "same-site"}, **work),
        client.post("/logout"),
        stranger.post("/login", data={"user": "owner", "password": PASSWORD}, headers={"Origin": "null"}),
    ):
        assert refused.status_code == 403
    for path in ("/", "/events", "/w/web/", "/w/web/artifacts/free--a/raw", "/w/web/nowhere"):
        assert stranger.get(path).headers["location"].startswith("/login")
    assert client.send_form("desk", "send_desk", text="x" * 2_000_000).status_code == 413
    assert client.send_form("desk", "send_desk", {"Origin": site.url}, **work).status_code == 303
    laptop.sync()
    assert laptop.list_desk()["total"] == 1
    policy = client.get("/w/web/").headers["content-security-policy"]
    assert (
        policy.startswith("default-src 'none'")
        and "unsafe" not in policy
        and "frame-ancestors 'none'" in policy
    )


def test_a_login_is_a_credential_of_one_account(site):
    site.device("laptop")
    site.server.accounts.add("guest", PASSWORD)
    owner, other, guest = site.client(), site.client(), site.client("guest")
    assert guest.get("/w/web/").headers["location"] == f"{guest.root}/"
    assert "No project has joined yet" in guest.page("/").text
    (name,) = owner.cookies
    stranger = site.client(None)
    stranger.cookies[name] = site.server.accounts.issue(site.account, "device", "laptop")[1]
    assert stranger.get(f"{owner.root}/w/web/").status_code == 303
    (others,) = other.cookies.values()
    owner.send_form("agents", "revoke_device", id=site.server.accounts.device_for(others).id)
    assert (owner.get("/w/web/").status_code, other.get("/w/web/").status_code) == (200, 303)


def test_cookie_flags_follow_the_public_url(site):
    def cookie():
        return (
            site.client(None)
            .post("/login", data={"user": "owner", "password": PASSWORD})
            .headers["set-cookie"]
        )

    assert "HttpOnly" in (plain := cookie()) and "SameSite=lax" in plain and "Secure" not in plain
    assert re.search("Path=/b/[0-9a-f]{32};", plain)
    site.server.public_url = "https://gears.example"
    assert (secure := cookie()).startswith("__Host-") and "Secure" in secure and "Path=/;" in secure


def test_on_https_the_pages_have_no_root(site):
    site.device("laptop")
    site.server.public_url = "https://gears.example"
    client, root = site.client(None), f"/b/{'0' * 32}"
    assert "<script" not in client.page("/login").html
    login = client.post("/login", data={"user": "owner", "password": PASSWORD, "root": root})
    assert login.headers["location"] == "/"
    client.headers["Cookie"] = login.headers["set-cookie"].partition(";")[0]
    assert "/w/web/board" in client.page("").links
    assert client.get(f"{root}/w/web/").status_code == 404


def test_a_root_is_long_holds_only_pages_and_is_never_taken_from_an_address(site):
    chosen, login = f"/b/{'0' * 32}", {"user": "owner", "password": PASSWORD}
    for given in ({"root": "/"}, {"root": "/b/0"}, {"root": f"{chosen}; Path=/"}, {"next": f"{chosen}/"}):
        cookie = site.client(None).post(f"{chosen}/login", data=login | given).headers["set-cookie"]
        assert re.search("Path=/b/[0-9a-f]{32};", cookie) and chosen not in cookie
    for path in ("/mcp", "/v1/projects", "/token"):
        assert site.client(None).get(chosen + path).status_code == 404


@pytest.mark.parametrize(
    "target", ["//a.example", "/\\a.example", "/\t/a.example", "https://a.example", "", "/a\n"]
)
def test_a_login_never_leads_to_another_site(target):
    assert safe_next(target) == "/"


def test_gears_web_needs_its_token_and_its_own_host(lab):
    laptop = lab.machine("laptop")
    assert b"gears init" in laptop.run("web", code=1).stderr
    laptop.git("init", "-b", "feature")
    laptop.git("commit", "--allow-empty", "-m", "Start")
    laptop.run("init", "--project", "web", "--prefix", "WEB")
    laptop.run("card", "create", "Tidy", "--type", "chore", "--story", "It is messy", "--accept", "Tidy")
    laptop.run("card", "move", "WEB-1", "review")
    laptop.git("switch", "-c", "other")
    link = json.loads(laptop.start("web", "--json", "--port", 0, stdout=subprocess.PIPE).stdout.readline())[
        "url"
    ]
    with Client(base_url=link.partition("/?")[0], trust_env=False, timeout=60) as client:
        for path in ("/", "/events", "/w/web/", "/?token=wrong", "/?token=é"):
            assert client.get(path).status_code == 403
        assert client.get(link, headers={"Host": "rebound.example"}).status_code == 400
        assert not client.cookies
        root = client.get(link).headers["location"]
        for path in ("/", "/w/web/", "/events"):  # the cookie is not sent there, and nothing names the root
            assert (outside := client.get(path)).status_code == 403
            assert "cookie" not in outside.request.headers and root[:-1] not in outside.text
        assert client.post("/earlier-run/w/web/desk").status_code == 403
        for path in ("", "events", "w/web/"):
            assert client.get(root + path, headers={"Cookie": "gears-web=wrong"}).status_code == 403
        deep = client.get(link.replace("/?", "/w/web/cards?state=all&"))
        assert deep.headers["location"] == f"{root}w/web/cards?state=all"
        inbox = Page(client.get(link, follow_redirects=True).text)
        assert all(one.startswith((root, "#")) for one in inbox.links)
        client.base_url = client.base_url.join(root)
        assert "feature" in inbox.text and "the only copy" in inbox.text
        assert client.get("/w/web/", headers={"Host": "rebound.example"}).status_code == 400
        assert client.send_form("board", "move_card", csrf="", key="WEB-1", state="todo").status_code == 403
        client.send_form("board", "move_card", key="WEB-1", state="done")
    card = laptop.json("card", "read", "WEB-1")
    assert (card["state"], card["git"]["branch"]) == ("done", "feature")


def test_a_public_url_with_a_path_is_refused_before_anything_is_made(lab):
    machine = lab.machine("host")
    line = ("serve", "--data", "data", "--port", 0, "--public-url", "https://example.com/gears")
    assert b"cannot have a path" in machine.run(*line, code=1).stderr
    assert not (machine.path / "data").exists()


@pytest.mark.parametrize(
    ("typed", "spelled"),
    [
        ("https://Gears.example:443/", "https://gears.example"),
        ("http://localhost:80", "http://localhost"),
        ("gears.example:8443", "https://gears.example:8443"),
        ("https://gears.example:80", "https://gears.example:80"),
    ],
)
def test_a_public_url_is_spelled_as_clients_spell_it(typed, spelled):
    assert _checked_public_url(typed) == spelled
