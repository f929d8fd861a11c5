"""The plain text of every verb's result. Each is complete by itself."""

from collections.abc import Callable, Iterable

from gears_local.render import record_text as text
from gears_local.render.record_text import block, inline, joined, lines, minute, short_id
from gears_local.render.redaction_text import redaction_text
from gears_local.render.status_text import artifact_line, inbox_text, status_text
from gears_local.render.text import count, printable
from gears_schemas.errors import Json

Renderer = Callable[[Json], str]


def render(verb_name: str, result: Json) -> str:
    warning = result.get("warning")
    return printable(lines(RENDERERS[verb_name](result), warning and f"Warning: {block(warning)}"))


def left_out(result: Json) -> str:
    omitted = result.get("omitted")
    if result.get("uncounted"):
        return f"(over {omitted:,} more left out; --limit 0 shows all)"
    return f"({omitted:,} of {result['total']:,} left out; --limit 0 shows all)" if omitted else ""


def _listed(rows: Iterable[str], result: Json, empty: str) -> str:
    return lines(*rows, left_out(result)) or empty


def _list(name: str, row: Renderer, empty: str) -> Renderer:
    return lambda result: _listed(map(row, result[name]), result, empty)


# Cards.


def _created(card: Json) -> str:
    offered = " or ".join(f"--set {name}=TEXT" for name in card.get("offered", ()))
    return lines(
        f"Created {text.card_line(card)}",
        card.get("provisional")
        and "The key is provisional, and works for ever. The next `gears sync` numbers the card.",
        offered and f"Worth adding: `gears card update {inline(card['key'])}` with {offered}",
    )


def _changed(did: str) -> Renderer:
    def rendered(card: Json) -> str:
        unticked = [f"  - {inline(criterion, 200)}" for criterion in card.get("unticked", ())]
        return lines(
            f"{did} {text.card_line(card)}",
            unticked and lines("Not ticked:", *unticked),
            card.get("nowReady") and f"Now ready: {joined(card['nowReady'])}",
        )

    return rendered


def _claimed(card: Json) -> str:
    claim = card.get("claim", {})
    doubt = "Provisional: the server has not answered. If another claim came first, your desk will say so."
    early = f"Warning: you hold a card that is not ready: {'; '.join(text.card_waits(card))}."
    return lines(
        f"Claimed {text.card_text(card)}",
        "waitingOn" in card and early,
        claim.get("confirmed") is False and doubt,
    )


def _board(board: Json) -> str:
    rows = []
    for column in board["columns"]:
        shown = f"{len(column['cards'])} of " if column["omitted"] else ""
        rows.append(f"{column['state']} ({shown}{column['total']:,})")
        rows += [f"  {text.card_line(card)}" for card in column["cards"]]
    return lines(*rows)


# The desk and the log.


def _waited(result: Json) -> str:
    return _listed(map(text.item_text, result["items"]), result, "Nothing new on the desk.")


def _session(log: Json) -> str:
    several = len({entry.get("project") for entry in log["entries"]}) > 1
    rows = (
        (f"{inline(entry.get('project', '?'))} " if several else "") + text.entry_line(entry)
        for entry in log["entries"]
    )
    return _listed(rows, log, f"No entries on {log['day']}." if "day" in log else "No entries.")


# Artifacts.


def size_text(size: int) -> str:
    if size < 10_000:
        return f"{size} B"
    return f"{size / 1024:.0f} KB" if size < 1024**2 else f"{size / 1024**2:.1f} MB"


def artifact_notes(artifact: Json) -> list[str]:
    notes = {
        "in conflict": artifact.get("conflicted"),
        f"supersedes {inline(artifact.get('supersedes'), 200)}": artifact.get("supersedes"),
        f"superseded by {inline(artifact.get('supersededBy'), 200)}": artifact.get("supersededBy"),
    }
    return [note for note, applies in notes.items() if applies]


def _artifact_row(artifact: Json) -> str:
    return (
        f"{artifact_line(artifact)} [{'; '.join([size_text(artifact['size']), *artifact_notes(artifact)])}]"
    )


def _revision_row(revision: Json) -> str:
    what = "deleted" if revision.get("deleted") else size_text(revision["size"])
    head = " (current)" if revision.get("head") else ""
    who = inline(revision.get("agent", "?"))
    return f"{short_id(revision['revision'])} {minute(revision['at'])} {what} by {who}{head}"


def artifact_cautions(artifact: Json) -> str:
    """What a reader of the body should know besides."""
    name, successor = inline(artifact["name"], 200), artifact.get("supersededBy")
    return lines(
        successor and f"{name} is superseded by {inline(successor, 200)}.",
        artifact.get("conflicted")
        and f"{name} is in conflict; `gears artifact resolve {name} --merge` or `--keep` ends it. Its versions:",
        *(
            f"  {_revision_row(version)}" + " (this one)" * (version["revision"] == artifact["revision"])
            for version in artifact.get("versions", ())
        ),
    )


def _stored(did: str) -> Renderer:
    def rendered(artifact: Json) -> str:
        was = f"{inline(artifact['renamedFrom'], 200)} to " if "renamedFrom" in artifact else ""
        facts = f"revision {short_id(artifact['revision'])}, {size_text(artifact['size'])}"
        return lines(f"{did} {was}{inline(artifact['name'], 200)} ({facts})", artifact_cautions(artifact))

    return rendered


def _fetched(artifact: Json) -> str:
    revision = f", revision {short_id(artifact['revision'])}" if "revision" in artifact else ""
    encoding = ", in base64" if artifact["encoding"] == "base64" else ""
    head = f"{inline(artifact['name'], 200)}{revision}{encoding}:"
    return lines(artifact_cautions(artifact), head, artifact["body"])


def _deleted(result: Json) -> str:
    name = inline(result["name"], 200)
    if result["deleted"]:
        return f"Deleted {name}. `gears artifact restore {name}` brings it back."
    return f"{name} stays: it has a version that you had not seen. Read it, then delete again."


# Shapes, search, history and the rest.


def _shape_row(shape: Json) -> str:
    source = f"overridden by {joined(shape['overrides'])}" if shape["overrides"] else "built in"
    return f"{shape['name']}: {source}" + (" (in conflict)" if shape.get("conflicted") else "")


def _shape(shape: Json) -> str:
    from gears_schemas.yaml_text import dump_yaml

    return f"# {_shape_row(shape)}\n{dump_yaml(shape['shape']).rstrip()}"


def _misfit(misfit: Json) -> str:
    problems = (f"  {inline(one['path'])}: {inline(one['message'], 300)}" for one in misfit["problems"])
    return lines(f"{inline(misfit['ref'], 200)} misses the shape {misfit['shape']}:", *problems)


def _audit(audit: Json) -> str:
    verdict = f"{audit['total']:,} would be refused today, and stay valid" if audit["total"] else "all fit"
    summary = f"Checked {count(audit['checked'], 'record')}: {verdict}."
    return lines(*map(_misfit, audit["misfits"]), left_out(audit), summary)


def ref_text(found: Json) -> str:
    """A desk item's id is cut short, as it is everywhere."""
    return short_id(found["ref"]) if found.get("kind") == "desk" else inline(found.get("ref", ""), 200)


def _hit(hit: Json) -> str:
    marks = (f" {text.OUTSIDE}" if hit.get("outside") else "") + (
        f" {hit['state']}" if "state" in hit else ""
    )
    where = minute(hit["at"]) if hit["kind"] == "entry" else ref_text(hit)
    snippet = hit["snippet"] != hit["title"] and f"  {inline(hit['snippet'], 200)}"
    return lines(f"{hit['kind']} {where}{marks}: {inline(hit['title'])}", snippet)


def _changed_value(field: str, value: object) -> str:
    if field == "git":
        return text.git_text(value)
    return joined(value) if isinstance(value, list) else inline(value, 80)


def changes_text(event: Json) -> str:
    changes = (f"{inline(field)}={_changed_value(field, value)}" for field, value in event["changes"].items())
    marks = [text.OUTSIDE] * bool(event.get("outside")) + ["[redacted]"] * bool(event.get("redacted"))
    return " ".join([*marks, "; ".join(changes)]).strip()


def _event(event: Json) -> str:
    subject = "" if event.get("kind") == "entry" else f" {ref_text(event)}"
    head = f"{minute(event['at'])} {inline(event.get('agent', '?'))} {inline(event['action'])}{subject}"
    return f"{head}: {changes}" if (changes := changes_text(event)) else head


def _rows(result: Json) -> str:
    """Tab-separated, under a header. A tab or a line break inside a value is spelled out."""

    def row(values: Iterable[object]) -> str:
        cells = (printable(str(value)).replace("\t", "\\t") for value in values)
        return "\t".join("\\n".join(cell.splitlines()) for cell in cells)

    columns = result["columns"]
    body = [row(found.get(name, "") for name in columns) for found in result["rows"]]
    return "\n".join([row(columns), *body, *filter(None, [left_out(result)])])


def _agent_row(agent: Json) -> str:
    about = " on ".join(inline(agent[name]) for name in ("platform", "host") if name in agent)
    return inline(agent["label"]) + (f": {about}" if about else "") + " (archived)" * ("archived" in agent)


def _project_row(project: Json) -> str:
    return f"{inline(project['name'])}: prefix {inline(project['prefix'])}, in {inline(project['workspace'])}"


def _period_row(period: Json) -> str:
    return f"{period['start']}: {sum(period['done'].values())} done, {period['entries']} logged"


RENDERERS: dict[str, Renderer] = {
    "get_status": status_text,
    "get_inbox": inbox_text,
    "get_brief": lambda brief: brief["text"],
    "search_record": _list(
        "results", _hit, "Nothing found. Words match whole; 'pass*' matches the start of one."
    ),
    "read_history": _list("events", _event, "No changes."),
    "query_record": _rows,
    "list_agents": _list("agents", _agent_row, "No agents."),
    "add_agent": lambda agent: f"Added {_agent_row(agent)}",
    "rename_agent": lambda agent: f"Renamed to {inline(agent['label'])}. The old label still works.",
    "archive_agent": lambda agent: f"Archived {inline(agent['label'])}. Its history stays.",
    "list_projects": _list("projects", _project_row, "No projects."),
    "list_desk": _list("items", text.item_line, "The desk is clear."),
    "read_desk": text.item_text,
    "wait_desk": _waited,
    "send_desk": lambda item: f"Sent {text.item_line(item)}",
    "append_desk": lambda item: f"Added to {text.item_line(item)}",
    "close_desk": lambda item: f"Closed {text.item_line(item)}",
    "read_card": text.card_text,
    "list_cards": _list("cards", text.card_line, "No cards."),
    "get_board": _board,
    "create_card": _created,
    "update_card": _changed("Updated"),
    "comment_card": _changed("Commented on"),
    "move_card": _changed("Moved"),
    "claim_card": _claimed,
    "release_card": _changed("Released"),
    "list_artifacts": _list("artifacts", _artifact_row, "No artifacts."),
    "list_revisions": _list("revisions", _revision_row, "No revisions."),
    "diff_artifact": lambda result: result["diff"].removesuffix("\n") or "No difference.",
    "fetch_artifact": _fetched,
    "save_artifact": _stored("Saved"),
    "restore_artifact": _stored("Restored"),
    "rename_artifact": _stored("Renamed"),
    "delete_artifact": _deleted,
    "resolve_artifact": _stored("Resolved"),
    "redact_text": redaction_text,
    "list_shapes": _list("shapes", _shape_row, "No shapes."),
    "show_shape": _shape,
    "check_shapes": _audit,
    "read_session": _session,
    "add_session_entry": lambda entry: (
        f"Logged {text.entry_line(entry | {'text': inline(entry['text'], 80)})}"
    ),
    "chart_work": _list("periods", _period_row, "No periods."),
    "get_dependencies": _list("cards", text.card_line, "No cards."),
    "list_labels": _list("labels", inline, "No labels."),
    "list_conflicts": _list("conflicts", lambda one: inline(one["name"]), "No conflicts."),
    "list_presence": _list("agents", _agent_row, "No agents."),
    "list_card_desk": _list("items", text.item_line, "No items."),
    "peek_desk": text.item_text,
    "read_entry": text.entry_line,
    "list_shared": _list("shared", lambda one: f"{one['kind']} {inline(one['name'])}", "Nothing is shared."),
    "share_definition": lambda one: (
        f"{'Shared' if one['shared'] else 'Withdrew'} {one['kind']} {inline(one['name'])}"
    ),
}
