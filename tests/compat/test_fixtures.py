"""What every version so far wrote opens whole. `scripts/make-fixtures` writes this version's."""

import json
from contextlib import closing

import pytest

from gears_local import __version__
from gears_local.store.verify import verify
from gears_local.sync import parking
from sync_server.backup import restore
from sync_server.server import Server
from tests.compat.making import LARGE
from tests.compat.stores import FIXTURES, KINDS, Stores, readings
from tests.support.lab import PASSWORD


def expected_of(version):
    return json.loads((FIXTURES / f"{version}.json").read_text())


def without_additions(found, expected):
    """A later version may add keys to a result, and nothing else."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: without_additions(found[key], expected[key]) for key in expected if key in found}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(without_additions, found, expected))
    return found


@pytest.fixture(params=sorted(path.stem for path in FIXTURES.glob("*.json")))
def opened(request, tmp_path):
    expected = expected_of(request.param)
    with Stores(tmp_path / "stores", lambda: expected["now"]) as stores:
        yield stores, stores.unpack(FIXTURES / f"{request.param}.tar.xz"), expected


def test_this_versions_fixture_has_every_kind_of_op_and_nothing_of_a_real_machine():
    expected = expected_of(__version__)
    for side in ("replica", "server"):
        assert set(expected[side]["ops"]) == KINDS, (
            "Write the new kind in tests/compat/making.py, and run it."
        )
        assert {agent.get("host") for agent in expected[side]["agents"]} == {None, "example"}


@pytest.mark.parametrize("refolded", [False, True])
def test_both_stores_are_sound_and_read_as_they_did(opened, refolded):
    stores, device, expected = opened
    for replica in (device.replica, stores.tenant.replica):
        if refolded:
            replica.rebuild()
        with replica.read():
            assert verify(replica)[2] == [] and replica.rows("SELECT * FROM unknown") == []
    for side, found in readings(stores, device).items():
        assert without_additions(found, expected[side]) == expected[side]


def test_the_record_is_the_one_that_was_written(opened):
    _, device, _ = opened
    assert [clash["field"] for clash in device.read_card(key="WEB-1")["clashes"]] == ["title"]
    assert device.read_card(key="WEB-2")["claim"]["confirmed"]
    assert "Pasted [redacted]" in device.texts()
    files = device.files()
    assert files["free--large.bin"] == LARGE
    assert files["free--plan.md"] == b"The laptop's plan"
    assert files["free--plan.md.conflict"] == b"The desktop's plan"


def test_sync_goes_on_where_it_stopped(opened):
    stores, device, expected = opened
    files = device.files()
    with device.transaction() as ctx:
        parking.retry(ctx, [])
    synced = device.sync()
    assert synced["pushed"] == expected["replica"]["pending"] + expected["replica"]["parked"]
    assert "healed" not in synced and device.files() == files
    stores.settle(device, newcomer := stores.device("newcomer"))
    assert newcomer.read_card(key="WEB-5")["title"] == "Made offline"


def test_the_password_the_token_and_the_backup_still_work(opened, tmp_path):
    stores, _, expected = opened
    accounts = stores.server.accounts
    assert accounts.authenticate("owner", PASSWORD, "") == accounts.device_for(expected["token"]).account
    with closing(Server(tmp_path / "restored")) as server:
        restore(server, stores.folder / "backup")
        with server.tenants.use(server.accounts.names()["owner"]) as tenant:
            assert tenant.cursor().to_json() == expected["server"]["cursor"]
