"""What a call does must not grow with the record."""

from gears_local.verbs.desk import arrivals
from gears_local.verbs.session import entries_after


def test_kept_totals_equal_the_lists_through_edits_merges_and_a_rebuild(cloud):
    laptop, desktop = cloud.device("laptop"), cloud.device("desktop")
    keys = [laptop.card()["key"] for _ in range(8)]
    cloud.settle(laptop, desktop)
    laptop.update_card(key=keys[1], blocked_by=[keys[0]])
    laptop.send_desk(type="ask", text="Why?", card=keys[2])
    laptop.claim_card(key=keys[3])
    laptop.move_card(key=keys[4], state="review")
    desktop.move_card(key=keys[4], state="done")
    desktop.update_card(key=keys[5], parent=keys[6])
    for step in (lambda: None, lambda: cloud.settle(laptop, desktop), laptop.replica.rebuild):
        step()
        for filters in ({}, {"ready": True}, {"blocked": True}, {"all": True}, {"state": "todo"}):
            whole = laptop.list_cards(limit=0, **filters)["cards"]
            assert whole and laptop.list_cards(limit=1, **filters)["total"] == len(whole)


def test_looking_for_news_does_not_read_the_whole_log(cloud):
    laptop = cloud.device("laptop", joined=False)
    laptop.batch([{"verb": "add_session_entry", "input": {"kind": "done", "text": "a"}}] * 2000)
    steps = []
    with laptop.reading() as ctx:
        laptop.replica.db.connection.set_progress_handler(lambda: steps.append(1), 100)
        newest = ctx.replica.log.newest()
        assert (arrivals(ctx, newest)["items"], entries_after(ctx, newest)) == ([], [])
    assert len(steps) < 10
