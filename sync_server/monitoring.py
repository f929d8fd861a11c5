"""What an operator watches: each request's line in the log, `/healthz`, and `/metrics`."""

import hmac
import logging
import os
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, exposition
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gears_local import __version__
from gears_schemas.errors import GearsError
from sync_server import logs
from sync_server.http import json_response, server_of
from sync_server.server import Server

_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"))
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    """No label names an account, so their number does not grow with the tenants'."""

    def __init__(self, server: Server) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "gears_requests", "Requests answered.", ("route", "method", "status"), registry=registry
        )
        self.seconds = Histogram(
            "gears_request_seconds",
            "Time to an answer's start.",
            ("route",),
            buckets=_SECONDS,
            registry=registry,
        )
        for name, meaning, measure in (
            ("database_up", "1 while the database can be used.", lambda: _is_healthy(server)),
            ("open_streams", "Event streams that are open.", server.events.count),
            ("open_tenants", "Tenants that are open.", server.tenants.count),
            ("open_tenants_limit", "Idle tenants are closed beyond this.", lambda: server.tenants.most_open),
        ):
            Gauge(f"gears_{name}", meaning, registry=registry).set_function(measure)
        # The library's counters cannot be read from a function, so these are brought up to date by each scrape.
        self._tenants = server.tenants
        self._totals = {
            name: Counter(f"gears_{name}", meaning, registry=registry)
            for name, meaning in (
                ("ops_written", "Ops that this node added to a log."),
                ("tenants_opened", "Times that a tenant was opened."),
            )
        }

    def text(self) -> bytes:
        for name, count in self._tenants.take_counts().items():
            self._totals[name].inc(count)
        return exposition.generate_latest(self.registry)


class Monitored:
    """Counts and logs each request, by its route: a path or a query can hold a secret."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        metrics, started, is_answered = scope["app"].state.metrics, time.perf_counter(), False

        async def sending(message: Message) -> None:
            nonlocal is_answered
            if message["type"] == "http.response.start":
                is_answered = True
                _record(metrics, scope, message["status"], time.perf_counter() - started)
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except Exception as error:
            logs.note("failure", logging.ERROR, error, route=_route(scope))
            if not is_answered:
                failure = GearsError("internal", "The server failed unexpectedly. Its log says where.")
                await json_response(failure.to_json(), 500)(scope, receive, sending)


def _route(scope: Scope) -> str:
    return getattr(scope.get("route"), "path", "") or "other"


def _record(metrics: Metrics, scope: Scope, status: int, seconds: float) -> None:
    route, method = _route(scope), scope["method"] if scope["method"] in _METHODS else "other"
    metrics.requests.labels(route, method, status).inc()
    metrics.seconds.labels(route).observe(seconds)
    logs.note(
        "request",
        logging.WARNING if status >= 500 else logging.INFO if status >= 400 else logging.DEBUG,
        method=method,
        route=route,
        status=status,
        code=scope.get("error_code"),
        ms=round(seconds * 1000, 1),
        address=(scope.get("client") or [None])[0],
        account=scope.get("account"),
    )


def _is_healthy(server: Server) -> bool:
    try:
        server.sql.check()
    except GearsError:
        return False
    return True


def health(request: Request) -> Response:
    is_healthy = _is_healthy(server_of(request))
    return json_response({"ok": is_healthy, "version": __version__}, 200 if is_healthy else 503)


def metrics(request: Request) -> Response:
    token = os.environ.get("GEARS_METRICS_TOKEN", "").strip()
    if not token:
        raise GearsError("not_found", "Metrics are off. Start the server with GEARS_METRICS_TOKEN set.")
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(
        given.strip().encode("latin-1"), os.fsencode(token)
    ):
        raise GearsError("unauthorized", "Send the value of GEARS_METRICS_TOKEN as a bearer token.")
    return Response(request.app.state.metrics.text(), media_type="text/plain; version=0.0.4")


ROUTES = [Route("/healthz", health), Route("/metrics", metrics)]
