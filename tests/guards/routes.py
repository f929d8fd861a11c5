"""For each of the server's routes: the credential that it needs, and requests that aim at one account."""

import hmac
from typing import NamedTuple

import orjson

from gears_local.mcp.tools import TOOLS
from gears_local.verbs import registry
from gears_schemas import op, wire
from sync_server.web import actions
from sync_server.web.forms import csrf_token
from tests.guards.site import CALLBACK, ROOT, bearer
from tests.support.cloud import STORY

NOTHING, DEVICE, SESSION, AGENT, REFRESH = "nothing", "device", "session", "device or access", "refresh"
PASSWORD, SIGNATURE, METRICS = "password", "webhook secret", "metrics"


class Probe(NamedTuple):
    """`requests(target, secret)` gives each request's path and options. It `shows` the target's own record."""

    needs: str
    requests: object
    shows: bool = False


def _public(path, options=lambda _site: {}):
    return Probe(NOTHING, lambda target, _secret: [(path, options(target.site))])


def _api(path, body=lambda _target: None, shows=False):
    return Probe(
        DEVICE, lambda target, token: [(path, {"json": body(target), "headers": bearer(token)})], shows
    )


def _sync(target, token):
    head = {"v": 1, "kind": "card.note", "entity": target.card, "stamp": 1}
    note = op.seal(head, {"text": "Intruding"})
    asked = [
        ({"cursor": cursor.to_json()} | more, lines)
        for cursor in (wire.Cursor(), target.cursor(), wire.Cursor(target.cursor().log))
        for more, lines in (({}, [wire.line(note.id, note.header, note.body)]), ({"marks": [[0, ""]]}, []))
    ]
    return [
        (
            "/v1/sync",
            {"content": wire.pack(lambda _, given=envelope: given, lines)[0], "headers": bearer(token)},
        )
        for envelope, lines in asked
    ]


def _names(target):
    """A value for each input of a form or a tool, naming the target's things."""
    return {
        **dict.fromkeys(("key", "card"), target.card),
        **dict.fromkeys(("text", "title", "body", "query"), "Intruding"),
        "id": target.item,
        "name": "free--plan.md",
        "revision": target.revision,
        "state": "review",
        "how": "drop",
        "story": STORY,
    }


def _tools(target, token):
    values = _names(target) | {"project": "web", "timeout": 0, "force": True, "accept": ["x"], "kind": "done"}

    def call(name):
        given = {key: values[key] for key in registry.verb(name).inputs if key in values}
        given |= {"send_desk": {"type": "work"}, "search_record": {"query": "plan", "kind": "artifact"}}.get(
            name, {}
        )
        params = {"name": name, "arguments": given}
        return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}

    headers = bearer(token) | {"Accept": "application/json, text/event-stream"}
    return [("/mcp", {"json": call(name), "headers": headers}) for name in TOOLS]


def _page(path, shows=True):
    def requests(target, token):
        paths = [path.format(target=target), path.format(target=target).replace("/w/web", f"/w/{target.id}")]
        return [(ROOT + one, {"headers": target.site.cookie(token)}) for one in dict.fromkeys(paths)]

    return Probe(SESSION, requests, shows)


def _form(path, forms):
    def requests(target, token):
        options = {"headers": target.site.cookie(token)}
        return [
            (ROOT + path.format(target=target), options | {"data": form | {"csrf": csrf_token(token)}})
            for form in forms(target)
        ]

    return Probe(SESSION, requests)


def _comment(target):
    return [{"do": "comment_card", "key": target.card, "text": "Intruding"}]


def _every_action(target):
    values = _names(target) | {"type": "work", "change": '{"priority": 0}', "accept": "x"}
    forms = [values | {"do": action.__name__} for action in actions._ACTIONS]
    return [*_comment(target), *forms, {"do": "revoke_device", "id": target.device}]


def _delivery(target, secret):
    body = orjson.dumps({"text": "Intruding"})
    signature = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
    return [(f"/hooks/{target.hook['id']}", {"content": body, "headers": {"X-Hub-Signature-256": signature}})]


def _login(path, encoding):
    def requests(target, password):
        return [(path, {encoding: {"user": target.name, "password": password, "agent": "intruder"}})]

    return Probe(PASSWORD, requests)


def _oauth(path, field, **more):
    def requests(target, token):
        return [
            (path, {"data": {field: token, "client_id": target.site.client_id, "client_secret": ""} | more})
        ]

    return Probe(REFRESH, requests)


_PAGES = {
    "": "",
    "board": "board",
    "cards": "cards",
    "new": "new",
    "cards/{key}": "cards/{target.card}",
    "desk": "desk",
    "desk/{id}": "desk/{target.item}",
    "timeline": "timeline",
    "timeline/{id}": "timeline/{target.entry}",
    "artifacts": "artifacts",
    "artifacts/{name}": "artifacts/free--plan.md?revision={target.revision}",
    "artifacts/{name}/diff": "artifacts/free--plan.md/diff?to={target.revision}",
    "artifacts/{name}/raw": "artifacts/free--plan.md/raw?revision={target.revision}",
    "agents": "agents",
    "search": "search?q=plan",
    "chart": "chart",
    "{rest:path}": "nowhere",
}
_AUTHORIZATION, _RESOURCE = (
    "/.well-known/oauth-authorization-server",
    "/.well-known/oauth-protected-resource/mcp",
)

PROBES = {
    "GET /healthz": _public("/healthz"),
    "GET /metrics": Probe(METRICS, lambda _target, token: [("/metrics", {"headers": bearer(token)})]),
    "POST /v1/login": _login("/v1/login", "json"),
    "POST /v1/logout": _api("/v1/logout"),
    "POST /v1/sync": Probe(DEVICE, _sync, True),
    "GET /v1/projects": _api("/v1/projects", shows=True),
    "GET /v1/events": _api("/v1/events"),
    "GET /v1/devices": _api("/v1/devices", shows=True),
    "POST /v1/devices": _api("/v1/devices", lambda target: {"agent": "intruder", "account": target.id}),
    "POST /v1/devices/revoke": _api("/v1/devices/revoke", lambda target: {"id": target.device}),
    "GET /v1/webhooks": _api("/v1/webhooks", shows=True),
    "POST /v1/webhooks": _api(
        "/v1/webhooks", lambda target: {"kind": "generic", "workspace": "web", "account": target.id}
    ),
    "POST /v1/webhooks/remove": _api("/v1/webhooks/remove", lambda target: {"id": target.hook["id"]}),
    "POST /hooks/{id}": Probe(SIGNATURE, _delivery),
    "GET /login": _public("/login"),
    "POST /login": _login("/login", "data"),
    "POST /logout": _form("/logout", lambda _target: [{}]),
    "GET /static/{name}": _public("/static/gears.css"),
    "GET /": _page("/", shows=False),
    "GET /events": _page("/events", shows=False),
    **{f"GET /w/{{workspace}}/{route}": _page(f"/w/web/{path}") for route, path in _PAGES.items()},
    **{
        f"POST /w/{{workspace}}/{route}": _form(f"/w/web/{path}", _comment if route else _every_action)
        for route, path in _PAGES.items()
    },
    "ANY /mcp": Probe(AGENT, _tools, True),
    f"GET {_AUTHORIZATION}": _public(_AUTHORIZATION),
    f"GET {_RESOURCE}": _public(_RESOURCE),
    "POST /register": _public("/register", lambda _site: {"json": {"redirect_uris": [CALLBACK]}}),
    "GET /authorize": _public("/authorize", lambda site: {"params": site.authorization}),
    "POST /authorize": _public("/authorize", lambda site: {"data": site.authorization}),
    "GET /consent": _page("/consent?request={target.site.consent_request}"),
    "POST /consent": _form(
        "/consent",
        lambda target: [{"request": target.site.consent_request, "agent": "intruder", "project": "web"}],
    ),
    "POST /token": _oauth("/token", "refresh_token", grant_type="refresh_token"),
    "POST /revoke": _oauth("/revoke", "token"),
}
