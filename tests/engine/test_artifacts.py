"""The artifact verbs, as a user meets them."""

import os

import pytest

from gears_schemas.errors import GearsError

PLAN = "free--plan.md"
ADR = "# Use SQLite\n## Context\nc\n## Options considered\no\n## Decision\nd\n## Consequences\nq\n"


@pytest.fixture
def a(cloud):
    return cloud.device("a")


def test_a_save_needs_to_have_read_what_it_replaces(a):
    other = a.as_agent("other")
    first = a.save_artifact(name=PLAN, body="one\n")
    with pytest.raises(GearsError, match="you have not read it"):
        other.save_artifact(name=PLAN, body="two\n")
    other.fetch_artifact(name=PLAN.upper())
    second = other.save_artifact(name=PLAN, body="two\n")
    with pytest.raises(GearsError, match=r"(?s)last by other.*-one\n\+two"):
        a.save_artifact(name=PLAN, body="three\n", base=first["revision"][:6])
    a.save_artifact(name=PLAN, body="three\n", base=second["revision"])
    assert a.fetch_artifact(name=PLAN, revision=first["revision"])["body"] == "one\n"


def test_append_restore_rename_delete_and_diff(a):
    first = a.save_artifact(name=PLAN, body="one")
    a.save_artifact(name=PLAN, body="two\n", append=True)
    assert "+two" in a.diff_artifact(name=PLAN)["diff"]
    a.restore_artifact(name=PLAN, revision=first["revision"])
    a.rename_artifact(name=PLAN, to="idea--plan.md")
    assert a.files() == {"idea--plan.md": b"one"}
    with pytest.raises(GearsError, match="was deleted"):
        a.fetch_artifact(name=PLAN)
    a.delete_artifact(name="idea--plan.md")
    a.restore_artifact(name=PLAN)
    assert a.files() == {PLAN: b"one"}
    assert a.file("index--artifacts.md").read_text().endswith(f"- {PLAN}\n")


def test_an_empty_file_and_every_byte_value_arrive(cloud, a):
    sent = {"free--empty": b"", "free--bytes": bytes(range(256)), "free--controls": b"\x01" * 300_000}
    for name, content in sent.items():
        a.save_artifact(name=name, body=content)
    a.sync()
    assert cloud.device("b").files() == sent


def test_a_merge_is_refused_with_the_overlap_unless_it_is_clean(cloud, a):
    b = cloud.device("b")
    a.save_artifact(name=PLAN, body="1\n2\n3\n")
    cloud.settle(a, b)
    a.file(PLAN).write_text("a\n2\n3\n")
    b.file(PLAN).write_text("b\n2\nb\n")
    cloud.settle(a, b)
    with pytest.raises(GearsError, match=r"(?s)<<<<<<< mine\na\n=======\nb\n"):
        a.resolve_artifact(name=PLAN, merge=True)
    a.file(PLAN).write_text("b\n2\n3\n")
    a.resolve_artifact(name=PLAN, keep="theirs")
    cloud.settle(a, b)
    assert a.files() == b.files() == {PLAN: b"b\n2\nb\n"}


def test_a_decision_is_superseded_and_never_rewritten(a):
    a.save_artifact(name="adr--1.md", body=ADR)
    with pytest.raises(GearsError, match="--supersedes"):
        a.save_artifact(name="adr--1.md", body=ADR + "more\n")
    a.file("adr--1.md").write_text(ADR + "by hand\n")
    assert a.sync()["refusedFiles"][0]["new"]
    assert not a.sync()["refusedFiles"][0]["new"]
    assert a.file("adr--1.md").read_text().endswith("by hand\n")
    a.save_artifact(name="adr--2.md", body=ADR, supersedes="adr--1.md")
    assert a.fetch_artifact(name="adr--1.md")["supersededBy"] == "adr--2.md"


def test_an_unasked_pass_lets_a_new_decision_rest(a):
    a.file("adr--1.md").write_text(ADR)
    a.sync(patient=True)
    assert a.list_artifacts()["total"] == 0
    rested = a.file("adr--1.md").stat().st_mtime - 601
    os.utime(a.file("adr--1.md"), (rested, rested))
    a.sync(patient=True)
    assert a.list_artifacts()["total"] == 1


def test_odd_files_are_refused_or_ignored_and_stay(a):
    for name in (
        ".free--x.swp",
        "free--x~",
        "#free--x#",
        "notes.md",
        "free--stray.conflict",
        os.fsdecode(b"free--\xff"),
    ):
        a.file(name).write_text("x")
    a.file("free--folder").mkdir()
    os.mkfifo(a.file("free--pipe"))
    before = sorted(os.listdir(a.place.artifacts))
    refused = [file["name"] for file in a.sync()["refusedFiles"]]
    assert refused == ["free--folder", "free--pipe", "free--stray.conflict", "free--\ufffd", "notes.md"]
    assert (sorted(os.listdir(a.place.artifacts)), a.list_artifacts()["total"]) == (before, 0)


def test_a_name_from_another_program_never_becomes_a_path(cloud, a):
    from gears_local.verbs.revisions import write_revision

    with a.transaction() as ctx:
        write_revision(ctx, "free--/../../../escaped", b"x", {})
    cloud.settle(a, b := cloud.device("b"))
    assert b.files() == {} and not list(cloud.folder.rglob("escaped"))
