"""The server's routes, put together."""

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from gears_local import __version__
from gears_schemas.errors import GearsError
from sync_server import sync_api
from sync_server.auth import device_api, sessions
from sync_server.http import error_response, json_response, server_of
from sync_server.server import Server


def health(request: Request) -> Response:
    server_of(request).sql.rows("SELECT 1")
    return json_response({"ok": True, "version": __version__})


def create_app(server: Server) -> Starlette:
    app = Starlette(
        routes=[
            *sync_api.ROUTES,
            *device_api.ROUTES,
            *sessions.ROUTES,
            Route("/healthz", health),
        ],
        exception_handlers={
            GearsError: error_response,
            ClientDisconnect: lambda _request, _error: Response(status_code=400),
        },
    )
    app.state.server = server
    return app
