"""Whole iterations through the real cargo, pytest and forge."""

import hashlib
import subprocess

import pytest

from gears_local.dev.languages import base
from tests.dev.project import CITATION, CRASHING, PASSING, WRONG, bug, pytest_file


def rust_file(body):
    return f"#[test]\nfn it() {{\n    {body}\n}}\n"


def solidity_file(body):
    return (
        '// SPDX-License-Identifier: MIT\npragma solidity ^0.8.0;\nimport "../src/vaults/Vault.sol";\n'
        'contract Helper { function fail() public pure { revert("own"); } }\n'
        f"contract T {{ function test_it() public {{ Vault vault = new Vault(); {body} }} }}\n"
    )


def crash(signature, message):
    return {"item": "c", "signature": signature, "message": message}


CASES = {
    "stats": {
        "passing": rust_file("assert_eq!(stats::mean(&[2, 4]), 3);"),
        "own": rust_file('assert!(stats::mean(&[2, 4]) == 4, "own");'),
        "crashing": rust_file("assert_eq!(stats::mean(&[]), 0);"),
        "cite": {"cite_file": "core/stats/src/lib.rs", "cite_line": 4},
        "crash": crash("pub fn mean(values: &[u32]) -> u32", "attempt to divide by zero"),
    },
    "averages": {
        "passing": PASSING,
        "own": pytest_file("assert averages.mean([2, 4]) == 4, 'own'"),
        "crashing": CRASHING,
        "cite": {},
        "crash": crash("def mean(values)", "ZeroDivisionError"),
    },
    "Vault": {
        "passing": solidity_file("require(vault.mean(new uint256[](1)) == 0);"),
        "own": solidity_file("try vault.mean(new uint256[](0)) {} catch {} new Helper().fail();"),
        "crashing": solidity_file("require(vault.mean(new uint256[](0)) == 0);"),
        "cite": {"cite_file": "chain/src/vaults/Vault.sol", "cite_line": 5},
        "crash": crash("function mean(uint256[] memory values)", "division or modulo by zero"),
    },
}


@pytest.mark.parametrize("unit", CASES)
def test_an_iteration_sorts_a_pass_a_wrong_test_and_a_bug(polyglot, gh, request, unit):
    if unit == "Vault":
        request.getfixturevalue("forge")
    case = CASES[unit]
    polyglot.gears("init", "--project", "app", "--prefix", "APP")
    polyglot.commit({})
    polyglot.start("tester", unit)

    done = polyglot.iterate(
        {
            "two values": (case["passing"], None),
            "a guess": (case["own"], bug(case["crash"] | {"message": "own"})),
            "no values": (case["crashing"], bug(CITATION | case["cite"], case["crash"])),
        }
    )

    assert (done["action"], done["reason"]) == ("done", "complete")
    [ok], [dropped], [failed] = map(polyglot.log, ("ok", "dropped", "failed"))
    assert ok["params"] == "two values"
    assert dropped["reason"] == "rubric (c): the failure arose in the test file itself"
    assert failed["hash"] == hashlib.sha256(f"{unit}:empty_input:no values".encode()).hexdigest()[:12]
    assert (failed["card"], failed["pr_skipped_reason"]) == ("APP-1", "pr_mode_off")
    assert len(polyglot.gears("card", "list")["cards"]) == 1
    card = polyglot.gears("card", "read", "APP-1")
    assert (card["type"], card["priority"], card["labels"]) == ("defect", 1, ["tester"])
    assert case["crash"]["message"] in card["cardData"]["defect"]["actual"]
    assert case["crashing"] in card["cardData"]["defect"]["repro"]
    problem, finished = polyglot.gears("session", "list")["entries"]
    assert (problem["kind"], finished["kind"]) == ("problem", "done")
    assert "APP-1" in problem["text"]
    assert polyglot.changes() == ""
    assert polyglot.git("clean", "--dry-run", "-d") == ""
    assert gh.calls() == []


def test_units_that_cannot_be_tested_are_skipped_before_any_task(polyglot):
    polyglot.commit({"core/stats/src/lib.rs": "pub fn broken() -> u8 { true }\n"})
    polyglot.start("tester", "all crates with prefix stats")
    assert polyglot.next()["reason"] == "all_skipped"
    broken, binary = polyglot.log("skipped")
    assert "mismatched types" in broken["reason"]
    assert (binary["unit"], binary["reason"]) == (
        "stats-cli",
        "It has no host library target for a test to link.",
    )
    assert polyglot.changes() == ""


def test_a_package_that_does_not_import_gives_way_to_the_next(project):
    project.commit({"py/src/averages/__init__.py": "import nowhere\n"})
    project.start("tester", "all")
    assert project.task()["details"]["unit"] == "extras"
    assert "No module named 'nowhere'" in project.log("skipped")[0]["reason"]


def test_an_api_gap_leaves_a_patch_that_applies_and_breaks_nothing(polyglot):
    polyglot.start("tester", "stats")
    gap = {"verdict": "api_gap", "reason": "Window is private (core/stats/src/lib.rs:10)."}
    polyglot.iterate({"a window": (rust_file("let _ = stats::Window;"), gap)})

    [line] = polyglot.log("compile_failed")
    assert "private" in (polyglot.root / line["evidence_file"]).read_text()
    assert polyglot.changes() == ""
    polyglot.git("apply", f"target/.gear-tester/quarantine/{line['hash']}.patch")

    def cargo_test(*flags):
        return subprocess.run(
            ["cargo", "test", *flags], cwd=polyglot.root / "core/stats", capture_output=True
        )

    assert cargo_test().returncode == 0
    assert b"is private" in cargo_test("--features", "auto_tester_quarantine").stderr


def test_rust_crashes_inside_std_belong_to_whoever_called_it(polyglot):
    polyglot.start("tester", "stats", "--count", 4)
    overflow = bug(crash("pub fn reserve(count: usize)", "capacity overflow"))
    polyglot.iterate(
        {
            "the unit's": (rust_file("stats::reserve(usize::MAX);"), overflow),
            "the test's": (rust_file("Vec::<u64>::with_capacity(usize::MAX);"), overflow),
            "an abort": (
                rust_file("stats::depth(1);"),
                bug(crash("fn depth(n: u64)", "overflowed its stack")),
            ),
            "no test": ("fn helper() {}\n", None),
        }
    )
    assert [line["params"] for line in polyglot.log("failed")] == ["the unit's", "an abort"]
    assert [line["reason"][:10] for line in polyglot.log("dropped")] == ["no_test: N", "rubric (c)"]


def test_a_contract_test_that_does_not_compile_or_is_empty_is_told_apart(polyglot, forge):
    polyglot.start("tester", "Vault contract")
    polyglot.iterate({"a typo": (solidity_file("vault.meen();"), WRONG), "empty": ("contract T {}\n", None)})
    assert [line["reason"].partition(":")[0] for line in polyglot.log("dropped")] == ["no_test", "test_wrong"]


def test_a_test_that_hangs_or_is_skipped_is_dropped(project, monkeypatch):
    project.start("tester", "averages")
    project.iterate({"skipped": (pytest_file("import pytest; pytest.skip()"), None)})
    project.start("tester", "averages")
    project.tests_task()
    monkeypatch.setattr(base, "TEST_SECONDS", 0.5)
    project.iterate({"for ever": (pytest_file("import time; time.sleep(600)"), None)})
    assert [line["reason"].partition(":")[0] for line in project.log("dropped")] == ["no_test", "timeout"]
    assert project.changes() == ""


def test_a_failure_among_the_projects_own_tests_is_not_blamed_on_a_generated_one(project, monkeypatch):
    own = project.root / "test_own.py"
    project.commit({own.name: "def test_own():\n    assert False\n"})
    monkeypatch.setenv("PYTEST_ADDOPTS", f"-x {own}")
    project.start("tester", "averages")
    project.iterate({"two values": (PASSING, None)})
    assert len(project.log("ok")) == 1


def test_a_package_whose_tests_cannot_start_is_skipped_before_any_hypothesis_is_spent(project):
    [root] = {unit["root"] for unit in project.dev("targets", "averages")["units"]}
    project.commit({f"{root}/tests/conftest.py": "import not_installed\n"})
    project.start("tester", "averages")
    done = project.next()
    assert done["reason"] == "all_skipped" and "averages" in done["summary"]
    assert "not_installed" in project.log("skipped")[0]["reason"]


def test_a_secret_of_the_users_reaches_no_card_or_log(project, monkeypatch):
    monkeypatch.setenv("PAYMENTS_TOKEN", "hunter2-hunter2")
    source = '"""Doc."""\nimport os\ndef mean(values):\n    raise KeyError(os.environ["PAYMENTS_TOKEN"])\n'
    project.commit({"py/src/averages/__init__.py": source})
    project.start("tester", "averages")
    project.iterate({"no values": (CRASHING, bug(crash("def mean(values)", "KeyError")))})
    assert project.log("failed")[0]["actual"] == "KeyError: '${PAYMENTS_TOKEN}'"
    state = [path for path in (project.root / "target").rglob("*") if path.is_file()]
    assert not [path for path in state if b"hunter2" in path.read_bytes()]


def test_forge_writes_nothing_into_the_tree_and_the_users_new_folders_stay(polyglot, forge):
    polyglot.commit({"chain/.gitignore": "out/\ncache/\n"})
    polyglot.start("tester", "Vault")
    polyglot.tests_task()
    polyglot.write({"chain/out/notes.txt": "made while the run was open"})
    fuzzed = solidity_file("require(n < 5);").replace("test_it()", "test_it(uint256 n)")
    assert polyglot.iterate({"any number": (fuzzed, WRONG)})["reason"] == "complete"
    assert sorted(path.name for path in (polyglot.root / "chain").iterdir()) == [
        *(".gitignore", "foundry.toml", "out", "src")
    ]
    assert [path.name for path in (polyglot.root / "chain/out").iterdir()] == ["notes.txt"]


def test_hypothesis_keeps_its_examples_out_of_the_tree(project):
    source = (
        "from hypothesis import given, strategies\n@given(strategies.integers())\ndef test_it(n): assert n"
    )
    project.start("tester", "averages")
    assert project.iterate({"any number": (source, WRONG)})["reason"] == "complete"
    assert project.log("dropped")[0]["reason"].startswith("test_wrong")
    assert not (project.root / "py/.hypothesis").exists()
