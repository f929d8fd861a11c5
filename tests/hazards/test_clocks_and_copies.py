"""H1 to H5: wrong clocks, cursors, restores and copies."""

import random
import shutil
import time

import pytest

from gears_local.workspace import open_workspace
from tests.support.cloud import Device
from tests.support.lab import eventually

YEAR = 365 * 86400


@pytest.mark.parametrize("error", [YEAR, -YEAR])
def test_h1_one_wrong_clock_stops_no_one(cloud, error):
    a, b = cloud.device("a"), cloud.device("b")
    a.clock.advance(error)
    a.card("From the wrong clock")
    a.log("wrong clock")
    assert a.sync()["clockSkewSeconds"] == pytest.approx(-error, abs=30)
    b.sync()
    honest = b.card("From the right clock")
    b.log("right clock")
    cloud.settle(a, b)

    assert a.list_cards()["total"] == b.list_cards()["total"] == 2
    assert "clockSkewSeconds" in a.get_status()["sync"]
    assert "clockSkewSeconds" not in b.get_status()["sync"]
    with b.reading() as ctx:
        assert abs(ctx.replica.entity(honest["id"]).at() - b.clock()) < 600e6
    assert b.read_session()["entries"][-1]["text"] == "right clock"
    assert a.log("corrected")["at"][:4] == honest["at"][:4]


def test_h2_an_edit_from_the_future_can_be_beaten(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    key = a.card()["key"]
    a.clock.advance(YEAR)
    a.update_card(key=key, title="future")
    cloud.settle(a, b)
    assert b.update_card(key=key, title="by b")["title"] == "by b"
    a.clock.advance(-YEAR)
    cloud.settle(b, a)
    assert a.read_card(key=key)["title"] == "by b"
    a.update_card(key=key, title="by a")
    cloud.settle(a, b)
    assert (b.read_card(key=key)["title"], b.read_card(key=key)["clashes"]) == ("by a", [])


def test_h3_a_killed_pull_resumes_from_the_last_op_stored(lab, server, settle, log_many):
    a, b, chance = lab.device("a", server.url), lab.device("b", server.url), random.Random(3)
    written = [f"entry {n} {chance.randbytes(600).hex()}" for n in range(5000)]
    log_many(a, written)
    a.run("sync")
    with open_workspace(b.path) as watching:
        reached = watching.replica.cursor().seq
        for attempt in range(3):
            log_many(a, [late := f"late {attempt}"])
            written.append(late)
            pusher, puller = a.start("sync"), b.start("sync")
            eventually(lambda: watching.replica.cursor().seq > reached or puller.poll() is not None)  # noqa: B023
            time.sleep(chance.random() * 0.02)
            puller.kill()
            puller.wait()
            assert pusher.wait() == 0
            assert watching.replica.cursor().seq >= reached
            reached = watching.replica.cursor().seq
    assert b.json("sync")["pulled"] < 5000
    settle(a, b)
    assert b.texts() == written


def test_h4_a_server_restored_from_backup_is_healed(lab, server, settle, log_many):
    a, b = lab.device("a", server.url), lab.device("b", server.url)
    server.machine.run("admin", "backup", "copy", "--data", server.data)
    log_many(a, ten := [f"a{n}" for n in range(10)])
    a.run("artifact", "save", "free--plan.md", input="the plan")
    a.run("sync")
    server.machine.run("admin", "restore", "copy", "--data", server.data)
    log_many(b, twenty := [f"b{n}" for n in range(20)])
    b.run("sync")

    assert b"lost part of its history" in a.run("sync").stdout
    settle(a, b)
    assert a.texts() == ten + twenty
    assert (b.artifacts / "free--plan.md").read_text() == "the plan"


def test_h5_a_copied_or_rolled_back_replica_is_just_one_more(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    a.log("before")
    a.close()
    for copy in ("c", "old"):
        shutil.copytree(a.path, cloud.folder / copy)
    a, c = Device(cloud, a.path, "a"), Device(cloud, cloud.folder / "c", "a")
    frozen = a.clock()
    for twin in (a, c):
        twin.record.world.clock = lambda: frozen
        twin.log("the same")
    cloud.settle(a, c, b)
    a.close()
    shutil.rmtree(a.path)
    shutil.copytree(cloud.folder / "old", a.path)
    a = Device(cloud, a.path, "a")
    a.log("after the rollback")
    cloud.settle(a, c, b)
    assert b.texts() == ["before", "the same", "the same", "after the rollback"]
