"""The record across projects and devices, through the commands."""

import json

import pytest

from gears_schemas.errors import GearsError
from tests.record.support import DECISION, SHAPED, Cli, keys
from tests.support.lab import eventually


def test_at_a_root_reads_cover_all_projects_and_a_write_must_name_one(tmp_path):
    root = Cli(tmp_path)
    root("init", "--workspace", "all")
    web, api = (Cli(tmp_path / "projects" / name) for name in ("web", "api"))
    for project in (web, api):
        project.path.mkdir(parents=True, exist_ok=True)
        project("init", "--project", project.path.name, "--prefix", project.path.name)
        project.card()
        project("session", "new", "--kind", "done", f"in {project.path.name}")

    assert keys(root.json("card", "list")) == ["WEB-1", "API-1"]
    assert keys(web.json("card", "list")) == keys(root.json("card", "list", "--project", "WEB")) == ["WEB-1"]
    assert [line.split()[0] for line in root("session", "list").splitlines()] == ["web", "api"]
    assert "in web" not in api("session", "list") and "WEB-1" in api("board")
    for write in (("card", "create", "t", *SHAPED), ("session", "new", "--kind", "done", "t")):
        assert "api, web" in root.error(*write)["message"]
        assert root.json(*write, "--project", "api")["project"] == "api"
    web("card", "update", "WEB-1", "--blocked-by", "API-1")
    assert root.json("card", "claim")["key"] == "API-1"


@pytest.mark.parametrize(
    ("how", "kept"),
    [(("--merge",), "A\n2\nB\n"), (("--keep", "mine"), "A\n2\n3\n"), (("--keep", "theirs"), "1\n2\nB\n")],
)
def test_a_conflict_is_shown_and_then_resolved_on_every_device(cloud, pair, how, kept):
    a, b = (Cli(device.path) for device in pair)
    a("artifact", "save", "free--a.md", input="1\n2\n3\n")
    cloud.settle(*pair)
    assert b.error("artifact", "save", "free--a.md", input="unread")["code"] == "stale"
    b("artifact", "fetch", "free--a.md")
    a("artifact", "save", "free--a.md", input="A\n2\n3\n")
    b("artifact", "save", "free--a.md", input="1\n2\nB\n")
    cloud.settle(*pair)
    assert "`gears artifact resolve free--a.md --merge`" in a("status") and "in conflict" in a(
        "artifact", "list"
    )
    fetched = a.run("artifact", "fetch", "free--a.md")
    assert fetched.out == b"A\n2\n3\n" and "in conflict" in fetched.err
    a("artifact", "resolve", "free--a.md", *how)
    cloud.settle(*pair)
    assert pair[1].files() == {"free--a.md": kept.encode()}


def test_run_reminds_a_silent_agent_and_passes_on_what_is_for_the_developer(lab):
    machine = lab.device("a")
    machine.start("run", "--no-mcp", "--remind", 1, "--notify", "cat > notice.tmp && mv notice.tmp notice")
    (reminder,) = eventually(lambda: machine.json("desk", "list")["items"])
    assert (reminder["type"], reminder["to"]) == ("work", "a")
    machine.run("session", "new", "--kind", "done", "Here")
    assert machine.json("desk", "read", reminder["id"])["open"] is False

    sent = machine.json("desk", "send", "ask", "$(Ship) it?", "--to", "user")
    eventually((machine.path / "notice").exists)
    notice = json.loads((machine.path / "notice").read_text())
    assert (notice["id"], notice["text"]) == (sent["id"], "$(Ship) it?")


def test_a_redaction_in_a_batch_reaches_the_files(solo):
    solo.save_artifact(name="free--a.md", body="key: sk-live-12345678\n")
    solo.batch([{"verb": "redact_text", "input": {"text": "sk-live-12345678", "confirm": True}}])
    assert b"sk-live" not in solo.files()["free--a.md"]


def test_a_brief_takes_in_a_hand_edit_alone_and_in_a_batch(solo):
    for words, brief in (
        ("one", solo.get_brief),
        ("three", lambda: solo.batch([{"verb": "get_brief"}])["results"][0]),
    ):
        solo.file("free--context.md").write_text(words)
        assert words in brief()["text"]


@pytest.mark.parametrize(
    ("line", "has_server"), [("# my-server", False), ("server: no", False), ("'Server' : Yes", True)]
)
def test_only_a_true_server_line_ends_a_workspaces_authority(solo, line, has_server):
    (solo.path / ".gears.yaml").write_text(f"project: web\n{line}\n")
    solo.refresh()
    assert solo.record.is_authority() != has_server


def test_links_follow_a_renamed_artifact(solo):
    solo.save_artifact(name="adr--a.md", body=DECISION)
    solo.save_artifact(name="adr--b.md", body=DECISION, supersedes="adr--a.md")
    solo.card(artifacts=["ADR--a.md"])
    solo.rename_artifact(name="adr--a.md", to="adr--first.md")
    assert solo.read_card(key="WEB-1")["artifacts"] == ["adr--first.md"]
    assert solo.fetch_artifact(name="adr--first.md")["supersededBy"] == "adr--b.md"
    solo.sync()
    assert solo.digest() and set(solo.files()) == {"adr--b.md", "adr--first.md"}


def test_a_save_that_is_in_the_record_succeeds_though_the_pass_after_it_fails(solo, monkeypatch):
    def scan_only(_only, write=True):
        if write:
            raise GearsError("locked", "Nothing was written.")

    monkeypatch.setattr(solo.folder, "run", scan_only)
    assert "It is saved" in solo.save_artifact(name="free--a.md", body="once", append=True)["warning"]
    assert solo.fetch_artifact(name="free--a.md")["body"] == "once"
