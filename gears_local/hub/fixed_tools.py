"""The three tools that `serve` always offers."""

from gears_schemas.errors import Json, UsageError


def _hub_tool(name: str, description: str, /, *, read_only: bool, **inputs: str) -> Json:
    schema = {
        "type": "object",
        "properties": {key: {"type": kind} for key, kind in inputs.items()},
        "required": [key for key, kind in inputs.items() if kind == "string"],
        "additionalProperties": False,
    }
    hints = {"readOnlyHint": read_only}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": hints}


HUB_TOOLS = {
    tool["name"]: tool
    for tool in (
        _hub_tool("list_skills", "List the skills available here. Call this first.", read_only=True),
        _hub_tool(
            "request_skill",
            "Get a skill's instructions, and unlock its tools.",
            read_only=True,
            name="string",
        ),
        _hub_tool(
            "call_tool",
            "Call a tool that request_skill unlocked, even if it is not in your tool list.",
            read_only=False,
            server="string",
            tool="string",
            arguments="object",
        ),
    )
}


def check_arguments(name: str, given: Json) -> None:
    schema = HUB_TOOLS[name]["inputSchema"]
    problems = [(key, "is not an input of this tool") for key in given if key not in schema["properties"]]
    problems += [
        (key, "must be a string") for key in schema["required"] if not isinstance(given.get(key), str)
    ]
    if not isinstance(given.get("arguments", {}), dict | None):
        problems.append(("arguments", "must be an object"))
    if problems:
        raise UsageError(f"The arguments of {name} are wrong. Correct them, and call it again.", problems)
