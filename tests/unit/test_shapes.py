import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gears_schemas.errors import GearsError
from gears_schemas.shapes import SHAPE_NAMES, artifact_document, in_force, layers, parse_shape, problems
from gears_schemas.shapes.check import _as_checked, plainly_fits
from gears_schemas.shapes.validator import faults

STORY = {"asA": "buyer", "iWant": "a receipt", "soThat": "I can claim"}
ADR = "# Use SQLite\n## Context\na\n## Options considered\nb\n## Decision\nc\n## Consequences\nd\n"


def card(story=STORY, acceptance=("it prints",), data=None, **fields):
    items = [{"id": str(n), "text": text, "done": False} for n, text in enumerate(acceptance)]
    card_data = {"story": story, "acceptance": items, **(data or {})}
    return {"title": "Receipts", "state": "todo", "labels": [], "cardData": card_data, **fields}


def check(name, document, **files):
    overrides = dict(
        parse_shape(f"shape--{n.replace('_', '-')}.yaml", text.encode()) for n, text in files.items()
    )
    if isinstance(document, str):
        document = artifact_document(document.encode())
    return dict(problems(in_force(name, overrides), document))


def refusal(text, file_name="shape--card.yaml"):
    with pytest.raises(GearsError) as caught:
        parse_shape(file_name, text if isinstance(text, bytes) else text.encode())
    assert caught.value.code == "shape"
    return str(caught.value)


def test_a_story_card_needs_its_three_parts_and_a_criterion_all_said_at_once():
    assert check("card-story", card()) == {}
    assert list(check("card-story", card({"text": "x", "iWant": " \n"}, [], title=" "))) == [
        "title",
        "cardData.story.asA",
        "cardData.story.iWant",
        "cardData.story.soThat",
        "cardData.acceptance",
    ]
    assert list(check("card-story", card(acceptance=["ok", " "]))) == ["cardData.acceptance.1.text"]


@pytest.mark.parametrize("name", ["card-defect", "card-spike", "card-chore"])
def test_one_sentence_will_do_for_the_other_types(name):
    assert check(name, card({"text": "It crashes"})) == check(name, card()) == {}
    for story in ({}, {"text": " "}, {"asA": "buyer"}):
        assert list(check(name, card(story, []))) == ["cardData.story", "cardData.acceptance"]


def test_desk_rules():
    assert list(check("desk-handoff", {"type": "handoff", "result": "ok"})) == ["tried", "next"]
    for name in ("desk-info", "desk-ask", "desk-event", "desk-work"):
        assert (list(check(name, {})), check(name, {"text": "hi"})) == (["text"], {})
    assert list(check("desk-ask", {}, desk="required: [to]")) == ["text", "to"]


def test_tightening_lifts_nothing():
    found = check("card-story", card({}, []), card="required: [description]")
    assert set(found) == {"description", *check("card-story", card({}, []))}
    rollout = "properties: {sections: {required: [Rollout Plan]}}"
    assert len(check("adr", "# T", adr=rollout)) == 5
    assert check("adr", ADR + "### 5. Rollout plan\nsoon", adr=rollout) == {}


@pytest.mark.parametrize("rule", ["null", "{minItems: 0}", "{minItems: null}"])
def test_lifting_lifts_only_what_it_names(rule):
    lifted = f"properties: {{cardData: {{properties: {{acceptance: {rule}}}}}}}"
    assert list(check("card-chore", card({}, []), card_chore=lifted)) == ["cardData.story"]
    assert "cardData.acceptance" in check("card-defect", card({}, []), card_chore=lifted)


def test_the_type_beats_the_family():
    assert layers("card-defect") == ["card", "card-defect"]
    rule = "properties: {title: {minLength: %d}}"
    assert check("card-defect", card(), card=rule % 50, card_defect=rule % 2) == {}


def test_required_means_filled_in():
    rule = "required: [labels]\nproperties: {cardData: {properties: {defect: {required: [actual]}}}}"
    seeded = card(data={"defect": {"expected": "", "actual": " "}})
    assert set(check("card-defect", seeded, card_defect=rule)) == {"labels", "cardData.defect.actual"}


@pytest.mark.parametrize(
    ("rule", "one", "other", "message"),
    [
        ("{minLength: 9}", "a", "abc", "needs at least 9 characters."),
        ("{enum: [no, on]}", "a", "b", "must be one of: no, on."),
        ("{pattern: '^J-[0-9]+$'}", "a", "b", "must match the pattern ^J-[0-9]+$."),
        ("{format: date}", "a", "b", "must be a valid date."),
        ("{type: integer, description: Count it.}", "a", "b", "must be of type integer. Count it."),
        ("false", "a", "b", "is not allowed by the shape."),
        ("{not: {minLength: 1}}", "a", "b", 'must not fit {"minLength": 1}.'),
    ],
)
def test_a_message_depends_on_the_rule_alone(rule, one, other, message):
    for value in (one, other):
        found = check("card", card(external=value), card=f"properties: {{external: {rule}}}")
        assert found == {"external": message}


@pytest.mark.parametrize(
    "text",
    [
        ADR,
        "\ufeff\n" + ADR.replace("\n", "\r\n").upper(),
        ADR.replace("## ", "# "),
        re.sub(r"## (.*)", r"**\1:**", ADR),
        re.sub(r"## (.*)", r"\n\1\n---", ADR),
        re.sub(r"## (.*)", r"## 2. **\1**: ##", ADR),
        "---\nby: @me\n---\n" + ADR,
        "# T\n## Context and Problem Statement\na\n## Considered Options\nb\n## Decision Outcome\nc\n"
        "### Positive Consequences\nd",
        "# T\n## Background\na\n## Option 1: files\nb\n## Decision & consequences\nc",
    ],
)
def test_an_adr_under_the_usual_headings(text):
    assert check("adr", text) == {}


@pytest.mark.parametrize(
    "rest",
    [
        "",
        "## Decision\n \n",
        "## Decision\n<!-- todo -->",
        "```\n## Decision\nc\n```",
        "## Decision Drivers\nc",
    ],
)
def test_an_adr_without_a_decision_is_told_the_heading(rest):
    found = check("adr", "# Decision: SQLite\n## Context\na\n## Alternatives\nb\n## Consequences\nd\n" + rest)
    assert list(found) == ["sections.decision"]
    assert '"## Decision"' in found["sections.decision"]


def test_an_adr_section_can_be_lifted_by_any_of_its_headings():
    nygard = ADR.replace("Options considered", "Status")
    assert check("adr", nygard, adr="properties: {sections: {properties: {Considered Options: null}}}") == {}


def test_stories_ideas_and_free_files():
    assert list(check("story", "# Pay\nAs a buyer…")) == ["sections.acceptance"]
    assert check("story", "# Pay\nAcceptance criteria:\n- it pays") == {}
    assert (list(check("idea", "\ufeff \n")), check("idea", "x")) == (["text"], {})
    assert check("free", artifact_document(b"\xff\0")) == check("index", "") == {}


def test_front_matter_is_checked_and_an_unread_file_says_why():
    rule = "required: [status]\nproperties: {status: {enum: [accepted]}}"
    assert check("adr", "---\nstatus: accepted\n---\n" + ADR, adr=rule) == {}
    assert "line 3" in check("adr", "---\nstatus: accepted\nby: @me\n---\n" + ADR, adr=rule)[""]
    assert "UTF-8" in check("adr", artifact_document(ADR.encode("utf-16")))[""]


def test_real_decision_records_miss_only_the_sections_that_they_lack(shared_data):
    for folder, lacking in (("govuk-aws", "options"), ("madr", "consequences")):
        files = sorted((shared_data / "adr" / folder).glob("0*.md"))
        found = {path for file in files for path in check("adr", file.read_text())}
        assert f"sections.{lacking}" in found
        assert found <= {f"sections.{lacking}", "sections.consequences"}


def test_a_file_name_in_any_case_with_a_bom():
    parsed = parse_shape("Shape--Card-Defect.YML", b"\xef\xbb\xbfrequired:\r\n  - description\r\n")
    assert parsed == ("card-defect", {"required": ["description"]})


def test_a_local_ref_is_written_out():
    text = "$defs: {long: {minLength: 20}}\nproperties: {title: {$ref: '#/$defs/long'}}"
    assert parse_shape("shape--card.yaml", text.encode())[1] == {"properties": {"title": {"minLength": 20}}}


DOUBLING = "".join(
    f"  d{n}: {{allOf: [$ref: '#/$defs/d{n + 1}', $ref: '#/$defs/d{n + 1}']}}\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("requird: [title]", "Did you mean required"),
        ("properties:\n  title:\n    minlength: 3", "(line 3)"),
        ("allOf: [{if: {propertis: {}}}]", "allOf.0.if.propertis"),
        ("required: [descripton]", "Did you mean description?"),
        ("required: [acceptance]", "under cardData"),
        ("cardData: {}", "under `properties:`"),
        ("properties: {cardData: {properties: {acceptence: null}}}", "Did you mean acceptance?"),
        ("properties: {title: {minLength: many}}", "properties.title.minLength"),
        ("properties: {title: {required: true}}", "properties.title.required"),
        ("properties: {title: 5}", "properties.title"),
        ("type: strnig", "type"),
        ("properties: {title: {format: emial}}", "emial"),
        ("properties: {title: {pattern: '(?=a)'}}", "look around"),
        ("properties: {title: {pattern: '((a{99}){99}){99}'}}", "repeat thousands"),
        ("$ref: other.yaml", "this file's $defs"),
        ("$ref: '#'", "this file's $defs"),
        ("$defs: {a: {not: {$ref: '#/$defs/a'}}}\n$ref: '#/$defs/a'", "cycle"),
        pytest.param(f"$ref: '#/$defs/d0'\n$defs:\n{DOUBLING}  d12: {{}}", "Simplify", id="doubling"),
        ("unevaluatedProperties: false", "not supported"),
        ("- a list", "mapping"),
        ("a: [", "not valid YAML"),
        ("required: [title]".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_shape_is_refused_with_its_cause(text, said):
    assert said in refusal(text)


def test_a_misspelt_target_is_refused():
    assert "Did you mean card-defect" in refusal("{}", "shape--card-defet.yaml")
    assert "shape--card.yaml" in refusal("{}", "shape--card.md")


@pytest.mark.parametrize("name", SHAPE_NAMES)
def test_the_shape_in_force_can_be_saved_as_it_is_shown(name):
    from gears_schemas.yaml_text import dump_yaml

    shown = in_force(name, {})
    assert in_force(name, dict([parse_shape(f"shape--{name}.yaml", dump_yaml(shown).encode())])) == shown


def test_the_examples_in_the_manual_are_valid_and_the_done_rule_works():
    manual = (Path(__file__).parents[2] / "docs" / "shapes.md").read_text()
    examples = re.findall(r"```yaml\n# (\S+)(.*?)```", manual, re.S)
    parsed = [parse_shape(name, text.partition("\n")[2].encode()) for name, text in examples]
    shape = in_force("card-story", dict(each for each in parsed if "if" in each[1]))
    assert problems(shape, card()) == []
    assert [path for path, _ in problems(shape, card(state="done"))] == ["cardData.acceptance.0.done"]


names = st.sampled_from("ab")
sizes = st.integers(0, 2)
leaves = st.sampled_from([None, "", " ", " a", "a", "é😀", 0, 1, 1.5, True, False])
documents = st.recursive(leaves, lambda v: st.lists(v, max_size=2) | st.dictionaries(names, v), max_leaves=4)
simple_rules = st.one_of(
    st.dictionaries(
        st.sampled_from(["minLength", "maxLength", "minItems", "maxItems", "minimum"]), sizes, max_size=1
    ),
    st.builds(dict, type=st.sampled_from(["string", "integer", "number", "boolean", "array", "object"])),
    st.builds(dict, required=st.lists(names, unique=True)),
    st.builds(dict, enum=st.lists(leaves, min_size=1, max_size=2)),
    st.builds(dict, default=documents, minLength=sizes),
)
rules = st.recursive(
    simple_rules,
    lambda inner: (
        st.builds(dict, properties=st.dictionaries(names, inner))
        | st.builds(
            dict, properties=st.dictionaries(names, inner), anyOf=st.lists(inner, min_size=1, max_size=2)
        )
        | st.builds(dict, items=inner)
        | st.builds(dict, anyOf=st.lists(inner, min_size=1, max_size=2))
    ),
    max_leaves=3,
)


@settings(max_examples=200)
@given(rules, st.lists(documents, min_size=4, max_size=4))
def test_the_shortcut_never_passes_what_the_validator_refuses(rule, values):
    shape = {"properties": {"a": rule}}
    for value in values:
        assert not (plainly_fits(shape, {"a": value}) and faults(shape, _as_checked(shape, {"a": value})))


def test_a_good_write_loads_neither_yaml_nor_the_validator():
    script = (
        "import sys; from gears_schemas.shapes import *;"
        f"assert not problems(in_force('card-story', {{}}), {card()!r});"
        f"assert not problems(in_force('adr', {{}}), artifact_document({ADR.encode()!r}));"
        "print({'yaml', 'jsonschema_rs'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
