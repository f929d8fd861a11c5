"""Reading artifacts: their content, their revisions and the differences between those."""

from gears_local.store.replica import Replica
from gears_local.verbs.context import Context, choice, listing, present, sql_limit
from gears_local.verbs.revisions import all_revisions, content_of, current_version, live_versions
from gears_schemas import ids, names, times
from gears_schemas.errors import GearsError, Json, near

_COMPARED_LINES = 4000  # past this many changed lines, matching them up takes too long to be worth it


def find_artifact(ctx: Context, name: str) -> tuple[str, Json]:
    """The id and the current version of an artifact that exists."""
    id = ids.artifact_id(ctx.workspace, name)
    if version := current_version(ctx, id):
        return id, version
    if ctx.replica.entity(id).created:
        raise GearsError("not_found", f"{name} was deleted. `gears artifact restore {name}` brings it back.")
    known = [
        found
        for (found,) in ctx.replica.rows("SELECT name FROM artifacts WHERE workspace = ?", ctx.workspace)
    ]
    advice = near(name, known[:2000], likeness=0.75) or " `gears artifact list` shows those that there are."
    raise GearsError("not_found", f"There is no artifact {name[:200]!r}.{advice}")


def find_revision(ctx: Context, name: str, revision: str) -> Json:
    start = revision.strip().lower()
    revisions = all_revisions(ctx, ids.artifact_id(ctx.workspace, name))
    found = [one for id, one in revisions.items() if len(start) >= 4 and id.startswith(start) and one["hash"]]
    if len(found) == 1:
        return found[0]
    code, fault = ("ambiguous", "several revisions") if found else ("not_found", "no revision")
    raise GearsError(
        code, f"{name} has {fault} {revision[:80]!r}. `gears artifact revisions {name}` lists them."
    )


def summary(ctx: Context, revision: Json) -> Json:
    live = live_versions(ctx, ids.artifact_id(ctx.workspace, revision["name"]))
    return present(
        name=revision["name"],
        revision=revision["revision"],
        hash=revision["hash"],
        size=revision["size"],
        path=ctx.folder.path_of(revision["name"]) if ctx.folder else None,
        supersedes=revision["supersedes"],
        conflicted=len(live) > 1 or None,
        versions=[_revision_json(ctx, version) for version in live] if len(live) > 1 else None,
    )


def _revision_json(ctx: Context, revision: Json) -> Json:
    return present(
        **{name: revision[name] for name in ("revision", "parents", "hash", "size")},
        deleted=not revision["hash"] or None,
        agent=ctx.label(revision["agent"]),
        at=times.iso(revision["at"]),
    )


def fetch_artifact(ctx: Context, *, name: str, revision: str | None = None) -> Json:
    """The body is text, or base64 where `encoding` says so. Fetching makes it the base of the caller's next save."""
    if ids.folded(name) == names.GENERATED_INDEX:
        return {"name": names.GENERATED_INDEX, "encoding": "utf-8", "body": generated_index(ctx)}
    found = find_revision(ctx, name, revision) if revision else find_artifact(ctx, name)[1]
    content = content_of(ctx, found)
    id = ids.artifact_id(ctx.workspace, name)
    if found["hash"] in (version["hash"] for version in live_versions(ctx, id)):
        ctx.set_mark(id, found["revision"])
    result = summary(ctx, found)
    if names.artifact_type(name) == "adr":
        result |= present(supersededBy=successors(ctx).get(ids.folded(name)))
    if (body := as_text(content)) is not None:
        return result | {"encoding": "utf-8", "body": body}
    import binascii

    return result | {"encoding": "base64", "body": binascii.b2a_base64(content, newline=False).decode()}


def as_text(content: bytes) -> str | None:
    try:
        return None if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return None


def successors(ctx: Context) -> dict[str, str]:
    """The decision that supersedes each one, by the folded name of that."""
    sql = "SELECT supersedes, name FROM artifacts WHERE workspace = ? AND supersedes IS NOT NULL ORDER BY at"
    return {ids.folded(old): new for old, new in ctx.replica.rows(sql, ctx.workspace)}


def list_artifacts(ctx: Context, *, type: str | None = None, limit: int = 200, offset: int = 0) -> Json:
    pattern = f"{choice(type.removesuffix('--'), names.PREFIXES, 'type')}--%" if type else "%"
    source, newer = "FROM artifacts WHERE workspace = ? AND name LIKE ?", successors(ctx)
    columns = "name, revision, hash, size, title, supersedes, agent, at, versions"
    sql = f"SELECT {columns} {source} ORDER BY name COLLATE NOCASE LIMIT ? OFFSET ?"
    shown = [
        present(
            name=name,
            type=names.artifact_type(name),
            revision=revision,
            hash=hash,
            size=size,
            title=title,
            supersedes=supersedes,
            supersededBy=newer.get(ids.folded(name)),
            agent=ctx.label(agent),
            at=times.iso(at),
            conflicted=versions > 1 or None,
        )
        for name, revision, hash, size, title, supersedes, agent, at, versions in ctx.replica.rows(
            sql, ctx.workspace, pattern, sql_limit(limit), offset
        )
    ]
    return listing("artifacts", shown, ctx.replica.value(f"SELECT count(*) {source}", ctx.workspace, pattern))


def list_revisions(ctx: Context, *, name: str, limit: int = 50, offset: int = 0) -> Json:
    """Newest first."""
    id = ids.artifact_id(ctx.workspace, name)
    revisions = list(reversed(all_revisions(ctx, id).values())) or [find_artifact(ctx, name)[1]]
    heads = {version["revision"] for version in live_versions(ctx, id)}
    page = revisions[offset : offset + limit if limit else None]
    shown = [_revision_json(ctx, one) | {"head": one["revision"] in heads} for one in page]
    return {"name": revisions[0]["name"]} | listing("revisions", shown, len(revisions))


def diff_artifact(ctx: Context, *, name: str, from_: str | None = None, to: str | None = None) -> Json:
    """By default the latest change; in a conflict, from this version to the other."""
    new = find_revision(ctx, name, to) if to else find_artifact(ctx, name)[1]
    id = ids.artifact_id(ctx.workspace, name)
    others = [version for version in live_versions(ctx, id) if version["hash"] != new["hash"]]
    old: Json | None
    if from_:
        old = find_revision(ctx, name, from_)
    elif others and not to:
        old, new = new, others[-1]
    else:
        revisions = all_revisions(ctx, id)
        parents = [revisions[parent] for parent in new["parents"] if parent in revisions]
        old = max(parents, key=lambda parent: (parent["hash"] != new["hash"], parent["at"]), default=None)
    labels = (f"{name}@{one['revision'][:8]}" if one else "/dev/null" for one in (old, new))
    diff = difference(content_of(ctx, old) if old else b"", content_of(ctx, new), *labels)
    return present(name=new["name"], **{"from": old and old["revision"]}, to=new["revision"], diff=diff)


def difference(old: bytes, new: bytes, old_label: str, new_label: str) -> str:
    """A unified diff, or a sentence where one would be of no use."""
    import difflib
    import re

    old_text, new_text = as_text(old), as_text(new)
    if old == new:
        return ""
    if old_text is None or new_text is None:
        return f"Binary content differs: {len(old):,} bytes, and {len(new):,}.\n"
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old_text, new_text))
    skipped = max(0, alike(before, after) - 3)
    before, after = before[skipped:], after[skipped:]
    if (tail := alike(before[::-1], after[::-1]) - 3) > 0:
        before, after = before[:-tail], after[:-tail]
    if min(len(before), len(after)) > _COMPARED_LINES:
        return f"Too much differs to show: {len(before):,} lines, and {len(after):,}, from line {skipped + 1:,}.\n"
    lines = []
    for line in difflib.unified_diff(before, after, old_label, new_label):
        if line.startswith("@@"):
            line = re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + skipped), line)
        lines.append(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n")
    return "".join(lines)


def alike(one: list[str], other: list[str]) -> int:
    """How many items both begin with."""
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def index_basis(replica: Replica, workspace: str) -> str:
    """A hash of all that the generated index is made from, at a fraction of the cost of making it."""
    sql = """SELECT group_concat(json_array(name, title, versions, supersedes, iif(supersedes NOTNULL, at, 0)))
             FROM artifacts WHERE workspace = ?"""
    return ids.derived("i", replica.value(sql, workspace) or "")


def generated_index(ctx: Context, limit: int = 0) -> str:
    """`index--artifacts.md`. Each device makes its own, so it never clashes."""
    lines = ["# Artifacts", "", "Gears writes this file. Edits to it are not kept."]
    section, newer = "", successors(ctx)
    sql = (
        "SELECT name, title, versions FROM artifacts WHERE workspace = ? ORDER BY name COLLATE NOCASE LIMIT ?"
    )
    for name, title, versions in ctx.replica.rows(sql, ctx.workspace, sql_limit(limit)):
        if (kind := names.artifact_type(name)) != section:
            lines += ["", f"## {(section := kind)}", ""]
        line = f"- {name}: {title}" if title else f"- {name}"
        if newer and (successor := newer.get(ids.folded(name))):
            line += f" (superseded by {successor})"
        lines.append(line + " (in conflict)" if versions > 1 else line)
    return "\n".join(lines) + "\n"
