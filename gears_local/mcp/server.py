"""The MCP server of both doors. A door says only how a verb is run, and as whom."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from gears_local import __version__
from gears_local.mcp import tools
from gears_local.mcp.news import Reply
from gears_local.render.results import render
from gears_local.system.mcp_stdio import error_result, text_result
from gears_local.verbs import registry
from gears_local.verbs.session import KINDS_EXPLAINED
from gears_schemas.errors import GearsError, Json, explained, near
from gears_schemas.folds.session import KINDS

Request = ServerRequestContext[Any]
Door = Callable[[Request, str, Json], Awaitable[Reply]]

_PROMPT = types.Prompt(name="session", description="How to start, work and stop with the Gears record.")
_ENTRY_FIELDS = {
    "kind": {"type": "string", "title": "Kind", "description": KINDS_EXPLAINED, "enum": list(KINDS)},
    "text": {"type": "string", "title": "Text", "minLength": 1},
}


def build_server(door: Door) -> Server[Any]:
    listing = types.ListToolsResult(
        tools=[types.Tool.model_validate(tools.listed(name)) for name in tools.TOOLS]
    )

    async def list_tools(_request: Request, _params: object) -> types.ListToolsResult:
        return listing

    async def call_tool(
        request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        name, given = params.name, params.arguments or {}
        try:
            if name not in tools.TOOLS:
                raise GearsError("unknown_verb", f"There is no tool {name[:80]!r}.{near(name, tools.TOOLS)}")
            registry.verb(name).arguments(given)  # before anything waits, or asks, on their strength
            if name == "wait_desk":
                given = {"timeout": tools.WAIT_SECONDS} | given
            elif name == "add_session_entry":
                asked = await _missing_from_entry(request, params)
                if isinstance(asked, types.InputRequiredResult):
                    return asked
                given = asked | given
            result, news = await door(request, name, given)
            text = render(name, result)
        except Exception as cause:  # the SDK would say only "Internal server error"
            error = explained(cause)
            if error.code == "internal":
                logging.getLogger(__name__).exception("%s failed", name)
            return error_result(error)
        return (
            text_result(f"{text}\n{news}", result | {"deskNews": news}) if news else text_result(text, result)
        )

    return Server(
        "gears",
        version=__version__,
        instructions=tools.INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=_list_prompts,
        on_get_prompt=_get_prompt,
    )


async def _missing_from_entry(
    request: Request, params: types.CallToolRequestParams
) -> Json | types.InputRequiredResult:
    """Ask the client's user, where it can be asked. With no answer, the verb's refusal lists the kinds."""
    missing = {name: field for name, field in _ENTRY_FIELDS.items() if name not in (params.arguments or {})}
    abilities = request.session.client_capabilities
    asking = abilities.elicitation if abilities else None
    if not missing or asking is None or (asking.url is not None and asking.form is None):
        return {}
    form = types.ElicitRequestFormParams(
        message="What should go in the session log?",
        requested_schema={"type": "object", "properties": missing, "required": list(missing)},
    )
    answer: object = None
    if request.protocol_version in MODERN_PROTOCOL_VERSIONS:  # it answers by calling again
        if not params.input_responses:
            return types.InputRequiredResult(input_requests={"entry": types.ElicitRequest(params=form)})
        answer = params.input_responses.get("entry")
    elif request.session.can_send_request:
        try:
            answer = await request.session.elicit_form(
                form.message, form.requested_schema, request.request_id
            )
        except MCPError:
            return {}
    if not isinstance(answer, types.ElicitResult) or answer.action != "accept":
        return {}
    return {name: value for name, value in (answer.content or {}).items() if name in missing}


async def _list_prompts(_request: Request, _params: object) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=[_PROMPT])


async def _get_prompt(_request: Request, params: types.GetPromptRequestParams) -> types.GetPromptResult:
    if params.name != _PROMPT.name:
        raise MCPError(
            types.INVALID_PARAMS, f"There is no prompt {params.name[:80]!r}, only `{_PROMPT.name}`."
        )
    message = types.PromptMessage(role="user", content=types.TextContent(text=tools.INSTRUCTIONS))
    return types.GetPromptResult(description=_PROMPT.description, messages=[message])
