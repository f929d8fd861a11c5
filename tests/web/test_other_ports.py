"""On plain HTTP, Chromium gives nothing of a login to another server on the same host, and links still work."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.mcp.test_oauth import CHALLENGE


@pytest.fixture
def neighbour():
    """Another local server. It keeps what it is sent in `heard`, and `/go/PATH` redirects to its own `/PATH`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.append(f"{self.path}\n{self.headers}")
            self.send_response(302 if self.path.startswith("/go/") else 200)
            self.send_header("Location", self.path.removeprefix("/go"))
            self.send_header("Content-Type", "text/html")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def root_of(page):
    return page.evaluate("localStorage.gearsRoot")


def test_another_port_receives_neither_the_cookie_nor_its_path(site, page, neighbour):
    site.add_project("web", "WEB", "web")
    site.open(page, "board")
    (cookie,), root = page.context.cookies(), root_of(page)
    # One that is for the whole host, to show that the neighbour would have heard it.
    page.context.add_cookies([{"name": "control", "value": "1", "url": site.url}])

    for path in ("", "b/", f"b/{'0' * 32}/", "w/web/board", "login", "consent", "events"):
        page.goto(f"{site.url}{root}/w/web/board")
        page.evaluate("url => { location = url }", f"{neighbour.url}/go/{path}")
        page.wait_for_url(f"{neighbour.url}/{path}")

    back = f"{neighbour.url}/callback"
    about = {"redirect_uris": [back], "token_endpoint_auth_method": "none"}
    client = site.client(None).post("/register", json=about).json()["client_id"]
    asked = {"client_id": client, "response_type": "code", "code_challenge": CHALLENGE}
    page.goto(f"{site.url}/authorize?{urlencode(asked)}")
    page.get_by_role("button", name="Deny").click()
    page.wait_for_url(f"{back}?error=access_denied")
    assert page.evaluate("localStorage.length") == 0

    heard = "".join(neighbour.heard)
    assert "control=1" in heard
    assert cookie["value"] not in heard and root.removeprefix("/b/") not in heard


def test_a_shared_link_opens_until_logging_out_which_changes_the_root(site, page):
    site.add_project("web", "WEB", "web")
    site.open(page)
    root, path = root_of(page), "/w/web/cards?state=all#content"
    for start in ("", f"/b/{'0' * 32}"):  # the second is from another browser
        with page.context.new_page() as tab:
            tab.goto(site.url + start + path)
            expect(tab).to_have_url(site.url + root + path)

    page.locator("#switcher summary").click()
    page.get_by_role("button", name="Log out").click()
    page.wait_for_url("**/login")
    assert page.context.cookies() == []
    site.open(page, "board")
    assert root_of(page) != root and root_of(page) in page.url


def test_a_login_needs_no_script(site, browser):
    site.add_project("web", "WEB", "web")
    with browser.new_context(java_script_enabled=False) as context:
        site.open(page := context.new_page(), "board")
        page.get_by_role("link", name="Desk").click()
        expect(page.get_by_text("The desk is clear")).to_be_visible()
