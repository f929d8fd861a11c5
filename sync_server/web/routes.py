"""Which page each path shows. A form is sent to its own page, which comes back with any refusal in place."""

from collections.abc import Awaitable, Callable
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from gears_schemas.errors import GearsError, Json
from sync_server.http import status_of
from sync_server.web import actions, filters, forms
from sync_server.web.door import Door, Visitor
from sync_server.web.html import page, refusal_page, see_other, templates
from sync_server.web.pages import artifacts, cards, chart, desk, inbox, lists, timeline
from sync_server.web.refusal import Refusal
from sync_server.web.visit import Visit

Handler = Callable[[Request, Visitor, dict[str, str] | None], Response]

# A page's template has the name of its function.
_PAGES: dict[str, Callable[..., Json | Response]] = {
    "": inbox.inbox,
    "board": cards.board,
    "cards": cards.cards,
    "new": cards.new_card,
    "cards/{key}": cards.card,
    "desk": desk.desk,
    "desk/{id}": desk.item,
    "timeline": timeline.timeline,
    "timeline/{id}": timeline.entry,
    "artifacts": artifacts.artifacts,
    "artifacts/{name}": artifacts.artifact,
    "artifacts/{name}/diff": artifacts.diff,
    "artifacts/{name}/raw": artifacts.raw,
    "agents": lists.agents,
    "search": lists.search,
    "chart": chart.chart,
    "{rest:path}": lists.nowhere,
}

templates.filters.update(filters.FILTERS)
templates.globals.update(filters.GLOBALS)


def routes(door: Door, home: str = "") -> list[Route]:
    def start(request: Request, visitor: Visitor, _form: object) -> Response:
        visit = Visit(visitor, "", {})
        if not visit.workspaces:
            return page("welcome.html", visit=visit, url=door.public_url(request))
        project = request.query_params.get("project", "")
        workspace = visit.home_of(project) or (
            home if home in visit.workspaces else next(iter(visit.workspaces))
        )
        return see_other(visit.url(workspace=workspace, project=project))

    return [
        Route("/", _behind(door, start)),
        Route("/events", _behind(door, lambda _request, visitor, _form: visitor.changes())),
        *(
            Route(f"/w/{{workspace}}/{path}", _behind(door, _showing(path, view)), methods=["GET", "POST"])
            for path, view in _PAGES.items()
        ),
    ]


def _behind(door: Door, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            visitor = await run_in_threadpool(door.admit, request)
            if isinstance(visitor, Response):
                return visitor
            is_form = request.method == "POST"
            form = await forms.read_form(request, visitor.csrf, door.public_url(request)) if is_form else None
            return await run_in_threadpool(handler, request, visitor, form)
        except GearsError as error:
            return refusal_page(error)
        except ClientDisconnect:
            return Response(status_code=400)

    return endpoint


def _showing(path: str, view: Callable[..., Json | Response]) -> Handler:
    def handler(request: Request, visitor: Visitor, form: dict[str, str] | None) -> Response:
        names = dict(request.path_params)
        workspace = names.pop("workspace")
        visit = Visit(visitor, path.replace(":path", "").format(**names), request.query_params)
        status, refusal = 200, None
        try:
            visit.enter(workspace)
            if form is not None:
                try:
                    return see_other(actions.perform(visit, form))
                except GearsError as error:
                    status, refusal = status_of(error), Refusal(form, error)
            shown, template = view(visit, **names), f"{view.__name__}.html"
        except GearsError as error:
            if not visit.workspaces:
                return see_other(f"{visitor.root}/")
            visit.workspace = visit.workspace or next(iter(visit.workspaces))
            status, shown, template = status_of(error), {"error": error}, "missing.html"
        if isinstance(shown, Response):
            return shown
        values: dict[str, Any] = {"visit": visit, "refusal": refusal, "sync": visitor.sync_status()} | shown
        return page(template, status, waiting=inbox.waiting(visit), **values)

    return handler
