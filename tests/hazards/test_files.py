"""H22 to H31: artifact files."""

import os
import random
import threading
import time
import unicodedata

import pytest

from gears_local.daemon.loop import run_daemon
from gears_schemas.errors import GearsError
from tests.support.lab import eventually

PLAN = "free--plan.md"


def test_h22_an_editors_save_is_no_delete(lab, server, settle):
    a, b = lab.device("a", server.url), lab.device("b", server.url)
    a.run("artifact", "save", PLAN, input="start")
    daemons = [machine.start("run", "--no-mcp") for machine in (a, b)]
    plan, copy = a.artifacts / PLAN, b.artifacts / PLAN
    eventually(copy.exists)
    for n in range(100):
        if n < 50:
            plan.rename(aside := a.artifacts / f"{PLAN}~")
            time.sleep(0.03 * (n % 3 == 0))
            plan.write_text(f"save {n}")
            aside.unlink()
        else:
            (draft := a.artifacts / f"{PLAN}.tmp.4242.17abc").write_text(f"save {n}")
            draft.rename(plan)
        time.sleep(0.01)
        assert plan.read_text() == f"save {n}"
        assert copy.exists()
    eventually(lambda: copy.read_text() == "save 99")
    assert all(daemon.poll() is None for daemon in daemons)
    settle(a, b)
    assert sorted(os.listdir(b.artifacts)) == [PLAN, "index--artifacts.md"]


def test_h23_a_half_written_file_is_left_to_its_writer(cloud):
    a, b, content = cloud.device("a"), cloud.device("b"), random.Random(23).randbytes(20_000_000)
    with a.file("free--big.bin").open("wb", buffering=0) as file:
        for start in range(0, len(content), 3_400_000):
            file.write(content[start : start + 3_400_000])
            a.sync()
            b.sync()
            assert content.startswith(b.files()["free--big.bin"])
            assert os.fstat(file.fileno()).st_ino == a.file("free--big.bin").stat().st_ino
    cloud.settle(a, b)
    assert b.files() == {"free--big.bin": content}


def test_h24_an_edit_during_a_download_survives(cloud, pair):
    a, b = pair
    a.file(PLAN).write_text("from a")
    a.sync()

    def edit_meanwhile(page, send):
        b.file(PLAN).write_text("from b")
        b.wire.tamper = lambda page, send: send(page)
        return send(page)

    b.wire.tamper = edit_meanwhile
    cloud.settle(b, a)
    assert a.files() == {PLAN: b"from a", f"{PLAN}.conflict": b"from b"}
    assert b.files() == {PLAN: b"from b", f"{PLAN}.conflict": b"from a"}


def test_h25_the_scan_finds_what_a_silent_watcher_misses(cloud, pair, monkeypatch):
    a, b = pair
    monkeypatch.setattr("gears_local.daemon.syncer.watch", lambda *_: None)
    stop = threading.Event()
    daemon = threading.Thread(target=run_daemon, args=(a, stop, print, 0.1))
    daemon.start()
    try:
        time.sleep(0.2)
        a.file(PLAN).write_text("v2")
        eventually(lambda: b.sync() and b.files() == {PLAN: b"v2"})
    finally:
        stop.set()
        daemon.join()


def test_h26_twin_names_are_reported_and_none_is_lost(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    names = [
        "free--Plan.md",
        "free--plan.md",
        *(unicodedata.normalize(f, "free--café.md") for f in ("NFC", "NFD")),
    ]
    for n, name in enumerate(names):
        a.file(name).write_text(f"text {n}")
    before = a.files()
    if len(before) < len(names):
        pytest.skip("this disk folds case or form, so it cannot hold twins")
    refused = a.sync()["refusedFiles"]
    assert len(refused) == 2 and all(
        "differ only in case or Unicode form" in file["reason"] for file in refused
    )
    cloud.settle(a, b)
    assert a.files() == before
    assert len(b.files()) == 2


def test_h26_a_rename_by_case_alone_makes_no_duplicate(cloud, pair):
    a, b = pair
    a.file(PLAN).rename(a.file("free--PLAN.md"))
    cloud.settle(a, b)
    assert (a.files(), b.files()) == ({"free--PLAN.md": b"v1"}, {PLAN: b"v1"})
    b.rename_artifact(name=PLAN, to="free--Plan.md")
    cloud.settle(b, a)
    assert a.files() == b.files() == {"free--Plan.md": b"v1"}


def test_h27_the_longest_name_leaves_room_for_a_suffix(cloud, pair):
    a, b = pair
    longest, too_long = "free--".ljust(200, "x"), "free--".ljust(255, "y")
    for name in (longest, too_long, "free--plain"):
        a.file(name).write_text("one")
    assert [file["name"] for file in a.sync()["refusedFiles"]] == [too_long]
    b.sync()
    for device in pair:
        device.file(longest).write_text(device.caller.agent)
    cloud.settle(a, b)
    assert b.files() == {PLAN: b"v1", "free--plain": b"one", longest: b"b", f"{longest}.conflict": b"a"}


def test_h28_nothing_goes_through_a_link(cloud, pair, tmp_path):
    a, b = pair
    a.save_artifact(name="free--other", body="v1")
    cloud.settle(a, b)
    for name in (PLAN, "free--other"):
        (tmp_path / name).write_text("outside")
        b.file(name).unlink()
        b.file(name).symlink_to(tmp_path / name)
    a.save_artifact(name=PLAN, body="v2")
    a.delete_artifact(name="free--other")
    cloud.settle(a, b)
    assert [file["name"] for file in b.sync()["refusedFiles"]] == ["free--other", PLAN]
    assert all(b.file(name).is_symlink() and b.file(name).read_text() == "outside" for name in b.files())
    assert a.files() == {PLAN: b"v2"}


@pytest.mark.parametrize("order", [1, -1])
def test_h29_an_edit_beats_a_delete(cloud, pair, order):
    a, b = pair
    a.delete_artifact(name=PLAN)
    b.file(PLAN).write_text("edited")
    cloud.settle(*pair[::order])
    for device in pair:
        assert device.files() == {PLAN: b"edited"}
        assert device.sync()["keptDespiteDelete"] == [PLAN]
        assert device.get_status()["clashes"][0]["name"] == PLAN
    a.resolve_artifact(name=PLAN, keep="mine")
    cloud.settle(a, b)
    assert b.get_status()["clashes"] == []


def test_h30_a_missing_file_or_folder_comes_back(cloud, pair):
    a, b = pair
    digest = a.digest()
    a.file(PLAN).unlink()
    a.sync()
    for path in a.place.artifacts.iterdir():
        path.unlink()
    a.sync()
    assert a.file("index--artifacts.md").exists()
    for n in range(10):
        a.place.artifacts.rename(a.path / f"away-{n}")
        a.sync()
    cloud.settle(a, b)
    assert (a.files(), b.files(), b.digest()) == ({PLAN: b"v1"}, {PLAN: b"v1"}, digest)


def test_h31_conflicts_do_not_breed(cloud, pair):
    devices = a, b, c = *pair, cloud.device("c")
    for device in devices:
        device.file(PLAN).write_text(device.caller.agent)
    cloud.settle(*devices)
    assert c.files() == {PLAN: b"c", f"{PLAN}.conflict": b"a", f"{PLAN}.2.conflict": b"b"}
    for device in (a, b):
        device.file(f"{PLAN}.2.conflict").write_text(f"c, edited by {device.caller.agent}")
    c.file(f"{PLAN}.conflict").unlink()
    for _ in range(5):
        cloud.settle(*devices)
    for device in devices:
        assert sorted(device.files().values()) == [b"a", b"b", b"c, edited by a", b"c, edited by b"]
        assert not any(".conflict." in name for name in device.files())
    with pytest.raises(GearsError, match="Keep one by its revision"):
        a.resolve_artifact(name=PLAN, keep="theirs")
    a.resolve_artifact(name=PLAN, keep="mine")
    cloud.settle(*devices)
    assert all(device.files() == {PLAN: b"a"} for device in devices)
