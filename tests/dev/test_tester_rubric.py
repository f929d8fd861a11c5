import pytest
from pydantic import TypeAdapter

from gears_local.dev import targets
from gears_local.dev.languages.base import Outcome
from gears_local.dev.repo import Repo
from gears_local.dev.tester import rubric
from gears_local.dev.tester.replies import RubricItem, Unstable
from tests.dev.project import CITATION, CRASHING, PROMISE, bug, pytest_file

IDENTITY = {"item": "b", "identity": "double(x) = x + x", "input": "4", "expected": "8", "observed": "7"}
DOUBLING = pytest_file("assert averages.double(4) == 8")


def counting(file, *lines):
    """A test that knows which run of it this is."""
    count = f"log = open({str(file)!r}, 'a+'); run = log.tell(); log.write('x'); log.close()"
    return pytest_file(count, *lines)


def test_claims_that_fail_their_check_get_no_card(project, tmp_path):
    project.gears("init", "--project", "app")
    project.commit({})
    crash = {"item": "c", "signature": "def double(number)", "message": "assert 7 == 8"}
    tests = {
        "in no comment": (CRASHING, bug(CITATION | {"cite_text": "Never raises an error."})),
        "not within 5 lines": (CRASHING, bug(CITATION | {"cite_line": 27})),
        "in no comment or docstring": (CRASHING, bug(CITATION | {"cite_text": "return sum(values)"})),
        "are equal": (DOUBLING, bug(IDENTITY | {"expected": "7"})),
        "in the test file itself": (DOUBLING, bug(crash)),
        "re-run 2 did not fail": (
            counting(tmp_path / "runs", "run == 2 or averages.mean([])"),
            bug(CITATION),
        ),
        "the same value": (pytest_file("print('observed: 1')", "assert False"), bug({"item": "d"})),
        "no item was offered": (CRASHING, bug()),
    }
    project.start("tester", "averages", "--count", len(tests))
    project.iterate(tests)

    dropped = project.log("dropped")
    assert [line["params"] for line in dropped if line["params"] in line["reason"]] == list(tests)
    assert project.log("failed") == project.gears("card", "list")["cards"] == []


def test_a_broken_identity_and_a_varying_result_are_bugs(project, tmp_path):
    varying = counting(tmp_path / "runs", "print('observed:', run)", "assert run == 2")
    project.start("tester", "averages")
    project.iterate({"b": (DOUBLING, bug(IDENTITY)), "d": (varying, bug({"item": "d"}))})
    assert [line["params"] for line in project.log("failed")] == ["b", "d"]


def fault(project, item, output=""):
    repo = Repo(project.root)
    [unit], _ = targets.resolve(repo, targets.parse_whole(["averages"]))
    items = [TypeAdapter(RubricItem).validate_python(item)]
    return rubric.fault_in_claims(repo, unit, items, Outcome("failed", output, output, True))


def test_a_quote_is_found_whatever_its_wrapping_but_only_in_a_comment(project):
    project.commit(
        {
            "a.rs": 'const URL: &str = "// Returns nothing at all";\r\n'
            "/**\r\n * Returns 0 for\r\n * an empty slice.\r\n */",
            "a.py": f'x = 1\ny = f(\n    """{PROMISE}"""\n)\n# Returns one\nz = 2\n# for ever more\n',
            "README.md": PROMISE,
        }
    )
    project.write({"untracked.py": f"# {PROMISE}"})

    def holds(file, text=PROMISE, line=1):
        return fault(project, {"item": "a", "cite_file": file, "cite_line": line, "cite_text": text}) is None

    assert holds("a.rs")
    assert holds("a.rs", "/// Returns 0 for an\n/// empty slice.")
    assert [holds("a.rs", line=line) for line in (9, 10)] == [True, False]
    assert [holds("src/averages/__init__.py", line=line) for line in (1, 2, 12, 13)] == [
        False,
        True,
        True,
        False,
    ]
    assert not holds("a.rs", "Returns nothing at all")
    assert not holds("a.rs", "for")
    assert not holds("a.py")
    assert not holds("a.py", "Returns one for ever more")
    assert not any(map(holds, ["README.md", "untracked.py", "/a.rs", "*.rs"]))


@pytest.mark.parametrize(
    ("output", "found"), [("got 7.", True), ("got 17", False), ("-7", False), ("7.5", False)]
)
def test_an_observed_value_must_be_whole_in_the_output(project, output, found):
    assert (fault(project, IDENTITY, output) is None) == found


def test_a_signature_must_be_in_the_units_code(project):
    crash = {"item": "c", "signature": "def mean(\n    values,\n)", "message": "boom"}
    assert fault(project, crash, "boom") is None
    assert "signature" in fault(project, crash | {"signature": "median_of_three"}, "boom")
    assert "message" in fault(project, crash, "bang")


def test_reruns_may_differ_in_timings_threads_and_addresses_only():
    def failed(message):
        return Outcome("failed", message, f"observed: {message}")

    items = [TypeAdapter(RubricItem).validate_python(CITATION)]
    first = failed("<A at 0x7f12ab34cd> in ThreadId(2) after 1.5ms: 3")
    alike = failed("<A at 0x7f99ab34ff> in ThreadId(7) after 20ms: 3")
    assert rubric.fault_in_reruns(items, first, [alike] * 3) is None
    assert "another message" in rubric.fault_in_reruns(items, first, [alike, alike, failed("4")])
    assert "same value" in rubric.fault_in_reruns([Unstable(item="d")], first, [first, alike, alike])
