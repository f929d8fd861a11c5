"""The hub as an MCP server, seen from the SDK's client in both protocol families."""

import asyncio
import json
import os
from contextlib import asynccontextmanager

import anyio
import pytest
from mcp import Client, StdioServerParameters, types

from gears_local.hub.conflicts import expose
from tests.hub.support import GEARS, is_running, make_skill, wait_for, write

HUB_TOOLS = {"list_skills", "request_skill", "call_tool"}
pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def connected(user, *words, mode="legacy", cwd=None):
    """A client, whose `changed` is set when it hears that the tool list changed."""

    async def on_message(message):
        if isinstance(message, types.ToolListChangedNotification):
            client.changed.set()

    command = StdioServerParameters(
        command=GEARS, args=["hub", *words], env=os.environ | user.env, cwd=cwd or user.cwd
    )
    client = Client(command, mode=mode, message_handler=on_message, cache=None)
    client.changed = asyncio.Event()
    with anyio.fail_after(120):
        async with client:
            yield client


async def unlocked(client):
    names = {tool.name for tool in (await client.list_tools()).tools}
    assert names >= HUB_TOOLS
    return names - HUB_TOOLS


async def until_unlocked(client, names):
    while await unlocked(client) != names:
        await anyio.sleep(0.05)


async def text(client, hub_tool, /, error=False, **arguments):
    result = await client.call_tool(hub_tool, arguments)
    assert result.is_error == error, result
    return result.content[0].text


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_requested_skill_unlocks_exactly_its_tools(user, everything, mode):
    bound = ["echo", "get-structured-content", "get-tiny-image", "trigger-long-running-operation"]
    user.configure(everything)
    make_skill(user.folder / "skills" / "demo", body="Echo twice.", binds={"everything": bound})
    echo = {"server": "everything", "tool": "echo", "arguments": {"message": "hi"}}

    async with connected(user, "serve", mode=mode) as client:
        assert await unlocked(client) == set()
        assert "demo - Does a thing." in await text(client, "list_skills")
        assert "request_skill with the name demo" in await text(client, "call_tool", error=True, **echo)
        assert "demo" in await text(client, "everything_echo", error=True, message="hi")
        assert "must be a string" in await text(client, "request_skill", error=True, name=3)

        if mode == "legacy":
            instructions = await text(client, "request_skill", name="demo")
            await client.changed.wait()
        else:
            async with client.listen(tools_list_changed=True) as events:
                instructions = await text(client, "request_skill", name="demo")
                await anext(aiter(events))
        assert "Echo twice." in instructions and '"required": ["message"]' in instructions
        assert await text(client, "call_tool", **echo) == "Echo: hi"
        assert await unlocked(client) == {f"everything_{tool}" for tool in bound}
        assert "No skill" in await text(client, "call_tool", error=True, server="everything", tool="get-env")
        assert "demo [active]" in await text(client, "list_skills")

        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["everything_get-structured-content"].output_schema["type"] == "object"
        assert tools["everything_echo"].annotations.read_only_hint
        weather = await client.call_tool("everything_get-structured-content", {"location": "Chicago"})
        assert weather.structured_content == json.loads(weather.content[0].text)
        assert (await client.call_tool("everything_get-tiny-image")).content[1].data.startswith("iVBOR")
        assert (await client.call_tool("everything_echo", {})).is_error

        steps = []

        async def note(progress, total, _message):
            steps.append((progress, total))

        slow = "everything_trigger-long-running-operation"
        await client.call_tool(slow, {"duration": 0.3, "steps": 3}, progress_callback=note)
        assert steps[:2] == [(1, 3), (2, 3)]


async def test_a_hanging_backend_or_call_delays_no_other(user, everything, probe):
    mute = {"id": "mute", "command": "sh", "args": ["-c", "exec cat 3>&1 >/dev/null"]}
    user.configure(everything, probe.entry, mute, {"id": "missing", "command": "no-such-program"})
    async with connected(user) as client:
        stuck = asyncio.create_task(text(client, "request_skill", name="mute"))
        assert "Unavailable: Server missing" in await text(client, "request_skill", name="missing")
        await text(client, "request_skill", name="probe")
        backend = int(await text(client, "probe_pid"))
        hung = asyncio.create_task(client.call_tool("probe_hang"))
        await text(client, "request_skill", name="everything")
        assert await text(client, "everything_echo", message="hi") == "Echo: hi"
        assert not hung.done()

        hung.cancel()
        stuck.cancel()
        await asyncio.to_thread(wait_for, lambda: probe.received("notifications/cancelled"))
        await client.call_tool("probe_grow")
        while "probe_grown" not in await unlocked(client):
            await anyio.sleep(0.05)
    wait_for(lambda: not is_running(backend))


async def test_scope_and_approval_hold_in_a_running_server(user, project, probe):
    user.configure(probe.entry | {"id": "hidden"})
    make_skill(user.folder / "skills" / "unseen")
    make_skill(project / ".gearcore" / "skills" / "core", binds={"probe": ["pid"], "hidden": ["*"]})
    nothing = {"skills": {"include": []}, "mcp_servers": {"include": []}}
    user.configure(probe.entry, project=project, scope=nothing, disclosure={"core_skills": ["core"]})

    async with connected(user, cwd=project) as client:
        assert await unlocked(client) == set()
        assert "unseen" not in await text(client, "list_skills")
        await text(client, "request_skill", error=True, name="unseen")
        await text(client, "call_tool", error=True, server="hidden", tool="pid")
        assert "gears hub approve probe" in await text(client, "request_skill", name="core")
        assert "approve" in await text(client, "call_tool", error=True, server="probe", tool="pid")
        assert not probe.log.exists()

        user.run("approve", "probe", "--yes", cwd=project)
        backend = int(await text(client, "call_tool", server="probe", tool="pid"))
        assert await unlocked(client) == {"probe_pid"}
        user.run("approve", "probe", "--revoke", cwd=project)
        assert "approve" in await text(client, "probe_pid", error=True)
        await asyncio.to_thread(wait_for, lambda: not is_running(backend))

        write(project / ".gearcore" / "config.yaml", "scpoe: {}\n")
        assert "line 1" in await text(client, "list_skills", error=True)


@pytest.mark.parametrize(
    ("category", "routes"),
    [
        (None, {"a_read_file": "a", "b_read_file": "b"}),
        ({"strategy": "suppress_others"}, {"read_file": "b"}),
        ({"strategy": "namespace", "namespace_prefix": "old_"}, {"read_file": "b", "old_read_file": "a"}),
        ({"strategy": "unify", "unified_name": "read"}, {"read": "b"}),
    ],
)
async def test_two_servers_with_one_tool_name(user, filesystem, tmp_path, category, routes):
    servers = [filesystem(name, write(tmp_path / name / "who", name).parent) for name in "ab"]
    user.configure(
        *servers, resolution={"categories": {"file_io": category | {"preferred": "b"}} if category else {}}
    )
    binds = {name: ["read_file"] for name in "ab"}
    make_skill(user.folder / "skills" / "files", binds=binds, activation={"strategy": "auto"})
    async with connected(user) as client:
        await until_unlocked(client, set(routes))
        for name, server in routes.items():
            assert await text(client, name, path=str(tmp_path / server / "who")) == server
        other = {"server": "a", "tool": "read_file", "arguments": {"path": str(tmp_path / "a" / "who")}}
        await text(client, "call_tool", error="a" not in routes.values(), **other)


def test_names_are_unique_and_do_not_depend_on_order():
    tools = [
        ("a", "b_c"),
        ("a_b", "c"),
        ("call", "tool"),
        ("p", "search"),
        ("p", "brave_search"),
        ("q", "search"),
    ]
    categories = {"web_search": {"preferred": "p", "strategy": "unify", "unified_name": "list_skills"}}
    assert (
        expose(tools, categories)
        == expose(tools[::-1], categories)
        == {
            "a_b_c": ("a", "b_c"),
            "a_b_c_2": ("a_b", "c"),
            "call_tool_2": ("call", "tool"),
            "p_search": ("p", "search"),
            "p_brave_search": ("p", "brave_search"),
        }
    )


def test_a_name_never_passes_to_another_tool_within_a_connection():
    earlier = expose([("a_b", "c")], {})
    assert expose([("a", "b_c"), ("a_b", "c")], {}, earlier)["a_b_c"] == ("a_b", "c")


def test_a_category_without_its_preferred_server_gives_default_names():
    categories = {"mine": {"preferred": "gone", "strategy": "suppress_others", "tools": ["t"]}}
    assert expose([("a", "t")], categories) == {"a_t": ("a", "t")}


def test_a_refusal_at_start_stays_off_stdout(user):
    write(user.folder / "config.yaml", "registry: [")
    assert "config.yaml" in user.refused("serve", "--json")
