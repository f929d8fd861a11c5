"""Creating and changing cards, and the ready queue."""

import shlex

import pytest

from gears_schemas.card_input import parse_story
from tests.record.support import SHAPED, keys, paths, ready, refused


@pytest.mark.parametrize("kind", ["story", "defect", "spike", "chore"])
def test_every_type_needs_a_story_and_a_criterion_and_the_refusal_gives_a_command_that_works(gears, kind):
    error = gears.error("card", "create", "It's $late", "--type", kind)
    assert {problem["path"].split(".")[1] for problem in error["problems"]} == {"story", "acceptance"}
    complete, leave = (line for line in error["message"].splitlines() if line.startswith("    gears"))
    assert gears.json(*shlex.split(complete)[1:])["title"] == "It's $late"
    assert gears.json(*shlex.split(leave)[1:])["type"] == "work"


def test_one_sentence_is_a_story_for_every_type_but_story(solo):
    card = solo.create_card(title="t", type="Chore", story="It is slow", accept=["Fast"])
    assert card["cardData"]["story"] == {"text": "It is slow"}
    with refused("shape") as caught:
        solo.create_card(title="t", story="It is slow", accept=["Fast"])
    assert paths(caught) == [f"cardData.story.{part}" for part in ("asA", "iWant", "soThat")]


def test_blank_text_is_no_title_story_or_criterion(solo):
    with refused("shape") as caught:
        solo.create_card(title=" ", type="chore", card_data={"story": {"text": " \n"}}, accept=["  "])
    assert paths(caught) == ["cardData.acceptance.0.text", "cardData.story", "title"]


@pytest.mark.parametrize(
    "sentence",
    ["As an admin, I want logs, so that I can audit.", "as an admin I want logs\nso I can audit"],
)
def test_a_story_is_split_into_its_parts(sentence):
    assert parse_story(sentence) == {"asA": "admin", "iWant": "logs", "soThat": "I can audit"}


def test_seeded_sections_are_created_empty_and_offered_ones_only_suggested(solo):
    defect, chore = solo.card(type="defect"), solo.card(type="chore", set={"spike.timeboxMinutes": "30"})
    assert defect["cardData"]["defect"] == {"expected": "", "actual": "", "repro": ""}
    assert defect["offered"] == ["scenarios", "uat"] and "uat" not in defect["cardData"]
    assert chore["offered"] == [] and chore["cardData"]["spike"] == {"timeboxMinutes": 30}


def test_all_the_faults_of_a_card_are_listed_at_once(solo):
    with refused("invalid_input") as caught:
        solo.create_card(title="t", type="chore", story="s", priority=9, assignee="nobody", parent="WEB-9")
    assert paths(caught) == ["assignee", "cardData.acceptance", "parent", "priority"]
    assert solo.list_cards(all=True)["total"] == 0


def test_every_flag_of_create_lands_and_has_its_opposite(gears):
    gears.card("blocker")
    gears.card("parent")
    card = gears.json(
        *("card", "create", "Full", "--as-a", "r", "--i-want", "g", "--so-that", "w", "--type", "DEFECT"),
        *("--accept", "one", "--accept", "two", "--description", "d", "--state", "Backlog"),
        *("--set", "defect.actual=a=b", "--set", "uat=x", "--set", "uat=y", "--priority", "P0"),
        *("--label", "API", "--assignee", "USER", "--blocked-by", "web-1", "--parent", "WEB-2"),
        *("--artifact", "free--a.md", "--external", "JIRA-7", "--source", "user"),
    )
    expected = {
        "type": "defect",
        "state": "backlog",
        "priority": 0,
        "labels": ["api"],
        "description": "d",
        "assignee": "user",
        "blockedBy": ["WEB-1"],
        "parent": "WEB-2",
        "artifacts": ["free--a.md"],
        "external": "JIRA-7",
        "project": "web",
        "children": [],
        "comments": [],
        "aliases": [],
    }
    assert {name: card[name] for name in expected} == expected
    data = card["cardData"]
    assert (data["source"], data["uat"], data["defect"]["actual"]) == ("user", ["x", "y"], "a=b")
    assert data["story"] == {"asA": "r", "iWant": "g", "soThat": "w"}

    gears("card", "update", "WEB-3", "--tick", 1, "--tick", 2)
    card = gears.json(
        *("card", "update", "WEB-3", "--untick", 2, "--remove-accept", 1, "--remove-label", "api"),
        *("--unblock", "WEB-1", "--remove-artifact", "FREE--a.md", "--unset", "uat"),
        *("--no-description", "--no-assignee", "--no-parent", "--no-external"),
    )
    assert card.keys().isdisjoint(("description", "assignee", "parent", "external"))
    assert card["labels"] == card["blockedBy"] == card["artifacts"] == []
    assert [(item["text"], item["done"]) for item in card["cardData"]["acceptance"]] == [("two", False)]
    assert "uat" not in card["cardData"] and (card["title"], card["priority"]) == ("Full", 0)


@pytest.mark.parametrize("flags", [("--set", "priority=1"), ("--tick", 2), ("--remove-accept", 1), ()])
def test_an_update_that_cannot_be_what_was_meant_is_refused(gears, flags):
    before = gears.json("card", "read", gears.card()["key"])
    gears.error("card", "update", "WEB-1", *flags)
    assert gears.json("card", "read", "WEB-1") == before


def test_ready_is_by_priority_then_age(solo):
    for priority in (2, 4, 0, 2):
        solo.card(priority=priority)
    solo.card(state="backlog", priority=0)
    assert ready(solo) == ["WEB-3", "WEB-1", "WEB-4", "WEB-2"]


def test_blockers_children_and_ancestors_keep_a_card_from_being_ready(solo):
    solo.card("blocker")
    solo.card("epic", blocked_by=["WEB-1"])
    solo.card("child", parent="WEB-2")
    solo.card("grandchild", parent="WEB-3")
    assert ready(solo) == ["WEB-1"] and keys(solo.list_cards(blocked=True)) == ["WEB-2", "WEB-3", "WEB-4"]
    for key, state, expected in (
        ("WEB-1", "dropped", ["WEB-4"]),
        ("WEB-2", "backlog", []),
        ("WEB-2", "todo", ["WEB-4"]),
        ("WEB-4", "done", ["WEB-3"]),
        ("WEB-3", "review", []),
        ("WEB-3", "done", ["WEB-2"]),
    ):
        solo.move_card(key=key, state=state)
        assert ready(solo) == expected


@pytest.mark.parametrize(
    ("key", "link"),
    [
        ("WEB-1", {"blocked_by": ["WEB-1"]}),
        ("WEB-1", {"blocked_by": ["WEB-2"]}),
        ("WEB-1", {"parent": "WEB-3"}),
        ("WEB-3", {"blocked_by": ["WEB-2"]}),
    ],
)
def test_a_link_that_closes_a_cycle_is_refused(solo, key, link):
    solo.card()
    solo.card(blocked_by=["WEB-1"])
    solo.card(parent="WEB-2")
    with refused("cycle"):
        solo.update_card(key=key, **link)
    assert ready(solo) == ["WEB-1"]


def test_reopening_a_card_cannot_close_a_cycle(solo):
    solo.card(state="done")
    solo.card(blocked_by=["WEB-1"])
    with refused("cycle"):
        solo.update_card(key="WEB-1", blocked_by=["WEB-2"])
        solo.move_card(key="WEB-1", state="todo")
    assert ready(solo) == ["WEB-2"]


def test_a_move_to_done_lists_the_unticked_criteria(gears):
    gears.card("t", "--accept", "Documented")
    gears("card", "update", "WEB-1", "--tick", 1)
    assert gears("card", "move", "WEB-1", "DONE", "--note", "Shipped").endswith(
        "Not ticked:\n  - Documented\n"
    )
    assert gears.json("card", "read", "WEB-1")["comments"][0]["text"] == "Shipped"


def test_claim_and_move_record_the_branch_and_commit(lab):
    machine = lab.device("a")
    machine.git("init", "-b", "main")
    machine.git("commit", "--allow-empty", "-m", "one")
    machine.run("card", "create", "t", *SHAPED)
    assert machine.json("card", "claim")["git"]["branch"] == "main"
    machine.git("switch", "-c", "reset")
    for _ in range(2):
        machine.git("commit", "--allow-empty", "-m", "more")
        head = machine.git("rev-parse", "HEAD").decode().strip()
        assert machine.json("card", "move", "WEB-1", "review")["git"] == {"branch": "reset", "commit": head}
    assert f"on reset at {head[:10]}".encode() in machine.run("inbox").stdout


def test_claimed_cards_are_counted_and_paged_as_doing(solo):
    for state in ("doing", "todo", "doing", "todo", "todo"):
        solo.card(state=state)
    solo.update_card(key="WEB-4", labels=["x"])
    for key in ("WEB-2", "WEB-4"):
        solo.claim_card(key=key)
    page = solo.list_cards(state="doing", limit=2, offset=1)
    assert (keys(page), page["total"]) == (["WEB-2", "WEB-3"], 4)
    assert [column["total"] for column in solo.get_board()["columns"]] == [0, 1, 4, 0, 0]
    assert [column["total"] for column in solo.get_board(label="x")["columns"]] == [0, 0, 1, 0, 0]


@pytest.mark.parametrize("many", [0, 1000])
def test_a_label_finds_the_same_cards_whether_few_or_many_have_it(solo, monkeypatch, many):
    monkeypatch.setattr("gears_local.verbs.card_lists._MANY_LINKED", many)
    for labels, state in ((["x"], "todo"), ([], "todo"), (["x"], "done"), (["x", "y"], "todo")):
        solo.create_card(title="t", labels=labels, state=state, type="chore", story="Why", accept=["Done"])
    found = solo.list_cards(label="x", limit=1)
    assert (keys(found), found["total"]) == (["WEB-1"], 2)
    assert [column["total"] for column in solo.get_board(label="x")["columns"]] == [0, 2, 0, 0, 1]


def test_lists_filter_and_say_how_many_they_left_out(gears):
    gears.card("a", "--label", "x", "--type", "chore")
    gears.card("b", "--label", "x", "--label", "y")
    gears.card("c", "--state", "done")

    def listed(*flags):
        return keys(gears.json("card", "list", *flags))

    assert listed() == listed("--label", "X") == ["WEB-1", "WEB-2"]
    assert listed("--label", "x", "--label", "y") == listed("--type", "story") == ["WEB-2"]
    assert listed("--state", "done") == listed("--all", "--offset", 2) == ["WEB-3"]
    assert gears("card", "list", "--all", "--limit", 1).endswith("(2 of 3 left out; --limit 0 shows all)\n")
    assert "todo (1 of 2)" in gears("board", "--limit", 1)
