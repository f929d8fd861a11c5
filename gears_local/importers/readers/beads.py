"""Beads: one JSON object a line, as `bd export` writes and `.beads/issues.jsonl` holds."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from gears_local.importers.readers import prose, values
from gears_local.importers.readers.files import artifact_name, ref_of
from gears_local.importers.readers.values import Fields, text_of
from gears_local.importers.records import BLOCKER, PARENT, Comment, Document, Link, Source, Task
from gears_schemas import limits
from gears_schemas.errors import GearsError, Json
from gears_schemas.ids import folded
from gears_schemas.op import too_deep

_USUAL_FILES = ("issues.jsonl", "beads.jsonl", ".beads/issues.jsonl", ".beads/beads.jsonl")
_LINKS = {"blocks": BLOCKER, "conditional-blocks": BLOCKER, "waits-for": BLOCKER, "parent-child": PARENT}

Copy = tuple[str, Json]  # a ref, and the record there


def read(path: Path, now: int) -> Source:
    file = _export_file(path)
    source = Source("beads", file.parent.resolve())
    copies: dict[str, list[Copy]] = {}
    for ref, record in _records(file, source):
        fields = Fields(ref, record, source) if "id" not in record or "_type" in record else None
        key = text_of(fields.peek("id") if fields else record["id"])
        if record.get("_type") == "memory" and "key" in record and "value" in record:
            name = artifact_name("free", f"memory-{text_of(record['key'])}.md")
            source.records.append(Document(ref, name, f"{text_of(record['value'])}\n".encode()))
        elif key and record.get("_type", "issue") == "issue":
            copies.setdefault(folded(key), []).append((ref, record))
        else:
            source.skipped.append((ref, "It is not an issue with an id."))

    tasks: dict[str, Task] = {}
    edges: dict[str, Any] = {}
    for key, found in copies.items():
        ref, record = _newest(found, source)
        fields = Fields(ref, record, source)
        if values.word(text_of(fields.peek("status"))) == "tombstone":
            source.deleted.append(_tombstone(fields))
        else:
            edges[key] = fields.take("dependencies") if _are_edges(fields.peek("dependencies")) else []
            if isinstance(parent := fields.peek("parent"), str) and parent:  # as `bd list --json` prints
                edges[key] = [*edges[key], {"id": fields.take("parent"), "type": "parent-child"}]
            tasks[key] = _task(fields, now)
    for key, task in tasks.items():
        task.links = list(dict.fromkeys(_link(edge, tasks) for edge in edges[key]))
        blockers = (link.target for link in task.links if link.kind == BLOCKER and link.target)
        task.ready = task.state == "todo" and all(each.state in ("done", "dropped") for each in blockers)
    source.records += tasks.values()
    return source


def _export_file(path: Path) -> Path:
    found = next((path / name for name in _USUAL_FILES if (path / name).is_file()), path)
    if found.is_dir():
        advice = "Run `bd export -o issues.jsonl --include-memories`, and import that file."
        raise GearsError("not_found", f"{path} holds no issues.jsonl. {advice}")
    return found


def _records(file: Path, source: Source) -> Iterator[Copy]:
    name = ref_of(file, file.parent)
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
            data = stream.read(limits.BATCH_BYTES + 1).removeprefix(b"\xef\xbb\xbf")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise GearsError("bad_source", f"{file} is not a whole gzip file ({error}). Copy it again.") from None
    if len(data) > limits.BATCH_BYTES:
        raise GearsError("too_large", f"{file} is over {limits.BATCH_BYTES // limits.MB} MB. Split it.")

    parsed: Iterator[tuple[str, Any]]
    if isinstance(whole := _parsed(data), list):  # as `bd list --json` prints
        parsed = ((f"{name}: item {number}", item) for number, item in enumerate(whole, 1))
    else:
        lines = [data] if isinstance(whole, dict) else data.splitlines()
        parsed = ((f"{name}:{n}", _parsed(line)) for n, line in enumerate(lines, 1) if line.strip())
    for ref, record in parsed:
        if isinstance(record, dict) and not too_deep([[record]]):
            yield ref, record
        elif isinstance(record, orjson.JSONDecodeError):
            source.skipped.append((ref, f"It is not JSON in UTF-8 ({record.msg}). Mend it and import again."))
        else:
            source.skipped.append((ref, f"It is not a JSON object under {limits.NESTING - 2} levels deep."))


def _parsed(data: bytes) -> Any:
    try:
        return orjson.loads(data.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        return error


def _newest(copies: list[Copy], source: Source) -> Copy:
    """Git merges repeat lines. The newest copy counts, and the last on a tie; comments come from all."""
    if len(copies) == 1:
        return copies[0]
    updated = [values.moment_of(text_of(record.get("updated_at"))) or 0 for _, record in copies]
    newest, chosen = max(zip(updated, range(len(copies)), strict=True))
    ref, record = copies[chosen]
    comments: dict[Comment, Any] = {}
    rivals: dict[bytes, Json] = {}
    for (_, copy), when in zip(copies, updated, strict=True):
        for comment in copy["comments"] if isinstance(copy.get("comments"), list) else ():
            comments[_comment(comment)] = comment
        # A copy that is no older, or was created apart, is not just an earlier state of the chosen one.
        if when == newest or copy.get("created_at") != record.get("created_at"):
            own = {k: v for k, v in copy.items() if v != record.get(k) and k != "comments"}
            rivals |= {orjson.dumps(own): own} if own else {}
    merged = record | ({"comments": list(comments.values())} if comments else {})
    if rivals:
        merged["other_copies"] = list(rivals.values())
        source.notes.append((ref, "The id has differing copies. What the others say is kept on the card."))
    return ref, merged


def _tombstone(fields: Fields) -> Task:
    task = Task(fields.ref, fields.text("id"), fields.text("title"), "dropped", "", 0)
    task.created = values.moment_of(fields.text("createdat"))
    task.updated = values.moment_of(fields.text("deletedat") or fields.text("updatedat"))
    return task


def _task(fields: Fields, now: int) -> Task:
    key = fields.text("id")
    status, kind = text_of(fields.peek("status")), text_of(fields.peek("issuetype", "type"))
    state = values.state_of(status or "open") or "backlog"
    fields.note_unknown_status(status, state)
    deferred = (values.moment_of(text_of(fields.peek("deferuntil"))) or 0) > now
    if state == "todo" and (deferred or fields.peek("pinned") is True or fields.peek("istemplate") is True):
        state, status = "backlog", f"{status} (deferred, pinned or template)"
    task = Task(
        fields.ref,
        key,
        fields.text("title"),
        state,
        values.type_of(kind or "task"),
        fields.priority(),
        description=fields.text("description").replace("\r\n", "\n"),
        labels=values.list_of(fields.take("labels")),
        assignee=fields.text("assignee"),
        external=fields.text("externalref"),
        created=fields.date("createdat", "created"),
        updated=fields.date("updatedat", "updated"),
        closed=fields.date("closedat", "closed"),
    )
    fields.source.mapping.update([("state", status, task.state), ("type", kind, task.type)])
    _add_criteria(task, fields)
    if isinstance(fields.peek("comments"), list):
        task.comments = [_comment(each) for each in fields.take("comments")]
    task.kept = fields.kept()
    return task


def _add_criteria(task: Task, fields: Fields) -> None:
    written = fields.peek("acceptancecriteria", "acceptance")
    text = (
        "\n".join(f"- {text_of(each)}" for each in written) if isinstance(written, list) else text_of(written)
    )
    task.criteria, rest = prose.criteria_in(text.replace("\r\n", "\n"))
    if not rest:
        fields.take("acceptancecriteria", "acceptance")
    known = {each.text for each in task.criteria}
    task.criteria += [
        each for each in prose.criteria_under_headings(task.description)[0] if each.text not in known
    ]


def _comment(written: Any) -> Comment:
    if not isinstance(written, dict) or not (text := text_of(written.get("text") or written.get("body"))):
        return Comment(text_of(written))
    when = text_of(written.get("created_at"))
    at = values.moment_of(when)
    if when and at is None:
        text += f"\n\n({when})"
    return Comment(text, text_of(written.get("author")), at)


def _are_edges(written: Any) -> bool:
    return isinstance(written, list) and all(isinstance(edge, dict | str) for edge in written)


def _link(edge: Json | str, tasks: dict[str, Task]) -> Link:
    edge = {"id": edge} if isinstance(edge, str) else edge
    other = text_of(edge.get("depends_on_id") or edge.get("id") or edge)
    kind = text_of(edge.get("dependency_type") or edge.get("type") or "blocks").lower().replace("_", "-")
    return Link(_LINKS.get(kind, kind), other, tasks.get(folded(other)))
