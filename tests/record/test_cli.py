"""The conventions that every command keeps."""

import json
import re
import subprocess
import sys

import pytest

from gears_local.render.results import RENDERERS
from gears_local.verbs.registry import VERBS
from tests.record.support import SHAPED, Cli, card_line

HOSTILE = "x\x1b]0;title\x07\x9b2J\u202e\rWEB-9 fake\nWEB-9 fake\u2028WEB-9 fake [bold red]kept[/] :smile:"
READS = [
    *("status", "brief", "brief --card WEB-1", "inbox", "board", "card list", "card read WEB-1", "desk list"),
    *(
        "session list",
        "session export",
        "search fake",
        "history",
        "artifact list",
        "agent list",
        "shape list",
    ),
    *("artifact revisions free--a.md", "shape show card", "shape check"),
]


@pytest.fixture
def filled(gears):
    gears.card(
        HOSTILE,
        "--accept",
        HOSTILE,
        "--label",
        HOSTILE,
        "--description",
        HOSTILE,
        "--set",
        f"{HOSTILE[:40]}.a=b",
    )
    gears("card", "comment", "WEB-1", HOSTILE)
    gears("desk", "send", "ask", HOSTILE)
    gears(
        "desk", "send", "handoff", "--tried", HOSTILE, "--result", "r", "--next", HOSTILE, "--card", "WEB-1"
    )
    gears("session", "new", "--kind", "done", HOSTILE)
    gears("artifact", "save", "free--a.md", input=f"# {HOSTILE}")
    gears("agent", "add", "other", "--platform", HOSTILE)
    return gears


def test_every_verb_has_a_text():
    assert RENDERERS.keys() == VERBS.keys()


@pytest.mark.parametrize("terminal", [False, True])
def test_users_text_neither_drives_a_terminal_nor_fakes_a_row(filled, terminal, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "400")
    monkeypatch.delenv("NO_COLOR", raising=False)
    for command in [*map(str.split, READS), ["query", "SELECT title FROM cards"]]:
        text = filled(*command, terminal=terminal)
        plain = re.sub(r"\x1b\[[0-9;]*m", "", text) if terminal else text
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\u2028]|(?m:^WEB-9)", plain), command
        if command in (["card", "list"], ["desk", "list"], ["session", "list"]):
            assert "[bold red]kept[/] :smile:" in plain and (plain != text) == terminal


def test_json_is_one_object_with_no_nulls_and_times_in_utc(filled):
    def values(value):
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return [value, *(found for item in inner for found in values(item))]

    for command in READS:
        found = values(filled.json(*command.split()))
        assert None not in found, command
        for at in (one["at"] for one in found if isinstance(one, dict) and "at" in one):
            assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", at)
    assert filled.json("session", "list")["entries"][0]["text"] == HOSTILE


def test_the_common_options_go_before_or_after_the_command(solo, tmp_path):
    elsewhere, common = Cli(tmp_path), ("--json", "--agent", "other", "-C", solo.path)
    for line in ((*common, "desk", "send"), ("desk", *common, "send"), ("desk", "send", *common)):
        assert json.loads(elsewhere(*line, "info", "hello"))["from"] == "other"
    assert elsewhere.error("status")["code"] == "no_workspace"


def test_a_refusal_exits_1_and_a_wrong_line_exits_2(gears):
    assert gears.run("card", "read", "WEB-9", code=1) == (
        b"",
        "gears: There is no card 'WEB-9'. `gears card list` shows the open ones.\n",
    )
    for line in (
        "card read",
        "card list --limit -1",
        "card create t --set x",
        "card lst",
        "desk send work --txt",
    ):
        assert gears.error(*line.split(), code=2).keys() == {"code", "message", "problems"}


def test_a_text_of_dash_is_stdin_and_a_text_may_begin_with_a_dash(gears):
    assert gears.json("desk", "send", "work", "-", input="two\nlines\n")["text"] == "two\nlines"
    assert (
        gears.json("session", "new", "- a list\n- of two", "--kind", "done")["text"] == "- a list\n- of two"
    )
    assert gears.json("card", "create", "--force is broken", *SHAPED)["title"] == "--force is broken"


def test_a_second_argument_from_stdin_is_refused_and_not_left_empty(gears):
    line = ("card", "create", "t", *SHAPED, "--description", "-", "--set", "risk=-")
    assert "Only one argument" in gears.error(*line, input="words", code=2)["message"]


def test_session_new_asks_on_a_terminal_and_nowhere_else(gears):
    assert "decision" in gears.error("session", "new", input="done\nwords\n")["message"]
    gears("session", "new", input="Problem\nIt broke\n", terminal=True)
    (entry,) = gears.json("session", "list")["entries"]
    assert (entry["kind"], entry["text"]) == ("problem", "It broke")


@pytest.mark.parametrize("content", [b"\xef\xbb\xbfa\r\n\x1b[2Jb", b"\x00\xff\x1b[2J", b""])
def test_an_artifact_goes_through_a_pipe_byte_for_byte_but_reaches_a_terminal_as_text(gears, content):
    gears("artifact", "save", "free--a", "--file", "-", input=content)
    assert gears.run("artifact", "fetch", "free--a").out == content
    assert "\x1b" not in gears("artifact", "fetch", "free--a", terminal=True)


def test_the_artifact_commands_reach_every_revision(gears):
    first = gears.json("artifact", "save", "free--a.md", input="one\n")["revision"]
    gears("artifact", "append", "free--a.md", "- two")
    assert gears("artifact", "diff", "free--a.md").endswith(" one\n+- two\n")
    assert gears("artifact", "fetch", "free--a.md", "--revision", first[:8]) == "one\n"
    gears("artifact", "restore", "free--a.md", first)
    assert len(gears("artifact", "revisions", "free--a.md").splitlines()) == 3
    gears("artifact", "rename", "free--a.md", "free--b.md")
    gears("artifact", "delete", "free--b.md")
    assert gears("artifact", "list") == "No artifacts.\n"
    gears("artifact", "restore", "free--b.md")
    assert gears("artifact", "fetch", "free--b.md") == "one\n"


def test_a_batch_names_earlier_lines_however_its_file_was_saved(gears):
    lines = [card_line("a\u2028b") | {"as": "a"}, card_line("second", blockedBy=["@a"])]
    text = "\ufeff" + "\r\n\r\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
    first, second = gears.json("batch", input=text)["results"]
    assert (first["title"], second["blockedBy"]) == ("a\u2028b", ["WEB-1"])
    assert gears("batch", input=text).startswith("Created WEB-3")


@pytest.mark.parametrize(
    "bad",
    ["{not json", "[]", '{"verb": "wait_desk"}', '{"verb": "read_card", "input": {"key": null}}', "[" * 9999],
    ids=range(5),
)
def test_a_batch_is_all_or_nothing_and_names_the_line(gears, bad):
    refusal = gears.run("batch", input=f"{json.dumps(card_line('good'))}\n\n{bad}\n", code=1).err
    assert "line 3" in refusal.lower() and gears.json("card", "list")["total"] == 0


def test_a_batch_holds_no_lock_while_it_waits_for_its_input(lab):
    machine = lab.device("a")
    slow = machine.start("batch", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    slow.stdin.write(json.dumps(card_line("slow")).encode() + b"\n" * 200_000)  # more than a pipe holds
    slow.stdin.flush()
    assert machine.json("card", "create", "quick", *SHAPED)["key"] == "WEB-1"
    slow.stdin.close()
    assert slow.wait() == 0 and machine.json("card", "list")["total"] == 2


def test_bash_completes_commands_words_and_keys(lab):
    machine = lab.device("a")
    machine.run("card", "create", "t", *SHAPED)
    script = """
    eval "$(gears completion bash)"
    for line in "card cl" "card move we" "card move WEB-1 do" "desk send ask --to u"; do
        COMP_WORDS=(gears $line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); COMPREPLY=()
        _gears_completion gears; echo "${COMPREPLY[*]}"
    done"""
    done = subprocess.run(["bash", "-c", script], cwd=machine.path, env=machine.env, capture_output=True)
    assert done.stdout.decode().splitlines() == ["claim", "WEB-1", "doing done", "user"]


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_the_other_shells_get_a_script_too(gears, shell):
    assert f"_GEARS_COMPLETE={shell}_complete" in gears("completion", shell)


def test_everyday_commands_import_nothing_heavy(gears):
    lines = [
        ["card", "create", "t", *SHAPED],
        ["card", "claim"],
        ["desk", "send", "work", "t"],
        ["search", "t"],
    ]
    lines += [["session", "new", "--kind", "done", "t"], ["status"], ["brief"], ["card", "list"], ["board"]]
    script = f"""
import sys
from gears_local.cli.main import COMMANDS
from gears_local.cli.root import run_command
assert not any(run_command(COMMANDS, line) for line in {lines!r})
print(sorted(sys.modules.keys() & {{"rich", "yaml", "pydantic", "mcp", "jsonschema_rs", "http.client"}}))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=gears.path, capture_output=True, check=True)
    assert done.stdout.splitlines()[-1] == b"[]"
