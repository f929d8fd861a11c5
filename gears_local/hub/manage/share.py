"""Putting a server or a skill into the record, and withdrawing it."""

import re
from base64 import b64encode
from pathlib import Path

from gears_local.hub import limits, secrets
from gears_local.hub.backends.link import close_backend
from gears_local.hub.catalog import Catalog
from gears_local.hub.manage import bundles, folders
from gears_local.hub.places import checked_name
from gears_local.hub.servers import RECORD, Server, set_approval
from gears_local.system.secrets import ISSUED_TOKEN
from gears_local.workspace import Workspace
from gears_schemas.errors import GearsError, Json, UsageError

_SECRETS_FILE = re.compile(
    r"(?i)(?!.*\.(example|sample|template|dist)$)"
    r"(\.env([.-].*)?|.*\.env|\.(envrc|netrc|npmrc|pypirc|pgpass|git-credentials)|\.?credentials(\.json)?)"
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\n)+[A-Za-z0-9+/]{60}")


def _only_kind(name: str, asked: str | None, present: list[str], where: str) -> str:
    kinds = [kind for kind in present if asked in (None, kind)]
    if len(kinds) > 1:
        raise UsageError(f"Both a server and a skill are named {name}. Add `--kind mcp` or `--kind skill`.")
    if not kinds:
        noun = {"mcp": "server", "skill": "skill", None: "server or skill"}[asked]
        raise GearsError("unknown_name", f"No {noun} named {name} is {where}. See `gears hub list-skills`.")
    return kinds[0]


def share(own: Catalog, workspace: Workspace, name: str, kind: str | None) -> Json:
    """`own` is the catalog without the shared layer. In the record, names are in lower case."""
    is_bundle = any(skill.path and name.lower() in skill.names for skill in (*own.skills, *own.broken))
    present = ["mcp"] * (name.lower() in own.servers) + ["skill"] * is_bundle
    if _only_kind(name, kind, present, "defined on this device") == "skill":
        skill = own.skill(name)
        assert skill.path
        files, key = _pack(skill.path), bundles.folder_name(skill, skill.path.name, skill.name).lower()
        result = workspace.share_definition(kind="skill", name=key, definition={"files": files})
        return result | {"files": list(files)}
    server = own.server(name)
    secrets.refuse_literals(server.id, server.definition)
    entry = {"id": checked_name(server.id)} | server.definition | {"enabled": server.enabled}
    result = workspace.share_definition(kind="mcp", name=server.key, definition=entry)
    if own.is_approved(server):
        set_approval(Server(entry, "shared", RECORD), True)
    return result


def withdraw(catalog: Catalog, workspace: Workspace, name: str, kind: str | None) -> Json:
    folders_named = {s.path.name for s in catalog.shared.skills() if s.path and name.lower() in s.names}
    keys = {
        each["kind"]: each["name"]
        for each in workspace.list_shared()["shared"]
        if each["name"].lower() == name.lower() or (each["kind"] == "skill" and each["name"] in folders_named)
    }
    kind = _only_kind(name, kind, list(keys), "shared")
    result = workspace.share_definition(kind=kind, name=keys[kind])
    for server in catalog.shared.servers:
        if kind == "mcp" and server.key == name.lower():
            set_approval(server, False)
            close_backend(server)
    return result


def _pack(bundle: Path) -> Json:
    files: Json = {}
    room = limits.SHARED_BYTES
    for path in folders.members(bundle):
        name = str(path.relative_to(bundle))
        if path.is_symlink() or not name.isprintable():
            raise GearsError(
                "cannot_share", f"{path} is a link or has an odd name. Replace it with a plain file."
            )
        if (room := room - path.stat().st_size) < 0:
            raise GearsError(
                "too_large", f"{bundle} is over the limit of {limits.SHARED_BYTES:,} bytes. Trim it."
            )
        content = path.read_bytes()
        text = content.decode(errors="replace")
        if _SECRETS_FILE.fullmatch(path.name) or _PRIVATE_KEY.search(text) or ISSUED_TOKEN.search(text):
            raise GearsError("literal_secret", f"{path} may hold secrets. Move them out of the skill.")
        try:
            files[name] = {"text": content.decode()}  # text stays text, so that it can be found and redacted
        except UnicodeDecodeError:
            files[name] = {"base64": b64encode(content).decode()}
        if folders.is_executable(path):
            files[name]["executable"] = True
    return files
