"""Searching for a word that more texts have than can be ranked."""

import pytest

from gears_local.render.results import render
from gears_local.store import search


@pytest.fixture
def crowded(cloud, monkeypatch):
    monkeypatch.setattr(search, "_RANKED", 100)
    device = cloud.device("a", joined=False)
    device.card("Walrus")
    device.send_desk(type="work", text="an old walrus")
    device.batch(
        {"verb": "add_session_entry", "input": {"kind": "done", "text": f"walrus {n}"}} for n in range(3200)
    )
    return device


def test_an_old_title_comes_first_and_the_rest_newest_first(crowded):
    found = crowded.search_record(query="walrus", limit=3)
    assert [one["snippet"] for one in found["results"][1:]] == ["walrus 3199", "walrus 3198"]
    assert found["results"][0]["ref"] == "WEB-1"
    assert found["uncounted"] and "over" in render("search_record", found)


def test_no_match_is_crowded_out_of_a_filter_a_late_page_or_the_whole_list(crowded):
    assert [one["snippet"] for one in crowded.search_record(query="walrus", kind="desk")["results"]] == [
        "an old walrus"
    ]
    whole = crowded.search_record(query="walrus", limit=0)
    assert (len({one["ref"] for one in whole["results"]}), whole["total"]) == (3202, 3202)
    assert "uncounted" not in whole
    assert crowded.search_record(query="walrus", offset=3190)["results"] == whole["results"][3190:]
