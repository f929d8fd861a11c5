"""`--file`: cards as people type them, and as `card read --json` prints them."""

import json

import pytest

YAML = """\
title: Login loops – café
type: defect
story: It never ends
acceptance:
  - Safari gets in
  - 404
priority: 1
labels: [auth, 2027]
defect:
  actual: Redirects
"""
RESPELT = """\
Title: Login loops – café
TYPE: Defect
Story: It never ends
Acceptance Criteria: [Safari gets in, "404"]
priority: P1
labels: auth, 2027
assignee:
card_data: {Defect: {Actual: Redirects, repro: }}
"""
JSON = json.dumps(
    {
        "title": "Login loops – café",
        "type": "defect",
        "priority": "1",
        "labels": ["auth", "2027"],
        "cardData": {
            "story": {"text": "It never ends"},
            "acceptance": ["Safari gets in", {"text": "404"}],
            "defect": {"actual": "Redirects"},
        },
    },
    indent="\t",
)


def content(card):
    data = card["cardData"] | {"acceptance": [(i["text"], i["done"]) for i in card["cardData"]["acceptance"]]}
    return {name: card.get(name) for name in ("title", "type", "priority", "labels", "state")} | data


@pytest.mark.parametrize(
    "text",
    [YAML, RESPELT, JSON, "\ufeff" + JSON, "\ufeff# A card\r\n---\r\n" + YAML.replace("\n", "\r\n\r\n")],
    ids=["yaml", "respelt", "json", "json with a BOM", "as Windows saves it"],
)
def test_a_card_reads_the_same_however_it_was_saved(gears, text):
    assert content(gears.json("card", "create", "--file", "-", input=text)) == {
        "title": "Login loops – café",
        "type": "defect",
        "priority": 1,
        "labels": ["2027", "auth"],
        "state": "todo",
        "source": "agent",
        "story": {"text": "It never ends"},
        "acceptance": [("Safari gets in", False), ("404", False)],
        "defect": {"expected": "", "actual": "Redirects", "repro": ""},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (YAML + "lables: [x]\n", "Did you mean labels"),
        (YAML + "accept: [x]\n", "a second time"),
        (YAML + "title: Another\n", "title"),
        (JSON.replace('"type"', '"title": "Another", "type"'), "title"),
        (YAML.replace("404", "Shows: an error"), "must be text"),
        ("- title: a\n- title: b\n", "gears batch"),
        ("", "one card"),
        ('{"asA": "x", "cardData": {"story": "s"}}', "two places"),
        ('{\n// a note\n"title": "a: b"\n"type": "chore"}', "not valid JSON"),
        ("[" * 100_000, "nest"),
        (YAML.encode("utf-16"), "UTF-8"),
        (b" " * 2_000_000, "over the limit"),
    ],
    ids=range(12),
)
def test_a_file_that_is_not_one_card_is_refused_with_the_cause(gears, text, cause):
    assert cause in gears.run("card", "create", "--file", "-", input=text, code=1).err
    assert gears.json("card", "list")["total"] == 0


def test_flags_override_the_file_and_add_to_its_lists(gears):
    card = gears.json("card", "create", "Other", "--file", "-", "--label", "z", "--priority", 0, input=YAML)
    assert (card["title"], card["priority"], card["labels"]) == ("Other", 0, ["2027", "auth", "z"])


def test_a_card_that_was_read_can_be_copied_and_written_back_unchanged(gears):
    gears("card", "create", "--file", "-", "--set", "uat=Try it", "--set", "risk=low", input=YAML)
    gears("card", "update", "WEB-1", "--tick", 2)
    gears("card", "claim")
    read, history = gears("card", "read", "WEB-1", "--json"), gears("history")
    gears("card", "update", "WEB-1", "--file", "-", input=read)
    assert gears("history") == history
    copy = gears.json("card", "create", "--file", "-", input=read)
    assert content(copy) == content(json.loads(read)) | {"state": "todo"}


def test_what_an_edited_file_removes_is_removed(gears):
    gears("card", "create", "--file", "-", input=YAML)
    card = gears.json("card", "read", "WEB-1")
    card["labels"] = ["new"]
    card["cardData"]["acceptance"] = [card["cardData"]["acceptance"][1] | {"text": "No 404", "done": True}]
    del card["cardData"]["defect"]["repro"]
    assert content(gears.json("card", "update", "WEB-1", "--file", "-", input=json.dumps(card))) == content(
        card
    )


def test_a_stale_file_cannot_undo_a_later_edit(gears):
    read = gears("card", "read", gears.card()["key"], "--json")
    gears("card", "update", "WEB-1", "--label", "later")
    assert gears.error("card", "update", "WEB-1", "--file", "-", input=read)["code"] == "stale"
    assert gears.json("card", "read", "WEB-1")["labels"] == ["later"]
