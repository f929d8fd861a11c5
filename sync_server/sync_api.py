"""The routes by which devices sync."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

from sse_starlette import EventSourceResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gears_local.verbs.context import Caller
from gears_schemas import wire
from gears_schemas.errors import GearsError
from sync_server import admit
from sync_server.auth.accounts import Device
from sync_server.events import Listener
from sync_server.http import bearer, json_response, read_body, server_of
from sync_server.lanes import Lanes
from sync_server.server import Server

_LANES = Lanes()


async def sync(request: Request) -> Response:
    page = await read_body(request)

    def exchange(account: str) -> bytes:
        with server_of(request).tenants.use(account) as tenant:
            return admit.exchange(tenant, page)

    answer = await asyncio.wrap_future(_LANES.submit(lambda: bearer(request).account, exchange))
    return Response(answer, media_type=wire.CONTENT_TYPE)


def projects(request: Request) -> Response:
    device = bearer(request)
    with server_of(request).tenants.use(device.account) as tenant:
        return json_response(
            tenant.call(Caller(device.agent, device.id, ""), "list_projects", {}) | {"agent": device.agent}
        )


async def events(request: Request) -> Response:
    device = await run_in_threadpool(bearer, request)
    return length_stream(server_of(request), device, request.query_params.get("pages") == "1")


def length_stream(server: Server, device: Device, with_pages: bool = False) -> Response:
    """Server-sent events, each the length of the tenant's log, and perhaps the page that brought it there.

    It ends once the device is revoked. It also ends if the database fails or the log was restored, since a
    device syncs when it connects again.
    """
    server.events.check_room(device.account)
    listener = Listener(device.id if with_pages else None)

    def length() -> int | None:
        return server.tenants.length(device.account) if server.accounts.device(device.id) else None

    async def messages() -> AsyncIterator[bytes]:
        told, lengths = 0, server.events.lengths(device.account, lambda: run_in_threadpool(length), listener)
        with suppress(GearsError):
            async with aclosing(lengths):
                async for grown in lengths:
                    if grown < told:
                        return
                    pages, told = list(listener.pages), grown
                    listener.pages.clear()
                    said = [b"data: %d %s\n\n" % page for page in pages]
                    if not pages or pages[-1][0] < grown:
                        said.append(b"data: %d\n\n" % grown)
                    yield b"".join(said)

    return EventSourceResponse(messages(), ping=3600)


ROUTES = [
    Route("/v1/sync", sync, methods=["POST"]),
    Route("/v1/projects", projects),
    Route("/v1/events", events),
]
