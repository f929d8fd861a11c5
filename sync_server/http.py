"""What all routes share: bounded bodies, the bearer check, and one form of error."""

from typing import Any, TypeVar

import orjson
import pydantic
from starlette.requests import Request
from starlette.responses import Response

from gears_schemas import limits
from gears_schemas.errors import GearsError
from sync_server.auth.accounts import Device
from sync_server.server import Server

Model = TypeVar("Model", bound=pydantic.BaseModel)

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")  # as a URL spells them

_STATUSES = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "other_log": 409,
    "request_too_large": 413,
    "rate_limited": 429,
    **dict.fromkeys(("io", "locked", "damaged", "log_damaged", "unreachable", "replica_gone"), 503),
}


def server_of(request: Request) -> Server:
    server: Server = request.app.state.server
    return server


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def json_response(value: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(value), status, {"Cache-Control": "no-store"}, "application/json")


def status_of(error: GearsError) -> int:
    return _STATUSES.get(error.code, 400)


async def error_response(request: Request, error: Exception) -> Response:
    assert isinstance(error, GearsError)
    request.scope["error_code"] = error.code  # for the log
    return json_response(error.to_json(), status_of(error))


async def read_body(request: Request, limit: int = limits.REQUEST_BYTES) -> bytes:
    """Refused as soon as it is known to pass the limit."""
    stated, parts, size = request.headers.get("content-length", "0"), [], 0
    if int(stated) <= limit:
        async for part in request.stream():
            size += len(part)
            if size > limit:
                break
            parts.append(part)
        else:
            return b"".join(parts)
    raise GearsError("request_too_large", f"The request is over the limit of {limit:,} bytes.")


async def read_model(request: Request, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(await read_body(request))
    except pydantic.ValidationError as error:
        # Only places and messages: the input may be a password.
        problems = [(".".join(map(str, fault["loc"])), fault["msg"]) for fault in error.errors()]
        raise GearsError("invalid_input", "The request's JSON is not right.", problems) from None


def bearer(request: Request) -> Device:
    """The device whose token the request carries. It asks the database, so call it off the event loop."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    device = server_of(request).accounts.device_for(token.strip()) if scheme.lower() == "bearer" else None
    if device is None or device.kind != "device":
        raise GearsError(
            "unauthorized",
            "The server does not know this device's token: it was revoked, has expired, or was lost in a restore. "
            f"Run `gears login {server_of(request).public_url or 'URL'}`.",
        )
    request.scope["account"] = device.account  # for the log
    return device
