"""Keeping a login on plain HTTP from the other ports of its host, which a browser sends its cookies to as well.

The cookie is kept to a random path, the root, and the pages are served under it. The browser remembers the root in
storage that only this port can read (`login.js`). The server keeps nothing, and a root alone lets nobody in.
"""

import re
import secrets

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from sync_server.http import server_of

_ROOT = "/b/[0-9a-f]{32}"
_PAGE_UNDER_ROOT = re.compile(rf"({_ROOT})/(?:w/|(?:events|login|logout|consent)?\Z)")


def needs_root(request: Request) -> bool:
    return not server_of(request).public_url.startswith("https:")


def root_of(request: Request) -> str:
    """Empty for an address that has none."""
    return str(request.scope.get("root_path", ""))


def root_for_login(request: Request, remembered: str) -> str:
    """`remembered` is from our own form. Never take it from an address, which another server could choose."""
    if not needs_root(request):
        return ""
    return remembered if re.fullmatch(_ROOT, remembered) else f"/b/{secrets.token_hex(16)}"


class UnderRoot:
    """Routes a page under a root as if it had none."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = scope["type"] == "http" and _PAGE_UNDER_ROOT.match(scope["path"])
        if found and needs_root(Request(scope)):
            scope["root_path"] = found[1]
        await self._app(scope, receive, send)
