"""The web view on a device's own replica: on loopback, for whoever has the token in its link."""

import asyncio
import secrets
import threading
from collections.abc import AsyncIterator
from urllib.parse import urlencode

from sse_starlette import EventSourceResponse
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from gears_local.verbs import registry
from gears_local.workspace import Workspace
from gears_local.workspace.wake import wake
from gears_schemas import ids
from gears_schemas.errors import GearsError, Json
from sync_server.web import forms
from sync_server.web.door import Visitor, developer
from sync_server.web.html import STATIC_ROUTE, refusal_page, see_other
from sync_server.web.routes import routes

_POLL_SECONDS = 0.2
_COOKIE = "gears-web"


class LocalDoor:
    """There is one visitor, so the door is that too. `workspace` was opened as `user`."""

    def __init__(self, workspace: Workspace) -> None:
        self.token = secrets.token_urlsafe(24)
        self.csrf = forms.csrf_token(self.token)
        # Browsers send a cookie to every port of its host, so only a path that no other server knows keeps it ours.
        self.root = f"/{secrets.token_urlsafe(12)}"
        self._workspace = workspace
        self._turn = threading.Lock()
        self._ticket: str | None = None

    def ticket(self) -> str:
        """A token that works once, for a browser's command line, which the machine's other users can read."""
        self._ticket = secrets.token_urlsafe(24)
        return self._ticket

    def enter(self, request: Request) -> Response:
        """Answers every address outside `root`. Only the token learns where that is."""
        if not self._accepts(request.query_params.get("token", "")):
            return _shut_out()
        rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        path = self.root + request.scope["raw_path"].decode("latin-1")
        response = see_other(f"{path}?{rest}" if rest else path)
        response.set_cookie(_COOKIE, self.token, path=self.root, httponly=True, samesite="lax")
        return response

    def admit(self, request: Request) -> Visitor | Response:
        return self if forms.is_same(request.cookies.get(_COOKIE, ""), self.token) else _shut_out()

    def _accepts(self, given: str) -> bool:
        if self._ticket and forms.is_same(given, self._ticket):
            self._ticket = None
            return True
        return forms.is_same(given, self.token)

    def public_url(self, request: Request) -> str:
        return ""

    def call(self, workspace: str, verb: str, given: Json) -> Json:
        opened, effect = self._workspace, registry.verb(verb).effect
        with self._turn:
            if effect == registry.FILES and ids.folded(workspace) == ids.folded(opened.caller.workspace):
                return opened.call(verb, given)
            # With no device, so that moving a card does not put this checkout's branch in place of its own.
            result = opened.record.call(developer(f"web {opened.caller.session}", workspace), verb, given)
        if effect in (registry.WRITES, registry.FILES):
            wake(opened.place.gearbox)
        return result

    def version(self) -> int:
        """It grows with each op, and again as the server confirms it."""
        replica = self._workspace.replica
        with self._turn, replica.read():
            return replica.log.newest() + replica.cursor().seq

    def changes(self) -> Response:
        async def versions() -> AsyncIterator[bytes]:
            told = None
            while True:
                if (version := await run_in_threadpool(self.version)) != told:
                    yield b"data: %d\n\n" % (told := version)
                await asyncio.sleep(_POLL_SECONDS)

        return EventSourceResponse(versions())

    def sync_status(self) -> Json:
        with self._turn, self._workspace.replica.read():
            return self._workspace.device.sync_status()

    def devices(self) -> list[Json]:
        return []

    def revoke(self, device: str) -> None:
        raise GearsError("forbidden", "The server keeps the devices. Run `gears device revoke`.")


def _shut_out() -> Response:
    return refusal_page(
        GearsError("forbidden", "Open the link that `gears web` printed: it holds the token for this run.")
    )


def create_local_app(door: LocalDoor, home: str) -> Starlette:
    """`home` is the workspace that the bare link opens."""
    # A site whose name was pointed at 127.0.0.1 still sends that name.
    own_host = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"], www_redirect=False)
    pages = Mount(door.root, routes=routes(door, home))
    entrance = Route(
        "/{rest:path}", door.enter, methods=["GET", "POST"]
    )  # a form of an earlier run is told why
    return Starlette(routes=[STATIC_ROUTE, pages, entrance], middleware=[own_host])
