"""What each coding client needs in a project's files. They may be committed, so they name no agent."""

import contextlib
import os
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from gears_local.setup.changes import Changes, read_config
from gears_local.setup.jsonc import JsonText, KeyPath
from gears_local.system.files import decode
from gears_schemas.errors import GearsError, Json

AUTO_LOG = "--auto-log"
# Codex passes a server only the variables that its entry names.
_VARIABLES = [
    *(f"GEARS_{name}" for name in ("HOME", "AGENT", "SESSION", "URL", "TOKEN", "INSECURE")),
    "XDG_CONFIG_HOME",
    "SSL_CERT_FILE",
]
_SCHEMA: KeyPath = ("$schema",)
_CONTEXT: KeyPath = ("context", "fileName")


class Client(NamedTuple):
    name: str  # also that of its program
    title: str
    home: str  # its folder under the home folder
    files: tuple[str, ...]  # for the MCP entry: the first that exists, or else the last
    servers: str
    entry: Json  # beside the command
    trust: str  # what the user has yet to do

    @property
    def is_installed(self) -> bool:
        return bool(shutil.which(self.name)) or (Path.home() / self.home).is_dir()


CLIENTS = {
    client.name: client
    for client in (
        Client(
            "claude",
            "Claude Code",
            ".claude",
            (".mcp.json",),
            "mcpServers",
            {},
            "Start `claude` here, trust the folder, and approve the server `gears`.",
        ),
        Client(
            "codex",
            "Codex",
            ".codex",
            (".codex/config.toml",),
            "mcp_servers",
            {"required": True, "env_vars": _VARIABLES},  # unless it is required, Codex starts without it
            "Start `codex` here and trust the folder, or it ignores these files. Trust the hooks in `/hooks`.",
        ),
        Client(
            "opencode",
            "OpenCode",
            ".config/opencode",
            ("opencode.jsonc", "opencode.json"),
            "mcp",
            {"type": "local"},
            "Start `opencode` here.",
        ),
        Client(
            "gemini",
            "Gemini CLI",
            ".gemini",
            (".gemini/settings.json",),
            "mcpServers",
            {},
            "Start `gemini` here and trust the folder, or it starts no server.",
        ),
        Client(
            "kimi",
            "Kimi Code",
            ".kimi-code",
            (".mcp.json",),
            "mcpServers",
            {},
            "Start `kimi` here and trust the folder, or it starts no server.",
        ),
    )
}


def add_server(changes: Changes, client: Client, program: str, auto_log: bool | None) -> bool:
    """An entry from an earlier set-up keeps what the user added. False if `gears` names some other server."""
    name = next((name for name in client.files if os.path.lexists(changes.folder / name)), client.files[-1])
    path = (client.servers, "gears")
    with changes.editing(name, path) as config:
        entry = config.get(path)
        line = [program, "run"] if entry is None else _command_line(entry)
        if line is None:
            return False
        if not shutil.which(line[0]):
            line[0] = program
        if auto_log is not None and auto_log != (AUTO_LOG in line):
            line = [*line, AUTO_LOG] if auto_log else [word for word in line if word != AUTO_LOG]
        command = {"command": line} if client.name == "opencode" else {"command": line[0], "args": line[1:]}
        if entry is None:
            if client.name == "opencode" and config.get(_SCHEMA) is None:
                changes.found["schema"] = True  # OpenCode adds this key to each file that it reads
            config.set(path, command | client.entry)
        else:
            for key, value in (client.entry | entry | command).items():
                config.set((*path, key), value)
    return True


def remove_server(changes: Changes, client: Client) -> None:
    path = (client.servers, "gears")
    for name in filter(changes.mentions_gears, client.files):
        with changes.editing(name, path) as config:
            if _command_line(config.get(path)):
                config.remove(path)
                if client.name == "opencode" and changes.found.pop("schema", False):
                    config.remove(_SCHEMA)


def has_server(changes: Changes, client: Client) -> bool:
    path = (client.servers, "gears")
    for name in filter(changes.mentions_gears, client.files):
        with changes.editing(name, path) as config:
            if config.get(path) is not None:
                return True
    return False


def _command_line(entry: Any) -> list[str] | None:
    """That of an entry which starts `gears run`."""
    match entry:
        case {"command": [str(program), *words]} | {"command": str(program), "args": [*words]}:
            return [program, *words] if os.path.basename(program) == "gears" and "run" in words else None
    return None


def add_context_file(changes: Changes) -> None:
    """Gemini reads AGENTS.md only if told to. Naming it replaces the names that were in force, so they stay."""
    with changes.editing(CLIENTS["gemini"].files[0], _CONTEXT) as config:
        found = config.get(_CONTEXT)
        names = _names(found) or _users_context_files() or ["GEMINI.md"]
        if "AGENTS.md" not in names:
            changes.found["context"] = {"value": found, "names": names}
            if isinstance(found, list) and found:
                config.set((*_CONTEXT, len(found)), "AGENTS.md")
            else:
                config.set(_CONTEXT, [*names, "AGENTS.md"])
        changes.found.setdefault("context", None)


def remove_context_file(changes: Changes) -> None:
    name = CLIENTS["gemini"].files[0]
    added_here = "context" in changes.found
    # With no note, set-up ran on another machine. Only the list that it usually writes is then taken for its own.
    before = changes.found.pop("context", {"value": None, "names": ["GEMINI.md"]})
    if not (before and changes.mentions_gears(name)):
        return
    with changes.editing(name, ("context",)) as config:
        names = config.get(_CONTEXT)
        if names == [*before["names"], "AGENTS.md"] and before["value"] != before["names"]:
            if before["value"] is None:
                config.remove(_CONTEXT)
            else:
                config.set(_CONTEXT, before["value"])
        elif added_here and isinstance(names, list) and "AGENTS.md" in names:
            config.remove((*_CONTEXT, names.index("AGENTS.md")))


def _users_context_files() -> list[str]:
    path = Path.home() / ".gemini/settings.json"
    with contextlib.suppress(GearsError, OSError, ValueError):
        return _names(JsonText(decode(read_config(path) or b"", str(path))).get(_CONTEXT))
    return []


def _names(value: Any) -> list[str]:
    if not isinstance(value, str | list | None):
        raise ValueError("context.fileName must be a name or a list of names")
    return [value] if isinstance(value, str) else value or []
