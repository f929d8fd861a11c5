"""Changing artifacts. † Each of these replaces only what the caller read, or what its folder showed."""

import binascii

from gears_local.store.database import EACH, each
from gears_local.system.git import merge_file
from gears_local.verbs.artifact_reading import (
    as_text,
    difference,
    find_artifact,
    find_revision,
    successors,
    summary,
)
from gears_local.verbs.context import Context, choice
from gears_local.verbs.revisions import (
    all_revisions,
    ancestors,
    check_content,
    check_size,
    content_of,
    current_version,
    live_versions,
    write_revision,
)
from gears_schemas import ids, names
from gears_schemas.errors import GearsError, Json

_SHOWN_DIFFERENCE = 3000  # characters


def save_artifact(
    ctx: Context,
    *,
    name: str,
    body: str | bytes,
    encoding: str = "utf-8",
    base: str | None = None,
    append: bool = False,
    supersedes: str | None = None,
    force: bool = False,
) -> Json:
    name, content = names.checked_artifact_name(name), _decoded(body, encoding)
    check_size(name, len(content))
    id = ids.artifact_id(ctx.workspace, name)
    current = current_version(ctx, id)
    if supersedes:
        supersedes = _superseded(ctx, name, supersedes)
    if current is None:
        check_content(ctx, name, content, None)
        # The file may still show a revision that was dropped here, and that a copy of this replica can bring back.
        shown = () if ctx.replica.entity(id).count else _shown(ctx, id).values()
        return _saved(ctx, write_revision(ctx, name, content, dict(shown), supersedes))
    if append:
        before = content_of(ctx, current)
        needs_break = before and content and not before.endswith(b"\n") and as_text(before) is not None
        content = before + b"\n" + content if needs_break else before + content
    if ids.content_hash(content) == current["hash"] and supersedes in (None, current["supersedes"]):
        return _saved(ctx, current)
    check_content(ctx, current["name"], content, current)
    if append:
        replaced = _versions([current])
    elif force:
        replaced = _in_the_file(ctx, id, current)
    else:
        replaced = _versions([_unchanged_base(ctx, id, current, base, content)])
    has_read_it = not append or ctx.mark(id) == current["revision"]
    revision = write_revision(ctx, current["name"], content, replaced, supersedes)
    return _saved(ctx, revision) if has_read_it else summary(ctx, revision)


def _decoded(body: str | bytes, encoding: str) -> bytes:
    if choice(encoding.lower().replace("utf8", "utf-8"), ("utf-8", "base64"), "encoding") == "utf-8":
        return body if isinstance(body, bytes) else body.encode()
    try:
        text = body if isinstance(body, bytes) else body.encode()
        return binascii.a2b_base64(b"".join(text.split()), strict_mode=True)
    except binascii.Error as error:
        raise GearsError(
            "invalid_input", f"The body is not base64: {error}.", [("body", "is not base64")]
        ) from error


def _superseded(ctx: Context, name: str, old: str) -> str:
    found: str = find_artifact(ctx, old)[1]["name"]
    if {names.artifact_type(name), names.artifact_type(found)} != {"adr"} or ids.folded(found) == ids.folded(
        name
    ):
        raise GearsError(
            "invalid_input", "Only an adr-- artifact supersedes, and only another adr-- artifact."
        )
    return found


def _unchanged_base(ctx: Context, id: str, current: Json, base: str | None, content: bytes) -> Json:
    """The version that the caller's edit started from, provided that it has not changed since."""
    name, live, marked = current["name"], live_versions(ctx, id), ctx.mark(id)
    read = next((version for version in live if version["revision"] == (base or marked)), None)
    if read is None and (base or marked):
        read = find_revision(ctx, name, base) if base else all_revisions(ctx, id).get(marked or "")
    for version in live:
        if read and version["hash"] == read["hash"]:
            return version
    if read:
        why = f"{name} has changed since you read it, last by {ctx.label(current['agent'])}."
        diff = difference(
            content_of(ctx, read), content_of(ctx, current), "what you read", "what is there now"
        )
    else:
        why = f"{name} exists, and you have not read it."
        diff = difference(content_of(ctx, current), content, "what is there now", "what you are saving")
    cut = diff if len(diff) <= _SHOWN_DIFFERENCE else diff[:_SHOWN_DIFFERENCE] + "\n..."
    advice = "Fetch it, work your change in, and save again with its revision as --base; or replace it with --force."
    raise GearsError("stale", f"{why} {advice}\n{cut}".rstrip())


def _saved(ctx: Context, revision: Json) -> Json:
    ctx.set_mark(ids.artifact_id(ctx.workspace, revision["name"]), revision["revision"])
    return summary(ctx, revision)


def _versions(revisions: list[Json]) -> dict[str, str | None]:
    return {revision["revision"]: revision["hash"] for revision in revisions}


def _shown(ctx: Context, id: str) -> dict[int, tuple[str, str]]:
    """The versions that the caller can see: in the folder, or with no folder all, the last first."""
    shown = ctx.folder.shown(id) if ctx.folder else None
    if shown and id not in ctx.memo.get("revised", ()):
        # The caller has also seen what it last saved or fetched, even if a crash kept that from the file.
        live = {version["revision"]: version["hash"] for version in live_versions(ctx, id)}
        read = ctx.mark(id) or ""
        if (
            read in live
            and shown.get(0, ("",))[0] not in live
            and live[read] not in dict(shown.values()).values()
        ):
            shown[0] = read, live[read]
        return shown
    return {slot: (v["revision"], v["hash"]) for slot, v in enumerate(reversed(live_versions(ctx, id)))}


def _in_the_file(ctx: Context, id: str, current: Json) -> dict[str, str | None]:
    revision, content_hash = _shown(ctx, id).get(0, (current["revision"], current["hash"]))
    return {revision: content_hash}


def restore_artifact(ctx: Context, *, name: str, revision: str | None = None) -> Json:
    """Make an earlier revision the current one; by default, the last before a delete."""
    id = ids.artifact_id(ctx.workspace, name)
    current = current_version(ctx, id)
    kept = [one for one in all_revisions(ctx, id).values() if one["hash"]]
    if not revision and (current or not kept):
        find_artifact(ctx, name)
        raise GearsError(
            "invalid_input", f"Name the revision to restore. `gears artifact revisions {name}` lists them."
        )
    old = find_revision(ctx, name, revision) if revision else kept[-1]
    if current and current["hash"] == old["hash"]:
        return _saved(ctx, current)
    content = content_of(ctx, old)
    if current:
        check_content(ctx, current["name"], content, current)
    replaced = _in_the_file(ctx, id, current) if current else {}
    return _saved(ctx, write_revision(ctx, (current or old)["name"], content, replaced, old["supersedes"]))


def delete_artifact(ctx: Context, *, name: str) -> Json:
    id, current = find_artifact(ctx, name)
    revision = write_revision(ctx, current["name"], None, dict(_shown(ctx, id).values()))
    return {"name": current["name"], "revision": revision["revision"], "deleted": not live_versions(ctx, id)}


def rename_artifact(ctx: Context, *, name: str, to: str) -> Json:
    """A save under the new name, and a delete."""
    (id, current), to = find_artifact(ctx, name), names.checked_artifact_name(to)
    if len(live_versions(ctx, id)) > 1:
        raise GearsError("conflicted", f"{name} is in conflict. Run `gears artifact resolve {name}` first.")
    content, target = content_of(ctx, current), ids.artifact_id(ctx.workspace, to)
    if target == id:
        return _saved(ctx, write_revision(ctx, to, content, _versions([current])))
    if live_versions(ctx, target):
        raise GearsError("taken", f"{to} exists. Delete it first, or choose another name.")
    if names.artifact_type(to) != names.artifact_type(name) or names.artifact_type(to) == "shape":
        check_content(ctx, to, content, None)
    revision = write_revision(ctx, to, content, {}, current["supersedes"])
    write_revision(ctx, current["name"], None, _versions([current]))
    _follow_rename(ctx, ids.folded(current["name"]), to)
    return _saved(ctx, revision) | {"renamedFrom": current["name"]}


def _follow_rename(ctx: Context, old: str, to: str) -> None:
    """Cards and later decisions refer to an artifact by its name."""
    sql = f"SELECT id FROM links JOIN cards USING (id) WHERE kind = 'artifact' AND target = ? AND project IN {EACH}"
    for (id,) in ctx.replica.rows(sql, old, each(project.id for project in ctx.workspace_projects())):
        card = ctx.replica.entity(id)
        gone = {f"artifacts/{name}": None for name in card.members("artifacts") if ids.folded(name) == old}
        ctx.edit("card.edit", card, gone | {f"artifacts/{to}": True})
    if successor := successors(ctx).get(old):
        _, later = find_artifact(ctx, successor)
        write_revision(ctx, successor, content_of(ctx, later), _versions([later]), to)


def resolve_artifact(
    ctx: Context,
    *,
    name: str,
    keep: str | None = None,
    merge: bool = False,
    body: str | bytes | None = None,
    encoding: str = "utf-8",
    versions: list[str] | None = None,
) -> Json:
    """End a conflict by keeping `mine`, `theirs` or a revision, by a three-way merge, or with a new body.

    A caller with no folder can name the `versions` that it saw, so that one arriving meanwhile is not replaced.
    """
    id, current = find_artifact(ctx, name)
    name = current["name"]
    if (keep is not None) + merge + (body is not None) != 1:
        raise GearsError(
            "invalid_input",
            f"Say one way to resolve it: `gears artifact resolve {name}` with --merge, or with --keep mine, "
            "theirs or a revision, or with a new body (--file).",
        )
    all_heads = ctx.replica.entity(id).extra["heads"].values()
    if len(live_versions(ctx, id)) < 2 and all(head["hash"] for head in all_heads):
        raise GearsError("no_conflict", f"{name} is not in conflict, so there is nothing to resolve.")
    revisions = all_revisions(ctx, id)
    if versions:
        seen = [find_revision(ctx, name, version) for version in versions]
    else:
        seen = [
            revisions[revision]
            for _, (revision, _) in sorted(_shown(ctx, id).items())
            if revision in revisions
        ]
    if body is not None:
        content = _decoded(body, encoding)
    else:
        content = (
            _merged(ctx, seen, revisions) if keep is None else content_of(ctx, _kept(ctx, name, keep, seen))
        )
    if ids.content_hash(content) not in (version["hash"] for version in revisions.values()):
        check_content(ctx, name, content, current, may_rewrite=True)
    return _saved(ctx, write_revision(ctx, name, content, _versions(seen)))


def _kept(ctx: Context, name: str, keep: str, seen: list[Json]) -> Json:
    side = keep.strip().lower()
    if side == "mine":
        return seen[0]
    if side != "theirs":
        return find_revision(ctx, name, keep)
    if len(seen) != 2:
        choices = [(version["revision"][:8], f"by {ctx.label(version['agent'])}") for version in seen]
        raise GearsError(
            "ambiguous", f"{name} shows {len(seen)} versions here. Keep one by its revision.", choices
        )
    return seen[1]


def _merged(ctx: Context, seen: list[Json], revisions: dict[str, Json]) -> bytes:
    merged, behind = content_of(ctx, seen[0]), ancestors(revisions, seen[0]["revision"])
    for other in seen[1:]:
        theirs = ancestors(revisions, other["revision"])
        common = [one for id, one in revisions.items() if id in behind and id in theirs]
        merged, clean = merge_file(
            merged, content_of(ctx, common[-1]) if common else b"", content_of(ctx, other)
        )
        if not clean:
            text = merged.decode(errors="replace")
            overlap = text[text.find("<<<<<<<") : text.rfind(">>>>>>>") + len(">>>>>>> theirs")]
            raise GearsError(
                "overlap",
                f"Both sides changed the same lines of {other['name']}. Edit the file to what it should say, "
                f"then resolve with --keep mine.\n{overlap[:_SHOWN_DIFFERENCE]}",
            )
        behind |= theirs
    return merged
