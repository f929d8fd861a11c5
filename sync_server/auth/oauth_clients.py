"""OAuth clients. Anyone may register, so none is stored: a client's id is its registration, signed."""

import base64
import hmac
import secrets
from typing import Any

import orjson
from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import OAuthClientInformationFull
from pydantic import AnyUrl

from gears_local.render.text import one_line, printable
from gears_schemas import limits
from sync_server.auth.accounts import new_secret
from sync_server.auth.records import Records
from sync_server.http import LOOPBACK_HOSTS

# Apps that take their redirect on a scheme of their own. Any other has a dot in it, as in com.example.app.
_APP_SCHEMES = ("cursor", "vscode", "vscode-insiders", "windsurf", "zed")
_METHODS = ("none", "client_secret_post", "client_secret_basic")


class Seals:
    """Signs what a stranger carries in place of the server's keeping it. It blocks."""

    def __init__(self, records: Records) -> None:
        self._records = records

    def signature(self, purpose: str, text: str) -> str:
        kept = self._records.get("oauth", "key") or self._records.keep("oauth", "key", {"key": new_secret()})
        signed = f"{purpose} {text}".encode(errors="replace")
        return hmac.new(kept["key"].encode(), signed, "sha256").hexdigest()[:32]

    def seal(self, purpose: str, value: Any) -> str:
        text = base64.urlsafe_b64encode(orjson.dumps(value)).decode().rstrip("=")
        return f"{text}.{self.signature(purpose, text)}"

    def open(self, purpose: str, sealed: str) -> Any:
        """The value, or None if this server did not seal it for this purpose."""
        text, _, signature = sealed.partition(".")
        if not hmac.compare_digest(
            signature.encode(errors="replace"), self.signature(purpose, text).encode()
        ):
            return None
        return orjson.loads(base64.urlsafe_b64decode(text + "=="))


def is_on_this_machine(uri: AnyUrl) -> bool:
    return uri.scheme == "http" and uri.host in LOOPBACK_HOSTS


def _is_safe(uri: AnyUrl) -> bool:
    is_app = uri.scheme in _APP_SCHEMES or "." in uri.scheme
    is_plain = uri.fragment is None and uri.username is None and uri.password is None
    return is_plain and (uri.scheme == "https" or is_on_this_machine(uri) or is_app)


class Client(OAuthClientInformationFull):
    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """A native client listens on whichever port is free (RFC 8252)."""
        if redirect_uri and is_on_this_machine(redirect_uri) and _is_safe(redirect_uri):
            for known in filter(is_on_this_machine, self.redirect_uris or ()):
                if all(
                    getattr(known, part) == getattr(redirect_uri, part) for part in ("host", "path", "query")
                ):
                    return redirect_uri
        return super().validate_redirect_uri(redirect_uri)

    def validate_scope(self, requested_scope: str | None) -> list[str]:
        """A grant is to the whole account, so scopes mean nothing here, and are only given back."""
        return (requested_scope or "").split()


def register(seals: Seals, client: OAuthClientInformationFull) -> None:
    """Replace the id and the secret that the SDK drew with ones that need no record."""
    uris = client.redirect_uris or []
    if not all(map(_is_safe, uris)):
        raise RegistrationError(
            "invalid_redirect_uri",
            "A redirect URI must be https, http on loopback, or a scheme such as com.example.app, "
            "with no fragment or user name.",
        )
    name = printable(one_line(client.client_name or "", limits.LABEL_CHARS))
    method = _METHODS.index(client.token_endpoint_auth_method or "none")
    client.client_id = seals.seal("client", [secrets.token_urlsafe(6), name, method, *map(str, uris)])
    if len(client.client_id) > limits.OAUTH_FIELD_CHARS:
        raise RegistrationError("invalid_redirect_uri", "The redirect URIs are too many, or too long.")
    client.client_secret = seals.signature("secret", client.client_id) if method else None


def registered(seals: Seals, id: str) -> Client | None:
    if (found := seals.open("client", id)) is None:
        return None
    _, name, method, *uris = found
    return Client(
        client_id=id,
        client_secret=seals.signature("secret", id) if method else None,
        client_name=name,
        token_endpoint_auth_method=_METHODS[method],
        redirect_uris=list(map(AnyUrl, uris)),  # spelled as a request's will be
    )
