"""Adding and removing servers in one scope's config."""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from gears_local.hub import secrets
from gears_local.hub.backends.link import close_backend
from gears_local.hub.config import checked_server, load_config, parse_config
from gears_local.hub.manage.yaml_edit import edited
from gears_local.hub.places import GLOBAL, Scope, checked_name, write_lock
from gears_local.hub.servers import Server, read_approvals, set_approval
from gears_local.hub.shared import SharedLayer
from gears_local.system.files import write_atomically
from gears_schemas.errors import GearsError, Json, near


@contextmanager
def editing(scope: Scope) -> Iterator[Json]:
    """The scope's config as plain data. What the block changes is checked and written back."""
    with write_lock():
        config = load_config(scope)
        changed = copy.deepcopy(config.raw) or {"version": 2}
        yield changed
        if changed != (config.raw or {"version": 2}):
            text = edited(config.text, config.raw, changed)
            parse_config(text, scope)
            write_atomically(scope.config, text.encode())


def list_at(config: Json, *path: str) -> list[Any]:
    """The list under these keys, made if it is absent."""
    node: Any = config
    for key in path:
        if node.get(key) is None:
            node[key] = [] if key == path[-1] else {}
        node = node[key]
    found: list[Any] = node
    return found


def server_in(scope: Scope, entry: Json) -> Server:
    return Server(entry, scope.name, str(scope.root or "global"))


def find_server(scope: Scope, server_id: str) -> Server | None:
    servers = (server_in(scope, entry) for entry in load_config(scope).servers)
    return next((server for server in servers if server.key == server_id.casefold()), None)


def taken(kind: str, name: str, scope: Scope) -> GearsError:
    return GearsError(
        "taken",
        f"The {scope.name} scope already has a different {kind} entry named {name}. "
        f"Choose another name, or first run `gears hub remove {kind} {name} --scope {scope.name}`.",
    )


def anchored(entry: Json) -> Json:
    """The entry with the program and the files that it names from here made absolute.

    A global server starts in each project's root, where `server.py` would be that project's file to run.
    """

    def is_local(word: str, before: str) -> bool:
        return os.path.isdir(word) if before == "--directory" else os.path.isfile(word) and not word.isalnum()

    changed = dict(entry)
    if "/" in entry.get("command", ""):
        changed["command"] = os.path.abspath(os.path.expanduser(entry["command"]))
    if "args" in entry:
        pairs = pairwise(["", *entry["args"]])
        changed["args"] = [
            os.path.abspath(word) if is_local(word, before) else word for before, word in pairs
        ]
    return changed


def add_server(scope: Scope, entry: Json) -> Json:
    server = server_in(scope, checked_server(entry, f"Server {checked_name(entry['id'])}"))
    secrets.refuse_literals(server.id, server.definition)
    with write_lock():
        read_approvals()
        with editing(scope) as config:
            if find_server(scope, server.id):
                raise taken("mcp", server.id, scope)
            list_at(config, "registry", "mcp_servers").append(entry)
        if scope.root:
            set_approval(server, True)
    return {"server": entry, "scope": scope.name, "config": str(scope.config)}


def allow_server(scope: Scope, server_id: str) -> Json:
    """Append a server from outside the project to the project's allowlist."""
    assert scope.root
    shared = (each for each in SharedLayer(scope.root, []).servers if each.key == server_id.casefold())
    if not (server := find_server(GLOBAL, server_id) or next(shared, None)):
        raise GearsError("unknown_server", f"There is no global server named {server_id}. Add it first.")
    with editing(scope) as config:
        allowed = list_at(config, "scope", "mcp_servers", "include")
        allowed += [server.id] * (server.key not in map(str.casefold, allowed))
    return {"allowlist": allowed, "scope": scope.name, "config": str(scope.config)}


def remove_server(scope: Scope, server_id: str) -> Json:
    with editing(scope) as config:
        before = load_config(scope)
        server = find_server(scope, server_id)
        listed = [
            name for name in before.allowlist("mcp_servers") or [] if name.casefold() == server_id.casefold()
        ]
        if not server and not listed:
            raise unknown("mcp", server_id, scope, [entry["id"] for entry in before.servers])
        if server:
            del config["registry"]["mcp_servers"][before.servers.index(server.entry)]
        for name in listed:
            config["scope"]["mcp_servers"]["include"].remove(name)
    if server:
        if scope.root:
            set_approval(server, False)
        close_backend(server)
    return {"removed": [f"server {server.id}"] if server else [f"{server_id} from the allowlist"]}


def unknown(kind: str, name: str, scope: Scope, known: list[str]) -> GearsError:
    return GearsError(
        "unknown_name",
        f"The {scope.name} scope has no {kind} entry named {name}.{near(name, known)} "
        "Check the name and --scope.",
    )
