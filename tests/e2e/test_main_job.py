"""Two devices work offline, sync through a real server, and lose nothing."""

import random
import stat
import subprocess
import sys
from contextlib import closing

from gears_schemas import limits
from tests.support.cloud import STORY
from tests.support.lab import PASSWORD, eventually
from tests.support.proxy import PORTAL, Proxy


def files(machine):
    return {path.name: path.read_bytes() for path in machine.artifacts.glob("free--*")}


def test_the_demo_plays_through(lab):
    output = lab.machine("a").run("demo").stdout.decode()
    assert "free--plan.md.conflict" in output and "Nothing was lost" in output


def test_real_files_arrive_whole_and_keep_both_versions(lab, shared_data):
    server = lab.server()
    a, b = lab.device("a", server.url), lab.device("b", server.url)
    records = sorted((shared_data / "adr").glob("*/[0-9]*.md"))
    sent = {f"free--{path.parent.name}-{path.name}": path.read_bytes() for path in records}
    assert len(sent) == 57
    for name, content in sent.items():
        (a.artifacts / name).write_bytes(content)
    sent["free--big.bin"] = random.Random(2).randbytes(20 * limits.MB)
    a.run("artifact", "save", "free--big.bin", input=sent["free--big.bin"])
    for machine in (a, b):
        machine.run("sync")
    assert files(b) == sent

    server.stop()
    for machine in (a, b):
        for name, content in sent.items():
            (machine.artifacts / name).write_bytes(content + machine.name.encode())
        machine.run("sync", code=3)
    server.start()
    results = [machine.json("sync") for machine in (a, b, a)]
    assert results[-1]["conflicts"] == sorted(sent)
    for machine, other in ((a, b), (b, a)):
        mine = {name: content + machine.name.encode() for name, content in sent.items()}
        theirs = {f"{name}.conflict": content + other.name.encode() for name, content in sent.items()}
        assert files(machine) == mine | theirs


def test_everything_works_with_no_server_and_a_later_login_brings_it_along(lab):
    a = lab.device("a")
    a.run("session", "new", "--kind", "done", "alone")
    a.run("artifact", "save", "free--plan.md", input="one\n")
    a.run("artifact", "append", "free--plan.md", "two")
    assert a.json("card", "create", "First", "--story", STORY, "--accept", "x")["key"] == "WEB-1"
    assert b"only copy" in a.run("sync").stdout

    url = lab.server().url
    a.login(url)
    b = lab.machine("b")
    (b.path / ".gears.yaml").write_bytes((a.path / ".gears.yaml").read_bytes())
    b.login(url)
    b.run("init")
    assert (b.texts(), files(b)) == (["alone"], {"free--plan.md": b"one\ntwo\n"})
    assert b.json("card", "read", "WEB-1")["title"] == "First"
    a.run("sync")
    assert a.json("verify")["digest"] == b.json("verify")["digest"]


def test_32_processes_append_beside_two_daemons_of_which_one_is_killed(lab):
    server = lab.server()
    a, b = lab.device("a", server.url), lab.device("b", server.url)
    first = a.start("run", "--no-mcp")
    eventually(lambda: a.json("status")["sync"]["daemon"])
    for machine in (a, b):
        machine.start("run", "--no-mcp")
    written = []
    for turn in range(2):
        texts = [f"writer {n} turn {turn}" for n in range(32)]
        writers = [
            a.start("session", "new", "--kind", "done", text, "--agent", f"w{n}", stdout=subprocess.DEVNULL)
            for n, text in enumerate(texts)
        ]
        writers[0].wait()
        first.kill()
        assert [writer.wait() for writer in writers] == [0] * 32
        written += texts
    eventually(lambda: len(b.texts()) == 64)
    assert sorted(b.texts()) == sorted(written)
    assert a.json("session", "list", "--all") == b.json("session", "list", "--all")
    eventually(lambda: a.json("verify")["digest"] == b.json("verify")["digest"])


def test_each_failure_has_its_message_and_exit_code_and_loses_nothing(lab):
    server = lab.server()
    a, b = lab.device("a", server.url), lab.device("b")

    def error(machine, *args, code, **options):
        found = machine.json(*args, code=code, **options)["error"]
        return f"{found['code']}: {found['message']}"

    a.run("session", "new", "--kind", "done", "kept")
    assert "password is wrong" in error(b, "login", server.url, "--password-stdin", input="nope", code=1)
    assert "--password-stdin" in error(b, "login", server.url, code=2)
    with closing(Proxy(server.url)) as proxy:
        proxy.rule = lambda *_: PORTAL
        assert "a web page" in error(b, "login", proxy.url, "--password-stdin", input=PASSWORD, code=3)
    assert "bad_name" in error(a, "artifact", "save", "free--../../x", input="x", code=1)
    assert "must begin with" in error(a, "artifact", "save", "plan.md", input="x", code=1)
    with (a.artifacts / "free--huge").open("wb") as huge:
        huge.truncate(limits.ARTIFACT_BYTES + 1)
    assert "too_large" in error(
        a, "artifact", "save", "free--copy", "--file", a.artifacts / "free--huge", code=1
    )

    server.stop()
    assert "Cannot reach" in error(a, "sync", code=3)
    assert "at most 50 MB" in a.json("status")["sync"]["refusedFiles"][0]["reason"]
    (a.artifacts / "free--huge").unlink()
    server.start()
    b.login(server.url)
    b.run(
        "device",
        "revoke",
        next(one["id"] for one in b.json("device", "list")["devices"] if one["agent"] == "a"),
    )
    assert "gears login" in error(a, "sync", code=1)
    a.login(server.url)
    b.run("sync")
    assert b.texts() == ["kept"]
    b.run("logout")
    assert "not_logged_in" in error(b, "sync", code=1)
    assert [one["agent"] for one in a.json("device", "list")["devices"]] == ["a"]


def test_secrets_are_hashed_or_private_and_logins_are_rate_limited(lab):
    server = lab.server()
    a = lab.device("a", server.url)
    token = a.json("device", "add", "--agent", "ci")["token"]
    for _ in range(limits.LOGIN_FAILURES):
        a.run("login", server.url, "--password-stdin", input="guess", code=1)
    assert a.login(server.url, code=1)["error"]["code"] == "rate_limited"
    assert stat.S_IMODE((a.home / ".config/gears/credentials.json").stat().st_mode) == 0o600
    stored = b"".join(
        path.read_bytes() for top in (server.data, a.path) for path in top.rglob("*") if path.is_file()
    )
    assert token.encode() not in stored and PASSWORD.encode() not in stored and b"gears_" not in stored


def test_local_commands_import_nothing_heavy(lab):
    a = lab.device("a", lab.server().url)
    heavy = {
        "http.client",
        "pydantic",
        "mcp",
        "yaml",
        "rich",
        "asyncio",
        "subprocess",
        "starlette",
        "zstandard",
    }
    for command in (
        ("card", "create", "T", "--story", STORY, "--accept", "x"),
        ("session", "new", "--kind", "done", "x"),
        ("artifact", "save", "free--x.md"),
        ("desk", "send", "work", "x"),
        ("search", "x"),
        ("card", "list"),
        ("status",),
        ("brief",),
    ):
        arguments = [sys.executable, "-X", "importtime", "-m", "gears_local", *command]
        done = subprocess.run(
            arguments, cwd=a.path, env=a.env, input="x", capture_output=True, text=True, check=True
        )
        assert not heavy & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}, command
