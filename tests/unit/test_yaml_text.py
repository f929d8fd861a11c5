import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gears_schemas import limits
from gears_schemas.errors import GearsError
from gears_schemas.yaml_text import dump_yaml, line_of, parse_yaml

TRICKY = ["no", "on", "2027-01-04", "0123", "12:30", "1.10", "1e3", "0x1F", "1_000", ".inf", "-0", "9" * 30]


@pytest.mark.parametrize("typed", TRICKY)
def test_text_that_looks_like_something_else_stays_as_typed(typed):
    assert parse_yaml(f"{typed}: {typed}", "f") == {typed: typed}


def test_only_plain_words_and_numbers_are_typed():
    text = "[true, False, null, ~, 12, -3, 1.5, '12', \"true\"]"
    assert parse_yaml(text, "f") == [True, False, None, None, 12, -3, 1.5, "12", "true"]
    assert parse_yaml("1: [true, 12]", "f", strings=True) == {"1": ["true", "12"]}


@pytest.mark.parametrize("text", ["\ufeffa: 1\r\n", "---\na: 1\n---\n", "\n# note\na: 1\n...\n"])
def test_files_as_people_save_them(text):
    assert parse_yaml(text, "f") == {"a": 1}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: 1\na: 2", "line 2: the key 'a' is repeated"),
        ("a: &x [1]\nb: *x", "line 1: aliases"),
        ("a: 1\nb: !!python/name:os.system", "line 2: tags"),
        ("a: 1\n---\nb: 2", "line 3: a second document"),
        ("a: 1\nb: @you", "line 2: this is not valid YAML"),
        ("a: 1\nb: \x01", "line 2: this holds a character"),
        ("a: \ud800", "line 1: this holds a character"),
        ("a: {{b}}", "a key must be text"),
        pytest.param("[" * 33 + "]" * 33, "nested over", id="deep"),
        pytest.param("[" * 100_000, "nest", id="deeper"),
        pytest.param("a" * (limits.YAML_BYTES + 1), "over the limit", id="large"),
    ],
)
def test_refusals_name_the_source_and_the_cause(text, said):
    with pytest.raises(GearsError) as refusal:
        parse_yaml(text, "card.yaml")
    assert refusal.value.code == "bad_yaml"
    assert refusal.value.message.startswith("card.yaml")
    assert said in refusal.value.message


def test_line_of():
    text = "a: 1\nb:\n  - x\n  - c: 2\n"
    assert [line_of(text, path) for path in (["a"], ["b", 1, "c"], "b.0", ["z"])] == [1, 4, 3, None]


texts = st.text() | st.sampled_from([*TRICKY, "true", "", "1.0e+16", " a\n b \n", "a\x85b", "a\u2028b", "<<"])
scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | texts
numbers = st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(scalars | numbers, lambda v: st.lists(v) | st.dictionaries(texts, v), max_leaves=8)


@given(values)
def test_what_is_dumped_reads_back_here_and_elsewhere(value):
    shared = {"z": value, "a": value}
    text = dump_yaml(shared)
    assert parse_yaml(text, "f") == yaml.safe_load(text) == shared
    assert text.startswith("z:")


@pytest.mark.parametrize("number", [-(2**63), 2**63, 2**64 - 1])
def test_every_whole_number_that_json_holds_comes_back_as_one(number):
    assert parse_yaml(dump_yaml(number), "") == number
