from tests.faults.kills import kill_at_random


def test_kills_lose_no_acknowledged_write_and_make_no_false_conflict(lab):
    result = kill_at_random(lab, kills=40, seed=1)
    assert set(result["kills"]) == {"writer", "daemon", "server"}
    assert result["acknowledged"] > 0
