"""Two versions of Gears work together, or say which of them to upgrade."""

import json
import sqlite3
from contextlib import closing

import pytest

from gears_local.daemon.syncer import Syncer
from gears_local.sync.http import Server as Connection
from gears_local.workspace import open_workspace
from gears_schemas import op, wire
from gears_schemas.errors import GearsError
from sync_server.backup import back_up, restore
from sync_server.server import Server
from tests.mcp.support import Site


def changed(page, **fields):
    envelope, lines = wire.unpack(page)
    return wire.pack(lambda _: envelope | fields, lines)[0]


def from_the_future(database):
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version=1000")
    return database.read_bytes()


@pytest.mark.parametrize(
    ("tamper", "behind"),
    [
        (lambda page, send: send(changed(page, v=wire.VERSION - 1)), "this device"),
        (lambda page, send: send(changed(page, v=wire.VERSION + 1)), "the server"),
        (lambda page, send: changed(send(page), v=wire.VERSION + 1), "this device"),
        (lambda page, send: changed(send(page), v=wire.VERSION - 1), "the server"),
    ],
)
def test_another_protocol_names_the_side_to_upgrade_and_loses_nothing(cloud, tamper, behind):
    a = cloud.device("a")
    a.log("kept")
    upgraded, a.wire.tamper = a.wire.tamper, tamper
    with pytest.raises(GearsError, match=f"Upgrade Gears on {behind}"):
        a.sync()
    state = a.get_status()["sync"]
    assert state["pending"] == 1 and not state["inSync"] and behind in state["error"]
    a.wire.tamper = upgraded
    a.sync()
    assert cloud.device("b").texts() == ["kept"]


def test_a_daemon_outlasts_a_server_of_another_protocol(cloud):
    a, said = cloud.device("a"), []
    upgraded, a.wire.tamper = a.wire.tamper, lambda page, send: send(changed(page, v=wire.VERSION + 1))
    with closing(Syncer(a, 0.01, said.append)) as syncer:
        syncer.step()
        a.wire.tamper = upgraded
        while len(said) < 2:
            syncer.wait(1)
            syncer.step()
    assert "Upgrade Gears on the server" in said[0] and said[1] == "Syncing again."


def test_fields_that_a_newer_side_adds_to_a_page_are_passed_over(cloud):
    a = cloud.device("a")
    a.wire.tamper = lambda page, send: changed(send(changed(page, novel=[1])), novel={})
    a.log("through")
    assert a.sync()["pending"] == 0 and cloud.device("b").texts() == ["through"]


def test_an_op_of_a_newer_version_is_kept_passed_on_and_counted(cloud):
    a, before = cloud.device("a"), cloud.backup()
    head = {"v": op.VERSION + 1, "kind": "entry.create", "entity": "newer-e", "stamp": 1, "agent": {}}
    with cloud.tenant.writing() as writer:
        writer.store([op.seal(head, {"text": "in a form to come"})])
    a.sync()
    cloud.restore(before)
    a.sync()
    b = cloud.device("b")
    assert b.get_status()["sync"]["unknownOps"] == 1 and b.texts() == []


def test_a_replica_of_a_newer_format_is_refused_untouched(cloud):
    a = cloud.device("a")
    a.close()
    before = from_the_future(a.place.database)
    with pytest.raises(GearsError, match="Upgrade Gears"):
        open_workspace(a.path)
    assert a.place.database.read_bytes() == before


def test_views_of_another_version_are_folded_again(cloud):
    a = cloud.device("a")
    a.card("Still here")
    with a.replica.write():
        a.replica.db.run("DROP TABLE cards")
        a.replica.set("views", 1000)
    with pytest.raises(GearsError, match="Another version"):
        a.log("from a process that was already running")
    with open_workspace(a.path) as reopened:
        assert [card["title"] for card in reopened.list_cards()["cards"]] == ["Still here"]


def test_a_server_that_is_older_than_its_data_or_its_device_is_named(tmp_path):
    with Site(tmp_path / "data") as site, closing(Connection(site.url, site.token())) as connection:
        with pytest.raises(GearsError, match="upgrade Gears on the server"):
            connection.json("GET", "/v1/a-route-to-come")
        from_the_future(site.server.tenants.path_of(site.account))
        with pytest.raises(GearsError, match="Upgrade Gears on the server") as caught:
            connection.json("GET", "/v1/projects")
        assert str(tmp_path) not in caught.value.message
    from_the_future(tmp_path / "data/accounts.db")
    with pytest.raises(GearsError, match="Upgrade Gears"):
        Server(tmp_path / "data")


def test_a_backup_of_a_newer_format_is_refused(tmp_path):
    with closing(Server(tmp_path / "data")) as server:
        back_up(server, tmp_path / "backup")
        (tmp_path / "backup/backup.json").write_text(json.dumps({"format": 1000}))
        with pytest.raises(GearsError, match="Upgrade Gears"):
            restore(server, tmp_path / "backup")
