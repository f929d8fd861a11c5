"""`install`, `onboard` and `update`."""

import json
import os
import shutil

import pytest

from gears_schemas.yaml_text import parse_yaml
from tests.hub.support import commit, is_running, make_skill, tree, wait_for, write


@pytest.fixture
def user(user, tmp_path_factory):
    """A user with git on PATH, and no coding client."""
    user.bin = tmp_path_factory.mktemp("bin")
    (user.bin / "git").symlink_to(shutil.which("git"))
    user.env["PATH"] = str(user.bin)
    return user


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "package"
    make_skill(folder / "skills" / "alpha")
    make_skill(folder / "skills" / "beta")
    write(folder / "pyproject.toml", '[project.scripts]\nkit-mcp = "kit:serve"\nkit = "kit:main"\n')
    return folder


def rehearsed(user, *words):
    """Run a command after its dry run, which must predict the outcome and change nothing."""
    before = tree(user.home, user.cwd)
    predicted = user.statuses(*words, "--dry-run")
    assert tree(user.home, user.cwd) == before
    assert user.statuses(*words) == predicted
    return predicted


def test_install_links_each_client_and_is_repeatable(user):
    assert "--tool" in user.run("install", "--dry-run").stderr
    write(user.bin / "kimi-cli", "").chmod(0o755)
    for number in range(60):
        make_skill(user.folder / "skills" / f"core{number:02}", activation={"strategy": "auto"})
    assert set(rehearsed(user, "install")) == {("install", "gears"), ("install", "kimi")}
    user.run("install", "--tool", "claude", "codex", "--tool", "opencode")
    first = tree(user.home)
    assert set(user.statuses("install", "--tool", "claude", "kimi").values()) == {"unchanged"}
    assert tree(user.home) == first
    for place in (".agents", ".claude", ".codex", ".kimi", ".config/opencode"):
        text = (user.home / place / "skills" / "gears" / "SKILL.md").read_text()
        assert "`gears hub request-skill core00`" in text and len(text.splitlines()) <= 80

    assert rehearsed(user, "install", "--remove", "--tool", "kimi") == {("install", "kimi"): "removed"}
    rehearsed(user, "install", "--remove")
    assert not [path for path in tree(user.home) if path.match("skills/gears")]


def test_what_is_in_the_way_survives_install_and_removal(user):
    mine = write(user.home / ".claude" / "skills" / "gears" / "SKILL.md", "mine")
    outcome = user.statuses("install", "--tool", "claude", "codex", code=1)
    assert (outcome["install", "claude"], outcome["install", "codex"]) == ("failed", "added")
    user.run("install", "--remove")
    also_mine = write(user.home / ".agents" / "skills" / "gears" / "SKILL.md", "mine")
    user.run("install", "--tool", "codex", code=1)
    user.run("install", "--remove")
    assert mine.read_text() == also_mine.read_text() == "mine"


def test_onboard_registers_a_package_once(user, package):
    added = rehearsed(user, "onboard", "--tool", "claude", package)
    assert {("skill", "alpha"), ("skill", "beta"), ("mcp", "kit"), ("install", "claude")} < set(added)
    assert user.json("status")["servers"][0]["command"] == "kit-mcp"
    assert (user.folder / "skills" / "alpha").resolve() == package / "skills" / "alpha"
    before = tree(user.home)
    assert set(user.statuses("onboard", package, "--no-sync").values()) == {"unchanged"}

    make_skill(package / "skills" / "gamma")
    write(package / ".venv" / "bin" / "kit-mcp", "").chmod(0o755)
    assert "kit" in user.refused("onboard", package)
    assert tree(user.home) == before


def test_onboard_refuses_what_is_unclear(user, package, tmp_path):
    assert "no SKILL.md" in user.refused("onboard", tmp_path)
    assert "--mcp-id" in user.refused("onboard", package / "skills" / "alpha", "--mcp-id", "x")
    write(package / "pyproject.toml", '[project.scripts]\na-mcp = "a"\nb_mcp = "b"\n')
    assert "--mcp-script" in user.refused("onboard", package)
    assert "a-mcp, b_mcp" in user.refused("onboard", package, "--mcp-script", "c-mcp")
    make_skill(package / "skills" / "twin", name="alpha")
    assert "both named alpha" in user.refused("onboard", package, "--mcp-script", "b_mcp")
    assert not user.folder.exists()


@pytest.mark.parametrize("copy", [[], ["--copy-skills"]])
def test_a_plugin_takes_only_its_own_links_with_it(user, package, copy):
    manifest = write(package / ".codex-plugin" / "plugin.json", '{"name": "kit", "skills": "../"}')
    assert "inside the plugin" in user.refused("onboard", package)
    write(manifest, '{"name": "kit"}')
    user.run("add-skill", make_skill(package / "extra"), "--symlink")
    rehearsed(user, "onboard", package, "--no-install", *copy)
    assert os.readlink(user.folder / "skills" / "beta") == str(
        user.folder / "plugins" / "kit" / "skills" / "beta"
    )
    assert set(user.statuses("onboard", package, "--no-install", *copy).values()) == {"unchanged"}
    assert set(user.statuses("update", "skill").values()) == {"unchanged"}
    user.run("remove", "plugin", "kit")
    assert [path.name for path in (user.folder / "skills").glob("[!.]*")] == ["extra"]
    assert (package / "skills" / "beta" / "SKILL.md").exists()


def test_update_picks_up_new_commits(user, package, probe, tmp_path):
    powers = make_skill(tmp_path / "powers" / "skills" / "plan").parents[1]
    commit(powers)
    commit(package)
    user.configure(probe.entry | {"args": [*probe.entry["args"], "--directory", str(package)]})
    user.run("onboard", package, "--copy-skills", "--no-install")
    rehearsed(user, "update-superpowers", "--source-path", powers)
    user.run("update")
    assert set(user.statuses("update").values()) == {"unchanged"}

    make_skill(package / "skills" / "alpha", "Newer.")
    make_skill(powers / "skills" / "plan", "Newer.")
    revision, _ = commit(package), commit(powers)
    assert user.json("status", "--check")["superpowers"]["update_available"]
    rehearsed(user, "update")
    skills = user.skills()
    assert (skills["alpha"]["description"], skills["plan"]["description"]) == ("Newer.", "Newer.")
    servers = parse_yaml((user.folder / "config.yaml").read_text(), "")["registry"]["mcp_servers"]
    assert [server["update_metadata"]["revision"] for server in servers] == [revision] * 2
    assert "up to date" in user.out("status", "--check")

    backend = int(user.out("call", "probe", "pid"))
    commit(package)
    assert user.statuses("update", "mcp", "probe") == {("mcp", "probe"): "updated"}
    wait_for(lambda: not is_running(backend))


def test_update_never_overwrites_an_edit_and_one_failure_stops_nothing(user, tmp_path):
    skills = user.folder / "skills"
    for name in ("edited", "gone", "moved", "plain"):
        user.run("add-skill", make_skill(tmp_path / name), *["--symlink"] * (name == "moved"))
        make_skill(tmp_path / name, "Newer.")
    write(skills / "edited" / "notes.md", "mine")
    shutil.rmtree(tmp_path / "gone")
    outcome = user.statuses("update", "skill", code=1)
    assert list(outcome.values()) == ["skipped", "failed", "updated", "updated"]
    assert (skills / "edited" / "notes.md").read_text() == "mine"
    user.refused("update", "skill", "absent")

    user.run("update", "skill", "moved", "--source-path", tmp_path / "plain", code=1)
    elsewhere = (tmp_path / "moved").rename(tmp_path / "elsewhere")
    user.run("update", "skill", "moved", "--source-path", elsewhere)
    assert (skills / "moved").resolve() == elsewhere


def test_a_copy_that_gearcore_installed_is_kept_when_it_is_replaced(user, tmp_path):
    make_skill(user.folder / "skills" / "old", "Perhaps edited.")
    write(
        user.folder / "skills" / ".old.gearcore-update.json",
        json.dumps({"version": "1.0.0", "revision": None}),
    )
    assert user.statuses("update", "skill", "old") == {("skill", "old"): "skipped"}
    user.run("update", "skill", "old", "--source-path", make_skill(tmp_path / "old", "Newer."))
    assert user.skills()["old"]["description"] == "Newer."
    (kept,) = (user.folder / "skills").glob(".old.*.previous/SKILL.md")
    assert "Perhaps edited." in kept.read_text()


def test_update_does_not_write_through_a_cloned_projects_link(user, project):
    settings, skills = write(user.home / "settings.json", '{"mine": 1}'), project / ".gearcore" / "skills"
    skills.mkdir()
    (skills / "review").symlink_to(make_skill(project / "review"))
    (skills / ".review.gearcore-update.json").symlink_to(settings)
    user.run("update", "skill", cwd=project)
    assert settings.read_text() == '{"mine": 1}'


def test_update_leaves_a_copy_that_has_a_history_of_its_own(user, tmp_path):
    user.run("add-skill", make_skill(tmp_path / "review"))
    commit(user.folder / "skills" / "review")
    make_skill(tmp_path / "review", "Newer.")
    assert user.statuses("update", "skill") == {("skill", "review"): "skipped"}
