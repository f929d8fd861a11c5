"""The web view on the server, behind an account's login."""

from starlette.requests import Request
from starlette.responses import Response

from gears_schemas.errors import Json
from sync_server.auth import sessions
from sync_server.auth.device_api import device_json
from sync_server.http import server_of
from sync_server.server import Server
from sync_server.sync_api import length_stream
from sync_server.web.door import Visitor, developer
from sync_server.web.routes import routes


class Login:
    def __init__(self, server: Server, session: sessions.Session) -> None:
        self._server = server
        self._device, self.csrf, self.root = session

    def call(self, workspace: str, verb: str, given: Json) -> Json:
        with self._server.tenants.use(self._device.account) as tenant:
            return tenant.call(developer(self._device.id, workspace), verb, given)

    def version(self) -> int:
        with self._server.tenants.use(self._device.account) as tenant:
            return tenant.cursor().seq

    def changes(self) -> Response:
        return length_stream(self._server, self._device)

    def sync_status(self) -> None:
        return None

    def devices(self) -> list[Json]:
        devices = self._server.accounts.devices(self._device.account)
        return [device_json(one) | {"current": one.id == self._device.id} for one in devices]

    def revoke(self, device: str) -> None:
        self._server.accounts.revoke(self._device.account, device)


class ServerDoor:
    def admit(self, request: Request) -> Visitor | Response:
        session = sessions.session_of(request)
        return Login(server_of(request), session) if session else sessions.to_login(request)

    def public_url(self, request: Request) -> str:
        return server_of(request).public_url


ROUTES = routes(ServerDoor())
