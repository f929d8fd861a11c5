"""Definitions that the hub shares between devices."""

import orjson

from gears_local.verbs.context import Context, choice, present
from gears_local.verbs.revisions import store_chunks
from gears_schemas import ids, limits
from gears_schemas.errors import GearsError, Json
from gears_schemas.merge import texts

KINDS = ("mcp", "skill")


def share_definition(ctx: Context, *, kind: str, name: str, definition: Json | None = None) -> Json:
    """Share or replace a definition; with none, withdraw it. It may not fit one op, so it is chunked."""
    kind = choice(kind, KINDS, "kind")
    share = ctx.replica.entity(ids.derived(ids.SHARE, kind, name))
    if definition is None and share.get("definition") is None:
        raise GearsError("not_found", f"No {kind} named {name!r} is shared.")
    content = orjson.dumps(definition)
    if len(content) > limits.SHARE_BYTES:
        raise GearsError("too_large", f"A shared definition holds at most {limits.SHARE_BYTES:,} bytes.")
    if share.created is None:
        ctx.write("share.create", share.id, {"kind": kind, "name": name})
    ctx.edit("share.edit", share, {"definition": None if definition is None else store_chunks(ctx, content)})
    return {"kind": kind, "name": name, "shared": definition is not None}


def list_shared(ctx: Context) -> Json:
    """The shares whose content has arrived. `revision` changes whenever a definition does."""
    shared = []
    for id, kind, name in ctx.replica.rows("SELECT id, kind, name FROM shares ORDER BY kind, name"):
        chunks = texts(ctx.replica.entity(id).get("definition"))
        try:
            definition = orjson.loads(ctx.replica.log.content(chunks) or b"")
        except orjson.JSONDecodeError:
            continue
        shared.append(
            present(kind=kind, name=name, revision=ids.derived("r", *chunks), definition=definition)
        )
    return {"shared": shared}
