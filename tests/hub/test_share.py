"""Sharing through the record, between two devices and a real server."""

import json
import os
import subprocess
from urllib.request import ProxyHandler, build_opener

import pytest

from gears_local.workspace import open_workspace
from tests.hub.support import GEARS, free_port, make_skill, tree, wait_for, write

PASSWORD = "correct horse battery"


def gears(user, *words, **settings):
    return user.run(*words, prefix=(), **settings)


@pytest.fixture
def server_url(tmp_path):
    port = free_port()

    def is_ready():
        try:
            return build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/healthz").status == 200
        except OSError:
            return False

    command = [GEARS, "serve", "--data", tmp_path / "data", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | {"GEARS_OWNER_PASSWORD": PASSWORD}) as server:
        try:
            wait_for(is_ready)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def test_what_one_device_shares_another_can_use_once_it_approves(new_user, server_url, everything, tmp_path):
    laptop, desktop = new_user(), new_user()
    for device, value in ((laptop, "laptop-value"), (desktop, "desktop-value")):
        device.env |= {"MY_TOKEN": value, "UNLISTED": "1"}
        gears(device, "init", "--project", "web")
        gears(device, "login", server_url, "--password-stdin", stdin=PASSWORD)
    metadata = {"update_metadata": {"source_path": "/src/private"}}
    laptop.configure(everything | metadata | {"env": {"API_TOKEN": "${MY_TOKEN}"}})
    source = make_skill(laptop.folder / "skills" / "demo", binds={"everything": ["get-env"]})
    (source / "noise.bin").write_bytes(noise := os.urandom(1_000_000))
    write(source / "scripts" / "run.sh", "#!/bin/sh\r\n").chmod(0o755)
    laptop.run("share", "demo")
    laptop.run("share", "everything")
    gears(laptop, "sync")
    gears(desktop, "sync")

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
    gears(laptop, "sync")
    gears(desktop, "sync")
    assert "not approved" in desktop.refused("call", "everything", "get-env")
    assert "demo" not in desktop.skills() and not copy.exists()


def test_share_refuses_what_must_not_travel(user, probe):
    user.configure(probe.entry | {"env": {"TOKEN": "hunter2"}})
    skill = make_skill(user.folder / "skills" / "probe")
    assert "gears init" in user.refused("share", "probe")
    gears(user, "init", "--project", "web")
    assert "--kind" in user.refused("share", "probe", code=2)
    assert "literal secret" in user.refused("share", "probe", "--kind", "mcp")
    key = '{"private_key": "-----BEGIN PRIVATE KEY-----\\n' + "A" * 64
    for name, text, complaint in (
        ("big", "x" * 2**20, "over the limit"),
        ("account.json", key, "secrets"),
        *((name, "A=1", "secrets") for name in (".env", ".env.production", "prod.env", ".envrc")),
    ):
        file = write(skill / name, text)
        assert complaint in user.refused("share", "probe", "--kind", "skill")
        file.unlink()
    (skill / "link").symlink_to("SKILL.md")
    assert "link" in user.refused("share", "probe", "--kind", "skill")
    assert "is shared" in user.refused("share", "probe", "--remove")
    (skill / "link").unlink()
    write(skill / ".env.example", "KEY=-----BEGIN PRIVATE KEY----- ...")
    assert ".env.example" in user.out("share", "probe", "--kind", "skill")


def test_a_bad_entry_in_the_record_harms_nothing_else(user):
    gears(user, "init", "--project", "web")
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
