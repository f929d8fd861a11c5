import pytest

from gears_schemas.markdown import sections, split_front_matter, title_of


@pytest.mark.parametrize(
    "text",
    [
        "# Plan",
        "#\xa0Plan\rtext\r",
        "\ufeff\r\n\r\n#  Plan ##\r\n",
        "Plan\r\n====\r\n",
        "---\n# comment\ntitle: x\n---\n# Plan",
        "````sh\n```\n# no\n````\n~~~\n# no\n~~~\n## Plan",
        "<!--\n# no\n-->\n    # code\n#tag\n# Plan <!-- note -->",
        "- item\n---\n# Plan",
        "``` not a fence ```\n# Plan",
    ],
)
def test_the_title_is_the_first_real_heading(text):
    assert title_of(text) == "Plan"


def test_a_title_keeps_its_own_hash_and_may_be_absent():
    assert (title_of("# Use C#"), title_of("just text")) == ("Use C#", "")


def test_front_matter():
    assert split_front_matter("\ufeff\n---\r\na: 1\r\n---\r\nbody") == ("a: 1\r\n", "body")
    for text in ("---\nA ruled opening\n---\nbody", "---\na: never closed", "body\n---\na: 1\n---\n"):
        assert split_front_matter(text) == (None, text)


def test_a_section_runs_to_the_next_heading_of_its_rank():
    text = "## A\none\n### B\ntwo\n\nC\n---\nthree\n**Note:** four\n**Other**\n"
    found = sections(text, is_label=lambda label: label == "Note")
    assert [(each.level, each.title, each.body(text)) for each in found] == [
        (2, "A", "one\n### B\ntwo"),
        (3, "B", "two"),
        (2, "C", "three\n**Note:** four\n**Other**"),
        (7, "Note", "four\n**Other**"),
    ]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ('---\nid: 1\ntitle: "A: b"\n---\n## Description', "A: b"),
        ("---\r\nTitle: It's on  \r\n---\r\nText", "It's on"),
        ("---\ntitle: >\n  folded\n---\nText", ""),
        ("## Context\nc\n## Decision\nd", ""),
        ("## Plan\n### Steps", "Plan"),
    ],
)
def test_the_name_of_a_section_is_no_title(text, title):
    assert title_of(text) == title
