"""H38 and H40 to H42: mounts, power loss, a full disk and damage."""

import errno
import os
import sqlite3
from pathlib import Path

import pytest

from gears_local.folder.disk import Disk
from gears_local.workspace.init import init_project
from gears_local.workspace.repair import repair
from gears_schemas.errors import GearsError
from tests.support.cloud import Device

PLAN = "free--plan.md"


@pytest.mark.parametrize("kind", ["virtiofs", "9p", "nfs4"])
def test_h38_a_shared_mount_is_refused_before_the_first_write(tmp_path, monkeypatch, kind):
    (project := tmp_path / "my share" / "web").mkdir(parents=True)
    point = str(project.parent.resolve()).replace(" ", "\\040")
    (tmp_path / "mounts").write_text(f"/dev/a / ext4 rw 0 0\nhost {point} {kind} rw 0 0\n")
    monkeypatch.setattr("gears_local.system.mounts.MOUNT_TABLE", tmp_path / "mounts")
    with pytest.raises(GearsError, match=f"{kind} mount.*own disk"):
        init_project(project)
    assert not list(project.rglob("*.db"))


class PowerLoss(BaseException):
    pass


class FailingDisk(Disk):
    """The power fails after a number of steps, and empties every file that was written but not flushed."""

    def __init__(self, like, steps):
        super().__init__(like.folder, like.staging)
        self.steps, self.unflushed = steps, set()

    def step(self, result=None):
        self.steps -= 1
        if self.steps < 0:
            for path in (*self.folder.iterdir(), *self.staging.iterdir()):
                if path.stat().st_ino in self.unflushed:
                    os.truncate(path, 0)
            raise PowerLoss
        return result

    def draft(self, path, content, like):
        self.unflushed.add((info := super().draft(path, content, like)).st_ino)
        return self.step(info)

    def flush(self, paths):
        self.unflushed -= {path.stat().st_ino for path in paths}
        self.step()

    def create(self, *args):
        return self.step(super().create(*args))

    def replace(self, *args):
        return self.step(super().replace(*args))

    def remove(self, *args):
        return self.step(super().remove(*args))


@pytest.mark.parametrize("steps", range(7))
def test_h40_after_a_power_loss_each_file_is_whole_and_none_is_an_edit(cloud, steps):
    a, b = cloud.device("a"), cloud.device("b")
    for name in (PLAN, "free--doomed"):
        a.save_artifact(name=name, body="old")
    cloud.settle(a, b)
    a.save_artifact(name=PLAN, body="new")
    a.save_artifact(name="free--added", body="new")
    a.delete_artifact(name="free--doomed")
    a.sync()
    b.link.exchange()
    b.folder.disk = FailingDisk(b.folder.disk, steps)
    with pytest.raises(PowerLoss):
        b.folder.run()
    assert set(b.files().values()) <= {b"old", b"new"}
    restarted = Device(cloud, b.path, "b")
    assert restarted.sync()["pushed"] == 0
    assert restarted.files() == {PLAN: b"new", "free--added": b"new"}


def test_h40_every_commit_is_flushed_on_device_and_server(cloud):
    for replica in (cloud.device("a").replica, cloud.tenant.replica):
        settings = [
            replica.db.value(f"PRAGMA {name}") for name in ("journal_mode", "synchronous", "fullfsync")
        ]
        assert settings == ["wal", 2, 1]


def test_h41_a_full_disk_fails_clearly_and_loses_nothing(cloud, monkeypatch):
    a, b = cloud.device("a"), cloud.device("b")
    a.save_artifact(name=PLAN, body="old")
    cloud.settle(a, b)
    a.save_artifact(name=PLAN, body="new " * 50_000)
    a.sync()
    digest = b.digest()
    b.replica.db.value("PRAGMA max_page_count=1")
    for attempt in (lambda: b.card(description="long " * 20_000), b.sync):
        with pytest.raises(GearsError, match=r"full.*Free some space"):
            attempt()
        assert b.digest() == digest
    b.replica.db.value("PRAGMA max_page_count=1000000")

    def cut_short(_disk, path, content, _like):
        path.write_bytes(content[:10])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Disk, "draft", cut_short)
        with pytest.raises(OSError, match="No space"):
            b.sync()
    assert b.files() == {PLAN: b"old"}
    cloud.settle(b, a)
    assert a.files() == b.files() == {PLAN: b"new " * 50_000}


def page_of(path, table, kind):
    with sqlite3.connect(path) as db:
        (root,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)).fetchone()
    db.close()
    return root if kind == "root" else path.read_bytes().index(b'"text":"entry 150 ') // 4096 + 1


@pytest.mark.parametrize(
    ("table", "kind"), [("ops", "leaf"), ("ops", "root"), ("entries", "root"), ("meta", "root"), (None, None)]
)
def test_h42_repair_keeps_the_damaged_file_and_carries_over_all_that_is_readable(cloud, table, kind):
    a, b = cloud.device("a"), cloud.device("b")
    a.save_artifact(name=PLAN, body="unsent")
    written = [a.log(f"entry {n} ")["text"] for n in range(300)]
    a.close()
    path = a.place.database
    page = page_of(path, table, kind) if table else 1
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xa5" * 4096)
    damaged = path.read_bytes()

    result = repair(a.path)

    assert result["ok"] and result["repaired"]
    assert Path(result["kept"], "damaged.db").read_bytes() == damaged
    a = Device(cloud, a.path, "a")
    a.join()
    cloud.settle(a, b)
    assert b.files() == {PLAN: b"unsent"}
    assert set(b.texts()) <= set(written)
    assert len(written) - len(b.texts()) == result.get("lost", 0) < (20 if kind == "leaf" else 1)
    assert repair(a.path)["repaired"] is False
