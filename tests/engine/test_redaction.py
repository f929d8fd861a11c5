"""H21: a secret lands in an append-only log."""

import random
import subprocess

import pytest

from gears_local.workspace.init import init_project
from gears_schemas import limits
from gears_schemas.errors import GearsError
from gears_schemas.folds.artifacts import chunk_bytes
from gears_schemas.op import stored

SECRET = "tok7Zq9xKw41madeupPq"


def traces(replica, *folders, secret=SECRET):
    """Where the secret is: in the raw bytes of any file, or in any op once it is decoded."""
    needle = secret.lower().encode()
    found = [
        path for folder in folders for path in folder.rglob("*") if path.is_file() and holds(path, needle)
    ]
    for page in replica.log.pages():
        ops = [stored(*row[1:]) for row in page]
        found += [
            op.id
            for op in ops
            if op.kind == "chunk.create" and needle in (chunk_bytes(op.data) or b"").lower()
        ]
    return found


def holds(path, needle):
    # Another process reads it, since closing a database here would drop this one's locks.
    return subprocess.run(["grep", "-qaiF", needle, path], check=False).returncode == 0


def spill(device):
    noise = random.Random(1).randbytes(limits.CHUNK_BYTES * 2)
    device.log(f"used {SECRET} to deploy")
    card = device.card(f"Rotate {SECRET}", description=f"it is {SECRET}", labels=[SECRET])
    device.comment_card(key=card["key"], text=f"still {SECRET}")
    item = device.send_desk(type="ask", text=f"is {SECRET} live?")
    device.close_desk(id=item["id"], how="answer", text=f"{SECRET} is")
    device.save_artifact(name="free--env.md", body=f"# {SECRET}\nold\n")
    device.save_artifact(name="free--env.md", body=f"# Env\nkey={SECRET}\n")
    device.save_artifact(name="free--gone.md", body=SECRET)
    device.delete_artifact(name="free--gone.md")
    device.save_artifact(name=f"free--{SECRET}.txt", body="named after it")
    edge = limits.CHUNK_BYTES - 5
    device.save_artifact(
        name="free--dump.bin", body=noise[:edge] + SECRET.encode() + noise[edge:] + SECRET.encode()
    )
    device.search_record(query=SECRET)
    return card["key"]


def test_h21_no_replica_keeps_it_after_an_absence_a_clone_and_a_restore(cloud):
    a, b, away = (cloud.device(name) for name in ("a", "b", "away"))
    key = spill(a)
    cloud.settle(a, b, away)
    away.search_record(query=SECRET)
    before = cloud.backup()
    assert a.redact_text(text=SECRET)["total"] >= 10
    assert traces(a.replica, a.path)

    a.redact_text(text=SECRET, confirm=True)
    assert traces(a.replica, a.path) == []
    cloud.settle(a, b)
    cloud.restore(before)
    cloud.settle(away, a, b, fresh := cloud.device("fresh"))

    for device in (a, b, away, fresh):
        assert traces(device.replica, cloud.folder) == []
        assert device.texts() == ["used [redacted] to deploy"]
        assert device.read_card(key=key)["comments"][0]["text"] == "still [redacted]"
        assert device.files()["free--env.md"] == b"# Env\nkey=REDACTEDREDACTEDREDA\n"
        assert device.files() == a.files()
        assert device.search_record(query=SECRET)["total"] == 0
        assert device.search_record(query="deploy")["total"] == 1
        assert device.redact_text(text=SECRET)["total"] == 0
    assert traces(cloud.tenant.replica) == []


def test_a_secret_that_never_left_the_device_is_never_sent(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    a.log(f"oops {SECRET}")
    a.redact_text(text=SECRET, confirm=True)
    cloud.settle(a, b)
    assert b.texts() == ["oops [redacted]"]
    assert traces(b.replica, cloud.folder) == []


def test_a_second_secret_in_the_same_op_goes_too(cloud):
    a, b, other = cloud.device("a"), cloud.device("b"), "pw4Hh8madeupJj"
    a.log(f"{SECRET} and {other}")
    a.save_artifact(name="free--env", body=f"{SECRET} and {other}")
    for secret in (SECRET, other):
        a.redact_text(text=secret, confirm=True)
        cloud.settle(a, b)
    assert b.texts() == ["[redacted] and [redacted]"]
    assert traces(b.replica, cloud.folder) == traces(b.replica, cloud.folder, secret=other) == []


def test_saving_the_same_bytes_again_after_a_redaction_keeps_them(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    a.save_artifact(name="free--one", body=SECRET)
    a.redact_text(text=SECRET, confirm=True)
    a.save_artifact(name="free--two", body=SECRET)
    cloud.settle(a, b)
    assert b.files() == {"free--one": b"REDACTEDREDACTEDREDA", "free--two": SECRET.encode()}


def test_a_short_text_is_refused(cloud):
    with pytest.raises(GearsError, match="whole secret"):
        cloud.device("a").redact_text(text="the", confirm=True)


def test_a_folder_bound_anew_keeps_its_redacted_files(cloud):
    a = cloud.device("a", joined=False)
    for body in (f"one {SECRET}", "two", f"three {SECRET}"):
        a.save_artifact(name="free--env", body=body)
    a.redact_text(text=SECRET, confirm=True)
    init_project(a.path, "shop", local=True)
    a.refresh()
    a.join()
    b = cloud.device("b", "shop")
    cloud.settle(a, b)
    assert b.files() == {"free--env": b"three REDACTEDREDACTEDREDA"}
    assert b.list_revisions(name="free--env")["total"] == 3
