"""Logging a browser in and out. Its cookie is the token of a credential of kind `web`, and all its state."""

import re
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gears_schemas.errors import GearsError
from sync_server.auth.accounts import Device
from sync_server.auth.secret_root import needs_root, root_for_login, root_of
from sync_server.http import address_of, server_of, status_of
from sync_server.web import forms
from sync_server.web.html import STATIC_ROUTE, page, refusal_page, see_other

SESSION_SECONDS = 30 * 86400
WEB_AGENT = "web"


class Session(NamedTuple):
    device: Device
    csrf: str  # each form carries it, in a field of that name
    root: str  # the path that its pages are under; empty on HTTPS


def _cookie(request: Request, root: str) -> dict[str, Any]:
    # Browsers share cookies between the ports of a host, so the name tells two servers apart.
    # Under a root it is as secret as the path, so that another port cannot set a cookie in its place.
    port = urlsplit(server_of(request).public_url).port
    name = f"gears-{root.rpartition('/')[2]}" if root else f"__Host-gears-{port or 'session'}"
    # Lax, since a shared link and an OAuth request both arrive from other sites.
    return {"key": name, "path": root or "/", "secure": not root, "httponly": True, "samesite": "lax"}


def session_of(request: Request) -> Session | None:
    """It asks the database, so call it off the event loop."""
    root = root_of(request)
    if needs_root(request) and not root:
        return None
    token = request.cookies.get(_cookie(request, root)["key"])
    device = server_of(request).accounts.device_for(token) if token else None
    if not (token and device and device.kind == "web"):
        return None
    return Session(device, forms.csrf_token(token), root)


def to_login(request: Request) -> Response:
    """Send the browser to the login, and from there back to what it asked for."""
    path = request.scope.get("raw_path", b"/").decode("latin-1").removeprefix(root_of(request))
    query = request.scope["query_string"].decode("latin-1")
    here = f"{path}?{query}" if query else path
    return see_other("/login" if here == "/" else f"/login?{urlencode({'next': here})}")


async def posted(request: Request) -> tuple[Session, dict[str, str]]:
    """Who sent a form, and its fields. Refused unless it came from a page shown to that login."""
    session = await run_in_threadpool(session_of, request)
    if session is None:
        raise GearsError(
            "unauthorized", "You are logged out. Log in again in another tab, then send this again."
        )
    return session, await forms.read_form(request, session.csrf, server_of(request).public_url)


def safe_next(target: str) -> str:
    """A path on this server. Browsers read two slashes of either kind as another site, and skip tabs."""
    return target if re.fullmatch(r"/(?!/)[!-\[\]-~]*", target) else "/"


def login_page(request: Request) -> Response:
    target = safe_next(request.query_params.get("next", "/"))
    if session := session_of(request):
        return see_other(session.root + target)
    return page("login.html", next=target, user="owner", needs_root=needs_root(request))


async def log_in(request: Request) -> Response:
    server, form = server_of(request), dict[str, str]()

    def issue() -> str:
        account = server.accounts.authenticate(
            form.get("user", ""), form.get("password", ""), address_of(request)
        )
        return server.accounts.issue(
            account, "web", WEB_AGENT, SESSION_SECONDS, {"host": address_of(request)}
        )[1]

    try:
        form = await forms.read_form(request, None, server.public_url)
        token = await run_in_threadpool(issue)
    except GearsError as error:
        target, user = safe_next(form.get("next", "/")), form.get("user", "owner")
        return page(
            "login.html",
            status_of(error),
            next=target,
            user=user,
            error=error,
            needs_root=needs_root(request),
        )
    root = root_for_login(request, form.get("root", ""))
    response = see_other(root + safe_next(form.get("next", "/")))
    response.set_cookie(value=token, max_age=SESSION_SECONDS, **_cookie(request, root))
    return response


async def log_out(request: Request) -> Response:
    response = see_other(f"{root_of(request)}/login")
    try:
        (device, _, root), _ = await posted(request)
        await run_in_threadpool(server_of(request).accounts.revoke, device.account, device.id)
    except GearsError as error:
        return response if error.code == "unauthorized" else refusal_page(error)
    response.delete_cookie(**_cookie(request, root))
    return response


ROUTES = [
    Route("/login", login_page),
    Route("/login", log_in, methods=["POST"]),
    Route("/logout", log_out, methods=["POST"]),
    STATIC_ROUTE,
]
