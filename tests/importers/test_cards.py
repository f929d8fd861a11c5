"""Importing trackers: what arrives, and what a second import does."""

import shutil
from collections import Counter

import pytest

from gears_local.importers.importing import import_source
from gears_schemas.errors import GearsError
from tests.importers.sources import edge, issue, task_file, write_beads, write_tree
from tests.importers.support import all_cards, digest, gears, meet, tally

LATER = {"updated_at": "2025-02-01T00:00:00Z"}


@pytest.fixture
def beads(tmp_path):
    return lambda workspace, *issues, **options: import_source(
        workspace, "beads", write_beads(tmp_path / "source", *issues), **options
    )


def test_every_field_carries_over(web, beads):
    full = issue(
        "bd-a1",
        title="Two\nlines",
        issue_type="feature",
        priority=0,
        description="As a buyer, I want receipts so that I can claim.\n\n## Acceptance\n- [x] prints\n",
        acceptance_criteria="- is fast",
        labels=["UI"],
        assignee="@ann",
        external_ref="gh-9",
        design="Use PDF",
        mystery={"a": [1]},
        comments=[{"author": "bo", "text": "Soon?", "created_at": "2025-01-01T12:00:00+01:00"}],
        dependencies=[edge("bd-2"), edge("bd-3", "parent-child"), edge("bd-2", "related"), edge("gone-1")],
    )
    assert tally(beads(web, full, issue("bd-2"), issue("bd-3"))) == (3, 0, 0)
    card = web.read_card(key="BD-A1")
    data = card["cardData"]
    assert (card["title"], card["type"], card["priority"], card["at"]) == (
        "Two lines",
        "story",
        0,
        "2025-01-01T10:00:00.000Z",
    )
    assert (card["labels"], card["assignee"], card["external"]) == (["ui"], "ann", "gh-9")
    assert data["story"] == {"asA": "buyer", "iWant": "receipts", "soThat": "I can claim"}
    assert [(item["text"], item["done"]) for item in data["acceptance"]] == [
        ("is fast", False),
        ("prints", True),
    ]
    assert [(c["agent"], c["text"], c["at"]) for c in card["comments"]] == [
        ("bo", "Soon?", "2025-01-01T11:00:00.000Z")
    ]
    assert [card["blockedBy"], card["parent"]] == [
        [web.read_card(key="bd-2")["key"]],
        web.read_card(key="bd-3")["key"],
    ]
    assert data["imported"]["links"] == ["related bd-2", "blocker gone-1"]
    assert [data["imported"][name] for name in ("title", "design", "mystery")] == [
        "Two\nlines",
        "Use PDF",
        {"a": [1]},
    ]
    assert "unshaped" not in card
    assert web.list_cards(assignee="ann")["total"] == 1


def test_an_unshaped_card_is_ready_and_can_be_worked_on(web, beads):
    beads(web, issue("bd-1"))
    assert web.claim_card()["unshaped"]
    assert web.move_card(key="bd-1", state="done")["state"] == "done"


def test_a_second_import_writes_nothing_and_a_dry_run_never_does(web, beads):
    issues = [issue("web-1", assignee="ann", comments=[{"text": "a"}, {"text": "a"}]), issue("web-9.1")]
    empty = digest(web)
    dry = beads(web, *issues, dry_run=True)
    assert (tally(dry), digest(web)) == ((2, 0, 0), empty)
    assert {"field": "state", "from": "open", "to": "todo", "count": 2} in dry["mapping"]
    beads(web, *issues)
    once = digest(web)
    assert (tally(beads(web, *issues)), digest(web)) == ((0, 0, 2), once)
    assert len(web.read_card(key="web-1")["comments"]) == 2


def test_a_newer_source_brings_its_changes_and_undoes_no_edit(web, beads):
    old = issue("bd-1", labels=["a", "b"], acceptance_criteria="- one\n- two")
    beads(web, old)
    web.update_card(key="bd-1", title="Mine", remove_labels=["a"], tick=[2])
    changes = {"title": "Theirs", "priority": 0, "labels": ["a", "c"], "comments": [{"text": "new"}]}
    new = old | LATER | changes | {"acceptance_criteria": "- zero\n- one\n- two"}
    assert tally(beads(web, new, issue("bd-2"))) == (1, 1, 0)
    assert tally(beads(web, old)) == (0, 0, 1)
    card = web.read_card(key="bd-1")
    assert (card["title"], card["priority"], card["labels"], card["clashes"]) == ("Mine", 0, ["c"], [])
    assert [item["done"] for item in card["cardData"]["acceptance"]] == [False, False, True]
    assert len(card["comments"]) == 1


def test_a_change_that_left_the_time_alone_comes_in_too(web, beads):
    beads(web, issue("bd-1"))
    assert tally(beads(web, issue("bd-1", status="closed"))) == (0, 1, 0)
    assert web.read_card(key="bd-1")["state"] == "done"


def test_a_record_deleted_since_is_dropped_and_keeps_its_text(web, beads):
    beads(web, issue("bd-1", description="words"))
    tombstones = [issue(id, status="tombstone", title="(deleted)", **LATER) for id in ("bd-1", "bd-2")]
    result = beads(web, *tombstones)
    assert (tally(result), [each["ref"] for each in result["skipped"]]) == ((0, 1, 0), ["issues.jsonl:2"])
    assert [web.read_card(key="bd-1")[field] for field in ("state", "description")] == ["dropped", "words"]


@pytest.mark.parametrize("prefix", ["BD", "WEB"])
@pytest.mark.parametrize("has_server", [False, True])
def test_two_offline_devices_make_one_copy_and_the_newer_source_wins(device, beads, prefix, has_server):
    one, other = (device(name, prefix=prefix, has_server=has_server) for name in ("one", "other"))
    first = issue("bd-7", comments=[{"text": "hello", "author": "ann"}], acceptance_criteria="- works")
    beads(one, first | LATER | {"priority": 0}, issue("bd-8"))
    one.update_card(key="bd-8", title="Edited")
    beads(other, first, issue("bd-8"))
    meet(one, other)
    card = other.read_card(key="bd-7")
    assert (card["priority"], len(card["comments"]), len(card["cardData"]["acceptance"])) == (0, 1, 1)
    assert sorted(card["title"] for card in all_cards(other)) == ["Do bd-7", "Edited"]
    assert other.list_desk(all=True)["items"] == []


def test_under_the_same_prefix_numbers_stay_and_none_is_given_again(web, beads):
    beads(web, issue("web-7"), issue("web-7.1"), issue("web-30", status="tombstone"), issue("web-12345678"))
    assert [web.read_card(key=key)["key"] for key in ("web-7", "web-7.1", "web-12345678")] == [
        "WEB-7",
        "WEB-31",
        "WEB-32",
    ]
    assert web.create_card(title="New", type="chore", story="why", accept=["done"])["key"] == "WEB-33"


def test_a_card_that_is_here_keeps_its_key(web, beads):
    web.create_card(title="Mine", type="chore", story="why", accept=["done"])
    (note,) = beads(web, issue("web-1"))["notes"]
    assert "another card" in note["note"]
    assert {card["key"]: card["title"] for card in all_cards(web)} == {"WEB-1": "Mine", "WEB-2": "Do web-1"}


def test_another_tracker_with_the_same_ids_overwrites_nothing(web, beads):
    beads(web, issue("bd-1"))
    assert tally(beads(web, issue("bd-1", title="Stranger", created_at="2025-01-20", **LATER))) == (1, 0, 0)


def test_a_record_that_is_too_large_is_listed_and_the_rest_comes_in(web, beads):
    result = beads(web, issue("bd-1", description="x" * 600_000), issue("bd-2", dependencies=[edge("bd-1")]))
    assert (tally(result), result["skipped"][0]["ref"]) == ((1, 0, 0), "issues.jsonl:1")
    card = web.read_card(key="bd-2")
    assert (card["blockedBy"], card["cardData"]["imported"]["links"]) == ([], ["blocker bd-1"])


def test_differences_in_the_ready_list_and_cycles_are_named(web, beads):
    result = beads(
        web,
        issue("bd-1"),
        issue("bd-2", dependencies=[edge("bd-1", "parent-child")]),
        issue("bd-3", dependencies=[edge("bd-4")]),
        issue("bd-4", dependencies=[edge("bd-3")]),
    )
    assert result["readyDifferences"] == [
        {"ref": "bd-1", "ready": False, "reason": "not ready: it has an open child"}
    ]
    assert "wait for each other" in result["notes"][0]["note"]
    assert len(web.read_card(key="bd-3")["cycle"]) == 2


def test_two_tasks_with_one_id_both_come_in_and_the_id_is_ambiguous(device, tmp_path):
    web = device(prefix="TASK")
    files = {f"tasks/{name}.md": task_file("task-2", name) for name in ("One", "Other")}
    folder = write_tree(tmp_path / "backlog", files | {"tasks/first.md": task_file("task-1", "First")})
    assert tally(import_source(web, "backlog", folder)) == (3, 0, 0)
    assert sorted(card["key"] for card in all_cards(web)) == ["TASK-1", "TASK-3", "TASK-4"]
    with pytest.raises(GearsError, match="could mean 2 cards"):
        web.read_card(key="task-2")
    (folder / "tasks/One.md").unlink()
    assert tally(import_source(web, "backlog", folder)) == (0, 0, 2)


@pytest.mark.parametrize(
    ("id", "title", "fields"),
    [("BACK-1", "Ship", {}), ("task-1", "Renamed", {}), ("task-1", "Ship", {"created_date": "2025-06-04"})],
)
def test_a_task_is_the_same_after_a_move_and_a_change_of_prefix_title_or_date(
    web, tmp_path, id, title, fields
):
    folder = write_tree(tmp_path / "backlog", {"tasks/a.md": task_file("task-1", "Ship")})
    import_source(web, "backlog", folder)
    shutil.rmtree(folder)
    write_tree(folder, {"completed/b.md": task_file(id, title, status="Done", **fields)})
    assert tally(import_source(web, "backlog", folder)) == (0, 1, 0)
    assert web.read_card(key="task-1") == web.read_card(key=id)
    assert web.read_card(key=id)["state"] == "done"


@pytest.mark.parametrize(
    ("format", "path", "states", "ready", "blockers", "comments", "with_criteria"),
    [
        ("beads", "beads-large.jsonl.gz", {"done": 2259, "todo": 131, "doing": 13}, 107, 323, 23, 142),
        ("beads", "beads-early.jsonl", {"done": 83, "todo": 32, "doing": 1}, 32, 1, 0, 6),
        ("beads", "beads-ui.jsonl", {"done": 207, "todo": 1}, 1, 0, 1, 167),
        ("beads", "gastown.jsonl.gz", {"done": 372, "todo": 238, "doing": 10}, 171, 274, 1, 35),
        ("backlog", "backlog-md", {"done": 578, "todo": 37, "backlog": 14, "dropped": 45}, 33, 99, 7, 660),
        ("backlog", "panic", {"done": 27, "todo": 22, "dropped": 3}, 22, 4, 0, 2),
    ],
)
def test_real_trackers(web, shared_data, format, path, states, ready, blockers, comments, with_criteria):
    result = import_source(web, format, shared_data / format / path)
    assert all("tombstone" in each["reason"] for each in result["skipped"])
    cards = all_cards(web)
    assert Counter(card["state"] for card in cards) == states
    assert sum(len(card["blockedBy"]) for card in cards) == blockers
    explained = sum(1 if each["ready"] else -1 for each in result["readyDifferences"])
    assert web.list_cards(ready=True)["total"] == ready + explained
    whole = [web.read_card(key=card["id"]) for card in cards]
    assert sum(len(card["comments"]) for card in whole) == comments
    assert sum(bool(card["cardData"]["acceptance"]) for card in whole) == with_criteria
    assert tally(import_source(web, format, shared_data / format / path)) == (0, 0, result["created"])


def test_the_command_reports_in_words_and_refuses_clearly(web, tmp_path):
    file = write_beads(tmp_path, issue("bd-1", status="\x1b[31m"), {"title": "no id"})
    code, said = gears(web.place.root, "import", "Beads", file, "--dry-run")
    assert code == 0
    assert "1 created" in said and "issues.jsonl:2" in said and "-> backlog" in said and "\x1b" not in said
    for args in (
        ("beads", "missing"),
        ("adr", write_tree(tmp_path / "x", {"a.png": "x"})),
        ("gears", tmp_path),
    ):
        code, said = gears(web.place.root, "import", *args, "--json")
        assert (code, said["error"]["code"] in ("not_found", "bad_source")) == (1, True)


def test_a_card_stops_being_unshaped_once_it_is_completed(web, beads):
    beads(web, issue("bd-1"))
    assert web.update_card(key="bd-1", story="It saves time")["unshaped"]
    assert "unshaped" not in web.update_card(key="bd-1", accept=["It is quick"])


def backlog(folder, name, *tasks):
    files = {f"tasks/{place}.md": task for place, task in enumerate(tasks)}
    return write_tree(folder, files | {"config.yml": f"project_name: {name}\n"})


@pytest.mark.parametrize("created", ["2025-06-03", "2025-06-03 14:05"])
def test_offline_devices_on_either_side_of_a_change_of_prefix_make_one_copy(device, tmp_path, created):
    one, other = device("one", has_server=True), device("other", has_server=True)
    old = task_file("task-1", "Ship", created_date=created)
    new = task_file("BACK-001", "Ship it", created_date=created, updated_date="2025-07-01")
    draft = task_file("DRAFT-1", "Some day", created_date=created)
    import_source(one, "backlog", backlog(tmp_path / "old", "Shop", old))
    import_source(other, "backlog", backlog(tmp_path / "new", "Shop", new, draft))
    meet(one, other)
    assert sorted(card["title"] for card in all_cards(one)) == ["Ship it", "Some day"]


@pytest.mark.parametrize("is_offline", [False, True])
@pytest.mark.parametrize(("title", "created"), [("Set up the API", "2025-06-03"), ("Set up", "2025-06-09")])
def test_two_backlogs_with_the_same_ids_overwrite_nothing(device, tmp_path, title, created, is_offline):
    one, other = device("one", has_server=True), device("other", has_server=True)
    import_source(one, "backlog", backlog(tmp_path / "app", "App", task_file("task-1", "Set up")))
    second = backlog(tmp_path / "api", "API", task_file("task-1", title, created_date=created))
    assert tally(import_source(other if is_offline else one, "backlog", second)) == (1, 0, 0)
    meet(one, other)
    assert sorted(card["title"] for card in all_cards(one)) == ["Set up", title]


def test_a_promoted_draft_and_a_renamed_project_stay_one_card(web, tmp_path):
    import_source(web, "backlog", backlog(tmp_path / "a", "Shop", task_file("DRAFT-3", "Ship")))
    for name in ("Shop", "Store"):
        folder = backlog(tmp_path / name, name, task_file("task-57", "Ship"))
        assert tally(import_source(web, "backlog", folder)) == (0, 1, 0)
    assert web.read_card(key="draft-3") == web.read_card(key="task-57")


@pytest.mark.parametrize(("second", "cards"), [("00.123456", 1), ("00", 2)])
def test_only_an_exact_time_shows_that_an_issue_was_renamed(web, beads, second, cards):
    for id in ("bd-7", "bd-a3f8"):
        beads(web, issue(id, title="Patrol", created_at=f"2025-01-01T10:00:{second}Z"))
    assert len(all_cards(web)) == cards


def test_one_number_under_two_prefixes_in_one_source_is_two_cards(web, beads):
    assert tally(beads(web, issue("bd-1"), issue("hq-1"))) == (2, 0, 0)
    assert tally(beads(web, issue("hq-1"))) == (0, 0, 1)


def test_front_matter_in_mid_merge_is_listed_and_not_guessed_at(web, tmp_path):
    torn = "---\nid: task-2\n<<<<<<< HEAD\nstatus: Done\n=======\nstatus: To Do\n>>>>>>> other\n---\n"
    result = import_source(web, "backlog", backlog(tmp_path / "b", "Shop", task_file("task-1", "A"), torn))
    [skipped] = result["skipped"]
    assert (result["created"], skipped["ref"], "git merge" in skipped["reason"]) == (1, "tasks/1.md", True)


def test_criteria_that_the_description_repeats_come_in_once(web, tmp_path):
    task = task_file("task-1", "A").replace("Some words", "## Acceptance Criteria\n- It works\n- It is small")
    import_source(web, "backlog", backlog(tmp_path / "b", "Shop", task))
    found = [(each["text"], each["done"]) for each in web.read_card(key="task-1")["cardData"]["acceptance"]]
    assert found == [("It is small", False), ("It works", True), ("It is fast", False)]


def test_a_parent_named_in_a_field_of_its_own_is_a_link(web, beads):
    beads(web, issue("bd-1"), issue("bd-2", parent="bd-1"))
    assert web.read_card(key="bd-2")["parent"] == web.read_card(key="bd-1")["key"]


def test_a_status_that_gears_cannot_place_is_named(web, beads):
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "closed")
    result = beads(web, issue("bd-1", status=wide), issue("bd-2", status="simmering"))
    assert [web.read_card(key=key)["state"] for key in ("bd-1", "bd-2")] == ["done", "backlog"]
    assert [(note["ref"], "simmering" in note["note"]) for note in result["notes"]] == [
        ("issues.jsonl:2", True)
    ]


def test_a_time_that_lost_its_fraction_is_the_same_issue_under_a_new_title(web, beads):
    beads(web, issue("bd-a1", created_at="2025-01-01T10:00:59.7Z"))
    later = issue("bd-a1", title="Reworded", created_at="2025-01-01T10:01:00Z", **LATER)
    assert tally(beads(web, later)) == (0, 1, 0)


def test_two_clones_different_tasks_under_one_id_both_survive_when_their_devices_meet(device, beads):
    one, other = device("one", has_server=True), device("other", has_server=True)
    beads(one, issue("bd-42", title="Fix the cart"))
    beads(other, issue("bd-42", title="Add search", created_at="2025-01-01T15:30:00Z"))
    meet(one, other)
    assert sorted(card["title"] for card in all_cards(one)) == ["Add search", "Fix the cart"]


def test_a_new_project_counts_as_its_source_did_under_any_prefix(web, beads):
    beads(web, issue("bd-35"), issue("bd-2"), issue("bd-2.1"))
    beads(web, issue("bd-35"), issue("bd-50"))
    keys = [web.read_card(key=key)["key"] for key in ("bd-35", "bd-2", "bd-2.1", "bd-50")]
    assert keys == ["WEB-35", "WEB-2", "WEB-36", "WEB-50"]
    beads(web, issue("hq-900"))
    assert web.read_card(key="hq-900")["key"] == "WEB-51"


def test_a_hash_that_has_no_letter_is_no_number(web, beads):
    beads(web, issue("bd-9041"), issue("bd-a3f8"))
    assert sorted(card["key"] for card in all_cards(web)) == ["WEB-1", "WEB-2"]


@pytest.mark.parametrize("named", [".", "plans/work", "plans/work/tasks"])
def test_a_backlog_is_found_where_its_config_puts_it(web, tmp_path, named):
    files = {
        "backlog.config.yml": 'statuses: ["Idea", "Live"]\nbacklog_directory: "plans/work"\n',
        "plans/work/tasks/a.md": task_file("task-1", "Ship", status="Live"),
        "CHANGELOG.md": "# No part of the backlog",
    }
    result = import_source(web, "backlog", write_tree(tmp_path / "repo", files) / named)
    assert (tally(result), web.read_card(key="task-1")["state"]) == ((1, 0, 0), "done")


def test_a_config_cannot_lead_out_of_its_repository(web, tmp_path):
    write_tree(tmp_path / "private", {"diary.md": "secret"})
    files = {
        "backlog.config.yml": "backlog_directory: ../private\n",
        "backlog/tasks/a.md": task_file("t-1", "A"),
    }
    assert import_source(web, "backlog", write_tree(tmp_path / "repo", files))["counts"]["cards"] == 1
    assert web.list_artifacts()["total"] == 0


def test_a_tick_box_pasted_with_a_no_break_space_is_a_box(web, beads):
    beads(web, issue("bd-1", acceptance_criteria="-\xa0[\xa0]\xa0works"))
    assert [each["text"] for each in web.read_card(key="bd-1")["cardData"]["acceptance"]] == ["works"]
