"""The SDK's own client without `await`, and a server in this process whose clock a test can move."""

import html
import re
import threading
from contextlib import ExitStack, contextmanager

import httpx2
import mcp
import uvicorn
from anyio.from_thread import start_blocking_portal
from mcp.client.oauth import BearerAuth

from gears_local.verbs.writer import World
from gears_local.workspace import open_workspace
from gears_local.workspace.init import init_project
from gears_local.workspace.login import log_in
from sync_server.app import create_app
from sync_server.listening import listen_on
from sync_server.server import Server
from tests.support.cloud import STORY, Clock
from tests.support.lab import GEARS, PASSWORD, eventually

FAMILIES = ("legacy", "auto")  # the handshake, and the stateless protocol
CARD = {"title": "A card", "story": STORY, "accept": ["It works"]}


class Session:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def ask(self, method, *args):
        return self.portal.call(getattr(self.client, method), *args)

    def raw(self, tool, /, **given):
        return self.ask("call_tool", tool, given)

    def call(self, tool, /, **given):
        result = self.raw(tool, **given)
        assert not result.is_error, result.content
        return result.structured_content

    def refusal(self, tool, /, **given):
        result = self.raw(tool, **given)
        assert result.is_error, result.content
        return result.structured_content["error"]

    def start(self, tool, /, **given):
        """A call in flight, as a future. Cancelling that cancels the call."""
        return self.portal.start_task_soon(self.client.call_tool, tool, given)


@contextmanager
def connect(target, **options):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(mcp.Client(target, **options)) as client,
    ):
        yield Session(portal, client)


def stdio(folder, env, *args, name="test-client", **options):
    """`gears run`, started as a coding client starts it."""
    program = mcp.StdioServerParameters(command=GEARS, args=["run", *args], cwd=folder, env=dict(env))
    return connect(program, client_info=mcp.types.Implementation(name=name, version="1"), **options)


def remote(url, token, **options):
    return connect(f"{url}/mcp", auth=BearerAuth(token), **options)


class Site:
    """A server with the account `owner`. A second one on the same data stands for another node."""

    def __init__(self, data, public_url=None):
        self.clock, self.closing, self.folder = Clock(), ExitStack(), data.parent
        listener, self.url = listen_on("127.0.0.1", 0)
        self.server = Server(data, public_url or self.url, World(self.clock))
        self.account = self.server.accounts.names().get("owner") or self.server.accounts.add(
            "owner", PASSWORD
        )
        config = uvicorn.Config(create_app(self.server), log_config=None, timeout_graceful_shutdown=1)
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._uvicorn.run, args=([listener],), daemon=True)
        self._thread.start()
        eventually(lambda: self._uvicorn.started)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closing.close()
        self._uvicorn.should_exit = True
        self._thread.join(30)
        self.server.close()

    def browser(self, **options):
        """An HTTP client that keeps cookies and follows no redirect."""
        client = httpx2.Client(base_url=self.url, timeout=60, trust_env=False, verify=False, **options)
        return self.closing.enter_context(client)

    def token(self, agent="chat", account=None):
        return self.server.accounts.issue(account or self.account, "device", agent)[1]

    def laptop(self, project="web"):
        """A workspace that has joined, whose agent is `laptop`."""
        (folder := self.folder / project).mkdir()
        init_project(folder, project, project.upper(), "laptop", local=True)
        log_in(folder, self.url, "owner", PASSWORD, "laptop")
        return self.closing.enter_context(open_workspace(folder))

    def waits(self):
        """How many calls and streams are listening for the log to grow."""
        return len(self.server.events._listeners.get(self.account, ()))


def hidden_fields(page):
    pairs = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page)
    return {name: html.unescape(value) for name, value in pairs}


def post_tool(http, token, tool="get_status", arguments=None, headers=None, id=1):
    """One handshake-family call, as plain HTTP."""
    message = {"id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments or {}}}
    sent = {"Accept": "application/json, text/event-stream"} | (headers or {})
    sent |= {"Authorization": f"Bearer {token}"} if token else {}
    return http.post("/mcp", json={"jsonrpc": "2.0"} | message, headers=sent)
