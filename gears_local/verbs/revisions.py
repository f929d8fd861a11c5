"""An artifact's revisions: reading them, and the one way in which a new one is checked and written.

Shapes and Markdown load late, so that a read does not pay for them.
"""

from gears_local.verbs.context import Context, present
from gears_schemas import ids, limits, names
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import artifacts

_TITLED = (".md", ".markdown")


def live_versions(ctx: Context, artifact: str) -> list[Json]:
    return artifacts.versions(artifacts.heads(ctx.replica.entity(artifact)))


def all_revisions(ctx: Context, artifact: str) -> dict[str, Json]:
    """By id, oldest first."""
    found: dict[str, Json] = {}
    for op in ctx.replica.log.history(artifact, artifacts.REVISION):
        if op.data is not None:
            revision = artifacts.revision_of(op, op.data)
            found.setdefault(revision["revision"], revision)
    return found


def ancestors(revisions: dict[str, Json], revision: str) -> set[str]:
    """The revision itself, and all that it grew from."""
    found, frontier = {revision}, [revision]
    while frontier:
        parents = set(revisions.get(frontier.pop(), {}).get("parents", ())) - found
        found |= parents
        frontier += parents
    return found


def current_version(ctx: Context, artifact: str) -> Json | None:
    """In a conflict, the version that this device's file shows; where there is no folder, the last."""
    live = live_versions(ctx, artifact)
    if len(live) > 1 and ctx.folder and (shown := ctx.folder.shown(artifact).get(0)):
        live = [version for version in live if version["hash"] == shown[1]] or live
    return live[-1] if live else None


def content_of(ctx: Context, revision: Json) -> bytes:
    content = ctx.replica.log.content(revision["chunks"])
    if content is None:
        raise GearsError(
            "incomplete", f"The content of {revision['name']} has not all arrived. Run `gears sync`."
        )
    if revision["hash"] and ids.content_hash(content) != revision["hash"]:
        raise GearsError(
            "damaged", f"The content of {revision['name']} does not match its hash. Run `gears verify`."
        )
    return content


def check_size(name: str, size: int) -> None:
    if size > limits.ARTIFACT_BYTES:
        most = limits.ARTIFACT_BYTES // limits.MB
        raise GearsError(
            "too_large", f"{name} is {size:,} bytes, and an artifact holds at most {most} MB. Split it."
        )


def check_content(
    ctx: Context, name: str, content: bytes, before: Json | None, may_rewrite: bool = False
) -> None:
    """The rules of the name's prefix. `before` is the revision that this one would replace."""
    from gears_local.verbs.shapes import Shape
    from gears_schemas import shapes

    check_size(name, len(content))
    kind = names.artifact_type(name)
    if kind == "adr" and before and not may_rewrite:
        raise GearsError(
            "immutable",
            f"{name} is a decision, and is never rewritten. Save the new decision under a new name: "
            f"`gears artifact save adr--NEW.md --supersedes {name}`.",
        )
    if kind == "shape":
        shapes.parse_shape(name, content)
        return
    shape = Shape(ctx, kind)
    if kind not in ("free", "index") or shape.heads:
        was = (lambda: shapes.artifact_document(content_of(ctx, before))) if before else None
        shape.check(shapes.artifact_document(content), f"{name} was not saved.", was)


def store_chunks(ctx: Context, content: bytes) -> list[str]:
    """Write those of the content's chunks that are not held, and name them all."""
    chunks = []
    for chunk in artifacts.split(content):
        chunks.append(id := ids.chunk_id(chunk))
        if not ctx.replica.log.holds_chunk(id):
            ctx.write(artifacts.CHUNK, id, artifacts.chunk_data(chunk))
    return chunks


def write_revision(
    ctx: Context,
    name: str,
    content: bytes | None,
    replaced: dict[str, str | None],
    supersedes: str | None = None,
    imported: str | None = None,
) -> Json:
    """Record content, or a delete, in place of the revisions in `replaced` (id: content hash). It checks nothing."""
    id = ids.artifact_id(ctx.workspace, name)
    heads = artifacts.heads(ctx.replica.entity(id))
    parents = artifacts.parents_for(heads, replaced)
    replaced_heads = [head for head in heads if head["revision"] in parents]
    data: Json = present(name=name, parents=parents, imported=imported)
    if content is not None:
        inherited = next((head["supersedes"] for head in replaced_heads if head["supersedes"]), None)
        data |= described(name, content) | {"chunks": store_chunks(ctx, content)}
        data |= present(supersedes=supersedes or inherited)
    data["revision"] = ids.revision_id(id, parents, data.get("hash"))
    op = ctx.write(artifacts.REVISION, id, data, replaces=[head["op"] for head in replaced_heads])
    if names.artifact_type(name) == "shape":
        ctx.memo = {key: value for key, value in ctx.memo.items() if key[0] != "shape"}
    ctx.memo.setdefault("revised", set()).add(id)  # the folder is behind until this transaction ends
    return artifacts.revision_of(op, data)


def described(name: str, content: bytes) -> Json:
    """What a revision op says about its content."""
    about = present(title=_title(name, content), shape=_parsed_shape(name, content))
    return {"hash": ids.content_hash(content), "size": len(content)} | about


def _title(name: str, content: bytes) -> str | None:
    from gears_schemas import markdown

    if not name.lower().endswith(_TITLED):
        return None
    return markdown.title_of(content[: 16 * limits.KB].decode("utf-8-sig", "replace"))[:120] or None


def _parsed_shape(name: str, content: bytes) -> Json | None:
    """A shape's revision carries it parsed, so that no later write has to load a YAML parser."""
    from gears_schemas import shapes

    try:
        return shapes.parse_shape(name, content)[1] if names.artifact_type(name) == "shape" else None
    except GearsError:
        return None
