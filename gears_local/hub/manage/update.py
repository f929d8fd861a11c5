"""Refreshing servers and skills from their sources. Each item succeeds or fails by itself."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import pairwise
from pathlib import Path

from gears_local.hub.backends.link import close_backend
from gears_local.hub.catalog import Catalog
from gears_local.hub.manage import bundles, entries, folders, superpowers
from gears_local.hub.manage.programs import revision
from gears_local.hub.places import Scope, superpowers_folder, write_lock
from gears_local.hub.reading import read_object, write_object
from gears_local.hub.servers import Server
from gears_local.hub.skills import Skill, whole_skill
from gears_schemas.errors import GearsError, Json, explained

_Outcome = tuple[str, str]  # updated, unchanged or skipped; and the detail


def update(
    catalog: Catalog, kind: str | None, name: str | None, source: Path | None, *, dry_run: bool
) -> Iterator[Json]:
    if kind in (None, "mcp"):
        for server in [catalog.server(name)] if name is not None else catalog.servers.values():
            yield _attempt("mcp", server.id, partial(_update_server, catalog, server, source, dry_run))
    if kind in (None, "skill"):
        for skill in _chosen_skills(catalog, name):
            yield _attempt("skill", skill.name, partial(_update_skill, skill, source, dry_run))
    if kind == "superpowers" or (kind is None and superpowers_folder().exists()):
        yield _attempt("superpowers", "superpowers", partial(superpowers.update, source, dry_run=dry_run))


def _attempt(kind: str, name: str, action: Callable[[], _Outcome]) -> Json:
    try:
        status, detail = action()
    except (GearsError, OSError) as error:
        status, detail = "failed", str(explained(error))
    return {"kind": kind, "name": name, "status": status, "detail": detail}


def _server_source(server: Server) -> Path | None:
    command, args = server.entry.get("command", ""), server.entry.get("args", [])
    named = [value for flag, value in pairwise(args) if flag in ("--directory", "-d")]
    named += [word.partition("=")[2] for word in args if word.startswith("--directory=")]
    if found := server.entry.get("update_metadata", {}).get("source_path") or next(iter(named), None):
        # A global server's relative path means another directory in each project, so it is no source.
        source = Path(server.origin if server.layer == "project" else "", os.path.expanduser(found))
        return source if source.is_absolute() else None
    is_launcher = re.fullmatch(r"uv.*|python.*|npx", os.path.basename(command))
    return Path(command).parent if os.path.isabs(command) and not is_launcher else None


def _update_server(catalog: Catalog, server: Server, source: Path | None, dry_run: bool) -> _Outcome:
    if not catalog.is_approved(server):
        return "skipped", f"it is not approved: see `{catalog.command('approve', server.id)}`"
    if not (source := source or _server_source(server)):
        return "skipped", "it has no known source: give --source-path"
    if not (commit := revision(source)):
        return "skipped", f"{source} is not a git repository with a commit"
    metadata = {"source_path": str(source), "revision": commit}
    recorded = server.entry.get("update_metadata", {})
    if recorded.get("revision") == commit and _server_source(server) == source:
        return "unchanged", f"at {commit[:12]}"
    if not dry_run:
        with entries.editing(Scope(catalog.root if server.layer == "project" else None)) as config:
            for entry in entries.list_at(config, "registry", "mcp_servers"):
                if entry["id"] == server.id:
                    entry["update_metadata"] = (entry.get("update_metadata") or {}) | metadata
        close_backend(server)
    return "updated", f"to {commit[:12]}"


def _chosen_skills(catalog: Catalog, name: str | None) -> list[Skill]:
    own = [s for s in (*catalog.skills, *catalog.broken) if s.path and s.layer in ("global", "project")]
    if name is None:
        return own
    return [skill for skill in own if name.casefold() in skill.names][:1] or [catalog.skill(name)]


def _update_skill(skill: Skill, source: Path | None, dry_run: bool) -> _Outcome:
    if not skill.path or skill.layer not in ("global", "project"):
        return "skipped", "it is not a registered bundle"
    with nullcontext() if dry_run else write_lock():
        bundle, record_file = skill.path, bundles.source_record(skill.path)
        recorded = read_object(record_file)
        target = folders.link_target(bundle)
        if not (source := source or target or bundles.recorded_source(bundle)):
            return "skipped", "it has no known source: give --source-path"
        if not skill.broken and skill.names.isdisjoint(whole_skill(source).names):
            raise GearsError("wrong_source", f"{source} holds another skill. Check the source.")
        if source == bundle:
            return "skipped", "it is its own source"
        current = bundles.describe_source(source)
        present = None if target else folders.content_hash(bundle)
        untouched = (None, current["content_hash"], recorded.get("content_hash"))
        if present not in untouched and "content_hash" in recorded:
            return "skipped", "its copy was edited: to replace it, remove it and add it again"
        if os.path.lexists(bundle / ".git") and present not in (None, current["content_hash"]):
            return "skipped", "its copy is a git checkout: update it with git"
        if current == recorded and target in (None, source):
            return "unchanged", f"at version {current['version']}"
        detail = f"to version {current['version']}"
        if present not in untouched:
            # GearCore recorded no hash, so there is no telling whether this copy holds the user's edits.
            backup = bundle.with_name(f".{bundle.name}.{present and present[:8]}.previous")
            detail += f"; the earlier copy is in {backup}"
            if not dry_run:
                folders.place(bundle, backup, link=False)
        if not dry_run:
            if (target != source) if target else (present != current["content_hash"]):
                folders.place(source, bundle, link=bool(target))
            write_object(record_file, current)
    return "updated", detail
