"""Sharing through the record, between two devices and a real server."""

import json
import os

from gears_local.workspace import open_workspace
from tests.hub.support import PASSWORD, make_skill, tree, write


def test_what_one_device_shares_another_can_use_once_it_approves(new_user, server_url, everything, tmp_path):
    laptop, desktop = new_user(), new_user()
    for device, value in ((laptop, "laptop-value"), (desktop, "desktop-value")):
        device.env |= {"MY_TOKEN": value, "UNLISTED": "1"}
        device.gears("init", "--project", "web")
        device.gears("login", server_url, "--password-stdin", stdin=PASSWORD)
    metadata = {"update_metadata": {"source_path": "/src/private"}}
    laptop.configure(everything | metadata | {"env": {"API_TOKEN": "${MY_TOKEN}"}})
    source = make_skill(laptop.folder / "skills" / "demo", binds={"everything": ["get-env"]})
    (source / "noise.bin").write_bytes(noise := os.urandom(1_000_000))
    write(source / "scripts" / "run.sh", "#!/bin/sh\r\n").chmod(0o755)
    laptop.run("share", "demo")
    laptop.run("share", "everything")
    laptop.gears("sync")
    desktop.gears("sync")

    assert "demo [shared]" in desktop.out("list-skills")
    copy = desktop.home / desktop.json("request-skill", "demo")["resolved_path"]
    assert (copy / "noise.bin").read_bytes() == noise and os.access(copy / "scripts" / "run.sh", os.X_OK)
    assert "gears hub approve everything" in desktop.refused("call", "everything", "get-env")
    assert "MY_TOKEN" in desktop.out("approve", "everything", "--yes")
    done = desktop.run("-v", "call", "everything", "get-env")
    seen = json.loads(done.stdout)
    assert seen.pop("API_TOKEN") == "desktop-value" and "desktop-value" not in done.stderr
    assert set(seen) <= {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"}
    stored = tree(laptop.home, laptop.cwd, desktop.home, desktop.cwd, tmp_path / "data")
    assert not [path for path, data in stored.items() if isinstance(data, bytes) and b"top-value" in data]
    with open_workspace(desktop.cwd) as workspace:
        assert "update_metadata" not in workspace.list_shared()["shared"][0]["definition"]

    laptop.configure(everything | {"args": ["stdio", "changed"]})
    laptop.run("share", "everything")
    laptop.run("share", "demo", "--remove")
    laptop.gears("sync")
    desktop.gears("sync")
    assert "not approved" in desktop.refused("call", "everything", "get-env")
    assert "demo" not in desktop.skills() and not copy.exists()


def test_share_refuses_what_must_not_travel(user, probe):
    user.configure(probe.entry | {"env": {"TOKEN": "hunter2"}})
    skill = make_skill(user.folder / "skills" / "probe")
    assert "gears init" in user.refused("share", "probe")
    user.gears("init", "--project", "web")
    assert "--kind" in user.refused("share", "probe", code=2)
    assert "literal secret" in user.refused("share", "probe", "--kind", "mcp")
    key = '{"private_key": "-----BEGIN PRIVATE KEY-----\\n' + "A" * 64
    for name, text, complaint in (
        ("big", "x" * 2**20, "over the limit"),
        ("account.json", key, "secrets"),
        ("run.sh", "curl -u me:ghp_" + "aB3" * 12, "secrets"),
        *((name, "A=1", "secrets") for name in (".env", ".env.production", "prod.env", ".npmrc")),
    ):
        file = write(skill / name, text)
        assert complaint in user.refused("share", "probe", "--kind", "skill")
        file.unlink()
    (skill / "link").symlink_to("SKILL.md")
    assert "link" in user.refused("share", "probe", "--kind", "skill")
    assert "is shared" in user.refused("share", "probe", "--remove")
    (skill / "link").unlink()
    write(skill / ".env.example", "KEY=-----BEGIN PRIVATE KEY----- ...\nGH=ghp_" + "x" * 36)
    assert ".env.example" in user.out("share", "probe", "--kind", "skill")


def test_a_bad_entry_in_the_record_harms_nothing_else(user):
    user.gears("init", "--project", "web")
    text = {"text": "Shared."}
    escapes = {"up": "../../out", "absolute": str(user.home / "out")}
    with open_workspace(user.cwd) as workspace:
        for name, path in (escapes | {"fine": "notes.md", "mine": "notes.md"}).items():
            workspace.share_definition(
                kind="skill", name=name, definition={"files": {"SKILL.md": text, path: text}}
            )
        workspace.share_definition(kind="skill", name="shapeless", definition={"files": 3})
        workspace.share_definition(kind="mcp", name="typed", definition={"id": "typed", "command": ["x"]})
    make_skill(user.folder / "skills" / "mine")

    done = user.run("list-skills", "--json")
    listed = json.loads(done.stdout)
    scopes = {row["name"]: row["scope"] for row in listed["skills"] if row["scope"] != "built-in"}
    assert scopes == {"fine": "shared", "mine": "global"} and "typed" in done.stderr
    assert [row["name"] for row in listed["broken"]] == ["absolute", "shapeless", "up"]
    assert not list(user.home.rglob("out"))
    for row in listed["broken"]:
        user.run(*row["repair"].split()[2:])
    assert user.json("list-skills")["broken"] == []


def test_skills_that_an_earlier_version_unpacked_out_of_a_redactions_reach_are_deleted(user):
    outdated = user.home / ".config/gears/hub/shared"
    (outdated / "3fa9/demo").mkdir(parents=True)
    (outdated / "3fa9/demo/SKILL.md").write_text("Log in with hunter2hunter2.")
    user.out("list-skills")
    assert not outdated.exists()


def test_a_redaction_purges_the_unpacked_copy_of_a_shared_skill(user):
    user.gears("init", "--project", "web")
    with open_workspace(user.cwd) as workspace:
        files = {"SKILL.md": {"text": "Log in with hunter2hunter2."}}
        workspace.share_definition(kind="skill", name="demo", definition={"files": files})
    assert "hunter2hunter2" in user.out("request-skill", "demo")

    user.gears("redact", "-", "--yes", stdin="hunter2hunter2")
    stored = tree(user.home, user.cwd)
    assert not [path for path, data in stored.items() if isinstance(data, bytes) and b"hunter2" in data]
    assert "Log in with REDACTED" in user.out("request-skill", "demo")
