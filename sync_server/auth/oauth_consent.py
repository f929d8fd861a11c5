"""The page where the developer lets a client in, as which agent and in which project."""

import re
from collections.abc import Callable

from mcp.server.auth.provider import construct_redirect_uri
from pydantic import AnyUrl
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gears_local.verbs.agents import add_agent, list_agents
from gears_local.verbs.context import Caller, Context
from gears_local.verbs.projects import list_projects, put_project
from gears_schemas import ids, names
from gears_schemas.errors import GearsError, Json
from sync_server.auth import sessions
from sync_server.auth.oauth import Provider
from sync_server.auth.oauth_clients import is_on_this_machine
from sync_server.http import status_of
from sync_server.web.html import page, refusal_page, see_other


def consent_routes(provider: Provider) -> list[Route]:
    def show(request: Request) -> Response:
        session = sessions.session_of(request)
        if session is None:
            return sessions.to_login(request)
        return _or_refusal(
            lambda: _form(provider, session, {"request": request.query_params.get("request", "")})
        )

    async def decide(request: Request) -> Response:
        try:
            session, form = await sessions.posted(request)
        except GearsError as error:
            return refusal_page(error)
        return await run_in_threadpool(_or_refusal, lambda: _decide(provider, session, form))

    return [Route("/consent", show), Route("/consent", decide, methods=["POST"])]


def _or_refusal(respond: Callable[[], Response]) -> Response:
    try:
        return respond()
    except GearsError as error:
        return refusal_page(error)


def _form(
    provider: Provider, session: sessions.Session, form: dict[str, str], error: GearsError | None = None
) -> Response:
    asked, account = provider.asked(form["request"]), session.device.account
    with (
        provider.server.tenants.use(account) as tenant,
        tenant.context(Caller("user", "", ""), writes=False) as ctx,
    ):
        agents, projects = list_agents(ctx)["agents"], list_projects(ctx)["projects"]
    back = AnyUrl(asked["redirect_uri"])
    suggested = "-".join(re.findall(r"\w+", (asked["name"] or "").lower()))[:50] or "chat"
    return page(
        "consent.html",
        status_of(error) if error else 200,
        form_leaves=True,
        csrf=session.csrf,
        root=session.root,
        form={"agent": f"{suggested}-remote"} | form,
        error=error,
        client=asked["name"] or "An app",
        destination=back.host if back.scheme == "https" else None,
        scheme=None if is_on_this_machine(back) else back.scheme,
        account=next(name for name, id in provider.server.accounts.names().items() if id == account),
        agents=[agent["label"] for agent in agents if agent["id"] != ids.USER],
        projects=[project["name"] for project in projects],
    )


def _decide(provider: Provider, session: sessions.Session, form: dict[str, str]) -> Response:
    asked, account = provider.asked(form.get("request", "")), session.device.account
    if form.get("decision") == "deny":
        return _back(asked, error="access_denied")
    try:
        caller = Caller(form.get("agent", ""), "", "", platform="mcp")
        with provider.server.tenants.use(account) as tenant, tenant.context(caller) as ctx:
            if ctx.agent == ids.USER:
                raise GearsError("bad_name", "The label `user` is your own. Give the app another.")
            agent = add_agent(ctx, label=caller.agent)["label"]
            project = _chosen_project(ctx, form.get("project", ""), form.get("new_project", "").strip())
    except GearsError as error:
        return _form(provider, session, form, error)
    return _back(asked, code=provider.new_code(asked, account, agent, project))


def _chosen_project(ctx: Context, picked: str, new: str) -> str:
    if not (picked or new):
        raise GearsError("project_needed", "Pick a project, or name a new one.")
    if new and ids.named(ids.PROJECT, new := names.checked_label(new, "a project")) not in ctx.projects:
        taken = {project.prefix for project in ctx.projects.values()}
        put_project(ctx, new, names.guess_prefix(new, taken), new, "UTC")
    ctx.choose(new or picked)
    return ctx.one_project().name


def _back(asked: Json, **answer: str) -> Response:
    return see_other(construct_redirect_uri(asked["redirect_uri"], **answer, state=asked["state"]))
