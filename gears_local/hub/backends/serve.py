"""The hub as one MCP server: three fixed tools, and the tools of the skills that a client has requested."""

import asyncio
import json
import os
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.session import ServerSession
from mcp.shared.exceptions import MCPError

from gears_local import __version__
from gears_local.hub import limits
from gears_local.hub.backends.pool import Pool
from gears_local.hub.catalog import Catalog
from gears_local.hub.conflicts import ToolKey, expose
from gears_local.hub.fixed_tools import HUB_TOOLS, check_arguments
from gears_local.hub.listing import list_skills, render_instructions, render_skills
from gears_local.hub.places import GLOBAL, Scope
from gears_local.hub.servers import approvals_file
from gears_local.hub.skills import ALL_TOOLS, Skill
from gears_local.system.mcp_stdio import ToolChanges, error_result, serve_stdio, text_result
from gears_schemas.errors import GearsError, Json, explained

_Context = ServerRequestContext[Any]
_STRAGGLER_SECONDS = 3  # how long a reply waits for the other backends once one is ready
_FIRST_LIST_SECONDS = 6  # clients give a server about ten seconds to start


class Disclosure:
    """One client's view of the hub."""

    def __init__(self, load: Callable[[], Catalog]) -> None:
        self._load = load
        self.changes = ToolChanges()
        self.pool = Pool(on_tools_changed=self._discover_again)
        self._session: ServerSession | None = None
        self._requested: set[str] = set()
        self._tools: dict[ToolKey, Json] = {}
        self._launches: dict[str, Json] = {}  # of the servers that active skills bind and that may start
        self._unavailable: dict[str, GearsError] = {}
        self._discoveries: dict[str, asyncio.Task[None]] = {}
        self._outdated: set[str] = set()
        self._exposed: dict[str, ToolKey] = {}
        self._ever_exposed: dict[str, ToolKey] = {}
        self._announced: list[Json] | None = None
        self._catalog = load()
        self._files = [GLOBAL.config, Scope(self._catalog.root).config, approvals_file()]
        self._read_at: list[object] = []

    def _file_stamps(self) -> list[object]:
        stamps: list[object] = [None]
        for path in self._files:
            with suppress(OSError):
                found = os.stat(path)
                stamps.append((found.st_ino, found.st_ctime_ns, found.st_size))
        return stamps

    def _refresh(self, ctx: _Context, *, always: bool = False) -> None:
        """Read the registry again if it changed, so that a narrower scope or a revoked approval holds."""
        self._session = ctx.session
        if (stamps := self._file_stamps()) != self._read_at or always:
            self._read_at = []
            self._catalog = self._load()
            self._activate()
            self._read_at = stamps

    @property
    def _active(self) -> list[Skill]:
        return [s for s in self._catalog.skills if s.name in self._requested or self._catalog.is_core(s)]

    def _activate(self) -> None:
        """Start what the active skills newly need, and drop what they may no longer use."""
        earlier, self._launches = self._launches, {}
        for server_id in {name for skill in self._active for name, tools in skill.bindings.items() if tools}:
            try:
                self._launches[server_id] = self._catalog.launch(server_id)
            except GearsError as refusal:
                self._unavailable[server_id] = refusal
        self.pool.retire(lambda launch: launch not in self._launches.values())
        for server_id, launch in self._launches.items():
            if earlier.get(server_id) != launch:
                self._discover_again(server_id)
        self._name_tools()

    def _name_tools(self) -> None:
        active = self._active
        usable = (key for key in self._tools if key[0] in self._launches)
        unlocked = [key for key in usable if any(skill.binds(*key) for skill in active)]
        self._exposed = expose(unlocked, self._catalog.categories, self._ever_exposed)
        self._ever_exposed |= self._exposed

    def _discover_again(self, server_id: str) -> None:
        self._outdated.add(server_id)
        if server_id not in self._discoveries:
            self._discoveries[server_id] = asyncio.create_task(self._discover(server_id))

    async def _discover(self, server_id: str) -> None:
        try:
            while server_id in self._outdated and server_id in self._launches:
                self._outdated.discard(server_id)
                self._unavailable.pop(server_id, None)
                try:
                    async with self.pool.use(self._launches[server_id]) as connection:
                        tools = await connection.list_tools()
                except GearsError as failure:
                    self._unavailable[server_id], tools = failure, []
                others = {key: tool for key, tool in self._tools.items() if key[0] != server_id}
                self._tools = others | {(server_id, tool["name"]): tool for tool in tools}
                self._name_tools()
        finally:
            del self._discoveries[server_id]
        await self._announce()

    async def _await_backends(self, server_ids: Iterable[str], limit: float | None = None) -> None:
        """Wait for these backends, but not long for a slow one when another has tools to offer."""
        wanted = set(server_ids)
        with anyio.move_on_after(limit) as patience:
            while starting := [task for name, task in self._discoveries.items() if name in wanted]:
                if any(server_id in wanted for server_id, _ in self._exposed.values()):
                    patience.deadline = min(patience.deadline, anyio.current_time() + _STRAGGLER_SECONDS)
                await asyncio.wait(starting, return_when=asyncio.FIRST_COMPLETED)

    def _listed(self) -> list[Json]:
        return [*HUB_TOOLS.values(), *(self._tools[key] | {"name": n} for n, key in self._exposed.items())]

    async def _announce(self) -> None:
        if self._session and self._announced is not None and self._announced != (listed := self._listed()):
            self._announced = listed
            with suppress(MCPError, anyio.ClosedResourceError, anyio.BrokenResourceError):
                await self.changes.announce(self._session)

    async def on_list_tools(self, ctx: _Context, _params: object) -> types.ListToolsResult:
        try:
            self._refresh(ctx)
        except (GearsError, OSError) as error:
            raise MCPError(types.INTERNAL_ERROR, str(explained(error))) from None
        if self._announced is None:
            await self._await_backends(self._launches, _FIRST_LIST_SECONDS)
        self._announced = self._listed()
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in self._announced])

    async def on_call_tool(self, ctx: _Context, params: types.CallToolRequestParams) -> Any:
        self._announced = self._announced or self._listed()
        name, given = params.name, params.arguments or {}
        try:
            if name in HUB_TOOLS:
                check_arguments(name, given)
            self._refresh(ctx, always=name in ("list_skills", "request_skill"))
            if name == "list_skills":
                return text_result(render_skills(list_skills(self._catalog, frozenset(self._requested))))
            if name == "request_skill":
                return text_result(await self._request(self._catalog.skill(given["name"])))
            if name == "call_tool":
                key = await self._unlocked(self._catalog.server(given["server"]).id, given["tool"])
                return await self._forward(ctx, key, given.get("arguments") or {})
            return await self._forward(ctx, await self._named(name), given)
        except (GearsError, OSError) as error:
            return error_result(explained(error), structured=False)
        finally:
            await self._announce()

    async def _request(self, skill: Skill) -> str:
        self._requested.add(skill.name)
        self._activate()
        for server_id in skill.bindings.keys() & self._unavailable.keys() & self._launches.keys():
            self._discover_again(server_id)
        await self._await_backends(skill.bindings)
        lines = [
            f"- {name} (server {key[0]}, tool {key[1]}): {self._tools[key].get('description', '')}\n"
            f"  Input schema: {json.dumps(self._tools[key]['inputSchema'], ensure_ascii=False)}"
            for name, key in self._exposed.items()
            if skill.binds(*key)
        ]
        if lines:
            lines.insert(0, "Unlocked tools. Call one by its name, or through call_tool by server and tool:")
        for server_id, tools in skill.bindings.items():
            missing = [tool for tool in tools if tool != ALL_TOOLS and (server_id, tool) not in self._tools]
            if server_id in self._unavailable:
                lines.append(f"Unavailable: {self._unavailable[server_id]}")
            elif server_id in self._discoveries:
                lines.append(
                    f"Unavailable for now: server {server_id} is still starting. Request again later."
                )
            elif missing:
                lines.append(f"Unavailable: server {server_id} has no tool named {', '.join(missing)}.")
        return "\n".join([render_instructions(skill), "", *lines]).strip()

    async def _named(self, name: str) -> ToolKey:
        while name not in self._exposed and self._discoveries:
            await asyncio.wait(self._discoveries.values(), return_when=asyncio.FIRST_COMPLETED)
        if key := self._exposed.get(name):
            return key
        if key := self._ever_exposed.get(name):
            return await self._unlocked(*key)
        for server_id in sorted((s.id for s in self._catalog.servers.values()), key=len, reverse=True):
            if name.startswith(f"{server_id}_"):
                return await self._unlocked(server_id, name.removeprefix(f"{server_id}_"))
        raise GearsError(
            "unknown_tool", f"There is no tool named {name[:80]}. Call list_skills, then request_skill."
        )

    async def _unlocked(self, server_id: str, tool: str) -> ToolKey:
        key = (server_id, tool)
        if key in self._exposed.values():
            return key
        if not any(skill.binds(*key) for skill in self._active):
            if not (names := [skill.name for skill in self._catalog.skills if skill.binds(*key)]):
                raise GearsError(
                    "locked_tool", f"No skill available here unlocks {tool} of server {server_id}."
                )
            choices = " or ".join(names)
            raise GearsError(
                "locked_tool", f"{tool} is locked. First call request_skill with the name {choices}."
            )
        if server_id in self._unavailable and server_id in self._launches:
            self._discover_again(server_id)
        if server_id in self._discoveries:
            await asyncio.wait([self._discoveries[server_id]])
        if key in self._exposed.values():
            return key
        if server_id in self._unavailable:
            raise self._unavailable[server_id].with_traceback(None)
        cause = "is hidden in favour of a preferred server's" if key in self._tools else "does not exist"
        raise GearsError(
            "unknown_tool", f"{tool} of server {server_id} {cause}. request_skill lists the tools."
        )

    async def _forward(self, ctx: _Context, key: ToolKey, arguments: Json) -> Json:
        wants_progress = "progressToken" in ((ctx.params or {}).get("_meta") or {})
        progress = ctx.session.report_progress if wants_progress else None
        async with self.pool.use(self._launches[key[0]]) as connection:
            result = await connection.call(key[1], arguments, limits.CALL_SECONDS, progress)
        return {"resultType": "complete"} | result  # the SDK drops the field for clients that predate it

    async def close(self) -> None:
        for task in self._discoveries.values():
            task.cancel()
        await self.pool.close()


def serve(load: Callable[[], Catalog]) -> None:
    async def run() -> None:
        hub = Disclosure(load)
        server = Server(
            "gears-hub",
            version=__version__,
            instructions="Call list_skills to see what is available, then request_skill to get a skill's "
            "instructions and unlock its tools.",
            on_list_tools=hub.on_list_tools,
            on_call_tool=hub.on_call_tool,
            on_subscriptions_listen=hub.changes.listen,
        )
        with anyio.CancelScope() as serving:
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
            await serve_stdio(server, tools_change=True)
        await hub.close()

    asyncio.run(run())
