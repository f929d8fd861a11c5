"""Claims: one holder at a time, by the authority's clock."""

import shutil

import pytest

from gears_local.render.results import render
from tests.record.support import batch, desk, keys, ready, refused
from tests.support.cloud import Device

HOUR = 3600


@pytest.fixture
def one_card(cloud, pair):
    pair[0].card()
    cloud.settle(*pair)
    return pair


def holder(device, key="WEB-1"):
    return device.read_card(key=key).get("claim", {}).get("agent")


def pass_time(seconds, *things):
    for thing in things:
        thing.clock.advance(seconds)


def test_claim_takes_the_first_ready_card_that_is_not_another_agents(solo):
    solo.add_agent(label="other")
    solo.card("late", priority=3)
    solo.card("theirs", priority=0, assignee="other")
    solo.card("mine", priority=1, assignee="solo")
    assert [solo.claim_card()["title"] for _ in range(2)] == ["mine", "late"]
    with refused("none_ready"):
        solo.claim_card()


def test_claim_narrows_by_label_and_parent(solo):
    solo.card("epic")
    solo.card("plain")
    solo.card("child", parent="WEB-1")
    solo.card("labelled", labels=["API"])
    assert solo.claim_card(label="api")["title"] == "labelled"
    assert solo.claim_card(parent="WEB-1")["title"] == "child"


def test_a_held_card_cannot_be_claimed_again_even_by_its_holder(solo):
    claim = solo.claim_card(key=solo.card()["key"])["claim"]
    assert (claim["agent"], claim["confirmed"]) == ("solo", True)
    with refused("claimed", "held by solo"):
        solo.claim_card(key="WEB-1")


def test_only_its_agent_releases_a_claim(solo):
    solo.claim_card(key=solo.card()["key"])
    with refused("claimed", "--steal"):
        solo.as_agent("other").release_card(key="WEB-1")
    assert solo.release_card(key="WEB-1")["lastHeldBy"] == "solo"
    assert ready(solo) == ["WEB-1"] and desk(solo) == []


@pytest.mark.parametrize("how", ["steal", "move", "lapse"])
def test_a_holder_that_loses_its_claim_in_any_way_but_its_own_is_told(solo, how):
    solo.claim_card(key=solo.card()["key"], for_="1h")
    other = solo.as_agent("other")
    if how == "steal":
        assert other.claim_card(key="WEB-1", steal=True)["claim"]["agent"] == "other"
    elif how == "move":
        assert "claim" not in other.move_card(key="WEB-1", state="review")
    else:
        pass_time(HOUR + 1, solo)
        assert ready(solo) == ["WEB-1"] and solo.read_card(key="WEB-1")["lastHeldBy"] == "solo"
    (notice,) = solo.list_desk()["items"]
    assert notice["card"] == "WEB-1" and "has ended" in notice["text"]


def test_a_claim_writes_no_state_so_a_lapsed_card_is_ready_again(solo):
    assert solo.claim_card(key=solo.card()["key"])["state"] == "doing"
    solo.move_card(key="WEB-1", state="doing")
    assert keys(solo.list_cards(state="doing")) == ["WEB-1"] and keys(solo.list_cards(state="todo")) == []
    pass_time(2 * HOUR + 1, solo)
    assert solo.read_card(key="WEB-1")["state"] == "todo" and ready(solo) == ["WEB-1"]


def test_a_late_claim_does_not_undo_a_move_to_done(cloud, one_card):
    a, b = one_card
    a.move_card(key="WEB-1", state="done")
    b.wire.online = False
    b.claim_card(key="WEB-1")
    b.wire.online = True
    cloud.settle(a, b)
    card = b.read_card(key="WEB-1")
    assert (card["state"], card["clashes"], "claim" in card) == ("done", [], False)
    assert "moved to done" in desk(b)[0]


def test_h11_offline_claims_are_provisional_and_the_loser_is_told(cloud, one_card):
    a, b = one_card
    for device in (a, b):
        device.wire.online = False
        assert "Provisional" in render("claim_card", device.claim_card(key="WEB-1"))
        device.wire.online = True
    cloud.settle(b, a)
    assert holder(a) == holder(b) == "b" and a.read_card(key="WEB-1")["claim"]["confirmed"]
    assert len(desk(a)) == 1 and desk(b) == []


def test_a_stale_loser_is_told_who_won_or_gets_the_next_card(cloud, one_card):
    a, b = one_card
    a.card()
    a.card()
    cloud.settle(a, b)
    a.claim_card()
    with refused("claimed", "held by a"):
        b.claim_card(key="WEB-1")
    a.claim_card()
    assert b.claim_card()["key"] == "WEB-3"
    cloud.settle(a, b)
    assert desk(b) == []


def test_a_steal_ends_a_claim_that_this_device_had_not_heard_of(cloud, one_card):
    a, b = one_card
    a.claim_card()
    assert b.claim_card(key="WEB-1", steal=True)["claim"]["confirmed"]
    cloud.settle(a, b)
    assert holder(a) == "b" and len(desk(a)) == 1


def test_a_release_ends_its_request_whatever_the_stamps(cloud, one_card):
    a, b = one_card
    (asked,) = batch(a, [{"verb": "claim_card"}])
    assert asked["claim"]["confirmed"] is False
    cloud.clock.advance(50)  # so the grant is stamped after the release

    def lose_the_answer(page, send):
        send(page)
        a.wire.online = False
        a.wire.exchange(page)

    a.wire.tamper = lose_the_answer
    with refused("unreachable"):
        a.sync()
    b.sync()
    assert holder(b) == "a"
    a.release_card(key="WEB-1")
    a.wire.online, a.wire.tamper = True, b.wire.tamper
    cloud.settle(a, b)
    assert ready(a) == ready(b) == ["WEB-1"]


def test_until_is_by_the_authoritys_clock_and_never_from_a_stamp(cloud, one_card):
    a, b = one_card
    pass_time(365 * 24 * HOUR, a)
    a.claim_card(key="WEB-1", for_="1h")
    b.sync()
    assert holder(b) == "a"
    pass_time(HOUR + 60, cloud, b)
    assert b.claim_card()["claim"]["confirmed"]


def test_an_inherited_until_is_cut_to_the_claims_length(cloud):
    a, b = cloud.device("a", joined=False), cloud.device("b")
    pass_time(365 * 24 * HOUR, a)
    a.claim_card(key=a.card()["key"], for_="1h")
    a.join()
    b.sync()
    assert holder(b) == "a"
    pass_time(HOUR + 60, b)
    assert holder(b) is None


def test_the_holders_writes_renew_a_claim_at_most_every_ten_minutes(cloud, one_card):
    a, b = one_card
    untils = [a.claim_card()["claim"]["until"]]
    for seconds, writer in ((300, a), (400, b), (1, a)):
        pass_time(seconds, cloud, a, b)
        writer.log("still here")
        cloud.settle(a, b)
        untils.append(b.read_card(key="WEB-1")["claim"]["until"])
    assert untils[0] == untils[1] == untils[2] < untils[3]


def test_of_two_grants_the_live_claim_that_the_server_had_stands(cloud, one_card):
    a, b = one_card
    backup = cloud.backup()
    a.claim_card(for_="9h")
    cloud.restore(backup)
    assert b.claim_card(for_="1h")["claim"]["confirmed"]
    cloud.settle(a, b)
    assert holder(a) == holder(b) == "b"
    assert len(desk(a)) == 1 and desk(b) == []


def test_a_copy_of_the_workspace_on_another_machine_is_another_holder(cloud, solo, monkeypatch, tmp_path):
    monkeypatch.setenv("GEARS_SESSION", "the same on both")
    original = solo.as_agent("solo")
    until = original.claim_card(key=original.card()["key"])["claim"]["until"]
    shutil.copytree(solo.path, tmp_path / "copy", symlinks=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    copy = Device(cloud, tmp_path / "copy", "solo")
    for device in (copy, original):
        pass_time(HOUR, device)
        device.log("a write")
    assert copy.read_card(key="WEB-1")["claim"]["until"] == until
    assert original.read_card(key="WEB-1")["claim"]["until"] > until
