"""Imports as a server and other devices meet them."""

from gears_local.importers.importing import import_source
from tests.importers.sources import edge, issue, write_beads
from tests.importers.support import all_cards


def test_two_devices_import_offline_and_the_server_keeps_one_copy_with_its_numbers(cloud, tmp_path):
    one, other = cloud.device("one"), cloud.device("other")
    issues = [issue("web-7"), issue("web-7.1"), issue("web-20", status="tombstone")]
    for device in (one, other):
        import_source(device, "beads", write_beads(tmp_path, *issues))
    cloud.settle(one, other)
    assert sorted(card["key"] for card in all_cards(other)) == ["WEB-21", "WEB-7"]
    assert (one.sync()["parked"], other.list_desk(all=True)["items"]) == (0, [])


def test_an_imported_cycle_is_reported_on_every_device(cloud, tmp_path):
    one, other = cloud.device("one"), cloud.device("other")
    issues = [issue("bd-1", dependencies=[edge("bd-2")]), issue("bd-2", dependencies=[edge("bd-1")])]
    import_source(one, "beads", write_beads(tmp_path, *issues))
    cloud.settle(one, other)
    assert len(other.read_card(key="bd-1")["cycle"]) == 2
