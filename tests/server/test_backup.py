"""Backup and restore, on both back ends, and the move from one to the other."""

import pytest

from sync_server.backup import back_up, restore
from sync_server.postgres import moving
from tests.server.farm import Farm, refusal


def backed_up(farm):
    laptop = farm.device("laptop")
    laptop.log("before")
    laptop.save_artifact(name="free--plan.md", body="one\n")
    laptop.sync()
    farm.call("fetch_artifact", name="free--plan.md")
    back_up(farm.node(), backup := farm.folder / "backup")
    return laptop, backup


def test_a_restore_under_running_nodes_is_healed_by_the_devices(farm):
    laptop, backup = backed_up(farm)
    desktop = farm.device("desktop")
    _, token = farm.nodes[0].accounts.issue(farm.account, "device", "laptop")
    laptop.card("After")
    laptop.log("after")
    laptop.sync()
    assert farm.texts() == farm.texts() == ["before", "after"]

    result = restore(farm.node(), backup)
    assert result["passwords"] == {}
    assert farm.nodes[1].accounts.device_for(token)
    assert farm.texts() == ["before"]
    # One node looks only when the new log has passed its own in length.
    del farm.nodes[0]
    for n in range(8):
        desktop.log(f"later {n}")
    desktop.sync()
    farm.nodes.append(farm.node(farm.folder / "node-0"))
    farm.settle(laptop, desktop)
    assert farm.texts() == farm.texts() == desktop.texts()
    assert len(desktop.texts()) == 10
    assert [card["key"] for card in desktop.list_cards()["cards"]] == ["WEB-1"]

    restore(farm.nodes[0], farm.folder / result["replaced"])
    assert farm.texts() == ["before", "after"]


@pytest.mark.parametrize("onto", ["sqlite", "postgresql"])
def test_a_restore_into_an_empty_server_has_the_log_but_no_tokens(farm, onto, postgres):
    laptop, backup = backed_up(farm)
    _, token = farm.nodes[0].accounts.issue(farm.account, "device", "laptop")
    laptop.log("after")
    laptop.sync()

    new = farm.node(farm.folder / "new", database=postgres.new_database() if onto == "postgresql" else None)
    result = restore(new, backup)
    assert "replaced" not in result
    assert new.accounts.device_for(token) is None
    farm.nodes, farm.account = [new], new.accounts.authenticate("owner", result["passwords"]["owner"], "here")
    farm.call("save_artifact", name="free--plan.md", body="it had read the first\n")
    laptop.sync()
    assert farm.texts() == ["before", "after"]


@pytest.mark.parametrize("harm", ["changed", "cut", "emptied", "missing"])
def test_a_damaged_backup_restores_nothing(farm, harm):
    laptop, backup = backed_up(farm)
    laptop.log("after")
    laptop.sync()
    content = (file := backup / f"{farm.account}.db").read_bytes()
    file.unlink()
    if harm != "missing":
        harmed = {"changed": content.replace(b"before", b"BEFORE"), "cut": content[:9000], "emptied": b""}
        file.write_bytes(harmed[harm])

    assert refusal(restore, farm.nodes[0], backup).code == "damaged"
    assert farm.texts() == ["before", "after"]


def test_a_backup_overwrites_nothing(farm):
    _, backup = backed_up(farm)
    assert refusal(back_up, farm.nodes[0], backup).code == "taken"
    assert refusal(restore, farm.nodes[0], farm.folder).code == "not_found"


def test_a_backup_replaces_a_record_that_cannot_be_read(farm, postgres):
    laptop, backup = backed_up(farm)
    if farm.database:
        postgres.query("UPDATE ops SET body = '{}' WHERE seq = 2", url=farm.database)
    else:
        (junk := farm.folder / "junk").write_bytes(b"no database" * 1000)
        for path in farm.nodes[0].tenants.folder.iterdir():
            path.unlink()
        junk.rename(farm.nodes[0].tenants.path_of(farm.account))

    assert refusal(back_up, farm.node(), farm.folder / "second").code == "damaged"
    assert restore(farm.node(), backup)["unreadable"] == ["owner"]
    farm.nodes.append(farm.node())
    laptop.log("after")
    laptop.sync()
    assert farm.texts() == farm.texts() == farm.texts() == ["before", "after"]


def test_a_move_to_postgresql_keeps_cursors_tokens_and_marks_even_after_a_false_start(
    tmp_path, postgres, monkeypatch
):
    with Farm(tmp_path / "farm", None) as farm:
        laptop, _ = backed_up(farm)
        data, cursor, url = farm.nodes[0].data, farm.tenant.cursor(), postgres.new_database()
        device, token = farm.nodes[0].accounts.issue(farm.account, "device", "laptop")
        farm.nodes[0].records.put("webhook", "k", {"secret": "s"}, farm.account)
        assert refusal(farm.node, data, database=url).code == "taken"

        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(moving, "_move_accounts", lambda *_: 1 / 0)
            moving.move_to_postgres(data, url)
        assert moving.move_to_postgres(data, url)["ops"] == cursor.seq

        assert "--database" in refusal(farm.node, data).message
        farm.nodes = [node := farm.node(data, database=url)]
        assert farm.tenant.cursor() == cursor
        assert node.accounts.device_for(token) == device
        assert node.records.get("webhook", "k") == {"secret": "s"}
        farm.call("save_artifact", name="free--plan.md", body="two\n")
        assert laptop.sync()["pushed"] == 0
        assert laptop.files()["free--plan.md"] == b"two\n"
