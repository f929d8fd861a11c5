"""An artifact is a graph of revisions, whose content travels as chunks."""

import binascii

import orjson

from gears_schemas import limits
from gears_schemas.errors import Json
from gears_schemas.folds.subject import Row, Subject
from gears_schemas.merge import Entity, text, texts, whole
from gears_schemas.op import Op

REVISION = "artifact.revision"
CHUNK = "chunk.create"
SUCCESSOR = "chunk.successor"  # names the scrubbed chunk that takes the place of a redacted one


def revision_of(op: Op, data: Json) -> Json:
    """A revision op's content, with every value of its right type. A delete has no hash."""
    return {
        "revision": text(data.get("revision"), op.id),
        "name": text(data.get("name"), ""),
        "parents": texts(data.get("parents")),
        "hash": text(data.get("hash")),
        "size": whole(data.get("size")),
        "chunks": texts(data.get("chunks")),
        "title": text(data.get("title")),
        "supersedes": text(data.get("supersedes")),
        "shape": data["shape"] if type(data.get("shape")) is dict else None,
        "op": op.id,
        "at": op.stamp,
        "agent": op.head.get("agent"),
    }


def _revise(artifact: Entity, op: Op, data: Json) -> None:
    """Heads are the revisions that nothing names as a parent, even if an equal edit comes again later."""
    artifact.created = artifact.created or op.head | {"id": op.id}
    revision = revision_of(op, data)
    current, named = artifact.extra.setdefault("heads", {}), artifact.extra.setdefault("named", {})
    for parent in revision["parents"]:
        named[parent] = 1
        current.pop(parent, None)
    if revision["revision"] not in named:
        current.setdefault(revision["revision"], revision)


def heads(artifact: Entity) -> list[Json]:
    """Oldest first, deletes included."""
    return list(artifact.extra.get("heads", {}).values())


def versions(all_heads: list[Json]) -> list[Json]:
    """The last head of each different content, oldest first. More than one is a conflict."""
    by_content: dict[str, Json] = {}
    for head in all_heads:
        if head["hash"]:
            by_content.pop(head["hash"], None)
            by_content[head["hash"]] = head
    return list(by_content.values())


def parents_for(all_heads: list[Json], replaced: dict[str, str | None]) -> list[str]:
    """† A new revision also names each head whose bytes equal a parent's, and each head that is a delete.

    `replaced` maps the revisions that its author saw to their content hashes.
    """
    also = (head["revision"] for head in all_heads if not head["hash"] or head["hash"] in replaced.values())
    return sorted({*replaced, *also})


def rows(artifact: Entity) -> list[Row]:
    all_heads = heads(artifact)
    live = versions(all_heads)
    if not live:
        return []
    last = live[-1]
    overruled_delete = any(not head["hash"] for head in all_heads)
    columns = (
        last[name] for name in ("name", "revision", "hash", "size", "title", "supersedes", "agent", "at")
    )
    workspace = artifact.born("workspace") or ""
    return [("artifacts", (artifact.id, workspace, *columns, len(live), int(overruled_delete)))]


def words(artifact: Entity) -> tuple[str, str | None]:
    live = versions(heads(artifact))
    return (f"{live[-1]['name']} {live[-1]['title'] or ''}", None) if live else ("", "")


def split(content: bytes) -> list[bytes]:
    size = limits.CHUNK_BYTES
    return [content[start : start + size] for start in range(0, len(content), size)]


def chunk_data(chunk: bytes) -> Json:
    """Text travels as text, which compresses better than its base64 would."""
    try:
        as_text = chunk.decode()
        if len(orjson.dumps(as_text)) <= len(chunk) * 4 // 3 + 64:
            return {"text": as_text}
    except UnicodeDecodeError:
        pass
    return {"base64": binascii.b2a_base64(chunk, newline=False).decode()}


def chunk_bytes(data: Json | None) -> bytes | None:
    """What a chunk op holds; nothing if it was redacted or is malformed."""
    try:
        if data and "text" in data:
            return str.encode(data["text"])
        return binascii.a2b_base64(data["base64"]) if data else None
    except (KeyError, TypeError, ValueError):
        return None


SUBJECT = Subject("artifact", {REVISION: _revise}, rows, words)
CHUNKS = Subject("chunk", dict.fromkeys((CHUNK, SUCCESSOR), lambda *_: None), lambda _entity: [])
