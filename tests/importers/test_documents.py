"""Importing decision records, notes and the older tree."""

import pytest

from gears_local.importers.importing import import_source
from gears_local.verbs.revisions import write_revision
from gears_local.workspace import open_workspace
from gears_local.workspace.init import init_project, init_root
from tests.importers.sources import write_tree
from tests.importers.support import digest, files_in, meet, tally


def artifacts(workspace):
    return {each["name"]: each for each in workspace.list_artifacts(limit=0)["artifacts"]}


@pytest.mark.parametrize(("name", "records", "skipped"), [("madr", 19, 2), ("govuk-aws", 38, 0)])
def test_real_decision_records_come_in_byte_for_byte(web, shared_data, name, records, skipped):
    result = import_source(web, "adr", shared_data / "adr" / name)
    assert (tally(result), len(result["skipped"])) == ((records, 0, 0), skipped)
    for file in (shared_data / "adr" / name).glob("0*.md"):
        assert (web.place.artifacts / f"adr--{file.name}").read_bytes() == file.read_bytes()
    assert web.sync()["refusedFiles"] == []
    assert tally(import_source(web, "adr", shared_data / "adr" / name)) == (0, 0, records)


def test_a_newer_decision_replaces_the_imported_one_and_successors_are_linked(web, tmp_path):
    folder = write_tree(tmp_path / "adr", {"0001-a.md": "# A\nAccepted"})
    import_source(web, "adr", folder)
    write_tree(folder, {"0001-a.md": "# A\nSuperseded by [B](0002-b.md)", "0002-b.md": "# B"})
    assert tally(import_source(web, "adr", folder)) == (1, 1, 0)
    fetched = web.fetch_artifact(name="adr--0001-a.md")
    assert (fetched["supersededBy"], fetched.get("conflicted")) == ("adr--0002-b.md", None)


def test_an_edit_or_a_delete_made_in_gears_is_never_undone(web, tmp_path):
    folder = write_tree(tmp_path / "notes", {"a.md": "one", "deep/b.md": "two"})
    import_source(web, "notes", folder)
    (web.place.artifacts / "free--a.md").write_text("mine")
    web.delete_artifact(name="free--deep-b.md")
    assert tally(import_source(web, "notes", folder)) == (0, 0, 2)
    assert list(artifacts(web)) == ["free--a.md"]
    result = import_source(web, "notes", write_tree(folder, {"a.md": "theirs"}))
    assert "resolve" in result["notes"][0]["note"]
    assert [(web.place.artifacts / f"free--a.md{end}").read_text() for end in ("", ".conflict")] == [
        "mine",
        "theirs",
    ]


def test_files_that_would_share_a_name_all_come_in(web, tmp_path):
    one = write_tree(
        tmp_path / "one", {"README.md": "# One", "a b.md": "1", "a/b.md": "2", "idea--x.md": "3"}
    )
    other = write_tree(tmp_path / "other", {"README.md": "# Other"})
    assert [tally(import_source(web, "notes", folder)) for folder in (one, other, one, other)] == [
        *((4, 0, 0), (1, 0, 0), (0, 0, 4), (0, 0, 1))
    ]
    bodies = [web.fetch_artifact(name=name)["body"] for name in artifacts(web)]
    assert sorted(bodies) == ["# One", "# Other", "1", "2", "3"]


SESSION = """# Session: 2025-03-04

**Project:** Shop
**Phase:** _[current phase]_

## What Was Done
- Built the cart
  - with tests
- [ ] Half a checkout

## Decisions Made
- _[Any significant choices]_

## Problems Encountered
Stripe was down.

## Code Changes
- cart.py

## Next Session Should
- Pick up from: checkout
"""
CONSULT = """# Consult: caching

**Started:** 2025-03-01

---

## Claude — 2025-03-01

Redis?

**End of Claude output**

---

## Codex — 2025-03-02

No.
"""
TREE = {
    "index.md": "# Shop",
    **{f"{name}/index.md": f"# Our {name}" for name in ("context", "memory", "instructions", "sessions")},
    "decisions/index.md": "# Decisions\n```\n## ADR-000: Form\n```\n## ADR-002: Queues\nLater.\n",
    "decisions/001-sqlite.md": "# SQLite",
    "story/story--cart.md": "# Cart",
    "artifacts/index.md": "# Artifacts",
    "artifacts/schema.png": b"\x89PNG\0",
    "artifacts/adr--draft.md": "# Not yet a whole decision",
    "backlog/search.md": "# Add search",
    "backlog/login.md": "# Add login\n\n**Status:** Done",
    "consults/consults--caching.md": CONSULT,
    "sessions/2025-03-04.md": "\ufeff" + SESSION.replace("\n", "\r\n"),
}


def test_an_older_tree_imports_in_place_and_is_not_damaged(device, tmp_path):
    old = write_tree(tmp_path / "web" / ".gears", TREE)
    before = files_in(old)
    (tmp_path / "web" / ".gears.yaml").write_text("project: web\ntimezone: Pacific/Auckland\n")
    web = device()
    web.save_artifact(name="idea--new.md", body="made in Gears")
    import_source(web, "gears-v2", old, dry_run=True)
    assert not (old / "v2").exists()

    result = import_source(web, "gears-v2", old)
    assert (result["skipped"], files_in(old / "v2")) == ([], before)
    assert sorted(path.name for path in old.iterdir()) == [".gearbox", ".gitignore", "artifacts", "v2"]
    assert set(artifacts(web)) == {
        *(f"free--{name}.md" for name in ("index", "context", "memory", "instructions")),
        *(f"free--{name}-index.md" for name in ("sessions", "decisions", "artifacts")),
        *("adr--001-sqlite.md", "adr--adr-002-queues.md", "adr--draft.md", "story--cart.md"),
        *("free--schema.png", "idea--new.md"),
    }
    assert web.sync()["refusedFiles"] == []
    assert [(each["kind"], each["text"]) for each in web.read_session(day="2025-03-04")["entries"]] == [
        ("done", "**Project:** Shop"),
        ("done", "Built the cart\n- with tests"),
        ("done", "[ ] Half a checkout"),
        ("problem", "Stripe was down."),
        ("done", "Code Changes: cart.py"),
        ("next", "Pick up from: checkout"),
    ]
    assert [item["text"] for item in web.list_desk()["items"]] == ["# Add search"]
    (ask,) = web.list_desk(type="ask", all=True)["items"]
    thread = web.read_desk(id=ask["id"])["thread"]
    assert (ask["open"], [(n["from"], n["text"]) for n in thread]) == (
        False,
        [("Claude", "Redis?"), ("Codex", "No.")],
    )

    once = digest(web)
    assert tally(import_source(web, "gears-v2", old)) == (0, 0, result["created"])
    assert (digest(web), files_in(old / "v2")) == (once, before)


def test_a_tree_elsewhere_is_left_alone_and_two_devices_make_one_copy(device, tmp_path):
    old = write_tree(tmp_path / "old" / ".gears", TREE)
    before = files_in(old)
    one, other = device("one"), device("other")
    for workspace in (one, other):
        import_source(workspace, "gears-v2", old.parent)
    meet(one, other)
    assert files_in(old) == before
    assert (
        one.read_session(all=True)["total"],
        one.list_desk(all=True)["total"],
        one.sync()["conflicts"],
    ) == (6, 3, [])


@pytest.mark.parametrize(
    "status",
    [
        "## Status\n\nSuperceded by [2. B](0002-b.md)",  # as adr-tools spells it
        "- **Status:** Superseded by [ADR-0002](./0002-b.md)",
        "## Status\r\rSuperseded by ADR-2\r",
        "| Status | Superseded by ADR-2 |",
        '---\nstatus: "superseded by ADR-0002"\n---',
    ],
)
def test_a_successor_is_found_however_the_status_is_written(web, tmp_path, status):
    folder = write_tree(tmp_path / "adr", {"0001-a.md": f"{status}\n\n# A\n", "0002-b.md": "# B\n"})
    import_source(web, "adr", folder)
    assert web.fetch_artifact(name="adr--0001-a.md")["supersededBy"] == "adr--0002-b.md"


def bodies(workspace):
    return {name: workspace.fetch_artifact(name=name)["body"] for name in artifacts(workspace)}


@pytest.mark.parametrize(
    ("one", "other"), [("api/docs/adr", "app/docs/adr"), ("api/billing/adr", "api/search/adr")]
)
def test_a_like_named_folder_of_another_repository_or_service_replaces_nothing(web, tmp_path, one, other):
    def decisions(folder, word):
        (tmp_path / folder[:3] / ".git").mkdir(parents=True, exist_ok=True)
        files = {"0001-db.md": f"# Database\n{word}", "0002-b.md": f"# B\nSupersedes ADR-1\n{word}"}
        return import_source(web, "adr", write_tree(tmp_path / folder, files))

    assert [tally(decisions(*each)) for each in ((one, "SQLite"), (other, "Redis"))] == [(2, 0, 0)] * 2
    assert [tally(decisions(*each)) for each in ((other, "Valkey"), (one, "SQLite"))] == [
        (0, 2, 0),
        (0, 0, 2),
    ]
    mark = other[:3]
    assert {name: body.split()[-1] for name, body in bodies(web).items()} == {
        **dict.fromkeys(("adr--0001-db.md", "adr--0002-b.md"), "SQLite"),
        **dict.fromkeys((f"adr--0001-db-{mark}.md", f"adr--0002-b-{mark}.md"), "Valkey"),
    }
    assert web.fetch_artifact(name=f"adr--0002-b-{mark}.md")["supersedes"] == f"adr--0001-db-{mark}.md"


def test_a_file_is_the_same_in_another_clone_and_after_its_folder_moves(web, tmp_path):
    for clone, folder, body in (
        ("a", "adr", "# A"),
        ("b", "adr", "# Retitled"),
        ("c", "log", "# Retitled\n!"),
    ):
        write_tree(tmp_path / clone, {".gears.yaml": "project: shop\n", f"{folder}/0001.md": body})
        import_source(web, "adr", tmp_path / clone / folder)
        assert bodies(web) == {"adr--0001.md": body}


def test_each_project_of_a_root_keeps_the_context_of_its_older_tree(tmp_path):
    init_root(tmp_path, "shop", local=True)
    for name in ("api", "app"):
        folder = write_tree(
            tmp_path / "projects" / name, {"old/.gears/context/index.md": f"# Context\nOf {name}"}
        )
        init_project(folder, name, local=True)
        with open_workspace(folder) as project:
            import_source(project, "gears-v2", folder / "old")
            assert f"Of {name}" in project.get_brief()["text"]
            found = bodies(project)
    assert found == {"free--context.md": "# Context\nOf api", "free--context-app.md": "# Context\nOf app"}


def test_a_revision_that_names_only_its_folder_is_still_replaced(web, tmp_path):
    with web.transaction() as ctx:
        write_revision(ctx, "free--a.md", b"one", {}, imported="notes")
    (tmp_path / "repo/.git").mkdir(parents=True)
    import_source(web, "notes", write_tree(tmp_path / "repo/notes", {"a.md": "two"}))
    assert bodies(web) == {"free--a.md": "two"}
