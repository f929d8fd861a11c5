"""The commands that an agent runs many times a day, so they import little."""

import json
import os

import click

from gears_local.cli.base import emit, options, read_input, say
from gears_local.cli.hub.base import command, debug, log_backends, open_catalog, warn
from gears_local.hub import limits, listing
from gears_local.hub.catalog import Catalog
from gears_local.hub.skills import ALL_TOOLS
from gears_local.render.text import one_line
from gears_schemas.errors import GearsError, Json, UsageError, near
from gears_schemas.limits import NESTING
from gears_schemas.op import too_deep

no_daemon_option = click.option("--no-daemon", is_flag=True, help="Connect for this command only.")


@command("list-skills", example="gears hub list-skills")
@click.option("--compact", is_flag=True, help="Print minified JSON rows, without any skill's text.")
def list_skills(compact: bool) -> None:
    """List the skills that are visible here."""
    catalog = open_catalog()
    found = listing.list_skills(catalog)
    warn(catalog.warnings)
    if compact:
        rows = listing.compact_rows(found)
        emit({"skills": rows}, json.dumps(rows, separators=(",", ":"), ensure_ascii=False))
    else:
        emit(found, listing.render_skills)


def _perform(catalog: Catalog, server: str, request: Json, no_daemon: bool = False) -> Json:
    from gears_local.hub.backends import link

    log_backends()
    return link.perform(request | {"launch": catalog.launch(server)}, warm=not no_daemon, debug=debug)


@command("request-skill", example="gears hub request-skill review")
@click.argument("name")
def request_skill(name: str) -> None:
    """Print a skill, and how to call its tools."""
    catalog = open_catalog()
    skill = catalog.skill(name)
    warn(skill.warnings)
    calls, unavailable = [], []
    for server, names in skill.bindings.items():
        try:
            catalog.launch(server)
            if ALL_TOOLS in names:  # only the server knows which those are
                found = _perform(catalog, server, {"do": "tools"})["tools"]
                calls += [_call_line(catalog, server, tool["name"], tool["inputSchema"]) for tool in found]
        except GearsError as error:
            unavailable.append({"server": server, "message": error.message})
            if error.code == "unknown_server":
                continue
        calls += [_call_line(catalog, server, tool, {}) for tool in names if ALL_TOOLS not in names]
    lines = [listing.render_instructions(skill)]
    if calls:
        lines += ["", f"Tools (`{catalog.command('tools', 'SERVER', 'TOOL')}` prints one's input schema):"]
        lines += (f"  {call['command']}" for call in calls)
    lines += (f"Unavailable: {problem['message']}" for problem in unavailable)
    result = {
        "name": skill.name,
        "description": skill.description,
        "scope": skill.layer,
        "instructions": skill.text,
    }
    emit(
        result | listing.bundle_paths(skill) | {"tools": calls, "unavailable": unavailable}, "\n".join(lines)
    )


def _call_line(catalog: Catalog, server: str, tool: str, schema: Json) -> Json:
    def blank(name: str) -> str:
        described = (schema.get("properties") or {}).get(name)
        kind = described.get("type") if isinstance(described, dict) else None
        return f"<{kind if isinstance(kind, str) else 'value'}>"

    blanks = json.dumps({name: blank(name) for name in schema.get("required") or []}, ensure_ascii=False)
    return {"server": server, "tool": tool, "command": catalog.command("call", server, tool, blanks)}


@command(example="gears hub tools fs\ngears hub tools fs read_text_file")
@click.argument("server")
@click.argument("tool", required=False)
@no_daemon_option
def tools(server: str, tool: str | None, no_daemon: bool) -> None:
    """List a server's tools, or show one's schema."""
    catalog = open_catalog()
    found = {each["name"]: each for each in _perform(catalog, server, {"do": "tools"}, no_daemon)["tools"]}
    warn(catalog.warnings)
    if tool is None:
        lines = (f"{name} - {one_line(each.get('description') or '', 300)}" for name, each in found.items())
        _emit_exactly({"tools": list(found.values())}, "\n".join(line.removesuffix(" - ") for line in lines))
    elif tool in found:
        _emit_exactly(found[tool], json.dumps(found[tool]["inputSchema"], indent=2, ensure_ascii=False))
    else:
        raise GearsError(
            "unknown_tool",
            f"Server {server} has no tool named {tool[:80]}.{near(tool[:80], found)} "
            f"`{catalog.command('tools', server)}` lists them.",
        )


def _emit_exactly(result: Json, text: str) -> None:
    """Like `emit`, whose encoder refuses the integers beyond 64 bits that a server may send."""
    if shown := json.dumps(result, separators=(",", ":")) if options().json else text:
        say(shown)


@command(
    example='gears hub call fs list_directory \'{"path": "."}\'\ngears hub call fs write_file - < input.json'
)
@click.argument("server")
@click.argument("tool")
@click.argument("arguments", metavar="[JSON|-]", default="{}")
@click.option("--timeout", type=float, default=limits.CALL_SECONDS, metavar="SECONDS", help="Default: 60.")
@no_daemon_option
def call(server: str, tool: str, arguments: str, timeout: float, no_daemon: bool) -> int:
    """Call a tool, with its arguments as one JSON object."""
    if not 0 < timeout <= 1_000_000:
        raise UsageError("--timeout must be a number of seconds above 0, such as 300.")
    request = {"do": "call", "tool": tool, "arguments": _parse_arguments(arguments), "timeout": timeout}
    catalog = open_catalog()
    result = _perform(catalog, server, request, no_daemon)
    warn(catalog.warnings)
    shown = {key: result[key] for key in ("content", "structuredContent") if key in result}
    _emit_exactly(shown | {"isError": bool(result.get("isError"))}, _render_result(result))
    return int(bool(result.get("isError")))


def _parse_arguments(given: str) -> Json:
    data = read_input("-", limits.ARGUMENT_BYTES) if given == "-" else os.fsencode(given)
    try:
        value = json.loads(data)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()  # refuses what MCP cannot carry
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"The arguments are not valid JSON ({error}). Pass one object, in single quotes."
        ) from None
    if not isinstance(value, dict):
        raise UsageError('The arguments must be one JSON object, such as \'{"path": "."}\'.')
    if too_deep(value):
        raise UsageError(f"The arguments are nested over {NESTING} deep. Flatten them.")
    return value


def _render_result(result: Json) -> str:
    parts = []
    for block in result["content"]:
        inner = block.get("resource", block)
        parts.append(next((inner[key] for key in ("text", "data", "blob", "uri") if key in inner), ""))
    if result.get("structuredContent") is not None and not any(
        block.get("text") for block in result["content"]
    ):
        parts.append(json.dumps(result["structuredContent"], indent=2, ensure_ascii=False))
    return "\n".join(parts).removesuffix("\n")


@command(example="claude mcp add gears-hub -- gears hub serve")
def serve() -> None:
    """Serve the hub to one MCP client on stdin and stdout."""
    options().json = False  # stdout is the protocol's, so a refusal goes to stderr
    catalog = open_catalog()
    debug(f"serving {len(catalog.skills)} skills")
    warn(catalog.warnings)
    log_backends()
    from gears_local.hub.backends import serve

    named = bool(options().project)
    serve.serve(lambda: Catalog(catalog.root, named=named))
