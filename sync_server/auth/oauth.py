"""OAuth 2.1 for remote MCP. The SDK speaks the protocol and checks PKCE; this keeps the codes and grants.

A grant is a credential of kind `oauth`, whose own token is the refresh token. An access token only points at
the grant, so revoking that ends both. Nothing is stored until a user who is logged in consents.
"""

import time
from typing import Any

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    TokenError,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.concurrency import run_in_threadpool

from gears_schemas import limits
from gears_schemas.errors import GearsError, Json
from gears_schemas.times import MINUTE, SECOND
from sync_server.auth import oauth_clients
from sync_server.auth.accounts import Device, hashed, new_secret
from sync_server.server import Server

CONSENT_SECONDS = 3600
CODE_SECONDS = 300
ACCESS_SECONDS = 3600
GRANT_SECONDS = 90 * 86400  # from its last refresh


class Access(AccessToken):
    device: Device


class Refresh(RefreshToken):
    device: Device


def device_of(request: Any) -> Device:
    """The credential of a request that has passed the bearer check."""
    access: Access = request.user.access_token
    return access.device


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, Refresh, Access]):
    def __init__(self, server: Server, address: str) -> None:
        self.server = server
        self.resource = f"{address}/mcp"
        self._address = address
        self._seals = oauth_clients.Seals(server.records)

    # Clients.

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        await run_in_threadpool(oauth_clients.register, self._seals, client_info)

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        return await run_in_threadpool(oauth_clients.registered, self._seals, client_id)

    # From the request, through consent, to a code.

    async def authorize(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        if params.resource and params.resource.lower().rstrip("/") not in (self.resource, self._address):
            raise AuthorizeError("invalid_target", f"This server issues tokens only for {self.resource}.")
        if len(params.code_challenge) != 43:
            raise AuthorizeError("invalid_request", "The code_challenge is not an S256 hash.")
        if len(params.model_dump_json()) > 2 * limits.OAUTH_FIELD_CHARS:
            raise AuthorizeError("invalid_request", "The state and the scope are too long.")
        asked = params.model_dump(mode="json") | {
            "client": client.client_id,
            "name": client.client_name,
            "until": self.server.world.clock() + CONSENT_SECONDS * SECOND,
        }
        return (
            f"{self._address}/consent?request={await run_in_threadpool(self._seals.seal, 'consent', asked)}"
        )

    def asked(self, sealed: str) -> Json:
        """The request that the consent page is about."""
        asked: Json | None = self._seals.open("consent", sealed)
        if asked is None or asked["until"] < self.server.world.clock():
            raise GearsError("not_found", "This link is incomplete or too old. Connect again from the app.")
        return asked

    def new_code(self, asked: Json, account: str, agent: str, project: str) -> str:
        code, granted = new_secret(), asked | {"account": account, "agent": agent, "project": project}
        self.server.records.put("oauth-code", hashed(code), granted, account, CODE_SECONDS)
        return code

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        granted = await run_in_threadpool(self.server.records.get, "oauth-code", hashed(authorization_code))
        if granted is None or granted["client"] != client.client_id:
            return None
        # The record's own end is what counts, by the server's clock.
        live = {"code": authorization_code, "client_id": client.client_id, "expires_at": time.time() + 60}
        return AuthorizationCode.model_validate(granted | live)

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        def exchange() -> OAuthToken:
            granted = self.server.records.take("oauth-code", hashed(authorization_code.code))
            if granted is None:
                raise TokenError("invalid_grant", "This code was already used.")
            details = {name: granted[name] for name in ("client", "project", "scopes")}
            details["host"] = granted["name"] or None
            return self._tokens(
                *self.server.accounts.issue(
                    granted["account"], "oauth", granted["agent"], GRANT_SECONDS, details
                )
            )

        return await run_in_threadpool(exchange)

    # Tokens.

    def _tokens(self, grant: Device, refresh: str) -> OAuthToken:
        access = new_secret()
        self.server.records.put(
            "oauth-access", hashed(access), {"grant": grant.id}, grant.account, ACCESS_SECONDS
        )
        return OAuthToken(access_token=access, expires_in=ACCESS_SECONDS, refresh_token=refresh)

    async def load_access_token(self, token: str) -> Access | None:
        def find() -> Device | None:
            if access := self.server.records.get("oauth-access", hashed(token)):
                return self.server.accounts.device(access["grant"])
            device = self.server.accounts.device_for(token)
            return device if device and device.kind == "device" else None

        if (device := await run_in_threadpool(find)) is None:
            return None
        client = device.details.get("client", "")
        return Access(token=token, client_id=client, scopes=[], subject=device.account, device=device)

    verify_token = load_access_token

    async def load_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: str
    ) -> Refresh | None:
        def find() -> Device | None:
            # Within a minute, a repeat is a client that retries or races itself. Later, the token has leaked.
            spent = self.server.records.get("oauth-spent", hashed(refresh_token))
            if spent and self.server.world.clock() - spent["at"] > MINUTE:
                self._end(spent["grant"])
            return self.server.accounts.device_for(refresh_token)

        grant = await run_in_threadpool(find)
        if grant is None or grant.kind != "oauth" or grant.details["client"] != client.client_id:
            return None
        return Refresh(
            token=refresh_token, client_id=client.client_id, scopes=grant.details["scopes"], device=grant
        )

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: Refresh, scopes: list[str]
    ) -> OAuthToken:
        def rotate() -> OAuthToken:
            grant, old = refresh_token.device, refresh_token.token
            if (new := self.server.accounts.rotate(old, GRANT_SECONDS)) is None:
                raise TokenError("invalid_grant", "This refresh token was already used.")
            spent = {"grant": grant.id, "at": self.server.world.clock()}
            self.server.records.put("oauth-spent", hashed(old), spent, grant.account, 7 * 86400)
            return self._tokens(grant, new)

        return await run_in_threadpool(rotate)

    async def revoke_token(self, token: Access | Refresh) -> None:
        await run_in_threadpool(self._end, token.device.id)

    def _end(self, id: str) -> None:
        if grant := self.server.accounts.device(id):
            self.server.accounts.revoke(grant.account, grant.id)
