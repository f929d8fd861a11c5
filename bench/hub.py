"""The hub beside GearCore and mcporter, on one config and one real server, in one run.

    .venv/bin/python bench/hub.py [--runs 20] [--gears PATH]

The first run installs the peers into .tools/hub-peers; it needs uv, which must find a Python 3.13. The tools
take turns, so a change in the machine's load meets all alike. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[1]
TOOLS = ROOT / ".tools"
PEERS = TOOLS / "hub-peers"
GEARCORE = PEERS / "gearcore" / "bin" / "gearcore"
MCPORTER = PEERS / "node_modules" / ".bin" / "mcporter"
EVERYTHING = TOOLS / "mcp-servers" / "node_modules" / ".bin" / "mcp-server-everything"
PATH = f"{TOOLS / 'node' / 'bin'}{os.pathsep}{os.environ['PATH']}"

SKILLS = 50
ECHO = {"message": "hello"}
TARGET_RATIO = 4
TARGET_OVERHEAD_MS = 2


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


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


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


def medians(runs: int, actions: dict[str, Callable[[], object]]) -> dict[str, float]:
    """The median wall time of each action in ms, after one round that warms it."""
    times: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(runs + 1):
        for name, action in actions.items():
            started = time.perf_counter()
            action()
            times[name].append((time.perf_counter() - started) * 1000)
    return {name: median(taken[1:]) for name, taken in times.items()}


class Bench:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.env = {"HOME": str(home), "PATH": PATH, "LANG": "C.UTF-8"}

    def command(self, expected: str, *words: str | Path) -> Callable[[], None]:
        def run() -> None:
            done = subprocess.run(words, cwd=self.home, env=self.env, capture_output=True, text=True)
            if done.returncode or expected not in done.stdout:
                sys.exit(f"{words} did not print {expected!r}:\n{done.stdout}{done.stderr}")

        return run

    @contextmanager
    def echo_over_mcp(self, *words: str | Path) -> Iterator[Callable[[], None]]:
        """A call of echo on an open connection, by a client too thin to hide the server's cost."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(words, cwd=self.home, env=self.env, bufsize=1, text=True, **pipes) as server:
            ids = iter(range(sys.maxsize))

            def send(**message: object) -> None:
                server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message) + "\n")

            def ask(method: str, **params: object) -> dict:
                send(id=(sent := next(ids)), method=method, params=params)
                return next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == sent)[
                    "result"
                ]

            ask(
                "initialize",
                protocolVersion="2025-06-18",
                capabilities={},
                clientInfo={"name": "b", "version": "1"},
            )
            send(method="notifications/initialized")
            if "request_skill" in [tool["name"] for tool in ask("tools/list")["tools"]]:
                ask("tools/call", name="request_skill", arguments={"name": "skill-0"})
            (name,) = [tool["name"] for tool in ask("tools/list")["tools"] if tool["name"].endswith("echo")]

            def echo() -> None:
                assert ask("tools/call", name=name, arguments=ECHO)["content"][0]["text"] == "Echo: hello"

            yield echo


def show(title: str, times: dict[str, float], verdict: str, met: bool) -> bool:
    figures = ", ".join(f"{name} {ms:,.{2 if ms < 10 else 0}f} ms" for name, ms in times.items())
    print(f"{title}: {figures}\n  {verdict}: {'met' if met else 'MISSED'}")
    return met


def compare(title: str, times: dict[str, float]) -> bool:
    ratio = min(ms for name, ms in times.items() if name != "gears") / times["gears"]
    return show(title, times, f"{ratio:.1f}x the better peer; target {TARGET_RATIO}x", ratio >= TARGET_RATIO)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--gears", type=os.path.abspath, default=Path(sys.executable).with_name("gears"))
    given = parser.parse_args()
    install_peers()
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        furnish(Path(home))
        bench, hub = Bench(Path(home)), (given.gears, "hub")
        bench.command("", given.gears, "init", "--project", "bench")()  # so the shared layer is read too
        stack.callback(bench.command("", *hub, "daemon", "stop"))
        stack.callback(bench.command("", MCPORTER, "daemon", "stop"))
        last_skill, arguments = f"skill-{SKILLS - 1}", json.dumps(ECHO)
        lists = {
            "gears": bench.command(last_skill, *hub, "list-skills"),
            "GearCore": bench.command(last_skill, GEARCORE, "list-skills"),
        }
        calls = {
            "gears": bench.command("Echo: hello", *hub, "call", "everything", "echo", arguments),
            "GearCore": bench.command("Echo: hello", GEARCORE, "call", "everything", "echo", arguments),
            "mcporter": bench.command(
                "Echo: hello", MCPORTER, "call", "everything.echo", "--args", arguments
            ),
        }
        met = [
            compare(f"list-skills, {SKILLS} skills (mcporter has no skills)", medians(given.runs, lists)),
            compare("call, warm where the tool can be", medians(given.runs, calls)),
        ]
        bench.command("everything: connected", MCPORTER, "daemon", "status")()  # so it really was warm
        servers = {"direct": (EVERYTHING, "stdio"), "gears": (*hub, "serve"), "GearCore": (GEARCORE, "serve")}
        echoes = {name: stack.enter_context(bench.echo_over_mcp(*words)) for name, words in servers.items()}
        times = medians(given.runs * 25, echoes)
        added = times["gears"] - times["direct"]
        verdict = f"the hub adds {added:.2f} ms; target at most {TARGET_OVERHEAD_MS} ms"
        met.append(show("echo through serve", times, verdict, added <= TARGET_OVERHEAD_MS))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
