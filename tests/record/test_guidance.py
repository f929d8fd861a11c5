"""What a reply tells its reader, so that a newcomer or an agent takes the right next step."""

import subprocess
import time

import pytest

from gears_local.render.results import render
from tests.record.support import SHAPED, refused
from tests.support.lab import GEARS


@pytest.fixture
def sibling(solo, monkeypatch):
    """Another session of the same agent."""
    with monkeypatch.context() as patch:
        patch.setenv("GEARS_SESSION", "another")
        return solo.as_agent("solo")


def test_a_session_is_not_led_to_resume_the_card_of_another(solo, sibling):
    solo.card("Theirs")
    sibling.claim_card()
    sibling.send_desk(type="handoff", card="WEB-1", tried="t", result="r", next="theirs")
    solo.send_desk(type="handoff", tried="t", result="r", next="latest")
    status = solo.get_status()
    assert "mine" not in status["claimed"][0]["claim"] and status["handoff"]["next"] == "latest"
    assert "Held by others:\n  in another session: WEB-1" in render("get_status", status)
    assert "Claimed by you:\n  WEB-1" in render("get_status", sibling.get_status())
    with refused("claimed", "in another session"):
        solo.claim_card(key="WEB-1")


def test_moving_anothers_card_keeps_its_branch_and_says_so(solo, sibling):
    solo.device.git_position, sibling.device.git_position = lambda: {"branch": "a"}, lambda: {"branch": "b"}
    sibling.claim_card(key=solo.card()["key"])
    moved = solo.move_card(key="WEB-1", state="review")
    assert moved["git"] == {"branch": "b"} and "that claim has ended" in moved["warning"]


def test_a_card_says_just_what_holds_it_up(gears):
    for title, *links in (["Epic"], *[[name, "--parent", "WEB-1"] for name in "AB"]):
        gears.card(title, *links)
    gears.card("C", "--parent", "WEB-1", "--blocked-by", "WEB-2,web-3")
    assert gears.json("card", "move", "WEB-2", "done")["nowReady"] == []
    assert "C [under WEB-1; blocked by WEB-3]" in gears("card", "list", "--state", "todo,doing")
    gears("desk", "send", "ask", "Which one?", "--card", "WEB-1")
    epic = gears("card", "read", "WEB-1")
    assert "Children: 2 of 3 open\n  WEB-3 todo P2 story: B" in epic and "Which one?" in epic
    assert "\n  Closed: WEB-2\n" in epic
    child = gears("card", "read", "WEB-4")
    assert "Parent: WEB-1 todo P2 story: Epic" in child and "Blockers: 1 of 2 open\n  WEB-3 todo" in child
    assert "not ready: blocked by WEB-3" in gears("card", "claim", "WEB-4").partition("Warning")[2]
    gears("card", "release", "WEB-4")
    assert "Now ready: WEB-4" in gears("card", "move", "WEB-3", "dropped")
    assert gears.json(
        "card", "update", "WEB-1", "--file", "-", input=gears("card", "read", "WEB-1", "--json")
    )


def test_with_nothing_ready_an_agent_learns_whether_to_wait(solo):
    solo.card(blocked_by=[solo.card()["key"]])
    solo.claim_card()
    with refused("none_ready", "1 waiting on a card or question, 1 being worked on"):
        solo.claim_card()
    for key in ("WEB-1", "WEB-2"):
        solo.move_card(key=key, state="done")
    with refused("none_ready", "No open card is left"):
        solo.claim_card()


@pytest.mark.parametrize(
    ("line", "code", "advice"),
    [
        (["cards"], 2, "Did you mean card"),
        (["ready"], 2, "`gears card list --ready`"),
        (["card", "show", "WEB-1"], 2, "`gears card read KEY`"),
        (["help", "card", "craete"], 2, "Did you mean create"),
        (["card", "read", "1"], 1, "Did you mean WEB-1?"),
        (["card", "create", "t", *SHAPED, "--type", "epic"], 1, "--parent KEY"),
        (["card", "claim", "--for", "2"], 1, "2h, 2m or 2s"),
        (["artifact", "save", "docs/notes.md"], 1, "Call it free--notes.md"),
        (["session", "new", "words"], 1, "--kind done"),
        (["desk", "send", "ask", "Why?", "--to", "gears"], 1, "The developer is `user`"),
    ],
)
def test_a_first_guess_is_pointed_to_the_right_command(gears, line, code, advice):
    gears.card()
    assert advice in gears.error(*line, code=code)["message"]


def test_help_is_in_sections_and_whole_sentences(gears):
    assert gears("help", "card", "claim") == gears("card", "claim", "--help")
    assert "\nSync:\n" in (page := gears("--help")) and "...\n" not in page.partition("\n")[2]


def test_a_wrong_priority_is_listed_with_the_other_faults(gears):
    error = gears.error("card", "create", "t", *SHAPED, "--priority", "9", "--assignee", "nobody")
    assert [problem["path"] for problem in error["problems"]] == ["priority", "assignee"]


def test_status_points_to_what_waits_for_the_developer(gears):
    gears("desk", "send", "ask", "Why?", "--to", "user")
    assert "For the developer: 1 item, in `gears inbox`" in gears("status")
    assert "gears desk answer" in gears("inbox")


def test_status_counts_every_refused_file(solo):
    for number in range(9):
        solo.file(f"{number}.txt").write_text("no prefix")
    solo.sync()
    assert "And 6 more refused files" in render("get_status", solo.get_status())


def test_a_terminal_shows_local_times(gears, monkeypatch):
    hour = int(gears.card()["at"][11:13])
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Etc/GMT-3")
        time.tzset()
        shown = gears("card", "read", "WEB-1", terminal=True)
    time.tzset()
    assert f" {(hour + 3) % 24:02}:" in shown


def test_init_names_what_to_commit_and_a_clone_is_told_what_it_lacks(lab):
    machine = lab.machine("laptop")
    assert machine.json("init", "--project", "web")["files"] == [".gears.yaml", "AGENTS.md"]
    clone = lab.machine("clone")
    (clone.path / ".gears.yaml").write_text("project: web\nserver: true\n")
    assert "not set up on this machine" in clone.json("status", code=1)["error"]["message"]
    clone.run("init")
    sync = render("get_status", clone.json("status")).splitlines()[1]
    assert "gears login" in sync and "only copy" not in sync


def test_a_save_from_a_shell_with_no_stdin_does_not_empty_the_artifact(lab):
    machine = lab.device("laptop")
    machine.run("artifact", "save", "free--context.md", input="Keep this\n")
    save = [GEARS, "artifact", "save", "free--context.md"]
    done = subprocess.run(
        save, cwd=machine.path, env=machine.env, stdin=subprocess.DEVNULL, capture_output=True
    )
    assert (done.returncode, b"--file" in done.stderr) == (2, True)
    assert machine.json("artifact", "fetch", "free--context.md")["body"] == "Keep this\n"
    assert machine.json("artifact", "save", "free--context.md", input="")["size"] == 0


def test_a_brief_gives_a_base_only_with_the_whole_text_and_names_a_missing_artifact(solo):
    revision = solo.save_artifact(name="free--context.md", body="A line\n" * 100)["revision"][:8]
    assert revision in solo.get_brief()["text"] and revision not in solo.get_brief(budget=400)["text"]
    solo.card(artifacts=["free--gone.md"])
    assert "free--gone.md\nNo artifact has this name" in solo.get_brief(card="WEB-1")["text"]


def test_a_story_that_lacks_its_reason_keeps_the_rest(gears):
    error = gears.error("card", "create", "t", "--story", "As a user I want x", "--accept", "a")
    assert "'As a user, I want x, so that REASON'" in error["message"]
    assert [problem["path"] for problem in error["problems"]] == ["cardData.story.soThat"]


def test_an_open_card_names_its_empty_fields_as_set_takes_them(gears):
    gears.card("Tidy", "--type", "chore", "--set", "chore.why=Dust")
    assert "Chore:\n  why: Dust\nNot filled in: chore.doneWhen" in gears("card", "read", "WEB-1")
    gears("card", "move", "WEB-1", "done")
    assert "Not filled in" not in gears("card", "read", "WEB-1")


def test_a_closed_stdin_reads_as_an_empty_one(lab):
    machine = lab.device("a")
    save = ["sh", "-c", '"$0" artifact save free--a.md <&-', GEARS]
    done = subprocess.run(save, cwd=machine.path, env=machine.env, capture_output=True)
    assert done.returncode == 2 and b"No content was given" in done.stderr
