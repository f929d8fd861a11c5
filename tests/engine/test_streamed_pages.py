"""Ops that come down the event stream are stored only where a pull would have stored them."""

import base64

from gears_local.sync.stream import take_pages
from gears_schemas import wire


def streamed(cloud, after):
    end, lines = cloud.tenant.tail(after)
    return base64.b64encode(wire.pack(lambda _: {"cursor": end.to_json()}, lines)[0])


def written(cloud, device, text):
    before = cloud.tenant.cursor().seq
    device.log(text)
    device.sync()
    return streamed(cloud, before)


def test_pages_in_any_order_and_number_move_the_cursor_only_from_where_it_is(cloud, pair):
    a, b = pair
    cloud.settle(a, b)
    start = b.replica.cursor().seq
    one, two, three = (written(cloud, a, text) for text in ("one", "two", "three"))
    take_pages(b.replica, [two, three, b"", b"not base64!", one[:-8]])
    assert b.texts() == []
    take_pages(b.replica, [one, one, two])
    assert sorted(b.texts()) == ["one", "two"]
    take_pages(b.replica, [streamed(cloud, start)])
    assert b.replica.cursor() == cloud.tenant.cursor() and b.digest() == a.digest()


def test_a_page_of_another_history_or_another_log_is_left(cloud, pair):
    a, b = pair
    cloud.settle(a, b)
    backup = cloud.backup()
    written(cloud, a, "lost in the restore")
    late = written(cloud, a, "also lost")
    cloud.restore(backup)
    written(cloud, b, "after the restore")
    take_pages(b.replica, [late])
    assert b.texts() == ["after the restore"]

    fresh = cloud.device("c", joined=False)
    with fresh.replica.write():
        fresh.replica.set("log", "another")
    take_pages(fresh.replica, [streamed(cloud, 0)])
    assert fresh.replica.cursor().seq == 0


def test_a_page_that_waited_says_nothing_of_the_clock_or_of_being_in_sync(cloud, pair):
    a, b = pair
    cloud.settle(a, b)
    page, synced_at = written(cloud, a, "before the lid closed"), b.replica.setting("synced_at")
    b.clock.advance(7200)
    take_pages(b.replica, [page])
    assert b.texts() == ["before the lid closed"]
    assert (b.replica.setting("synced_at"), b.replica.setting("skew") or 0) == (synced_at, 0)
