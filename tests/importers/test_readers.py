"""The readers alone: files as people and their tools write them, in; plain records, out."""

import json
from collections import Counter
from datetime import UTC, datetime

import pytest

from gears_local.importers.readers import backlog, beads, documents
from gears_local.importers.readers.files import artifact_name
from gears_local.importers.readers.prose import criteria_in, criteria_under_headings, front_matter_fields
from gears_local.importers.readers.values import moment_of
from gears_schemas import names, times
from tests.importers.sources import issue, task_file, write_beads, write_tree

HEADINGS = {"Description", "Acceptance", "Success", "Criteria", "Comments"}


def utc(*parts):
    return times.to_micros(datetime(*parts, tzinfo=UTC))


@pytest.mark.parametrize(
    "text",
    [
        "2025-06-23 14:05",
        "2025-06-23T06:05:00.000000000-08:00",
        "2025/6/23 2:05 PM",
        "23.06.2025 14:05",
        "06/23/2025 14:05:00 UTC",
        "June 23rd, 2025 at 2:05pm",
        "Mon, 23 Jun 2025 16:05:00 +0200",
        "1750687500",
    ],
)
def test_one_moment_however_it_is_spelt(text):
    assert moment_of(text) == utc(2025, 6, 23, 14, 5)


@pytest.mark.parametrize("text", ["01/02/2025", "25-06-03", "soon", "2025-13-45", "0001-01-01T00:00:00Z", ""])
def test_a_date_that_is_unclear_is_never_guessed(text):
    assert moment_of(text) is None


def test_a_known_order_settles_an_unclear_date():
    assert (moment_of("01/02/2025", True), moment_of("01/02/2025", False)) == (
        utc(2025, 2, 1),
        utc(2025, 1, 2),
    )


def test_front_matter_that_is_not_yaml_is_read_key_by_key():
    block = (
        "id: task-1\ntitle: Fix: the #12 thing\nreporter: @ann\nassignee: [@ann, 'bo']\n"
        "labels:\n\t- ui\n\t- *star\nnote: >-\n  folded #1\n  text\nordinal: 3\nordinal: 4\n"
    )
    assert list(front_matter_fields(block).values()) == [
        *("task-1", "Fix: the #12 thing", "@ann", ["@ann", "bo"], ["ui", "*star"], "folded #1 text", 4, 3)
    ]
    assert front_matter_fields("title: Fix #12\nstatus: Done # really\n") == {
        "title": "Fix #12",
        "status": "Done",
    }


@pytest.mark.parametrize(
    "heading",
    [
        "## Acceptance Criteria",
        "### success criteria:",
        "**Acceptance criteria:**",
        "ACCEPTANCE:",
        "Done when\n---",
    ],
)
def test_criteria_under_any_usual_heading(heading):
    items = "- [x] #1 one\n  more\n* [ ] two\n  - detail\n  - [X] three\n1. four"
    body = f"Intro\n\n{heading}\n{items}\n\n## Notes\n- no\n"
    found, rest = criteria_under_headings(body)
    assert found == [("one\nmore", True), ("two\n- detail", False), ("three", True), ("four", False)]
    assert rest.split() == ["Intro", "##", "Notes", "-", "no"]


def test_what_is_not_a_criterion_stays_where_it_was():
    fenced = "```\n## Acceptance Criteria\n- no\n```\n"
    assert criteria_under_headings(fenced) == ([], fenced)
    found, rest = criteria_under_headings("Acceptance:\n- one\n\nFiles:\n- a.py\n")
    assert (found, rest.strip()) == ([("one", False)], "Files:\n- a.py")
    assert criteria_in("It loads\nin a second.\n\nIt saves.")[0] == [
        ("It loads\nin a second.", False),
        ("It saves.", False),
    ]


def test_the_newest_copy_of_a_repeated_id_counts_whatever_its_zone_and_comments_come_from_all(tmp_path):
    comment = {"id": 1, "author": "ann", "text": "hello"}
    file = write_beads(
        tmp_path,
        issue("bd-1", updated_at="2025-01-02T20:00:00-08:00", assignee="ann"),
        issue("bd-1", updated_at="2025-01-03T09:00:00+11:00", comments=[comment]),
        issue("bd-2", notes="only here"),
        issue("bd-2", title="Last"),
    )
    first, second = beads.read(file, 0).tasks
    assert (first.assignee, [each.text for each in first.comments]) == ("ann", ["hello"])
    assert (second.title, second.kept["other_copies"][0]["notes"]) == ("Last", "only here")


def test_bad_lines_are_listed_and_the_rest_is_read(tmp_path):
    good = json.dumps(issue("bd-1", description="a\u2028b"), ensure_ascii=False).encode()
    deep = b'{"id": "bd-9", "x": ' + b"[" * 40 + b"]" * 40 + b"}"
    lines = [
        b"\xef\xbb\xbf" + good,
        b"",
        b"<<<<<<< HEAD",
        b'{"title": "no id"}',
        b'{"id": "\xff"}',
        b"7",
        deep,
    ]
    (tmp_path / "issues.jsonl").write_bytes(b"\r\n".join(lines))
    source = beads.read(tmp_path, 0)
    assert [task.description for task in source.tasks] == ["a\u2028b"]
    assert [ref for ref, _ in source.skipped] == [f"issues.jsonl:{line}" for line in range(3, 8)]


def test_what_beads_hides_from_its_ready_list_is_not_ready(tmp_path):
    hidden = [{"status": "deferred"}, {"status": "my-own"}, {"pinned": True}, {"defer_until": "2030-01-01"}]
    file = write_beads(tmp_path, *(issue(f"bd-{n}", **fields) for n, fields in enumerate(hidden)))
    assert {task.state for task in beads.read(file, utc(2027, 1, 1)).tasks} == {"backlog"}


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff\n" + text.replace("\n", "\r\n"),
        lambda text: text.replace("status:", "Status:").replace("To Do", "TO DO"),
        lambda text: text.replace("labels:", "reporter: @ann\nlabels:"),
        lambda text: text.replace("'2025-06-03'", "3 June 2025"),
        lambda text: "# My task\n\n" + text,
        lambda text: text.replace("\n---\n", "\n\n"),
        lambda text: text.replace("Some words", "```\nSome words"),
    ],
)
def test_a_task_file_as_people_save_it(tmp_path, change):
    write_tree(tmp_path, {"tasks/deep/er/task-1 - x.md": change(task_file("task-1", "Ship it"))})
    (task,) = backlog.read(tmp_path).tasks
    assert (task.key, task.title, task.state, task.created) == ("task-1", "Ship it", "todo", utc(2025, 6, 3))
    assert task.criteria == [("It works", True), ("It is fast", False)]
    assert "Some words" in task.description


def test_a_task_without_front_matter(tmp_path):
    text = "# Task: Count down\n\n**Status:** Done\n\n**Created:** 2025-01-15\n\n## Parts\n- Status: idle\n"
    write_tree(tmp_path, {"backlog/tasks/task-43-count-down.md": text})
    (task,) = backlog.read(tmp_path).tasks
    assert (task.key, task.title, task.state, task.created) == (
        "task-43",
        "Count down",
        "done",
        utc(2025, 1, 15),
    )
    assert task.description == text.strip()


def test_a_projects_own_columns(tmp_path):
    columns = ["Ideen", "Offen", "Läuft", "Fertig"]
    files = {f"tasks/task-{n}.md": task_file(f"task-{n}", "x", status=name) for n, name in enumerate(columns)}
    write_tree(tmp_path, files | {"config.yml": f"statuses: [{', '.join(columns)}]\ndefault_status: Offen\n"})
    for path in (tmp_path, tmp_path / "tasks"):
        assert [task.state for task in backlog.read(path).tasks] == ["backlog", "todo", "doing", "done"]


def test_a_link_means_the_live_task_under_any_prefix(tmp_path):
    files = {
        "archive/tasks/a.md": task_file("BACK-1", "Old"),
        "drafts/d.md": task_file("DRAFT-1", "Draft"),
        "tasks/b.md": task_file("BACK-1", "New"),
        "tasks/c.md": task_file("BACK-2", "Next", dependencies="[task-001, 1, task-9]"),
    }
    links = backlog.read(write_tree(tmp_path, files)).tasks[-1].links
    assert [link.target and link.target.title for link in links] == ["New", "New", None]


def test_a_link_out_of_the_folder_is_not_followed(tmp_path):
    write_tree(tmp_path, {"private.md": "secret", "notes/a.md": "a", "notes/.hidden/b.md": "b"})
    (tmp_path / "notes" / "leak.md").symlink_to(tmp_path / "private.md")
    source = documents.read_notes(tmp_path / "notes")
    assert ([each.name for each in source.records], [ref for ref, _ in source.skipped]) == (
        ["free--a.md"],
        ["leak.md"],
    )


@pytest.mark.parametrize("path", ['a: "b"?.md', "é" * 300 + ".md", "x.conflict", "a\nb.md", "???", "x."])
def test_any_path_gives_a_valid_artifact_name(path):
    assert names.artifact_name_fault(artifact_name("free", path)) is None


@pytest.mark.parametrize(
    ("name", "tasks", "deleted", "ready", "edges", "comments"),
    [
        ("beads-large.jsonl.gz", 2403, 3319, 107, (780, 323, 326), 23),
        ("beads-early.jsonl", 116, 0, 32, (20, 1, 19), 0),
        ("beads-ui.jsonl", 208, 0, 1, (3, 0, 0), 1),
        ("gastown.jsonl.gz", 620, 0, 171, (474, 274, 196), 1),  # that comment is on an outdated copy only
    ],
)
def test_real_beads_files(shared_data, name, tasks, deleted, ready, edges, comments):
    source = beads.read(shared_data / "beads" / name, 0)
    kinds = Counter(link.kind for task in source.tasks for link in task.links)
    assert (len(source.tasks), len(source.deleted), source.skipped) == (tasks, deleted, [])
    assert (kinds.total(), kinds["blocker"], kinds["parent"]) == edges
    assert sum(task.ready for task in source.tasks) == ready
    assert sum(len(task.comments) for task in source.tasks) == comments


@pytest.mark.parametrize("name", ["backlog-md", "panic"])
def test_no_word_of_a_real_task_file_is_lost(shared_data, name):
    folder = shared_data / "backlog" / name
    for task in backlog.read(folder).tasks:
        body = (folder / task.ref).read_text().partition("\n---\n")[2]
        parts = [task.description, *(each.text for each in (*task.criteria, *task.comments))]
        have = set(" ".join(parts).split()) | HEADINGS
        assert {word for word in body.split() if word.isalpha()} <= have, task.ref
