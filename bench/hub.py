"""The hub beside GearCore and mcporter, on one config and one real server. Installing them needs uv."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.common import PATH, ROOT, TOOLS, Command, Figures, Plan, in_turns, write
from bench.lab import GEARS, Lab, Mcp
from bench.tables import Comparison, table, wall

PEERS = TOOLS / "hub-peers"
GEARCORE = PEERS / "gearcore" / "bin" / "gearcore"
MCPORTER = PEERS / "node_modules" / ".bin" / "mcporter"
EVERYTHING = TOOLS / "mcp-servers" / "node_modules" / ".bin" / "mcp-server-everything"

SKILLS = 50
ECHO = {"message": "hello"}
LIST, CALL, SERVE = f"list {SKILLS} skills", "call a tool by command", "call a tool through `serve`"
DIRECT = "no hub"


def install_peers() -> None:
    run = partial(subprocess.run, check=True, env=os.environ | {"PATH": PATH}, stdout=sys.stderr)
    for installer in ("node", "mcp-servers"):
        run([ROOT / "scripts" / "tools" / installer])
    if not GEARCORE.exists():
        venv = GEARCORE.parents[1]
        run(["uv", "venv", "--quiet", "--clear", "--python", "3.13", venv])
        run(["uv", "pip", "install", "--quiet", "--compile-bytecode", "-p", venv, "gearcore==2.2.0"])
    if not MCPORTER.exists():
        run(["npm", "install", "--prefix", PEERS, "--no-audit", "--no-fund", "mcporter@0.12.3"])


def furnish(home: Path) -> None:
    """GearCore's files, which the hub reads too, and the same server for mcporter, kept alive."""
    server = {"command": str(EVERYTHING), "args": ["stdio"]}
    folder = home / ".config" / "gearcore"
    write(folder / "config.yaml", json.dumps({"registry": {"mcp_servers": [{"id": "everything"} | server]}}))
    for number in range(SKILLS):
        name, description = f"skill-{number}", "Use this when a task needs a worked example. " * 4
        text = f"---\nname: {name}\ndescription: {description}\n---\n\n" + "One step of the method.\n" * 200
        bound = [{"server_id": "everything", "tools": ["echo"]}]
        write(folder / "skills" / name / "SKILL.md", text)
        manifest = {"name": name, "description": description, "mcp_servers": bound}
        write(folder / "skills" / name / "manifest.json", json.dumps(manifest))
    kept_alive = {"mcpServers": {"everything": server | {"lifecycle": "keep-alive"}}, "imports": []}
    write(home / "config" / "mcporter.json", json.dumps(kept_alive))


def _printing(lab: Lab, expected: str, command: Command) -> Callable[[], None]:
    def run() -> None:
        assert expected in lab.run(command, cwd=lab.folder("home")), f"{command} did not print {expected!r}"

    return run


def _echo(lab: Lab, command: Command) -> Callable[[], None]:
    mcp = Mcp(lab, command, cwd=lab.folder("home"))
    if "request_skill" in [tool["name"] for tool in mcp.ask("tools/list")["tools"]]:
        mcp.call("request_skill", {"name": "skill-0"})
    (name,) = [tool["name"] for tool in mcp.ask("tools/list")["tools"] if tool["name"].endswith("echo")]

    def echo() -> None:
        assert mcp.call(name, ECHO)["content"][0]["text"] == "Echo: hello"

    return echo


def measure(plan: Plan) -> Figures:
    install_peers()
    runs, arguments = plan.size(10), json.dumps(ECHO)
    hubs = {"Gears": [GEARS, "hub"]} | ({"GearCore": [GEARCORE]} if plan.peers else {})
    with Lab() as lab:
        furnish(lab.folder("home"))
        printing = partial(_printing, lab)
        printing("", [GEARS, "init", "--project", "bench"])()  # so the shared layer is read too
        lab.callback(printing("", [GEARS, "hub", "daemon", "stop"]))
        lists = {name: printing(f"skill-{SKILLS - 1}", [*hub, "list-skills"]) for name, hub in hubs.items()}
        calls = {name: [*hub, "call", "everything", "echo", arguments] for name, hub in hubs.items()}
        if plan.peers:
            lab.callback(printing("", [MCPORTER, "daemon", "stop"]))
            calls["mcporter"] = [MCPORTER, "call", "everything.echo", "--args", arguments]
        figures = {
            LIST: in_turns(runs, lists),
            CALL: in_turns(runs, {name: printing("Echo: hello", call) for name, call in calls.items()}),
        }
        if plan.peers:
            printing("everything: connected", [MCPORTER, "daemon", "status"])()  # so it really was warm
        servers = {name: [*hub, "serve"] for name, hub in hubs.items()} | {DIRECT: [EVERYTHING, "stdio"]}
        return figures | {
            SERVE: in_turns(runs * 50, {name: _echo(lab, line) for name, line in servers.items()})
        }


def comparisons(figures: Figures) -> Iterator[Comparison]:
    for work in (LIST, CALL):
        if peers := [(timing["wall"], name) for name, timing in figures[work].items() if name != "Gears"]:
            theirs, best = min(peers)
            yield Comparison(f"hub: {work}", figures[work]["Gears"]["wall"], best, theirs, "ms", 4)
    ours, direct = (figures[SERVE][name]["wall"] for name in ("Gears", DIRECT))
    yield Comparison(f"hub: {SERVE}; 2 ms more than no hub is allowed", ours, "budget", direct + 2, "ms", 1)


def section(figures: Figures) -> str:
    tools = list(dict.fromkeys(name for timings in figures.values() for name in timings))
    rows = [[work, *(wall(timings.get(name)) for name in tools)] for work, timings in figures.items()]
    return f"""## The hub

{table(["", *tools], rows)}

The peers are GearCore 2.2.0 and mcporter 0.12.3. The tool is `echo` on the MCP reference server, which stays warm
wherever the hub can keep it so."""
