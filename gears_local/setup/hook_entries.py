"""Gears' hooks in each client's config."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gears_local.setup.changes import Changes, Config
from gears_local.setup.jsonc import KeyPath

_TIMEOUT_SECONDS = 30


def _file_of(client: str) -> str | None:
    """Kimi reads hooks only from the user's own config. OpenCode has none."""
    kimi_home = Path(os.environ.get("KIMI_CODE_HOME") or Path.home() / ".kimi-code").absolute()
    return {
        "claude": ".claude/settings.json",
        "codex": ".codex/hooks.json",
        "gemini": ".gemini/settings.json",
        "kimi": str(kimi_home / "config.toml"),
    }.get(client)


def _events_of(client: str) -> Iterator[tuple[str, str, KeyPath]]:
    """Gears' name for each event, the client's, and the list that holds its hooks."""
    stop = "AfterAgent" if client == "gemini" else "Stop"
    for ours, theirs in (("session-start", "SessionStart"), ("stop", stop)):
        yield ours, theirs, ("hooks",) if client == "kimi" else ("hooks", theirs)


def add_hooks(changes: Changes, client: str, program: str) -> None:
    if not (file := _file_of(client)):
        return
    timeout = _TIMEOUT_SECONDS * (1000 if client == "gemini" else 1)
    for event, theirs, path in _events_of(client):
        # Where Gears is not installed, as for a teammate, the client shows no error.
        command = f"{shlex.quote(program)} hook {event} --client {client} || true"
        hook = {"command": command, "timeout": timeout}
        entry = {"event": theirs} | hook if client == "kimi" else {"hooks": [{"type": "command"} | hook]}
        with changes.editing(file, path) as config:
            if not (found := _find(config, path, event)):
                config.set((*path, len(config.get(path) or [])), entry)
            elif not shutil.which(shlex.split(config.get((*found, "command")))[0]):
                config.set((*found, "command"), command)


def remove_hooks(changes: Changes, client: str) -> None:
    if not ((file := _file_of(client)) and changes.mentions_gears(file)):
        return
    for event, _, path in _events_of(client):
        with changes.editing(file, path) as config:
            while found := _find(config, path, event):
                is_all_of_a_group = found[:-1] != path and len(config.get(found[:-1])) == 1
                config.remove(found[:-2] if is_all_of_a_group else found)


def has_hooks(changes: Changes, client: str) -> bool:
    file = _file_of(client)
    return bool(file and b" hook stop" in (changes.read(changes.folder / file) or b""))


def _find(config: Config, path: KeyPath, event: str) -> KeyPath | None:
    config.get((*path, 0))  # refuses what is not a list
    for place, command in _commands(config.get(path), path):
        if re.match(rf"(\S*/|'.*/)?gears'? hook {event}\b", command):
            return place
    return None


def _commands(hooks: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    """Of the hooks in a list, and of those in its groups."""
    for number, hook in enumerate(hooks if isinstance(hooks, list) else []):
        if isinstance(hook, dict):
            yield (*path, number), str(hook.get("command"))
            yield from _commands(hook.get("hooks"), (*path, number, "hooks"))
