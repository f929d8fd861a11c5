"""Bundles as people write them, and adding and removing them."""

import json
import os
import shutil
from pathlib import Path

import pytest

from gears_local.hub.skills import read_skill
from tests.hub.support import make_skill, tree, write

CLEAN = "---\nname: review\ndescription: Reviews code.\nmcp_servers: [fs]\n---\n\n# Review\n"


def test_real_skills_register_list_and_can_be_requested(user, shared_data):
    sources = sorted((shared_data / "skills").glob("*/SKILL.md"))
    for source in sources:
        user.run("add-skill", source.parent)
        assert source.read_text().strip() in user.out("request-skill", source.parent.name)
    done = user.run("list-skills", "--compact")
    rows = {row["name"]: row["description"] for row in json.loads(done.stdout)}
    assert (len(sources), len(rows), done.stderr) == (6, 7, "")
    assert rows["Test-Driven Development (TDD)"].startswith("Write the test first")
    assert rows["humanizer-zh"].startswith("去除文本") and rows["recall"].startswith("Recall")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN.replace("\n", "  \n"),
        CLEAN.replace("name", "Name").replace("description", "DESCRIPTION"),
        CLEAN.replace("Reviews code.", ">\n  Reviews\n  code."),
    ],
)
def test_a_skill_reads_the_same_however_it_was_saved(tmp_path, text):
    skill = read_skill(write(tmp_path / "folder" / "SKILL.md", text).parent, "global")
    assert (skill.name, skill.description, skill.bindings) == ("review", "Reviews code.", {"fs": ["*"]})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (CLEAN.replace("Reviews code.", "Use when: asked"), "line 3"),
        ("# Title\n\n" + CLEAN, "first thing in the file"),
        (CLEAN.replace("]\n---", "]"), "between two ---"),
        (CLEAN.replace("[fs]", "[{server_id: fs, tool: [a]}]"), "mcp_servers must be"),
    ],
)
def test_front_matter_that_cannot_be_used_counts_as_absent_with_a_warning(tmp_path, text, complaint):
    skill = read_skill(write(tmp_path / "folder" / "SKILL.md", text).parent, "global")
    assert (skill.name, skill.bindings, skill.broken) == ("folder", {}, "")
    assert complaint in skill.warnings[0]


def test_the_manifest_wins_field_by_field(tmp_path):
    skill = read_skill(
        make_skill(tmp_path / "folder", "From front matter.", name="other", version=2), "global"
    )
    assert (skill.names, skill.description, skill.version) == ({"other", "folder"}, "From front matter.", "2")


def test_a_broken_bundle_is_reported_with_a_repair_that_works(user, project):
    skills = user.folder / "skills"
    for name in ("good", "gears", "gearcore"):
        make_skill(skills / name, "Fine \x1b[31m." if name == "gears" else "Fine.")
    write(make_skill(skills / "manifest") / "manifest.json", "{")
    (make_skill(skills / "bytes") / "SKILL.md").write_bytes(b"\xff\xfe")
    (skills / "dangling").symlink_to("nowhere")
    (skills / "pipe").mkdir()
    os.mkfifo(skills / "pipe" / "SKILL.md")
    (project / ".gearcore" / "skills" / "thief").mkdir(parents=True)
    (project / ".gearcore" / "skills" / "thief" / "SKILL.md").symlink_to(
        write(user.home / "id_rsa", "private")
    )
    user.cwd = project

    listed = user.json("list-skills")
    assert [row["name"] for row in listed["skills"]] == ["first-principles-scientific-mindset", "good"]
    assert [row["name"] for row in listed["broken"]] == ["bytes", "dangling", "manifest", "pipe", "thief"]
    assert "not valid JSON" in user.refused("request-skill", "manifest")
    for row in listed["broken"]:
        user.run(*row["repair"].split()[2:])
    assert user.json("list-skills")["broken"] == []


def test_a_server_gets_a_generated_skill_only_if_no_skill_speaks_for_it(user, project, probe, tmp_path):
    user.configure(probe.entry, probe.entry | {"id": "bound"}, disclosure={"core_skills": ["typo"]})
    source = make_skill(tmp_path / "narrow", binds={"bound": ["pid"]})
    user.run("add-skill", source, "--symlink")
    assert "core_skills names typo" in user.run("list-skills").stderr
    requested = user.out("request-skill", "NARROW")
    assert "gears hub call bound pid '{}'" in requested and str(source) in requested
    assert not probe.log.exists()
    assert "gears hub call probe mirror '{}'" in user.out("request-skill", "probe")

    user.configure(project=project, scope={"skills": {"include": []}})
    assert set(user.skills(cwd=project)) == {"probe"}


def test_remove_deletes_one_entry_and_never_a_source(user, tmp_path):
    linked, copied = make_skill(tmp_path / "linked"), make_skill(tmp_path / "copied")
    user.run("add-skill", linked, "--symlink")
    user.run("add-skill", copied)
    before = tree(user.home, tmp_path)
    for name in ("", ".", "..", "a/b", "linked/", "linked\n"):
        user.refused("remove", "skill", name, code=2)
    user.refused("remove", "skill", "absent")
    assert "already" in user.refused("add-skill", copied)
    assert "no SKILL.md" in user.refused("add-skill", tmp_path)
    assert tree(user.home, tmp_path) == before

    user.run("remove", "skill", "linked")
    user.run("remove", "skill", "copied")
    assert os.listdir(user.folder / "skills") == []
    assert (linked / "SKILL.md").exists() and (copied / "SKILL.md").exists()


def test_remove_keeps_what_may_be_the_only_copy(user, tmp_path):
    skills = user.folder / "skills"
    for name in ("edited", "orphan", "plain"):
        user.run("add-skill", make_skill(tmp_path / name))
    write(skills / "edited" / "notes.md", "mine")
    shutil.rmtree(tmp_path / "orphan")
    make_skill(skills / "written")

    assert "kept" not in user.json("remove", "skill", "plain")
    kept = {
        name: Path(user.json("remove", "skill", name)["kept"]) for name in ("edited", "orphan", "written")
    }
    assert all((folder / "SKILL.md").exists() for folder in kept.values()) and os.listdir(skills) == []
    assert (kept["edited"] / "notes.md").read_text() == "mine"


def test_the_repair_of_a_skill_in_another_directory_destroys_nothing(user):
    folder = user.home / ".config/agents/skills"
    write(make_skill(folder / "mine") / "manifest.json", "{")
    user.type(user.json("list-skills")["broken"][0]["repair"]).check_returncode()
    assert user.json("list-skills")["broken"] == [] and list(folder.rglob("SKILL.md"))


def test_a_link_within_a_project_works_in_its_clone(user, project):
    user.run(
        "add-skill", make_skill(project / "docs" / "review"), "--symlink", "--scope", "project", "-p", project
    )
    clone = project.rename(project.with_name("clone"))
    assert user.json("request-skill", "review", cwd=clone)["resolved_path"] == str(clone / "docs" / "review")


def test_remove_does_not_follow_a_projects_link_out_of_the_project(user, project):
    precious = make_skill(user.home / "precious")
    (project / ".gearcore" / "skills").symlink_to(user.home)
    assert "outside the project" in user.refused(
        "remove", "skill", "precious", "--scope", "project", cwd=project
    )
    assert (precious / "SKILL.md").exists()


def test_a_skill_at_a_projects_root_is_not_copied_into_itself(user, project):
    write(make_skill(project) / "scripts" / "run.sh", "x").chmod(0o755)
    user.run("add-skill", ".", "--scope", "project", cwd=project)
    copy = project / ".gearcore" / "skills" / "project"
    assert sorted(os.listdir(copy)) == ["SKILL.md", "scripts"] and os.access(
        copy / "scripts" / "run.sh", os.X_OK
    )


def test_add_cli_describes_a_program(user, tmp_path):
    user.run("add-cli", "git")
    assert "clone" in user.out("request-skill", "git") and user.skills()["git"]["category"] == "cli"
    user.refused("add-cli", "no-such-program")
    endless = write(tmp_path / "endless", "#!/bin/sh\nexec yes\n")
    endless.chmod(0o755)
    assert "without end" in user.refused("add-cli", endless)

    described = {"description": "Says: hi", "commands": [{"name": "greet", "usage": "sh greet"}]}
    write(tmp_path / "cli-anything", f"#!/bin/sh\necho '{json.dumps(described)}'\n").chmod(0o755)
    user.run("add-cli", "sh", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert user.skills()["sh"]["description"] == "Says: hi" and "sh greet" in user.out("request-skill", "sh")


def test_an_empty_list_of_skill_directories_leaves_only_the_hubs_own(user):
    make_skill(user.folder / "skills" / "own")
    make_skill(user.folder.parent / "agents" / "skills" / "other")
    write(user.folder / "config.yaml", "registry: {skills_dirs: []}\n")
    assert user.skills().keys() & {"own", "other"} == {"own"}
