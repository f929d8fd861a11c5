"""Starting, replies, repeats, crashes and the lease."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.dev.project import CITATION, CONTEXT, CRASHING, PASSING, bug, pytest_file


def test_start_wants_a_clean_tree_on_a_branch(project):
    project.write({"notes.txt": "draft"})
    assert "?? notes.txt" in project.text("dev", "tester", "start", "all", code=1)
    project.commit({})
    project.git("switch", "--quiet", "--detach")
    assert project.dev("tester", "start", "all", code=1)["error"]["code"] == "detached_head"


def test_start_wants_cargos_build_folder_ignored(polyglot):
    polyglot.commit({".gitignore": "/target\n"})
    assert "core/target/" in polyglot.text("dev", "tester", "start", "stats", code=1)


def test_start_wants_the_units_tools(project):
    project.commit({".gitignore": ".venv\n", "py/.venv/bin/python": "#!/bin/sh\nexit 1\n"})
    (project.root / "py/.venv/bin/python").chmod(0o755)
    assert "pytest is not installed" in project.text("dev", "tester", "start", "all", code=1)


def test_serenas_own_settings_are_no_change_to_the_tree(project):
    project.write({".serena/project.yml": "languages: []"})
    project.start("tester", "averages")
    assert project.iterate()["reason"] == "complete"
    assert project.changes() == "?? .serena/project.yml"


@pytest.mark.parametrize(
    "flags", ["--loop 15", "--loop soon", "--time-budget 0s", "--count 0", "--pr-min big"]
)
def test_bad_flags_are_usage_errors(project, flags):
    assert project.dev("tester", "start", "all", *flags.split(), code=2)["error"]["code"] == "usage"


def test_a_task_carries_all_that_a_model_needs(project):
    project.start("tester", "averages")
    task = project.task()
    assert (task["kind"], task["model"], task["schema"]["type"]) == ("context", "opus", "object")
    assert "3,000 words" in task["instructions"]
    brief = Path(task["brief"]).read_text()
    assert all(part in brief for part in (task["instructions"], task["output"], task["submit"]))
    assert (
        project.text("dev", "tester", "next", project.run)
        == f"task context-1 (model: opus): {task['brief']}\n"
    )


def test_a_context_needs_five_sections_or_must_say_what_is_missing(project):
    project.start("tester", "averages")
    task = project.task()
    Path(task["output"]).write_text("## Public API\nmean")
    assert len(json.loads(project.refusal(task, {}))) == 4
    Path(task["output"]).write_text(CONTEXT + " word" * 3000)
    assert "Cut it to 3,000" in project.refusal(task, {})
    Path(task["output"]).write_text("\ufeff## Public API\r\nmean\r\n## Missing\r\nAll the rest.")
    assert project.submit(task, b"\xef\xbb\xbf{}\r\n")["accepted"]


def test_a_malformed_reply_lists_each_fault_and_the_third_abandons_the_task(project):
    project.start("tester", "averages")
    task = project.tests_task()
    reply = project.propose(
        task, {"one": (PASSING * 2, None), "two": (PASSING, None), "three": (PASSING, None)}
    )
    reply["proposals"][1]["file"] = "../../../py/pyproject.toml"
    reply["proposals"][2]["scenario"] = "reentrancy"
    problems = project.submit(task, reply, code=1)["error"]["problems"]
    assert [p["path"] for p in problems] == ["proposals.0.file", "proposals.1.file", "proposals.2.scenario"]
    assert "Invalid JSON" in project.refusal(task, b"[" * 100_000)
    assert project.task() == task
    assert project.submit(task, {"proposals": 3}, code=1)["error"]["code"] == "abandoned"
    assert project.next()["action"] == "done"


def test_a_repeated_hypothesis_is_replaced_even_after_a_new_start(project):
    project.start("tester", "averages")
    project.iterate({"old": (PASSING, None)})
    project.start("tester", "averages", "--count", 1)
    for attempt in range(3):
        task = project.task()
        assert "empty_input: old (ok)" in Path(task["inputs"]["tried"]).read_text()
        assert len(task["details"].get("rejected", [])) == attempt
        assert project.submit(task, project.propose(task, {"old": (PASSING, None)}))["rejected"]
    assert project.next()["action"] == "done"
    assert len(project.log("ok")) == 1


def test_a_bug_is_recorded_once_and_filed_when_the_repository_joins_gears(project):
    project.start("tester", "averages")
    task = project.tests_task()
    project.submit(task, project.propose(task, {"none": (CRASHING, None)}))
    task = project.task()
    assert "severity" in project.refusal(task, {"verdict": "bug"})
    project.submit(task, bug(CITATION))
    done = project.next()
    assert [line["card"] for line in project.log("failed")] == [None]
    unfiled = project.state("failed.jsonl")

    project.gears("init", "--project", "app", "--prefix", "APP")
    project.commit({})
    assert project.submit(task, bug(CITATION, severity="low"))["repeated"]
    assert project.next() == done
    project.start("tester", "averages", "--agent", "hunter")
    assert project.gears("session", "list")["entries"][0]["agent"] == "hunter"
    # As if the process had died between filing the card and noting its key.
    project.write({"target/.gear-tester/failed.jsonl": unfiled})
    project.start("tester", "averages")

    assert [(line["card"], line["severity"]) for line in project.log("failed")] == [("APP-1", "high")]
    assert (
        len(project.gears("card", "list")["cards"]) == len(project.gears("session", "list")["entries"]) == 1
    )
    assert "[high] averages: none does as documented (APP-1" in project.text("dev", "tester", "status")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_driver_killed_in_the_middle_of_a_test_carries_on(project, tmp_path, ending):
    mark = tmp_path / "pid"
    stall_once = (
        f"os.path.lexists({str(mark)!r}) or (os.symlink(str(os.getpid()), {str(mark)!r}), time.sleep(200))"
    )
    project.start("tester", "averages")
    task = project.tests_task()
    tests = {"quick": (PASSING, None), "slow": (pytest_file("import os, time", stall_once), None)}
    project.submit(task, project.propose(task, tests))
    driver = subprocess.Popen(["gears", "dev", "tester", "next", project.run])
    while not mark.is_symlink():
        assert driver.poll() is None
        time.sleep(0.05)
    driver.send_signal(ending)
    driver.wait()
    if ending == signal.SIGKILL:
        os.kill(int(os.readlink(mark)), signal.SIGKILL)
    assert (project.changes() == "") == (ending == signal.SIGTERM)

    assert project.next()["reason"] == "complete"
    assert [line["params"] for line in project.log("ok")] == ["quick", "slow"]
    assert project.changes() == ""


def test_a_source_edit_during_a_task_ends_the_run_and_is_kept(project):
    project.start("tester", "averages")
    task = project.tests_task()
    project.write({"py/src/averages/weights.py": "WEIGHT = 2\n", "py/src/averages/__pycache__/a.pyc": ""})
    project.submit(task, project.propose(task, {"one": (PASSING, None)}))
    assert " M py/src/averages/weights.py" in project.text("dev", "tester", "next", project.run, code=1)
    assert project.changes() == "M py/src/averages/weights.py"
    assert project.log("ok") == []
    assert not project.dev("tester", "status")["running"]


def test_a_wrong_context_is_built_again(project):
    project.start("tester", "averages")
    task = project.tests_task()
    project.submit(task, project.propose(task, {"ghost": ("from averages import ghost\n", None)}))
    task = project.task()
    assert (task["kind"], task["model"]) == ("compile", "opus")
    assert "Rust only" in project.refusal(task, {"verdict": "api_gap", "reason": "lib.rs:1"})
    project.submit(task, {"verdict": "context_wrong", "reason": "There is no ghost."})
    assert project.next()["action"] == "done"
    project.start("tester", "averages")
    assert project.task()["kind"] == "context"


def test_a_second_run_waits_for_the_lease_then_takes_over(project, clock):
    first = project.start("tester", "averages")["run"]
    project.task()
    clock(1000)
    task = project.tests_task()
    project.submit(task, project.propose(task, {"two values": (PASSING, None)}))
    digest = json.loads(project.state("run.json"))["iteration"]["trials"][0]["hash"]
    project.write({f"py/tests/test_auto_tester_{digest}.py": PASSING})  # as a killed run leaves it
    clock(1799)
    assert f"gears dev tester next {first}" in project.text("dev", "tester", "start", "all", code=1)
    clock(1)
    assert "lease was broken" in project.start("tester", "all")["warnings"][0]
    assert project.changes() == ""
    assert project.dev("tester", "next", first, code=1)["error"]["code"] == "unknown_run"
    assert project.task()["kind"] == "tests"


def test_damaged_state_is_named(project):
    project.start("tester", "averages")
    project.write({"target/.gear-tester/ok.jsonl": "\n{oops"})
    assert "ok.jsonl:2" in project.text("dev", "tester", "status", code=1)
