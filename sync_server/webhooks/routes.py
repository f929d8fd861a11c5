"""The routes by which devices manage webhooks, and the one that takes deliveries."""

import hashlib
import hmac
from collections.abc import Mapping
from typing import Literal
from urllib.parse import unquote_to_bytes, urlsplit

import orjson
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gears_local.verbs.card_keys import key_of, mentioned_cards
from gears_local.verbs.context import Caller, Context, present
from gears_schemas import ids, limits, times
from gears_schemas.errors import GearsError, Json
from sync_server.auth.device_api import Short
from sync_server.http import bearer, json_response, read_body, read_model, server_of
from sync_server.server import Server
from sync_server.webhooks.events import Event, generic_event
from sync_server.webhooks.github import github_event

_KIND = "webhook"
_SENDERS = {"github": "github", "generic": "webhook"}
_NOT_PUBLIC = (None, "0.0.0.0", "::", "127.0.0.1", "::1", "localhost")
_DELIVERY_HEADERS = ("x-github-delivery", "x-delivery-id", "idempotency-key")


class NewWebhook(BaseModel):
    kind: Literal["github", "generic"]
    workspace: Short
    project: Short | None = None
    to: Short | None = None


class Removal(BaseModel):
    id: Short


def _caller(hook: Json) -> Caller:
    return Caller(_SENDERS[hook["kind"]], "", hook["workspace"], None, "webhook")


def _shown(request: Request, ctx: Context, id: str, hook: Json) -> Json:
    address = server_of(request).public_url
    if urlsplit(address).hostname in _NOT_PUBLIC:  # the address that this device used is a better guess
        address = str(request.base_url).rstrip("/")
    return present(
        id=id,
        url=f"{address}/hooks/{id}",
        to=ctx.label(hook.get("to")),
        **{name: hook.get(name) for name in ("kind", "workspace", "project", "created")},
    )


async def add(request: Request) -> Response:
    account, server = (await run_in_threadpool(bearer, request)).account, server_of(request)
    given = await read_model(request, NewWebhook)

    def register() -> Json:
        id, secret = server.world.random(16).hex(), server.world.random(32).hex()
        hook = given.model_dump(exclude_none=True) | {"account": account, "secret": secret}
        with (
            server.tenants.use(account) as tenant,
            tenant.context(_caller(hook), given.project, False) as ctx,
        ):
            hook |= {"to": ctx.find_agent(given.to) if given.to else None, "created": times.iso(ctx.now)}
            shown = _shown(request, ctx, id, hook)
        server.records.put(_KIND, id, hook, account)
        return shown | {"secret": secret}

    return json_response(await run_in_threadpool(register))


def list_webhooks(request: Request) -> Response:
    account, server = bearer(request).account, server_of(request)
    hooks = server.records.of_account(_KIND, account)
    with server.tenants.use(account) as tenant, tenant.context(Caller("user", "", ""), writes=False) as ctx:
        shown = [_shown(request, ctx, id, hook) for id, hook in hooks.items()]
    return json_response({"webhooks": sorted(shown, key=lambda hook: hook["created"])})


async def remove(request: Request) -> Response:
    account, records = (await run_in_threadpool(bearer, request)).account, server_of(request).records
    start = (await read_model(request, Removal)).id.strip().rstrip("/").rpartition("/")[2].lower()

    def take() -> Json:
        found = [id for id in records.of_account(_KIND, account) if len(start) >= 4 and id.startswith(start)]
        if not found:
            raise GearsError("not_found", f"There is no webhook {start[:80]!r}. See `gears webhook list`.")
        if len(found) > 1:
            raise GearsError("ambiguous", f"{start!r} could mean {len(found)} webhooks. Give more of the id.")
        records.take(_KIND, found[0])
        return {"removed": found[0]}

    return json_response(await run_in_threadpool(take))


async def receive(request: Request) -> Response:
    id, server = request.path_params["id"], server_of(request)
    hook = await run_in_threadpool(server.records.get, _KIND, id)
    if hook is None:
        raise GearsError("not_found", "There is no such webhook. `gears webhook list` shows their URLs.")
    body = await read_body(request, limits.WEBHOOK_BYTES)
    return json_response(await run_in_threadpool(_deliver, server, id, hook, request.headers, body))


def _deliver(server: Server, id: str, hook: Json, headers: Mapping[str, str], body: bytes) -> Json:
    right = b"sha256=" + hmac.digest(hook["secret"].encode(), body, "sha256").hex().encode()
    if not hmac.compare_digest(headers.get("x-hub-signature-256", "").lower().encode(), right):
        raise GearsError(
            "unauthorized",
            "X-Hub-Signature-256 must be sha256= and the body's HMAC-SHA256 in hex, under this webhook's secret.",
        )
    if headers.get("x-github-event") == "ping":
        return {"created": False}
    event = _event_in(hook["kind"], headers, body)
    delivery = (
        next(filter(None, map(headers.get, _DELIVERY_HEADERS)), None) or hashlib.sha256(body).hexdigest()
    )
    # The item is its own record of the delivery, so a repeat is known in the transaction that would add it.
    item = ids.derived(ids.DESK, _KIND, id, delivery)
    with server.tenants.use(hook["account"]) as tenant, tenant.context(_caller(hook)) as ctx:
        if is_new := ctx.replica.entity(item).created is None:
            _post(ctx, item, hook, event)
    return {"id": item, "created": is_new}


def _event_in(kind: str, headers: Mapping[str, str], body: bytes) -> Event:
    if body.startswith(b"payload="):  # a form; senders often state the wrong content type
        body = unquote_to_bytes(body.removeprefix(b"payload=").partition(b"&")[0].replace(b"+", b" "))
    text = body.decode("utf-8-sig", errors="replace")
    try:
        payload = orjson.loads(text)
    except orjson.JSONDecodeError:
        payload = None
    if kind == "generic":
        return generic_event(payload, text)
    if not isinstance(payload, dict):
        raise GearsError("invalid_input", "The body must be a JSON object, or a form with one in `payload`.")
    return github_event(headers.get("x-github-event", "event"), payload)


def _post(ctx: Context, item: str, hook: Json, event: Event) -> None:
    project = ctx.projects.get(ids.named(ids.PROJECT, hook.get("project", "")))
    if project:  # it may have joined another workspace since
        ctx.choose(project.name)
    fields = present(type="event", text=event.summary, link=event.link, to=hook["to"], outside=True)
    fields["cards"] = [key_of(ctx, card) for card in mentioned_cards(ctx, event.words)]
    if event.at and 0 < event.at < ctx.now:  # deliveries come late and out of order
        fields["at"] = event.at
    ctx.write("desk.create", item, fields, project.id if project else None)


ROUTES = [
    Route("/v1/webhooks", list_webhooks),
    Route("/v1/webhooks", add, methods=["POST"]),
    Route("/v1/webhooks/remove", remove, methods=["POST"]),
    Route("/hooks/{id}", receive, methods=["POST"]),
]
