"""A real server on loopback in this process, with devices that reach its tenant by a function call."""

import re
import threading
from html.parser import HTMLParser

import httpx2
import uvicorn

from gears_local.verbs.context import Caller
from gears_local.verbs.projects import put_project
from sync_server.app import create_app
from sync_server.listening import listen_on
from sync_server.server import Server
from tests.support.cloud import Cloud
from tests.support.lab import PASSWORD


class Site(Cloud):
    def __init__(self, folder):
        super().__init__(folder / "cloud")
        self.tenant.close()
        listener, self.url = listen_on("127.0.0.1", 0)
        self.server = Server(folder / "server", self.url)
        self.closing.callback(self.server.close)
        self.account = self.server.accounts.add("owner", PASSWORD)
        self.tenant = self.closing.enter_context(self.server.tenants.use(self.account))
        config = uvicorn.Config(create_app(self.server), log_level="error", timeout_graceful_shutdown=0)
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._uvicorn.run, args=([listener],))
        self._thread.start()
        self.closing.callback(self.stop)

    def stop(self):
        self._uvicorn.should_exit = True
        self._thread.join()

    def client(self, user="owner"):
        client = self.closing.enter_context(Client(base_url=self.url, trust_env=False, timeout=60))
        if user:
            login = client.post("/login", data={"user": user, "password": PASSWORD})
            client.root = login.headers["location"].removesuffix("/")
            client.base_url = self.url + client.root
        return client

    def open(self, page, path=""):
        """Follow a link as someone who is logged out, and log in."""
        page.goto(f"{self.url}/w/web/{path}")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{self.url}/b/*/w/web/{path}")

    def add_project(self, name, prefix, workspace):
        """Gives a function that calls verbs in it."""
        with self.tenant.context(Caller("robot", "", workspace)) as ctx:
            put_project(ctx, name, prefix, workspace, "UTC")
        return lambda verb, **given: self.tenant.call(Caller("robot", "", workspace, name), verb, given)

    def conflict(self, one, other, name, base, left, right):
        one.save_artifact(name=name, body=base)
        one.sync()
        other.sync()
        for device, body in ((one, left), (other, right)):
            device.save_artifact(name=name, body=body, force=True)
        self.settle(one, other)


class Client(httpx2.Client):
    root = ""  # of its login

    def page(self, path, status=200):
        path = path.removeprefix(self.root)
        response = self.get(path if path.startswith("/") else f"/w/web/{path}")
        assert response.status_code == status, (path, response.text[-2000:])
        return Page(response.text)

    def send_form(self, path, do, headers=None, **fields):
        csrf = re.search(r'name="csrf" value="(\w+)"', self.get("/w/web/new").text)[1]
        return self.post(f"/w/web/{path}", data={"csrf": csrf, "do": do} | fields, headers=headers)


class Page(HTMLParser):
    """A page's elements as (tag, attributes), and its words."""

    def __init__(self, html):
        super().__init__()
        self.html, self.elements, self._words = html, [], []
        self.feed(html)
        self.text = " ".join("".join(self._words).split())
        self.links = [attributes["href"] for tag, attributes in self.elements if tag == "a"]

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self._words.append(data)

    def ids(self, start):
        found = (attributes.get("id", "") for _, attributes in self.elements)
        return [id.removeprefix(start) for id in found if id.startswith(start)]

    def field(self, name):
        return next(attributes["value"] for _, attributes in self.elements if attributes.get("name") == name)
