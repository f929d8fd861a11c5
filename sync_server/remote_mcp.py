"""Remote MCP: Streamable HTTP at /mcp behind a bearer token, and the OAuth routes that lead to one.

It keeps no sessions, so any node can answer any request. `mcp_gate` has checked Host and Origin.
"""

import secrets
from contextlib import AbstractAsyncContextManager
from functools import lru_cache

from mcp import types
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.routes import (
    build_resource_metadata_url,
    create_auth_routes,
    create_protected_resource_routes,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import RequestBodyLimitMiddleware
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.responses import PlainTextResponse
from starlette.routing import Route, Router
from starlette.types import Message, Receive, Scope, Send

from gears_local.mcp.server import build_server
from gears_schemas import limits
from sync_server.auth.oauth import Provider
from sync_server.auth.oauth_consent import consent_routes
from sync_server.http import LOOPBACK_HOSTS
from sync_server.remote_door import SESSION_HEADER, RemoteDoor
from sync_server.server import Server

_NEEDS_TLS = "OAuth needs https: use a TLS proxy and `gears serve --public-url`, or `gears device add`."


class RemoteMcp:
    def __init__(self, server: Server) -> None:
        self._server = server
        door = RemoteDoor(server)
        tools = build_server(door)
        tools.add_notification_handler(
            "notifications/cancelled", types.CancelledNotificationParams, door.cancel
        )
        self._transport = StreamableHTTPSessionManager(
            tools, stateless=True, max_request_body_size=limits.MCP_REQUEST_BYTES
        )
        self.app_at = lru_cache(maxsize=8)(self._app_at)

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._transport.run()

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A handshake client gets a session id to send back. It only tells apart one grant's connections."""
        headers = Headers(scope=scope)
        is_new = (
            SESSION_HEADER not in headers
            and headers.get("mcp-protocol-version") not in MODERN_PROTOCOL_VERSIONS
        )

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[SESSION_HEADER] = secrets.token_hex(16)
            await send(message)

        await self._transport.handle_request(scope, receive, send_with_id if is_new else send)

    def _app_at(self, address: str) -> Router:
        """The routes, naming the server by this address."""
        provider = Provider(self._server, address)
        urls = AuthSettings.model_validate(
            {"issuer_url": address, "resource_server_url": provider.resource, "validate_token_resource": True}
        )
        issuer, resource = urls.issuer_url, urls.resource_server_url
        assert resource
        has_oauth = issuer.scheme == "https" or issuer.host in LOOPBACK_HOSTS
        guarded = RequireAuthMiddleware(
            self._serve, [], build_resource_metadata_url(resource) if has_oauth else None
        )
        tokens = BearerAuthBackend(provider)
        mcp = Route("/mcp", AuthenticationMiddleware(guarded, tokens))
        if not has_oauth:
            return Router([mcp], default=PlainTextResponse(_NEEDS_TLS, 404))
        oauth = create_auth_routes(
            provider, issuer, None, ClientRegistrationOptions(enabled=True), RevocationOptions(enabled=True)
        )
        for route in oauth:  # the SDK's own limit is higher
            route.app = RequestBodyLimitMiddleware(route.app, limits.REQUEST_BYTES)
        discovery = create_protected_resource_routes(resource, [issuer], resource_name="Gears")
        return Router([mcp, *oauth, *discovery, *consent_routes(provider)])
