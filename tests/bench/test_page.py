"""The performance page says what the figures say, wins and losses alike."""

from xml.etree import ElementTree

from bench import page
from bench.common import percentiles
from bench.tables import Comparison


def test_a_target_is_judged_in_the_direction_of_its_unit():
    assert Comparison("", 60, "floor", 40, target=1 / 1.5).is_met
    assert not Comparison("", 61, "floor", 40, target=1 / 1.5).is_met
    assert Comparison("", 300, "peer", 30, target=10, more_is_better=True).is_met
    assert not Comparison("", 30, "peer", 300, target=10, more_is_better=True).is_met


def test_percentiles_are_samples_by_nearest_rank():
    assert percentiles(range(200, 0, -1)) == {"p50": 100, "p99": 198}


def test_a_row_that_the_best_peer_wins_is_shown_as_missed(tmp_path):
    tools = {
        "Gears": {"p50": 20, "p99": 20},
        "PouchDB": {"p50": 40, "p99": 80},
        "Syncthing": {"p50": 10, "p99": 200},
    }
    run = {"commit": "abc", "date": "2027-01-01", "hardware": "2 cores", "load": [0, 0], "seconds": 1}
    page.write_page({"latency": run | {"figures": {"50 ms": {"writes": 9, "tools": tools}}}}, tmp_path)
    text = (tmp_path / "performance.md").read_text()
    assert "| 20 ms | Syncthing: 10 ms | 2x worse | 2x better | **no** |" in text
    assert "| 20 ms | PouchDB: 80 ms | 4x better | 4x better | yes |" in text
    assert "1 of 2 targets are met" in text
    assert "2x worse" in "".join(ElementTree.parse(tmp_path / "performance.svg").getroot().itertext())
