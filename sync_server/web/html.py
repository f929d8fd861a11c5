"""Turning a template into a response that a browser may only show, and the files that pages load."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from gears_schemas.errors import GearsError
from sync_server.http import status_of

_FOLDER = Path(__file__).parent
_STATIC = {
    "gears.css": "text/css",
    "view.css": "text/css",
    "view.js": "text/javascript",
    "keys.js": "text/javascript",
    "login.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": f"{_POLICY}; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",  # under no-referrer, a form's Origin would be "null"
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@cache
def _static(name: str) -> bytes:
    return (_FOLDER / "static" / name).read_bytes()


@cache
def static_url(name: str) -> str:
    """It changes with the content, so browsers may keep the file for ever."""
    return f"/static/{name}?v={hashlib.sha256(_static(name)).hexdigest()[:10]}"


templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals["static_url"] = static_url


def page(template: str, status: int = 200, *, form_leaves: bool = False, **values: Any) -> Response:
    """`form_leaves` lets the answer to the page's form redirect to another site or to an app."""
    headers = HEADERS | {"Content-Security-Policy": _POLICY} if form_leaves else HEADERS
    return HTMLResponse(templates.get_template(template).render(values), status, headers)


def refusal_page(error: GearsError) -> Response:
    return page("refusal.html", status_of(error), error=error)


def see_other(url: str) -> Response:
    return RedirectResponse(url, 303, HEADERS)


async def static_file(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _STATIC:
        return Response(status_code=404)
    headers = HEADERS | {"Cache-Control": "public, max-age=31536000, immutable"}
    return Response(_static(name), headers=headers, media_type=_STATIC[name])


STATIC_ROUTE = Route("/static/{name}", static_file)
