import json

import pytest

from tests.dev.project import CITATION, CRASHING, PASSING, bug


def saturation(project, unit="averages"):
    return json.loads(project.state("saturation.json"))[unit]


@pytest.mark.parametrize(("minutes", "seconds"), [(4, 660), (20, 60)])
def test_the_next_iteration_is_due_an_interval_after_this_one_began(project, clock, minutes, seconds):
    project.start("tester", "all", "--loop", "15m")
    project.task()
    clock(minutes * 60)
    assert project.iterate()["seconds"] == seconds
    clock(seconds - 1)
    assert project.next()["seconds"] == 1
    clock(1)
    assert project.task()["details"]["unit"] == "extras"


def test_no_wait_is_longer_than_an_hour(project, clock):
    project.start("tester", "all", "--loop", "2h")
    pause = project.iterate()
    assert (pause["seconds"], pause["until"]) == (3600, "2027-01-15T10:00:00.000Z")


def test_a_budget_lets_the_open_iteration_finish(project, clock):
    project.start("tester", "all", "--loop", "1m", "--time-budget", "10m")
    project.task()
    clock(600)
    assert project.iterate({"one": (PASSING, None)})["reason"] == "time_budget"
    assert len(project.log("ok")) == 1


def test_a_ceiling_asks_for_fewer_tests_then_ends_the_run(project, clock):
    project.start("tester", "averages", "--loop", "1m", "--max-entries-per-unit", 2)
    assert project.iterate({"one": (PASSING, None)})["action"] == "wait"
    clock(60)
    assert project.tests_task()["details"]["count"] == 1
    assert project.iterate({"two": (PASSING, None)})["reason"] == "ceiling"


def test_stop_lets_the_open_iteration_finish_and_a_new_start_resumes_at_the_cursor(project):
    assert not project.dev("tester", "stop")["stopped"]
    assert not (project.root / "target").exists()
    project.start("tester", "all", "--loop", "1m")
    project.task()
    assert project.dev("tester", "stop", "going", "home")["running"]
    assert project.state("stop").endswith("Z going home\n")
    assert project.iterate()["reason"] == "stopped"
    assert not project.dev("tester", "stop")["running"]
    project.start("tester", "all", "--loop", "1m")
    assert project.iterate()["action"] == "wait"
    assert project.seen == ["averages", "extras"]
    assert project.state("workspace_map.tsv") == "averages\tpy\nextras\tpy\n"


@pytest.mark.parametrize(("flags", "limit"), [([], 3), (["--pr"], 5)])
def test_barren_iterations_deprioritise_a_unit_until_it_is_the_last(project, origin, clock, flags, limit):
    project.start("tester", "averages", "--loop", "1m", *flags)
    for _ in range(limit):
        project.iterate()
        clock(60)
        assert saturation(project)["deprioritized"] == (len(project.seen) == limit)
    project.start("tester", "all")
    project.iterate()
    assert project.seen[-1] == "extras"
    project.start("tester", "averages")
    project.iterate()
    assert saturation(project) == {
        "iters": limit + 1,
        "bugs": 0,
        "consecutive_no_bugs": 1,
        "deprioritized": False,
    }


def test_a_medium_bug_resets_the_count_and_a_low_one_does_not(project):
    for severity, barren in [("low", 1), ("medium", 0)]:
        project.start("tester", "averages")
        project.iterate({severity: (CRASHING, bug(CITATION, severity=severity))})
        assert saturation(project)["consecutive_no_bugs"] == barren


def test_the_notes_keep_the_last_fifty_iterations(project):
    project.start("tester", "averages")
    project.write({"target/.gear-tester/SESSION_NOTES.md": "".join(f"{n}. old\n" for n in range(11, 61))})
    project.iterate()
    notes = project.state("SESSION_NOTES.md").splitlines()
    assert (len(notes), notes[0]) == (50, "12. old")
    assert notes[-1].startswith("61. ")
    assert "averages: 0 passed, 0 bugs, 0 dropped, 0 quarantined, 0 PRs; context built" in notes[-1]
