"""Edits made apart: all survive, and two to one field show as a clash."""

import pytest

from gears_local.render.results import render
from tests.record.support import keys, ready


@pytest.fixture(params=[1, -1], ids=["a first", "b first"])
def apart(request, cloud, pair):
    """Two devices that share WEB-1, and the function that brings them together again."""
    pair[0].card("first", labels=["x"])
    cloud.settle(*pair)
    return *pair, lambda: cloud.settle(*pair[:: request.param])


def test_edits_to_different_fields_and_list_items_all_survive(apart):
    a, b, meet = apart
    a.update_card(key="WEB-1", title="by a", tick=[1], accept=["from a"], set={"defect.actual": "a"})
    b.update_card(key="WEB-1", priority=0, accept=["from b"], set={"defect.expected": "b", "uat": "try"})
    meet()
    card = b.read_card(key="WEB-1")
    assert card == a.read_card(key="WEB-1")
    assert (card["title"], card["priority"], card["clashes"]) == ("by a", 0, [])
    data = card["cardData"]
    assert {item["text"]: item["done"] for item in data["acceptance"]} == {
        "It works": True,
        "from a": False,
        "from b": False,
    }
    assert (data["defect"], data["uat"]) == ({"actual": "a", "expected": "b"}, ["try"])


def test_h9_a_stale_device_overwrites_nothing_and_the_clash_stays_until_someone_chooses(apart):
    a, b, meet = apart
    a.card("new")
    a.update_card(key="WEB-1", state="done", title="by a")
    a.sync()
    b.update_card(key="WEB-1", title="by b")
    meet()
    for device in (a, b):
        card = device.read_card(key="WEB-1")
        assert keys(device.list_cards()) == ["WEB-2"] and card["state"] == "done"
        assert card["clashes"] == [{"field": "title", "values": ["by b", "by a"]}]
        assert '"by b" or "by a"' in render("read_card", card)
        assert 'WEB-1 title: "by b" or "by a"' in render("get_status", device.get_status())
    a.update_card(key="WEB-1", title="by b")
    meet()
    assert b.read_card(key="WEB-1")["clashes"] == b.get_status()["clashes"] == []


def test_equal_edits_are_no_clash(apart):
    a, b, meet = apart
    for device in (a, b):
        device.update_card(key="WEB-1", title="same", state="review", tick=[1])
    meet()
    assert a.read_card(key="WEB-1")["clashes"] == []


def test_h10_labels_merge_one_by_one(apart):
    a, b, meet = apart
    a.update_card(key="WEB-1", labels=["y"], remove_labels=["X"])
    b.update_card(key="WEB-1", labels=["z"])
    meet()
    assert a.read_card(key="WEB-1")["labels"] == b.read_card(key="WEB-1")["labels"] == ["y", "z"]


def test_a_cycle_made_by_a_merge_is_reported_until_a_link_goes(apart):
    a, b, meet = apart
    a.card("second")
    meet()
    a.update_card(key="WEB-1", blocked_by=["WEB-2"])
    b.update_card(key="WEB-2", blocked_by=["WEB-1"])
    meet()
    for device in (a, b):
        assert ready(device) == []
        assert "wait for each other" in render("get_status", device.get_status())
        assert sorted(device.read_card(key="WEB-1")["cycle"]) == ["WEB-1", "WEB-2"]
    b.update_card(key="WEB-1", unblock=["WEB-2"])
    meet()
    assert ready(a) == ["WEB-1"] and a.get_status()["clashes"] == []
