"""Backlog.md: a folder of task files, with decisions, docs and milestones beside them."""

import re
from pathlib import Path, PurePosixPath

from gears_local.importers.readers import prose, values
from gears_local.importers.readers.files import MARKDOWN, add_document, read_text, walk
from gears_local.importers.readers.values import Fields, text_of
from gears_local.importers.records import BLOCKER, PARENT, Comment, Link, Source, Task
from gears_schemas.errors import Json
from gears_schemas.ids import folded
from gears_schemas.markdown import sections, split_front_matter, title_of

_TOP_CONFIG = "backlog.config.yml"
_TASK_FOLDERS = {"tasks", "completed", "drafts"}
_DOCUMENT_FOLDERS = {"decisions": "adr", "docs": "free", "milestones": "free"}
_KEY = r"(?:[^\W\d][\w]*-)+?\d+(?:\.\d+)*"
_MARKER = r"(?m)^<!-- (?:SECTION:\w+|AC|DOD|COMMENTS?):(?:BEGIN|END) -->[ \t]*$\n?"


def read(path: Path) -> Source:
    path = _backlog_in(path)
    source = Source("backlog", path.resolve())
    above = _folders_above(path)
    config = _config(path.resolve(), len(above) + path.is_file())
    source.project = text_of(config.get("project_name"))
    shelved: set[Task] = set()
    for ref, file in walk(path, source):
        folders = [*above, *PurePosixPath(ref.lower()).parts[:-1]]
        area = next((name for name in folders if name in _TASK_FOLDERS or name in _DOCUMENT_FOLDERS), "")
        if file.name.lower() in ("readme.md", "config.yml", "config.yaml") and "docs" not in folders[:-1]:
            continue
        if area in _DOCUMENT_FOLDERS:
            is_decision = area == "decisions" and file.suffix.lower() in MARKDOWN
            name = "/".join(PurePosixPath(ref).parts[folders.index(area) + 1 - len(above) :])
            add_document(ref, file, "adr" if is_decision else "free", name or file.name, source)
        elif file.suffix.lower() not in MARKDOWN:
            source.skipped.append((ref, "It is not Markdown. To keep it, use `gears artifact save`."))
        elif (text := read_text(ref, file, source)) is not None:
            if not text.strip():
                source.skipped.append((ref, "It is empty."))
            elif _is_in_mid_merge(text):
                source.skipped.append((ref, "It has an unfinished git merge. Resolve it and import again."))
            elif area or re.match(_KEY, file.name) or _has_id(text):
                task = _task(ref, text, folders, config, source)
                source.records.append(task)
                shelved |= {task} if "archive" in folders else set()
            else:
                add_document(ref, file, "free", ref, source)
    _resolve_links(source, shelved)
    return source


def _backlog_in(path: Path) -> Path:
    """The backlog of a repository, or else the path itself."""
    if named := _named_backlog(path):
        return named
    usual = (path / name for name in ("backlog", ".backlog") if not (path / "tasks").is_dir())
    return next(filter(Path.is_dir, usual), path)


def _named_backlog(repository: Path) -> Path | None:
    """A cloned config must not lead out of its repository."""
    name = text_of(_settings_in(repository / _TOP_CONFIG).get("backlog_directory"))
    folder = repository / name
    return (
        folder if name and folder.is_dir() and folder.resolve().is_relative_to(repository.resolve()) else None
    )


def _is_in_mid_merge(text: str) -> bool:
    return text.startswith("<<<<<<< ") or bool(re.search(r"(?m)^(<{7} |>{7} )", _front_matter(text)[0] or ""))


def _has_id(text: str) -> bool:
    return bool(re.search(r"(?mi)^id:", split_front_matter(text)[0] or ""))


def _folders_above(path: Path) -> list[str]:
    """When only a part of a backlog is named, the folders of the backlog that it lies in."""
    parts = [part.lower() for part in (path if path.is_dir() else path.parent).resolve().parts]
    if parts[-1] not in _TASK_FOLDERS | {"archive"} or (path / "config.yml").exists():
        return []
    return parts[-2:] if parts[-2] == "archive" else parts[-1:]


def _config(path: Path, levels_down: int) -> Json:
    root = path.parents[levels_down - 1] if levels_down else path
    naming = (top for top in root.parents if (named := _named_backlog(top)) and named.samefile(root))
    files = (root / "config.yml", root / "config.yaml", next(naming, root.parent) / _TOP_CONFIG)
    return next(filter(None, map(_settings_in, files)), {})


def _settings_in(file: Path) -> Json:
    return prose.front_matter_fields(read_text(file.name, file, Source("")) or "") if file.is_file() else {}


def _task(ref: str, text: str, folders: list[str], config: Json, source: Source) -> Task:
    block, body = _front_matter(text)
    written = prose.labelled_lines(body) if block is None else prose.front_matter_fields(block)
    if block is None:
        written.pop("Description", None)  # it stays in the body
    fields = Fields(ref, written, source, _day_first(config, text))
    stem = PurePosixPath(ref).stem
    named = re.match(_KEY, stem)
    key = fields.text("id") or (named[0] if named else stem)
    if re.fullmatch(r"[\d.]+", key):
        key = named[0] if named else f"{text_of(config.get('task_prefix')) or 'task'}-{key}"
    title = fields.text("title") or re.sub(r"(?i)^task:\s*", "", title_of(body) if block is None else "")
    status, kind = text_of(fields.peek("status")), text_of(fields.peek("type"))
    state, place = _state(status, folders, config)
    fields.note_unknown_status(status, state)
    task = Task(
        ref,
        key,
        title or stem.removeprefix(named[0] if named else "").replace("-", " ").strip(),
        state,
        values.type_of(kind),
        fields.priority(),
        labels=values.list_of(fields.take("labels", "tags")),
        created=fields.date("createddate", "created", "createdat", "date"),
        updated=fields.date("updateddate", "updated", "updatedat"),
        closed=fields.date("completeddate", "completed"),
    )
    source.mapping.update([("state", f"{status} {place}".strip(), state), ("type", kind, task.type)])
    assignees = values.list_of(fields.peek("assignee", "assignees"))
    task.assignee = assignees[0] if assignees else ""
    if len(assignees) == 1:
        fields.take("assignee", "assignees")
    task.links = [Link(BLOCKER, other, None) for other in values.list_of(fields.take("dependencies"))]
    task.links += [
        Link(PARENT, other, None) for other in values.list_of(fields.take("parenttaskid", "parent"))
    ]
    task.comments, body = _comments(body, fields.day_first)
    task.criteria, body = prose.criteria_under_headings(_with_closed_fences(body))
    task.description = re.sub(r"(?i)\A\s*## Description[ \t]*\n", "", re.sub(_MARKER, "", body)).strip()
    task.kept = fields.kept()
    return task


def _front_matter(text: str) -> tuple[str | None, str]:
    """Also finds it under a title or a comment, and where its closing line is missing."""
    block, body = split_front_matter(text)
    found = re.search(
        r"(?mi)^---[ \t]*\n(?=(?:.+\n){0,20}?id:)((?:(?!---|#).*\n)+)(?:---[ \t]*$)?", text[:8000]
    )
    if (
        block is None
        and found
        and text.count("\n", 0, found.start()) < 6
        and "```" not in text[: found.start()]
    ):
        return found[1], text[: found.start()] + text[found.end() :]
    return block, body


def _day_first(config: Json, text: str) -> bool | None:
    """Backlog.md reads its old two-digit years day first. Other dates follow the configured format."""
    layout = text_of(config.get("date_format")).lower()
    if layout.startswith(("d", "m")):
        return layout.startswith("d")
    return True if re.search(r"(?m)^\w+_date: *['\"]?\d\d([-/.])\d\d\1\d\d['\"]?$", text) else None


def _state(status: str, folders: list[str], config: Json) -> tuple[str, str]:
    """The state, and the folder if that is what decides it."""
    state = (values.state_of(status) or _state_of_column(status, config)) if status else "todo"
    if state not in ("done", "dropped"):
        for folder, ruled in (("archive", "dropped"), ("completed", "done"), ("drafts", "backlog")):
            if folder in folders:
                return ruled, f"(in {folder}/)"
    return state, ""


def _state_of_column(status: str, config: Json) -> str:
    """A project names its own columns: the default one is ready, the last is done, the rest are between."""
    own, columns = values.word(status), [values.word(each) for each in values.list_of(config.get("statuses"))]
    default = values.word(text_of(config.get("default_status"))) or "".join(columns[:1])
    if own == default:
        return "todo"
    if columns[-1:] == [own]:
        return "done"
    return "doing" if own in columns and default in columns[: columns.index(own)] else "backlog"


def _comments(body: str, day_first: bool | None) -> tuple[list[Comment], str]:
    block = re.search(
        r"(?ms)^(?:## Comments\s*+)?<!-- COMMENTS:BEGIN -->[ \t]*$(.*?)(?:^<!-- COMMENTS:END -->|\Z)", body
    )
    if not block:
        return [], body
    inside = re.sub(_MARKER, "", block[1])
    head = r"(?m)^((?:(?:author|created|index):.*\n){1,3})---[ \t]*\n"
    before, *parts = re.split(head, inside)
    comments = [Comment(before.strip())] if before.strip() else []
    for header, text in zip(parts[::2], parts[1::2], strict=True):
        said = dict(re.findall(r"(\w+):(.*)", header))
        when = said.get("created", "").strip()
        at = values.moment_of(when, day_first)
        text = text.strip().removesuffix("---").strip() + (f"\n\n({when})" if when and at is None else "")
        comments.append(Comment(text, said.get("author", "").strip(), at))
    return comments, body[: block.start()] + body[block.end() :]


def _with_closed_fences(body: str) -> str:
    """A code fence left open in the description must not hide the marked criteria after it."""
    marked = re.search(r"(?m)^## Acceptance Criteria\s*+<!-- AC:BEGIN -->$", body)
    if not marked or any(each.title == "Acceptance Criteria" for each in sections(body)):
        return body
    fences = re.findall(r"(?m)^[ \t]*(```+|~~~+)", body[: marked.start()])
    return f"{body[: marked.start()]}{''.join(fences[-1:])}\n{body[marked.start() :]}"


def _resolve_links(source: Source, shelved: set[Task]) -> None:
    """`task-7`, `BACK-007` and `7` are one task, since links keep the prefix of their day."""
    by_key: dict[tuple[str, str], list[Task]] = {}
    for task in source.tasks:
        prefix, number = _key_parts(task.key)
        by_key.setdefault((prefix, number), []).append(task)
        if prefix not in ("draft", ""):
            by_key.setdefault(("", number), []).append(task)
    for task in source.tasks:
        links = []
        for link in task.links:
            prefix, number = _key_parts(link.written)
            found = by_key.get((prefix, number)) or (
                [] if prefix == "draft" else by_key.get(("", number), [])
            )
            found = [each for each in found if each is not task]
            # An archived task's id is free to be used again, and from then on means the new task.
            found = [each for each in found if each not in shelved] or found
            if len(found) > 1:
                which = "each of them blocks it" if link.kind == BLOCKER else "the first is its parent"
                source.notes.append((task.ref, f"{link.written} names {len(found)} tasks: {which}."))
            links += [link._replace(target=each) for each in found[:10]] or [link]
        task.links = links
        blockers = (link.target for link in links if link.kind == BLOCKER and link.target)
        task.ready = task.state == "todo" and all(each.state == "done" for each in blockers)


def _key_parts(key: str) -> tuple[str, str]:
    prefix, _, number = folded(key).lstrip("#").rpartition("-")
    return prefix, re.sub(r"\b0+(?=\d)", "", number)
