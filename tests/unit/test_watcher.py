"""The watcher names what changed, in each way that editors save."""

import ctypes
import errno
import os
import shutil
import sys
import threading

import pytest

from gears_local.daemon import watcher
from tests.support.lab import eventually


@pytest.fixture
def watched(tmp_path):
    (folder := tmp_path / "artifacts").mkdir()
    (link := tmp_path / "link").symlink_to(folder)
    told, stop = set(), threading.Event()
    thread = threading.Thread(target=watcher.watch, args=(link, told.update, stop))
    thread.start()
    eventually(lambda: (folder / "first").write_text("x") and "first" in told)
    yield folder, told
    stop.set()
    thread.join(30)
    assert not thread.is_alive()


def test_each_way_of_saving_is_told(watched, tmp_path):
    folder, told = watched
    (tmp_path / "draft").write_text("x")
    (tmp_path / "draft").rename(folder / "moved in")
    (folder / ".swap").write_text("x")
    (folder / ".swap").rename(folder / "renamed")
    with (folder / "left open").open("wb", buffering=0) as file:
        file.write(b"x")
        eventually(lambda: {"moved in", "renamed", "left open"} <= told)
    eventually(lambda: (folder / "last").write_text("x") and "last" in told)
    told.clear()
    (folder / "renamed").unlink()
    (folder / "moved in").rename(tmp_path / "moved out")
    eventually(lambda: {"moved in", "renamed"} <= told)


def test_a_folder_that_is_made_again_is_watched_anew(watched):
    folder, told = watched
    shutil.rmtree(folder)
    folder.mkdir()
    eventually(lambda: (folder / "again").write_text("x") and "again" in told)


@pytest.mark.skipif(sys.platform != "linux", reason="It is about inotify")
def test_a_watch_that_cannot_be_made_leaks_no_handle(tmp_path, monkeypatch):
    from watchdog.observers import inotify_c

    tries, stop = [], threading.Event()

    def refuse(*_):
        tries.append(len(os.listdir("/proc/self/fd")))
        ctypes.set_errno(errno.ENOSPC)
        return -1

    monkeypatch.setattr(inotify_c, "inotify_add_watch", refuse)
    monkeypatch.setattr(watcher, "_RETRY_SECONDS", 0.2)
    thread = threading.Thread(target=watcher.watch, args=(tmp_path, print, stop))
    thread.start()
    eventually(lambda: len(tries) >= 8)
    stop.set()
    thread.join()
    assert tries[-1] < tries[0] + 9
