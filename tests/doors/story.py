"""One story that uses every verb, and meets every refusal that a verb gives for its input or the record."""

from collections import Counter
from typing import NamedTuple

from gears_local.workspace import open_workspace
from gears_local.workspace.init import init_project
from tests.doors.doors import gears
from tests.support.cloud import STORY

ADR = "## Context\na\n## Decision\nb\n## Options considered\nc\n## Consequences\nd\n"
SHAPED = {"story": STORY, "accept": ["It works"]}
CARD_DATA = {
    "story": {"asA": "member", "iWant": "to log in", "soThat": "I can post"},
    "acceptance": ["A", "B"],
}


class Step(NamedTuple):
    verb: str
    input: dict  # a text that begins with $ stands for an id in the seed
    refusal: str | None
    typeable: bool  # whether a command line can say it


def does(verb, /, **input):
    return Step(verb, input, None, True)


def refused(code, verb, /, **input):
    return Step(verb, input, code, True)


def commandless(verb, /, **input):
    return Step(verb, input, None, False)


def malformed(verb, /, **input):
    return Step(verb, input, "invalid_input", False)


def seed(folder):
    """A standalone record with another agent's work in it, and files in conflict. Gives its ids by name."""
    (ours := folder / "ours").mkdir()
    (theirs := folder / "theirs").mkdir()
    for path in (ours, theirs):
        init_project(path, "web", "WEB", "laptop", local=True)
    with open_workspace(ours, agent="other") as other, open_workspace(theirs, agent="other") as far:
        for name in ("free--kept.md", "free--merged.md", "free--open.md"):
            far.save_artifact(name=name, body="theirs\n")
            other.save_artifact(name=name, body="ours\n")
        gears(theirs, ["export", str(folder / "export")])
        gears(ours, ["import", "gears", str(folder / "export")])
        other.sync()
        other.claim_card(key=other.create_card(title="Held by another", **SHAPED)["key"])
        known = {"unread": other.save_artifact(name="free--unread.md", body="one\n")["revision"]}
        other.save_artifact(name="free--unread.md", body="two\n")
        known["side"] = other.fetch_artifact(name="free--kept.md")["revision"]
        known["open"] = other.fetch_artifact(name="free--open.md")["revision"]
        for kind in ("info", "ask", "event", "work"):
            known[kind] = other.send_desk(type=kind, text=f"An item of type {kind}", to="laptop")["id"]
        known["task"] = other.send_desk(type="work", text="Tidy the logs")["id"]
        known["entry"] = other.add_session_entry(kind="done", text="Seeded")["id"]
        notes = [{"verb": "send_desk", "input": {"type": "info", "text": "A note", "to": "other"}}] * 100
        starts = Counter()
        while max(starts.values(), default=0) < 2:
            starts.update(note["id"][:4] for note in other.batch(notes)["results"])
        known["twins"] = starts.most_common(1)[0][0]
    return ours, known


FOR_EVERY_DOOR = [
    does("get_status"),
    does("list_agents"),
    refused("unknown_project", "list_cards", project="nowhere"),
    # The desk.
    does("list_desk"),
    does("wait_desk", timeout=5),
    does("wait_desk", timeout=0),
    does("read_desk", id="$info"),
    refused("not_found", "read_desk", id="zzzz"),
    refused("ambiguous", "read_desk", id="$twins"),
    does("send_desk", type="ASK", text="Which way? \x1b[31m ünï", to="USER"),
    does("send_desk", type="handoff", tried="A cache", result="Stale reads", next="A version", card="web-1"),
    refused("shape", "send_desk", type="handoff", tried="A cache"),
    refused("invalid_input", "send_desk", type="note", text="Hello"),
    refused("unknown_agent", "send_desk", type="info", text="Hello", to="othr"),
    refused("invalid_input", "send_desk", type="info", text="x" * 300_000),
    does("append_desk", id="$ask", text="Looking"),
    refused("invalid_input", "append_desk", id="$ask", text=" "),
    does("close_desk", id="$ask", how="answer", text="Yes"),
    refused("closed", "close_desk", id="$ask", how="drop"),
    refused("wrong_type", "close_desk", id="$event", how="done"),
    does("close_desk", id="$event", how="dismiss"),
    does("close_desk", id="$work", how="done"),
    # Cards.
    does("create_card", title="Log in", cardData=CARD_DATA, priority=1, labels=["api"], project="WEB"),
    does(
        "create_card",
        type="chore",
        story="Logs are noisy",
        accept=["Quiet"],
        fromDesk="$task",
        blockedBy=["WEB-2"],
    ),
    refused("shape", "create_card", title="Not shaped"),
    refused("invalid_input", "create_card", title="Epic", type="epic", **SHAPED),
    refused("invalid_input", "create_card", title="x" * 501, **SHAPED),
    refused("invalid_input", "create_card", title="Urgent", priority=9, **SHAPED),
    refused("not_found", "create_card", title="Orphan", parent="WEB-99", **SHAPED),
    does("read_card", key="web-2"),
    refused("not_found", "read_card", key="WEB-99"),
    does("list_cards", ready=True),
    does("list_cards", all=True, limit=1),
    does("update_card", key="WEB-2", title="Sign in", tick=[1], assignee="laptop", accept=["C"]),
    refused("cycle", "update_card", key="WEB-2", blockedBy=["WEB-3"]),
    refused("not_found", "update_card", key="WEB-2", tick=[9]),
    refused("invalid_input", "update_card", key="WEB-2"),
    Step("update_card", {"key": "WEB-2", "title": "Late", "version": "0000"}, "stale", False),
    does("comment_card", key="WEB-2", text="A comment"),
    refused("claimed", "claim_card", key="WEB-1"),
    refused("claimed", "release_card", key="WEB-1"),
    refused("not_claimed", "release_card", key="WEB-2"),
    refused("invalid_input", "claim_card", key="WEB-2", **{"for": "0s"}),
    does("claim_card"),
    refused("none_ready", "claim_card"),
    does("get_brief", card="WEB-2"),
    does("release_card", key="WEB-2"),
    does("claim_card", key="WEB-1", steal=True),
    does("move_card", key="WEB-2", state="Done", note="Shipped"),
    refused("invalid_input", "move_card", key="WEB-2", state="finished"),
    refused("closed", "claim_card", key="WEB-2"),
    # Artifacts.
    does("save_artifact", name="free--context.md", body="One\r\n"),
    does("save_artifact", name="free--context.md", body="Two\n", append=True),
    does("save_artifact", name="free--logo.bin", body="AP8A", encoding="base64"),
    does("fetch_artifact", name="free--logo.bin"),
    does("save_artifact", name="adr--a.md", body=ADR),
    refused("immutable", "save_artifact", name="adr--a.md", body=ADR + "More\n"),
    does("save_artifact", name="adr--b.md", body=ADR, supersedes="adr--a.md"),
    refused("shape", "save_artifact", name="adr--c.md", body="We decided"),
    refused("bad_name", "save_artifact", name="../free--a.md", body="a"),
    refused("stale", "save_artifact", name="free--unread.md", body="three\n"),
    refused("stale", "save_artifact", name="free--unread.md", body="three\n", base="$unread"),
    does("fetch_artifact", name="FREE--UNREAD.md"),
    does("save_artifact", name="free--unread.md", body="three\n"),
    refused("not_found", "fetch_artifact", name="free--none.md"),
    does("list_artifacts"),
    does("resolve_artifact", name="free--kept.md", keep="$side"),
    does("resolve_artifact", name="free--merged.md", body="both\n"),
    refused("no_conflict", "resolve_artifact", name="free--merged.md", keep="mine"),
    refused("invalid_input", "resolve_artifact", name="free--open.md"),
    refused("overlap", "resolve_artifact", name="free--open.md", merge=True),
    does("fetch_artifact", name="free--open.md", revision="$open"),
    refused("shape", "save_artifact", name="shape--card.yaml", body="requierd: [labels]"),
    refused("shape", "save_artifact", name="shape--card.yaml", body="a: [b"),
    does("show_shape", name="card-defect"),
    refused("not_found", "show_shape", name="epic"),
    # The log, and finding things.
    does("add_session_entry", kind="Decision", text="Use SQLite", card="WEB-2"),
    refused("invalid_input", "add_session_entry"),
    refused("invalid_input", "add_session_entry", kind="note", text="Hello"),
    does("read_session", since="1h"),
    refused("invalid_input", "read_session", day="someday"),
    does("search_record", query="sqlite"),
    does("search_record", query='"(* OR'),
    does("get_brief"),
    does("get_status"),
    # Inputs that are not what the verb takes.
    malformed("read_card"),
    malformed("read_card", key=None),
    malformed("read_card", key="WEB-1", kye="WEB-1"),
    malformed("list_cards", limit="5", ready="yes", offset=-1),
    malformed("create_card", title="A", labels=[1]),
    malformed("wait_desk", timeout="soon"),
    malformed("claim_card", wait=None),
    malformed("save_artifact", name="free--a.bin", body="not base64!", encoding="base64"),
]

BEYOND_MCP = [
    does("get_inbox"),
    does("get_board"),
    does("read_history", ref="WEB-3"),
    refused("not_found", "read_history", ref="WEB-99"),
    does("query_record", sql="SELECT key, state FROM cards ORDER BY key"),
    refused("bad_query", "query_record", sql="DELETE FROM cards"),
    does("add_agent", label="ci", platform="codex"),
    refused("bad_name", "add_agent", label="@ci"),
    does("rename_agent", label="ci", to="build"),
    refused("taken", "rename_agent", label="build", to="other"),
    does("archive_agent", label="build"),
    refused("taken", "archive_agent", label="user"),
    does("list_revisions", name="free--unread.md"),
    does("diff_artifact", name="free--unread.md"),
    does("restore_artifact", name="free--unread.md", revision="$unread"),
    does("rename_artifact", name="free--logo.bin", to="free--icon.bin"),
    refused("taken", "rename_artifact", name="free--icon.bin", to="free--context.md"),
    refused("conflicted", "rename_artifact", name="free--open.md", to="free--shut.md"),
    does("delete_artifact", name="free--icon.bin"),
    refused("not_found", "delete_artifact", name="free--icon.bin"),
    does("redact_text", text="Stale reads"),
    refused("invalid_input", "redact_text", text="a"),
    does("list_shapes"),
    does("check_shapes"),
    commandless("list_projects"),
    commandless("share_definition", kind="skill", name="a", definition={"files": {}}),
    commandless("list_shared"),
    commandless("chart_work", periods=1),
    commandless("get_dependencies", key="WEB-3"),
    commandless("list_labels"),
    commandless("list_conflicts"),
    commandless("list_presence"),
    commandless("list_card_desk", key="WEB-1"),
    commandless("peek_desk", id="$ask"),
    commandless("read_entry", id="$entry"),
    Step("make_coffee", {}, "unknown_verb", False),
]

STEPS = FOR_EVERY_DOOR + BEYOND_MCP
