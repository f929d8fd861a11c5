"""The server's routes, put together."""

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from gears_schemas.errors import GearsError
from sync_server import monitoring, sync_api
from sync_server.auth import device_api, sessions
from sync_server.auth.secret_root import UnderRoot
from sync_server.http import error_response
from sync_server.mcp_gate import Gate
from sync_server.server import Server
from sync_server.web import served
from sync_server.webhooks import routes as webhooks


def create_app(server: Server) -> Starlette:
    app = Starlette(
        routes=[
            *sync_api.ROUTES,
            *device_api.ROUTES,
            *webhooks.ROUTES,
            *sessions.ROUTES,
            *served.ROUTES,
            *Gate(server).routes(),
            *monitoring.ROUTES,
        ],
        middleware=[Middleware(monitoring.Monitored), Middleware(UnderRoot)],
        exception_handlers={
            GearsError: error_response,
            ClientDisconnect: lambda _request, _error: Response(status_code=400),
        },
    )
    app.state.server = server
    app.state.metrics = monitoring.Metrics(server)
    return app
