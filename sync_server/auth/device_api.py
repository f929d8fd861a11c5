"""The routes by which devices log in and out, and manage each other."""

from typing import Annotated

from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gears_local.verbs.context import Caller, present
from gears_schemas import ids, times
from gears_schemas.errors import Json
from sync_server.auth.accounts import Device
from sync_server.http import address_of, bearer, json_response, read_model, server_of
from sync_server.server import Server

Short = Annotated[str, Field(max_length=1024)]


class Login(BaseModel):
    user: Short = "owner"
    password: Short
    agent: Short
    host: Annotated[str, Field(max_length=255)] | None = None


class NewDevice(BaseModel):
    agent: Short
    seconds: Annotated[int, Field(gt=0, le=100 * 365 * 86400)] | None = None


class Revocation(BaseModel):
    id: Short


def enrol(
    server: Server, account: str, agent: str, platform: str, host: str | None = None
) -> tuple[str, str]:
    """Pick or create the agent. Gives its label as the record spells it, and the id of the tenant's log."""
    with (
        server.tenants.use(account) as tenant,
        tenant.context(Caller(agent, "", "", None, platform, host)) as ctx,
    ):
        ctx.introduce_agent()
        return ctx.label(ctx.agent) or agent, ctx.replica.setting("log")


async def login(request: Request) -> Response:
    given, server = await read_model(request, Login), server_of(request)

    def log_in() -> Json:
        account = server.accounts.authenticate(given.user, given.password, address_of(request))
        agent, log = enrol(server, account, given.agent, "cli", given.host)
        device, token = server.accounts.issue(account, "device", agent, details=present(host=given.host))
        return {
            "token": token,
            "device": device.id,
            "user": ids.folded(given.user),
            "agent": agent,
            "log": log,
        }

    return json_response(await run_in_threadpool(log_in))


def logout(request: Request) -> Response:
    device = bearer(request)
    return json_response({"revoked": server_of(request).accounts.revoke(device.account, device.id)})


def device_json(device: Device) -> Json:
    return present(
        id=device.id,
        kind=device.kind,
        agent=device.agent,
        host=device.details.get("host"),
        created=times.iso(device.created),
        lastSeen=times.iso(device.seen),
        expires=device.expires and times.iso(device.expires),
    )


def list_devices(request: Request) -> Response:
    caller = bearer(request)
    devices = server_of(request).accounts.devices(caller.account)
    return json_response(
        {"devices": [device_json(one) | {"current": one.id == caller.id} for one in devices]}
    )


async def add_device(request: Request) -> Response:
    caller, server = await run_in_threadpool(bearer, request), server_of(request)
    given = await read_model(request, NewDevice)

    def add() -> Json:
        seconds = given.seconds
        if caller.expires:  # a token that ends cannot make one that outlives it
            left = (caller.expires - server.world.clock()) // times.SECOND
            seconds = min(seconds or left, left)
        device, token = server.accounts.issue(
            caller.account, "device", enrol(server, caller.account, given.agent, "ci")[0], seconds
        )
        return device_json(device) | {"token": token}

    return json_response(await run_in_threadpool(add))


async def revoke_device(request: Request) -> Response:
    caller = await run_in_threadpool(bearer, request)
    given = await read_model(request, Revocation)
    return json_response(
        {"revoked": await run_in_threadpool(server_of(request).accounts.revoke, caller.account, given.id)}
    )


ROUTES = [
    Route("/v1/login", login, methods=["POST"]),
    Route("/v1/logout", logout, methods=["POST"]),
    Route("/v1/devices", list_devices),
    Route("/v1/devices", add_device, methods=["POST"]),
    Route("/v1/devices/revoke", revoke_device, methods=["POST"]),
]
