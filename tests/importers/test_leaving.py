"""Export, importing an export, and `uninit`."""

import re
import subprocess
from urllib.parse import unquote

import pytest

from gears_local.importers import export as exporting
from gears_local.importers.importing import import_source
from gears_local.importers.uninit import uninit
from gears_local.verbs.projects import put_project
from gears_local.workspace import open_workspace
from gears_local.workspace.init import init_project, init_root
from gears_schemas.errors import GearsError
from tests.importers.sources import issue, write_beads, write_tree
from tests.importers.support import all_cards, digest, files_in, gears, meet, tally

NAMED = ("project", "revision", "version", "mine")  # these follow from the project's name or folder
STORY = "As a buyer, I want receipts, so that I can claim"


@pytest.fixture
def busy(device, tmp_path):
    """A record with some of everything, a clash and a conflict among it."""
    web, laptop = device(), device("laptop")
    web.create_card(title="Receipts <b>", story=STORY, accept=["prints", "emails"], labels=["ui"])
    web.create_card(title="Refunds", story=STORY, accept=["pays"], blocked_by=["WEB-1"])
    web.save_artifact(name="free--plan.md", body="# Plan\none\n")
    meet(web, laptop)
    for workspace, word in ((web, "here"), (laptop, "there")):
        workspace.update_card(key="WEB-2", description=word)
        workspace.save_artifact(name="free--plan.md", body=f"# Plan\n{word}\n", force=True)
    meet(web, laptop)
    web.update_card(key="WEB-1", tick=[1])
    web.claim_card(key="WEB-1")
    web.comment_card(key="WEB-1", text="```\nan open fence")
    web.save_artifact(name="free--logo.png", body=bytes(range(256)) * 2000)
    question = web.send_desk(type="ask", text="PDF?", to="user")
    web.append_desk(id=question["id"], text="Or HTML?")
    web.send_desk(type="handoff", tried="a", result="b", next="c", card="WEB-1")
    web.add_session_entry(kind="decision", text="Use PDF", card="WEB-1")
    import_source(web, "beads", write_beads(tmp_path, issue("bd-1", notes="kept")))
    return web


def export(workspace, folder, *formats):
    with workspace.reading() as ctx:
        return exporting.export(ctx, folder, formats or ["jsonl"])


def shown(workspace):
    """All that the doors show, but for what names the project."""

    def bare(value):
        if isinstance(value, dict):
            return {key: bare(inner) for key, inner in value.items() if key not in NAMED}
        return [bare(inner) for inner in value] if isinstance(value, list) else value

    cards = [workspace.read_card(key=card["id"]) for card in all_cards(workspace)]
    for note in (note for card in cards for note in card["comments"]):
        del note["id"]
    files = {name: body for name, body in files_in(workspace.place.artifacts).items() if "plan" not in name}
    plans = sorted(file.read_text() for file in workspace.place.artifacts.glob("free--plan*"))
    return bare(
        [
            cards,
            workspace.list_desk(all=True),
            workspace.read_session(all=True),
            workspace.list_artifacts(),
            files,
            plans,
        ]
    )


@pytest.mark.parametrize(("project", "prefix"), [("web", "WEB"), ("copy", "COPY")])
def test_an_export_imports_into_an_empty_workspace_as_the_same_record(
    busy, device, tmp_path, project, prefix
):
    busy.sync()
    export(busy, tmp_path / "out")
    copy = device("copy", project, prefix)
    result = import_source(copy, "gears", tmp_path / "out")
    assert (tally(result), result["skipped"]) == ((8, 0, 0), [])
    assert shown(copy) == shown(busy)
    assert copy.list_revisions(name="free--plan.md")["total"] == 3
    once = digest(copy)
    assert (tally(import_source(copy, "gears", tmp_path / "out")), digest(copy)) == ((0, 0, 8), once)
    assert copy.create_card(title="Next", story=STORY, accept=["x"])["key"] == "WEB-4"
    assert "prefix: WEB" in (copy.place.root / ".gears.yaml").read_text()


def test_a_root_of_several_projects_moves_to_a_root_of_another_name(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        init_root(tmp_path / name, name, local=True)
    for name in ("api", "app"):
        init_project(write_tree(tmp_path / "old/projects" / name, {"x": ""}), name, local=True)
        with open_workspace(tmp_path / "old/projects" / name) as project:
            project.create_card(title=name, story=STORY, accept=["x"])
            project.save_artifact(name=f"idea--{name}.md", body=name)
    with open_workspace(tmp_path / "old") as old, open_workspace(tmp_path / "new") as new:
        export(old, tmp_path / "out")
        import_source(new, "gears", tmp_path / "out")
        assert shown(new) == shown(old)
        assert len(all_cards(new)) == 2


def test_a_damaged_or_cut_export_says_so_and_the_rest_comes_in(busy, device, tmp_path):
    export(busy, tmp_path / "out")
    ops = tmp_path / "out" / "ops.jsonl"
    lines = ops.read_bytes().replace(b"Use PDF", b"Use DOC").splitlines()
    ops.write_bytes(b"\r\n".join(lines[:-1]))
    damaged = next(number for number, line in enumerate(lines, 1) if b"Use DOC" in line)
    result = import_source(device("copy"), "gears", tmp_path / "out")
    assert [each["ref"] for each in result["skipped"]] == [f"ops.jsonl:{damaged}", "ops.jsonl"]
    assert result["created"] == 7


def test_the_markdown_export_stands_alone(busy, tmp_path):
    export(busy, tmp_path / "out", "markdown")
    pages = {name: body.decode() for name, body in files_in(tmp_path / "out").items() if name.endswith(".md")}
    linked = {unquote(path) for path in re.findall(r"\]\(([^)]+)\)", pages["index.md"])}
    assert linked == set(files_in(tmp_path / "out")) - {"index.md", exporting.MANIFEST}
    assert "artifacts/free--plan.md.conflict" in linked
    card = pages["cards/WEB-1.md"]
    assert card.startswith("# WEB-1: Receipts \\<b\\>\n")
    assert all(part in card for part in (STORY, "- [x] prints\n- [ ] emails", "> ```\n> an open fence"))
    assert "[WEB-1](WEB-1.md)" in pages["cards/WEB-2.md"] and "Clashes" in pages["cards/WEB-2.md"]
    assert "Or HTML?" in pages["desk.md"]
    assert any("Use PDF" in page for name, page in pages.items() if name.startswith("log/web/"))


def test_an_export_is_refreshed_but_never_replaces_what_the_record_lacks(busy, device, tmp_path):
    out = write_tree(tmp_path / "out", {"mine.txt": "mine"})
    export(busy, out)
    busy.delete_artifact(name="free--logo.png")
    assert export(busy, out, "markdown")["formats"] == ["jsonl", "markdown"]
    assert not (out / "artifacts/free--logo.png").exists() and (out / "mine.txt").exists()
    (out / "desk.md").write_text("edited")
    before = files_in(out)
    for workspace, said in ((busy, "was edited"), (device("stranger"), "this record lacks")):
        with pytest.raises(GearsError, match=said):
            export(workspace, out)
    assert files_in(out) == before


def test_uninit_leaves_the_repository_as_it_was_and_the_record_can_come_back(tmp_path):
    own = {"AGENTS.md": "# Ours\r\n", "CLAUDE.md": "Be brief.\n"}
    repo = write_tree(tmp_path / "web", own)
    subprocess.run(["git", "init", "-q"], cwd=repo, check=True)
    before = files_in(repo)
    gears(repo, "init")
    gears(repo, "card", "create", "Receipts", "--story", STORY, "--accept", "prints")
    gears(repo, "setup", "claude")
    hook = ["gears", "dev", "hook", "session-start"]
    subprocess.run(hook, cwd=repo, input=b'{"session_id": "1"}', capture_output=True, check=True)
    assert (repo / ".gears/.gearbox/hooks.json").exists()
    (repo / ".gears/artifacts/idea--by-hand.md").write_text("never scanned")
    code, said = gears(repo, "uninit", "--to", tmp_path / "out")
    assert (code, files_in(repo), (repo / ".gears").exists()) == (0, before, False), said
    gears(repo, "init")
    gears(repo, "import", "gears", tmp_path / "out")
    assert gears(repo, "card", "read", "WEB-1", "--json")[1]["title"] == "Receipts"
    assert (repo / ".gears/artifacts/idea--by-hand.md").read_text() == "never scanned"


def test_uninit_keeps_every_file_that_the_record_does_not_hold(busy):
    strays = {"artifacts/refused.txt": b"a", "v2/index.md": b"b", ".gearbox/dropped/x.json": b"c"}
    write_tree(busy.place.gears, strays)
    result = uninit(busy)
    assert files_in(busy.place.gears) == strays | {".gitignore": b"*\n"}
    assert result["kept"] == [".gears/.gearbox/dropped", ".gears/artifacts/refused.txt", ".gears/v2"]
    assert sorted(path.name for path in busy.place.root.iterdir()) == [".gears", "gears-export"]


@pytest.mark.parametrize("fault", ["lost op", "bad disk", "full disk", "inside"])
def test_uninit_removes_nothing_unless_the_export_is_whole(busy, tmp_path, monkeypatch, fault):
    write = exporting._write

    def faulty_write(file, parts):
        if fault == "full disk" and file.name == "desk.md":
            raise OSError(28, "No space left on device")
        written = write(file, list(parts)[:-1] if fault == "lost op" and file.name == "ops.jsonl" else parts)
        if fault == "bad disk" and file.name == "free--logo.png":
            file.write_bytes(b"")
        return written

    monkeypatch.setattr(exporting, "_write", faulty_write)
    busy.sync()
    names, before = set(files_in(busy.place.artifacts)), digest(busy)
    with pytest.raises((GearsError, OSError)):
        uninit(busy, busy.place.gears / "out" if fault == "inside" else tmp_path / "out")
    assert (set(files_in(busy.place.artifacts)), digest(busy)) == (names, before)
    assert all(path.exists() for path in (busy.place.database, busy.place.root / "AGENTS.md"))


def test_under_a_root_uninit_unbinds_one_project_and_the_root_goes_last(tmp_path):
    init_root(tmp_path, "shop", local=True)
    api = write_tree(tmp_path / "projects/api", {"x": ""})
    init_project(api, "api", local=True)
    with open_workspace(tmp_path) as root, pytest.raises(GearsError, match="projects/api"):
        uninit(root)
    with open_workspace(api) as project:
        project.create_card(title="Stays", story=STORY, accept=["x"])
        uninit(project)
    assert sorted(path.name for path in api.iterdir()) == ["gears-export", "x"]
    with open_workspace(tmp_path) as root:
        assert uninit(root)["export"]["cards"] == 1
    assert not (tmp_path / ".gears").exists()


def test_a_write_that_waited_for_uninit_is_refused_and_not_lost(web, monkeypatch):
    (web.place.gearbox / "stays").touch()  # so that the folder, and a new lock in it, can still be opened
    with open_workspace(web.place.root) as late:
        acquire = late.replica.db.lock.acquire

        def after_uninit(wait=True):
            if wait:
                uninit(web)
            return acquire(wait)

        monkeypatch.setattr(late.replica.db.lock, "acquire", after_uninit)
        with pytest.raises(GearsError, match="was removed"):
            late.add_session_entry(kind="done", text="too late")


def test_what_was_redacted_is_in_no_export_and_the_rest_of_it_comes_back(web, device, tmp_path):
    web.save_artifact(name="free--env.md", body="key: hunter2hunter2\n")
    web.save_artifact(name="free--env.md", body="more\n", append=True)
    web.create_card(title="Rotate hunter2hunter2", story=STORY, accept=["x"])
    export(web, tmp_path / "out", "jsonl", "markdown")
    redact = ["gears", "redact", "-", "--yes"]
    subprocess.run(redact, cwd=web.place.root, input=b"hunter2hunter2", capture_output=True, check=True)
    export(web, tmp_path / "out")
    assert not any(b"hunter2" in body for body in files_in(tmp_path / "out").values())
    copy = device("copy", "copy", "COPY")
    import_source(copy, "gears", tmp_path / "out")
    assert copy.fetch_artifact(name="free--env.md")["body"] == web.fetch_artifact(name="free--env.md")["body"]
    assert copy.read_card(key="WEB-1")["title"] == web.read_card(key="WEB-1")["title"]
    assert (copy.sync()["conflicts"], bool(digest(copy))) == ([], True)


def test_an_export_in_one_projects_repository_keeps_the_others_out_of_git(busy, tmp_path):
    def untracked(folder):
        status = ["git", "status", "--porcelain", "-uall", folder]
        listed = subprocess.run(status, cwd=busy.place.root, capture_output=True, text=True, check=True)
        return listed.stdout.split()[1::2]

    subprocess.run(["git", "init", "-q"], cwd=busy.place.root, check=True)
    assert "gitIgnored" not in export(busy, busy.place.root / "record", "markdown")
    assert "record/index.md" in untracked("record")
    with busy.transaction() as ctx:
        put_project(ctx, "private", "PRIV", "private", "UTC")
    assert "gitIgnored" not in export(busy, tmp_path / "backup")
    assert export(busy, busy.place.root / "record")["gitIgnored"]
    assert untracked("record") == ["record/.gitignore"]
    (busy.place.root / "record/.gitignore").unlink()
    assert "gitIgnored" not in export(busy, busy.place.root / "record")
    assert uninit(busy)["export"]["gitIgnored"]
    assert untracked("gears-export") == ["gears-export/.gitignore"]
