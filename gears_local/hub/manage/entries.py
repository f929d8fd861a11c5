"""Adding and removing servers, skills and plugins in one scope."""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gears_local.hub import secrets
from gears_local.hub.backends.link import close_backend
from gears_local.hub.config import checked_server, load_config, parse_config
from gears_local.hub.manage import folders
from gears_local.hub.manage.programs import revision
from gears_local.hub.manage.yaml_edit import edited
from gears_local.hub.places import GLOBAL, SELF_SKILLS, Scope, checked_name, is_name, write_lock
from gears_local.hub.reading import write_object
from gears_local.hub.servers import Server, read_approvals, set_approval
from gears_local.hub.shared import SharedLayer
from gears_local.hub.skills import Skill, scan, whole_skill
from gears_local.system.files import write_atomically
from gears_schemas.errors import GearsError, Json, UsageError, near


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
            raise _unknown("mcp", server_id, scope, [entry["id"] for entry in before.servers])
        if server:
            del config["registry"]["mcp_servers"][before.servers.index(server.entry)]
        for name in listed:
            config["scope"]["mcp_servers"]["include"].remove(name)
    if server:
        if scope.root:
            set_approval(server, False)
        close_backend(server)
    return {"removed": [f"server {server.id}"] if server else [f"{server_id} from the allowlist"]}


def _unknown(kind: str, name: str, scope: Scope, known: list[str]) -> GearsError:
    return GearsError(
        "unknown_name",
        f"The {scope.name} scope has no {kind} entry named {name}.{near(name, known)} "
        "Check the name and --scope.",
    )


def source_record(bundle: Path) -> Path:
    return bundle.with_name(f".{bundle.name}.gearcore-update.json")


def describe_source(source: Path) -> Json:
    """What `update` compares, to tell whether a skill's source has moved on."""
    return {
        "version": whole_skill(source).version,
        "revision": revision(source),
        "source_path": str(source),
        "content_hash": folders.content_hash(source),
    }


def folder_name(skill: Skill, *choices: str) -> str:
    """The first choice that may name a directory."""
    if skill.name.casefold() in SELF_SKILLS:
        raise GearsError("taken", f"The name {skill.name} belongs to the hub's own skill. Rename this one.")
    usable = (name for name in choices if is_name(name) and name.casefold() not in SELF_SKILLS)
    if name := next(usable, None):
        return name
    raise UsageError(
        f"{choices[0][:80]!r} cannot name a skill. Give its directory a name of letters, digits and dashes."
    )


def skill_in_the_way(scope: Scope, folder: str, name: str) -> Path | None:
    wanted = {folder.casefold(), name.casefold()}
    if os.path.lexists(scope.skills / folder):
        return scope.skills / folder
    return next((skill.path for skill in scan(scope.skills, scope.name) if skill.names & wanted), None)


def install_skill(source: Path, target: Path, *, link: bool) -> None:
    record = describe_source(source)
    folders.place(source, target, link=link)
    write_object(source_record(target), record)


def add_skill(scope: Scope, given: Path, *, link: bool) -> Json:
    given = Path(os.path.abspath(given))
    source = given.parent if given.name == "SKILL.md" else given
    skill = whole_skill(source)
    target = scope.skills / folder_name(skill, source.name, skill.name)
    with write_lock():
        if other := skill_in_the_way(scope, target.name, skill.name):
            raise taken("skill", other.name, scope)
        install_skill(source.resolve(), target, link=link)
    return {"name": skill.name, "path": str(target), "scope": scope.name, "warnings": list(skill.warnings)}


def _refuse_outside(scope: Scope, entry: Path) -> None:
    """A cloned project's `skills` or `plugins` may be a link to any directory of the user's."""
    if scope.root and not entry.is_symlink() and not entry.resolve().is_relative_to(scope.root):
        raise GearsError(
            "outside_project", f"{entry} is really {entry.resolve()}, outside the project. Delete it by hand."
        )


def _delete_skill(bundle: Path) -> None:
    folders.delete(bundle)
    source_record(bundle).unlink(missing_ok=True)


def remove_skill(scope: Scope, name: str) -> Json:
    with write_lock():
        if not (bundle := skill_in_the_way(scope, name, name)):
            raise _unknown("skill", name, scope, [skill.name for skill in scan(scope.skills, scope.name)])
        _refuse_outside(scope, bundle)
        _delete_skill(bundle)
    return {"removed": [str(bundle)]}


def remove_plugin(scope: Scope, name: str) -> Json:
    plugin = scope.plugins / name
    with write_lock():
        if not os.path.lexists(plugin):
            raise _unknown("plugin", name, scope, [path.name for path in scope.plugins.glob("[!.]*")])
        _refuse_outside(scope, plugin)
        links = [
            link
            for link in sorted(scope.skills.glob("*"))
            if link.is_symlink()
            and Path(os.path.normpath(link.parent / os.readlink(link))).is_relative_to(plugin)
        ]
        for link in links:
            _delete_skill(link)
        folders.delete(plugin)
    return {"removed": [str(path) for path in (plugin, *links)]}
