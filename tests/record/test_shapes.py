"""Shapes on write: across devices, on the server, and for each artifact prefix."""

import re
import socket

import pytest

from gears_local.render.results import render
from gears_local.verbs.shapes import Shape
from gears_schemas import ids
from gears_schemas.errors import GearsError
from tests.record.support import DECISION, keys, paths, refused

STRICT = "required: [description]\nproperties:\n  labels: {minItems: 1}\n"
SHORT_CRITERIA = """
properties: {cardData: {properties: {acceptance: {items: {properties: {text: {minLength: 10}}}}}}}
"""
NO_UNTICKED = """
if: {properties: {state: {const: done}}}
then: {properties: {cardData: {properties: {acceptance: {items: {properties: {done: {const: true}}}}}}}}
"""


def save_shape(device, name, body):
    return device.save_artifact(name=f"shape--{name}.yaml", body=body, force=True)


def test_a_shape_from_one_device_refuses_on_another_and_leaves_earlier_writes_valid(cloud, pair):
    a, b = pair
    a.card("old")
    save_shape(a, "card", STRICT)
    a.sync()
    b.card("made before the shape arrived")
    cloud.settle(b, a)
    assert b.sync()["parked"] == 0 and keys(a.list_cards()) == ["WEB-1", "WEB-2"]
    for device in pair:
        with refused("shape", "gears shape show") as caught:
            device.create_card(title="t", type="chore", story="s")
        assert paths(caught) == ["cardData.acceptance", "description", "labels"]
    assert b.card(description="d", labels=["x"])
    assert [misfit["ref"] for misfit in b.check_shapes()["misfits"]] == ["WEB-1", "WEB-2"]


def test_the_server_checks_a_create_by_the_shape_that_it_names_and_the_card_is_flagged(cloud, pair):
    a, b = pair
    save_shape(a, "card", STRICT)
    cloud.settle(a, b)
    with b.transaction() as ctx:  # as a client with a broken validator would
        fields = {"type": "chore", "title": "t", "data/story/text": "s", "items/acceptance/1": "a"}
        version = Shape(ctx, "card-chore").version
        ctx.write("card.create", ctx.writer.new_id(ids.CARD), fields, ctx.project.id, shape=version)
    assert b.sync()["parked"] == 1
    a.sync()
    assert keys(a.list_cards()) == []
    (card,) = b.list_cards()["cards"]
    assert card["parked"] and "gears parked list" in render("read_card", b.read_card(key=card["id"]))


def test_an_update_is_refused_only_for_a_fault_that_it_adds(solo):
    solo.card(labels=["x"])
    save_shape(solo, "card", STRICT)
    assert solo.update_card(key="WEB-1", title="still no description", type="defect")["type"] == "defect"
    with refused("shape") as caught:
        solo.update_card(key="WEB-1", remove_labels=["x"])
    assert paths(caught) == ["labels"]


def test_an_old_fault_that_moves_up_its_list_is_not_a_new_one(solo):
    solo.create_card(title="t", type="chore", story="s", accept=["Long enough to pass", "Short"])
    save_shape(solo, "card", SHORT_CRITERIA)
    assert len(solo.update_card(key="WEB-1", remove_accept=[1])["cardData"]["acceptance"]) == 1
    with refused("shape") as caught:
        solo.update_card(key="WEB-1", accept=["Brief"])
    assert paths(caught) == ["cardData.acceptance.1.text"]


def test_a_change_of_type_must_meet_the_new_types_shape(solo):
    solo.create_card(title="t", type="chore", story="One sentence", accept=["a"])
    with refused("shape", "asA"):
        solo.update_card(key="WEB-1", type="story")


def test_a_shape_can_forbid_done_with_unticked_criteria(solo):
    solo.card()
    save_shape(solo, "card", NO_UNTICKED)
    with refused("shape"):
        solo.move_card(key="WEB-1", state="done", note="too soon")
    assert solo.read_card(key="WEB-1")["comments"] == []
    assert solo.update_card(key="WEB-1", tick=[1], state="done")["state"] == "done"


def test_an_override_tightens_or_lifts_only_what_it_names(gears):
    gears("artifact", "save", "shape--desk-ask.yaml", input="required: [to]")
    gears("artifact", "save", "shape--desk-handoff.yaml", input="properties: {tried: {minLength: 0}}")
    assert {problem["path"] for problem in gears.error("desk", "send", "ask")["problems"]} == {"text", "to"}
    gears("desk", "send", "work", "unaffected")
    gears("desk", "send", "handoff", "--result", "r", "--next", "n")
    assert "desk-ask: overridden by shape--desk-ask.yaml" in gears("shape", "list")
    assert "required:\n- to" in gears("shape", "show", "DESK-ASK")
    assert gears("shape", "check").endswith("all fit.\n")


@pytest.mark.parametrize(("name", "body"), [("card", "requird: [title]"), ("crad", "required: [title]")])
def test_a_misspelt_keyword_or_target_is_refused(solo, name, body):
    with refused("shape", "Did you mean"):
        save_shape(solo, name, body)


def test_a_shape_reaches_neither_the_network_nor_the_disk(solo, tmp_path):
    (tmp_path / "other.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for target in (f"http://127.0.0.1:{listener.getsockname()[1]}/", (tmp_path / "other.json").as_uri()):
            with refused("shape"):
                save_shape(solo, "card", f"$ref: '{target}'")
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_pattern_that_would_backtrack_for_ever_does_not_hang_the_validator(solo):
    save_shape(solo, "card", "properties: {description: {pattern: '^(a+)+$'}}")
    with refused("shape", "description"):
        solo.card(description="a" * 50_000 + "!")


def test_an_adr_names_its_missing_section_and_is_not_fooled_by_a_fence(solo):
    fenced = DECISION.replace("## Consequences\nq\n", "```\n## Consequences\nq\n```\n")
    with refused("shape") as caught:
        solo.save_artifact(name="adr--x.md", body=fenced)
    assert paths(caught) == ["sections.consequences"]


def test_an_adr_is_superseded_and_never_rewritten(gears):
    gears("artifact", "save", "adr--1.md", input=DECISION)
    for flags in (("save",), ("save", "--force"), ("append",)):
        assert gears.error("artifact", *flags, "adr--1.md", input=DECISION + "x")["code"] == "immutable"
    gears("artifact", "save", "adr--2.md", "--supersedes", "adr--1.md", input=DECISION)
    assert gears.run("artifact", "fetch", "adr--1.md") == (
        DECISION.encode(),
        "adr--1.md is superseded by adr--2.md.\n",
    )
    assert "(superseded by adr--2.md)" in gears("artifact", "fetch", "index--artifacts.md")


@pytest.mark.parametrize(
    ("name", "bad", "good"),
    [("story--a.md", "# A\ntext", "# A\n## Acceptance criteria\n- works"), ("idea--a.md", " \n", "Cache it")],
)
def test_each_prefix_has_its_rule(solo, name, bad, good):
    with refused("shape"):
        solo.save_artifact(name=name, body=bad)
    assert solo.save_artifact(name=name, body=good)["name"] == name


def test_real_decision_records_are_refused_only_for_sections_that_they_lack(solo, shared_data):
    headings = {
        "context": "context",
        "decision": "decision",
        "options": "option",
        "consequences": "consequence",
    }
    records = sorted((shared_data / "adr").glob("*/0*.md"))
    assert len(records) > 50
    for number, path in enumerate(records):
        try:
            solo.save_artifact(name=f"adr--{number}.md", body=path.read_bytes())
        except GearsError as refusal:
            prose = re.sub(r"(?ms)^(`{3,}).*?^\1", "", path.read_text().lower())
            for problem, _ in refusal.problems:
                word = headings[problem.removeprefix("sections.")]
                assert not re.search(rf"(?m)^#+ (considered )?{word}s?( outcome)?\s*\n[^#\s]", prose), path
