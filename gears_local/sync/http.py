"""The connection to a server. It is built on `http.client`, which loads in a fraction of httpx's time."""

import http.client
import os
from typing import Any
from urllib.parse import urlsplit

import orjson

from gears_schemas import limits, wire
from gears_schemas.errors import GearsError, Json, Unreachable

SAFE = "Your work is safe on this device."


class Server:
    """It follows no redirect, so the token goes to this address alone. Not for two threads at once."""

    def __init__(self, url: str, token: str | None = None, timeout: float = 30) -> None:
        self.url = url
        self.token = token
        self.timeout = timeout
        self._connection: http.client.HTTPConnection | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def exchange(self, page: bytes) -> bytes:
        return self._read(self.open("POST", "/v1/sync", wire.CONTENT_TYPE, page, wire.CONTENT_TYPE))

    def json(self, method: str, path: str, body: Json | None = None) -> Json:
        content = self._read(
            self.open(method, path, "application/json", None if body is None else orjson.dumps(body))
        )
        reply = _parsed(content)
        if not isinstance(reply, dict):
            raise self.not_gears("a reply that is not JSON")
        return reply

    def open(
        self, method: str, path: str, expected: str, body: bytes | None = None, sent: str = "application/json"
    ) -> http.client.HTTPResponse:
        """A successful response of the expected type, with its body still to be read."""
        headers = {"Accept": expected} | ({"Content-Type": sent} if body is not None else {})
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        response = self._send(method, urlsplit(self.url).path + path, body, headers)
        kind = response.getheader("Content-Type", "").partition(";")[0]
        if response.status == 200 and kind == expected:
            return response
        refusal = _parsed(self._read(response)) if kind == "application/json" else None
        self.close()
        if response.status == 413:
            raise GearsError(
                "request_too_large", f"{self.url}, or a proxy before it, refuses a request this large."
            )
        error = refusal.get("error") if isinstance(refusal, dict) else None
        error = error if isinstance(error, dict) and "code" in error else None
        if response.status >= 500:
            why = f" It says: {error.get('message')}" if error else ""
            raise Unreachable(
                f"{self.url} answered {response.status} {response.reason}.{why} {SAFE} Try again later."
            )
        if error:
            raise GearsError(str(error["code"]), str(error.get("message")))
        if response.status in (404, 405) and kind == "text/plain":  # as Gears answers a route that it lacks
            raise Unreachable(
                f"{self.url} does not know {path}. Check the address; if it is right, upgrade Gears on the "
                f"server. {SAFE}",
                "not_gears",
            )
        what = "a web page" if kind == "text/html" else kind or "nothing"
        moved = f", pointing to {place}" if (place := response.getheader("Location")) else ""
        raise self.not_gears(f"{what} (status {response.status}{moved})")

    def not_gears(self, what: str) -> Unreachable:
        return Unreachable(
            f"{self.url} answered with {what}, not as a Gears server. Check the address, and whether a proxy "
            f"or a network's sign-in page is in the way. {SAFE}",
            "not_gears",
        )

    def _send(
        self, method: str, target: str, body: bytes | None, headers: dict[str, str]
    ) -> http.client.HTTPResponse:
        reused = self._connection is not None
        try:
            connection = self._connection = self._connection or _connect(self.url, self.timeout)
            try:
                connection.request(method, target, body, headers)
            except (BrokenPipeError, ConnectionResetError):
                if connection.sock is None:
                    raise
                # A proxy may refuse a large body and hang up. Its answer says why.
            return connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            self.close()
            if reused and not isinstance(error, TimeoutError):  # the server had closed an idle connection
                return self._send(method, target, body, headers)
            raise self._unreachable(error) from error

    def _read(self, response: http.client.HTTPResponse) -> bytes:
        try:
            content = response.read(limits.PAGE_PLAIN_BYTES)
            if response.length or response.read(1):
                raise http.client.IncompleteRead(b"")
        except (OSError, http.client.HTTPException) as error:
            self.close()
            raise self._unreachable(error) from error
        return content

    def _unreachable(self, error: Exception) -> Unreachable:
        if fault := getattr(error, "verify_message", None):
            return Unreachable(
                f"The certificate of {self.url} is not trusted ({fault}), so nothing was sent. If it comes from "
                f"your own authority, set SSL_CERT_FILE to that one's certificate. {SAFE}"
            )
        cause = "the reply was cut off" if isinstance(error, http.client.IncompleteRead) else error
        cause = getattr(error, "strerror", None) or cause
        return Unreachable(f"Cannot reach {self.url}: {cause}. {SAFE} Try again when it is back.")


def _parsed(content: bytes) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        return None


def _connect(url: str, timeout: float) -> http.client.HTTPConnection:
    address = urlsplit(url)
    host = address.hostname or ""
    if address.scheme == "http":
        return http.client.HTTPConnection(host, address.port or 80, timeout)
    import base64
    import ssl
    from urllib.parse import unquote
    from urllib.request import getproxies, proxy_bypass

    import truststore

    tls = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if extra := os.environ.get("SSL_CERT_FILE"):
        try:
            tls.load_verify_locations(extra)
        except OSError as error:
            raise GearsError(
                "io", f"SSL_CERT_FILE names {extra}, which is no file of certificates."
            ) from error
    named = None if is_loopback(host) or proxy_bypass(host) else getproxies().get("https")
    if not named:
        return http.client.HTTPSConnection(host, address.port or 443, timeout=timeout, context=tls)
    proxy = urlsplit(named if "://" in named else f"http://{named}")
    connection = http.client.HTTPSConnection(
        proxy.hostname or "", proxy.port or 80, timeout=timeout, context=tls
    )
    secret = base64.b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode()).decode()
    connection.set_tunnel(
        host, address.port or 443, {"Proxy-Authorization": f"Basic {secret}"} if proxy.username else {}
    )
    return connection


def is_loopback(host: str) -> bool:
    import ipaddress

    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def checked_url(url: str, insecure: bool = False) -> str:
    """A server's address in its one spelling. With no scheme it is https, or http on this machine."""
    typed = url.strip()
    try:
        address = urlsplit(typed if "://" in typed else f"//{typed}")
        host, _ = (address.hostname or "").encode("idna").decode(), address.port
    except ValueError:
        host = ""
    if (
        not host
        or address.scheme not in ("", "http", "https")
        or "@" in address.netloc
        or not _is_plain(typed)
    ):
        raise GearsError(
            "bad_url", "That is not a server's address. Write it as https://HOST or http://127.0.0.1:PORT."
        )
    scheme = address.scheme or ("http" if is_loopback(host) else "https")
    if scheme == "http" and not is_loopback(host) and not insecure:
        raise GearsError(
            "insecure",
            f"Plain http would send your password and record to {host} unencrypted. Use https; or, on a network "
            "that you trust, `gears login --insecure` (GEARS_INSECURE=1 for a job).",
        )
    return f"{scheme}://{address.netloc.lower()}{address.path.rstrip('/')}"


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text
