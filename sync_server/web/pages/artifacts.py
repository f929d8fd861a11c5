"""Artifacts: the list, one with its revisions or its conflict, a difference, and the bytes themselves."""

import binascii
from pathlib import PurePosixPath
from urllib.parse import quote

from starlette.responses import Response

from gears_schemas import limits, markdown
from gears_schemas.errors import Json
from sync_server.web.diffs import side_by_side
from sync_server.web.html import HEADERS
from sync_server.web.visit import PAGE, Visit

_SHOWN_BYTES = 256 * limits.KB
# Formats that hold no script. SVG does, so it is shown as its source.
_PICTURES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}


def _ending(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def artifacts(visit: Visit) -> Json:
    return {"found": visit.paged("list_artifacts", type=visit.query("type"))}


def artifact(visit: Visit, name: str) -> Json:
    listed = visit.call("list_revisions", name=name, limit=0)
    name, revisions, asked = listed["name"], listed["revisions"], visit.query("revision")
    heads = [one for one in reversed(revisions) if one["head"]]
    values = {"name": name, "heads": heads, "total": len(revisions), "shown": None}
    if len(heads) > 1 and not asked:
        return values | {"revisions": revisions[:PAGE], "conflict": _conflict(visit, name, heads)}
    values["revisions"] = revisions[visit.offset : visit.offset + PAGE]
    replaced = {parent for one in revisions for parent in one["parents"]}
    values["deleters"] = [one for one in revisions if "deleted" in one and one["revision"] not in replaced]
    if asked:
        named = [
            one for one in revisions if one["revision"].startswith(asked.lower()) and "deleted" not in one
        ]
        if len(named) != 1:
            visit.call("fetch_artifact", name=name, revision=asked)  # which says what is wrong with it
        heads = named
    return values | {"shown": heads[0]} | _content(visit, name, heads[0]) if heads else values


def _content(visit: Visit, name: str, revision: Json) -> Json:
    if _ending(name) in _PICTURES:
        return {"is_picture": True}
    if revision["size"] > _SHOWN_BYTES:
        return {}
    fetched = visit.call("fetch_artifact", name=name, revision=revision["revision"])
    if fetched["encoding"] != "utf-8":
        return {}
    content = {"fetched": fetched, "text": fetched["body"]}
    if _ending(name) in (".md", ".markdown"):
        content["front_matter"], content["document"] = markdown.split_front_matter(fetched["body"])
    return content


def _conflict(visit: Visit, name: str, heads: list[Json]) -> Json:
    first, *others = heads
    pairs = [(other, _compared(visit, name, first["revision"], other["revision"])[1]) for other in others]
    return {"first": first, "pairs": pairs, "text": _content(visit, name, first).get("text")}


def _compared(visit: Visit, name: str, old: str | None, new: str | None) -> tuple[Json, Json]:
    found = visit.call("diff_artifact", name=name, to=new, **{"from": old})
    return found, side_by_side(found["diff"], visit.offset)


def diff(visit: Visit, name: str) -> Json:
    found, compared = _compared(visit, name, visit.query("from"), visit.query("to"))
    revisions = {
        one["revision"]: one for one in visit.call("list_revisions", name=name, limit=0)["revisions"]
    }
    sides = [revisions.get(found.get(side)) for side in ("from", "to")]
    return {"name": found["name"], "compared": compared, "sides": sides}


def raw(visit: Visit, name: str) -> Response:
    """A download, in a sandbox, and of no type that a browser runs."""
    found = visit.call("fetch_artifact", name=name, revision=visit.query("revision"))
    content = binascii.a2b_base64(found["body"]) if found["encoding"] == "base64" else found["body"].encode()
    picture = _PICTURES.get(_ending(name))
    headers = HEADERS | {
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(found['name'], safe='')}",
    }
    return Response(content, 200, headers, f"image/{picture}" if picture else "application/octet-stream")
