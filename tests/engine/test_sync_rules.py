"""The † rules of sync and of artifacts, one test each."""

import random

import pytest

from gears_local.folder.disk import Disk
from gears_local.sync.exchange import Exchange
from gears_schemas import wire
from gears_schemas.errors import GearsError, Unreachable

PLAN = "free--plan.md"


def test_an_op_stays_pending_until_the_cursor_has_passed_it(cloud, pair, monkeypatch):
    a, b = pair
    before = cloud.backup()
    for n in range(150):
        b.log(f"b{n}")
    b.sync()
    a.log("acknowledged, then lost")
    with monkeypatch.context() as patch:
        patch.setattr("gears_schemas.wire.PLAIN_TARGET", 2000)
        Exchange(a.replica, a.wire, a.clock, until=lambda: True, overlap=False).run()
    assert cloud.tenant.replica.value("SELECT count(*) FROM entries") == 151
    assert a.get_status()["sync"]["pending"] == 1
    cloud.restore(before)
    cloud.settle(a, b)
    assert len(b.texts()) == 151


def test_a_server_whose_digest_differs_admits_nothing(cloud, pair):
    a, b = pair
    before = cloud.backup()
    a.log("lost")
    a.sync()
    cloud.restore(before)
    b.log("takes its place")
    b.sync()
    a.log("new")

    def only_once(page, send):
        a.wire.online = False
        return send(page)

    a.wire.tamper = only_once
    with pytest.raises(Unreachable):
        a.sync()
    assert cloud.tenant.cursor() == b.replica.cursor()


def test_a_rewind_offers_every_later_op_whoever_wrote_it(cloud, pair):
    a, b = pair
    before = cloud.backup()
    a.log("by a, which never comes back")
    cloud.settle(a, b)
    cloud.restore(before)
    assert b.sync()["healed"] >= 1
    assert cloud.device("c").texts() == ["by a, which never comes back"]


def test_an_op_that_rotted_on_the_way_is_refused_alone(cloud, pair):
    a, _ = pair
    for text in ("sound", "rotten"):
        a.log(text)

    def rot(page, send):
        envelope, lines = wire.unpack(page)
        return send(wire.pack(lambda _: envelope, [line.replace(b"rotten", b"r0tten") for line in lines])[0])

    a.wire.tamper = rot
    assert a.sync()["parked"] == 1
    assert cloud.device("c").texts() == ["sound"]


def test_a_large_file_holds_up_no_claim(cloud, pair):
    a, b = pair
    key = a.card()["key"]
    cloud.settle(a, b)
    for device in pair:
        device.save_artifact(
            name=f"free--{device.caller.agent}", body=random.Random(device.caller.agent).randbytes(8_000_000)
        )
    b.sync()
    moved = []
    a.wire.tamper = lambda page, send: moved.append(reply := send(page)) or moved.append(page) or reply
    assert a.claim_card(key=key)["claim"]["confirmed"]
    assert sum(map(len, moved)) < 2_000_000


def test_equal_edits_are_one_revision(cloud, pair):
    a, b = pair
    assert len({device.save_artifact(name=PLAN, body="v2", force=True)["revision"] for device in pair}) == 1
    a.save_artifact(name=PLAN, body="v3")
    cloud.settle(a, b)
    assert b.files() == {PLAN: b"v3"}
    assert b.list_revisions(name=PLAN)["total"] == 3


def test_a_revision_also_replaces_heads_with_its_parents_bytes(cloud, pair):
    a, b = pair
    for device, texts in ((a, ["detour", "same"]), (b, ["same"])):
        for text in texts:
            device.save_artifact(name=PLAN, body=text, force=True)
    cloud.settle(a, b)
    a.file(PLAN).write_text("next")
    cloud.settle(a, b)
    assert b.files() == {PLAN: b"next"}


def test_a_revision_also_replaces_every_delete(cloud, pair):
    a, b = pair
    a.delete_artifact(name=PLAN)
    cloud.settle(a, b)
    assert b.files() == {}
    b.file(PLAN).write_text("v1")
    cloud.settle(b, a)
    assert (a.files(), a.sync()["keptDespiteDelete"]) == ({PLAN: b"v1"}, [])


def test_an_edited_conflict_file_is_a_child_of_the_revision_that_it_showed(cloud, pair):
    a, b = pair
    for device in pair:
        device.file(PLAN).write_text(device.caller.agent)
    cloud.settle(a, b)
    a.file(f"{PLAN}.conflict").write_text("b, improved")
    cloud.settle(a, b)
    assert b.files() == {PLAN: b"b, improved", f"{PLAN}.conflict": b"a"}


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a.save_artifact(name=PLAN, body="mine", force=True),
        lambda a: a.delete_artifact(name=PLAN),
        lambda a: a.resolve_artifact(name=PLAN, keep="mine"),
    ],
    ids=["save", "delete", "resolve"],
)
def test_a_verb_replaces_only_what_the_folder_showed(cloud, pair, change):
    a, b = pair
    for device in pair:
        device.file(PLAN).write_text(device.caller.agent)
    cloud.settle(a, b)
    b.file(PLAN).write_text("unseen")
    b.sync()
    a.link.exchange()
    change(a)
    cloud.settle(a, b)
    assert b"unseen" in a.files().values()


def test_a_save_scans_first_so_a_hand_edit_is_not_passed_over(pair):
    a, _ = pair
    a.file(PLAN).write_text("by hand")
    with pytest.raises(GearsError, match=r"(?s)changed since you read it.*\+by hand"):
        a.save_artifact(name=PLAN, body="over it")
    a.save_artifact(name=PLAN, body="over it", force=True)
    assert a.list_revisions(name=PLAN)["total"] == 3


def test_a_scan_that_finds_the_announced_bytes_adopts_them(cloud, pair, monkeypatch):
    a, b = pair
    a.save_artifact(name=PLAN, body="v2")
    a.sync()
    replace = Disk.replace
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Disk, "replace", lambda *args: replace(*args) / 0)
        b.sync()
    a.save_artifact(name=PLAN, body="v3")
    a.sync()
    b.link.exchange()
    assert b.sync()["pushed"] == 0
    assert b.files() == {PLAN: b"v3"}


@pytest.mark.parametrize("step", ["replace", "remove"])
@pytest.mark.parametrize("can_exchange", [True, False])
def test_an_edit_that_lands_just_before_the_rename_is_kept(cloud, pair, monkeypatch, step, can_exchange):
    a, b = pair
    a.save_artifact(name=PLAN, body="v2") if step == "replace" else a.delete_artifact(name=PLAN)
    a.sync()
    real = getattr(Disk, step)

    def late(*args):
        monkeypatch.setattr(Disk, step, real)
        b.file(PLAN).write_text("just in time")
        return real(*args)

    monkeypatch.setattr(Disk, step, late)
    if not can_exchange:
        monkeypatch.setattr("gears_local.folder.disk._exchange", lambda *_: False)
    cloud.settle(b, a)
    assert b"just in time" in a.files().values()


def test_in_sync_is_not_said_over_an_unscanned_edit(pair):
    a, _ = pair
    assert a.get_status()["sync"]["inSync"]
    a.file(PLAN).write_text("v2")
    assert not a.get_status()["sync"]["inSync"]
    a.sync()
    assert a.get_status()["sync"]["inSync"]


@pytest.mark.parametrize("verb", ["save", "delete"])
def test_a_save_that_died_before_its_file_was_written_is_no_conflict_for_the_next(pair, verb):
    a, _ = pair
    a.run("save_artifact", {"name": PLAN, "body": "v2"})
    assert a.files() == {PLAN: b"v1"}
    a.save_artifact(name=PLAN, body="v3", force=True) if verb == "save" else a.delete_artifact(name=PLAN)
    assert a.files() == ({PLAN: b"v3"} if verb == "save" else {})


def test_what_was_parked_behind_an_op_that_the_server_has_goes_on(cloud, pair):
    a, b = pair
    a.save_artifact(name=PLAN, body=random.Random(1).randbytes(5000))

    def lose_the_reply(page, send):
        send(page)
        raise Unreachable("The reply was lost.")

    def cap(page, send):
        if len(page) > 2000:
            raise GearsError("request_too_large", "A proxy refuses it.")
        return send(page)

    a.wire.tamper = lose_the_reply
    with pytest.raises(Unreachable):
        a.sync()
    a.save_artifact(name=PLAN, body="small")
    a.wire.tamper = cap
    a.sync()
    cloud.settle(a, b)
    assert b.files() == {PLAN: b"small"}
