"""Reading a form, and making sure that one of our own pages sent it."""

import hmac
from urllib.parse import parse_qsl, urlsplit

from starlette.requests import Request

from gears_schemas.errors import GearsError
from sync_server.http import read_body

_FIELDS = 500


def csrf_token(cookie: str) -> str:
    """Derived from the browser's secret, so that any node can check it and none stores it."""
    return hmac.new(cookie.encode(errors="replace"), b"csrf", "sha256").hexdigest()


def is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


async def read_form(request: Request, csrf: str | None, public_url: str = "") -> dict[str, str]:
    """The fields, with plain line ends. `csrf` is None only for the login, which has no secret yet."""
    if _is_from_elsewhere(request, public_url):
        raise GearsError("forbidden", "Another site sent this form, so nothing was done.")
    body = (await read_body(request)).decode(errors="replace")
    try:
        pairs = parse_qsl(body, keep_blank_values=True, max_num_fields=_FIELDS)
    except ValueError:
        raise GearsError("request_too_large", f"A form may have {_FIELDS} fields at most.") from None
    form = {name: value.replace("\r\n", "\n") for name, value in pairs}
    if csrf is not None and not is_same(form.pop("csrf", ""), csrf):
        raise GearsError(
            "forbidden", "This form is from an earlier login. Reload the page and send it again."
        )
    return form


def _is_from_elsewhere(request: Request, public_url: str) -> bool:
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    # Browsers leave that header out on plain HTTP, except to loopback.
    origin = request.headers.get("origin")
    ours = (request.headers.get("host"), urlsplit(public_url).netloc or None)
    return origin is not None and origin.partition("://")[2] not in ours
