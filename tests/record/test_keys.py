"""Card numbers: the authority's rules, and the hazards of giving one key to two cards."""

import re

import pytest

from gears_local.render.results import render
from gears_schemas import ids, wire
from tests.record.support import desk, keys, refused


def by_title(device):
    return {card["title"]: card["key"] for card in device.list_cards(all=True, limit=0)["cards"]}


def offer_key(device, card, number):
    with device.transaction() as ctx:
        ctx.write("card.key", card, {"prefix": "WEB", "number": number})


def test_with_no_server_the_number_comes_at_once(solo):
    assert [solo.card()["key"] for _ in range(3)] == ["WEB-1", "WEB-2", "WEB-3"]


def test_a_workspace_that_has_a_server_is_never_its_own_authority(pair):
    a, _ = pair
    a.wire.online = False
    card = a.card()
    assert re.fullmatch("WEB-[a-z][a-z0-9]{4}", card["key"]) and card["provisional"]
    assert a.claim_card(key=card["key"])["claim"]["confirmed"] is False


@pytest.mark.parametrize("order", [1, -1])
def test_h7_cards_made_apart_get_distinct_keys_and_keep_their_provisional_ones(cloud, pair, order):
    made = {}
    for device in pair:
        for number in range(20):
            title = f"{device.caller.agent} {number}"
            made[title] = device.card(title)["key"]
            device.comment_card(key=made[title], text=f"on {title}")
    cloud.settle(*pair[::order])
    for device in pair:
        assert sorted(by_title(device).values()) == sorted(f"WEB-{n}" for n in range(1, 41))
        for title, provisional in made.items():
            card = device.read_card(key=provisional.upper())
            assert (card["title"], card["aliases"]) == (title, [provisional])
            assert [comment["text"] for comment in card["comments"]] == [f"on {title}"]


def test_h8_a_retired_key_is_not_handed_out_again(solo):
    solo.move_card(key=solo.card()["key"], state="dropped")
    assert solo.card()["key"] == "WEB-2"


def test_h8_a_key_that_a_restored_server_reused_stays_with_the_card_that_held_it_there(cloud, pair):
    a, b = pair
    backup = cloud.backup()
    early = a.card("early")
    a.sync()
    cloud.restore(backup)
    late = b.card("late")
    b.sync()
    assert by_title(a) == {"early": "WEB-1"} and by_title(b) == {"late": "WEB-1"}

    cloud.settle(a, b)
    for device in pair:
        assert by_title(device) == {"late": "WEB-1", "early": "WEB-2"}
        assert [device.read_card(key=card["key"])["title"] for card in (early, late)] == ["early", "late"]
    assert "WEB-1 is now WEB-2" in desk(a)[0] and desk(b) == []


def test_the_authority_writes_a_cards_key_again_when_a_later_one_would_hide_it(cloud, pair):
    a, b = pair
    card = a.card("held")
    cloud.settle(a, b)
    offer_key(b, card["id"], 5)
    assert by_title(b) == {"held": "WEB-5"}
    b.card("next")
    cloud.settle(a, b)
    assert by_title(b) == {"held": "WEB-1", "next": "WEB-6"}
    assert b.read_card(key="WEB-5")["title"] == "held"


def test_two_standalone_workspaces_join_and_the_old_key_mentions_both_cards(cloud):
    a, b = cloud.device("a", joined=False), cloud.device("b", joined=False)
    a.card("a1")
    b.card("b1")
    b.card("b2", blocked_by=["WEB-1"])
    a.join()
    b.join()
    cloud.settle(a, b)
    assert by_title(a) == {"a1": "WEB-1", "b2": "WEB-2", "b1": "WEB-3"}
    assert a.read_card(key="WEB-2")["blockedBy"] == ["WEB-3"]
    shown = render("read_card", b.read_card(key="WEB-1"))
    assert "a1" in shown and "WEB-3" in shown
    assert len(desk(b)) == 1


def test_a_replica_offers_its_decisions_first_so_that_no_number_is_given_twice(cloud, pair):
    a, _ = pair
    backup = cloud.backup()
    a.card("numbered")
    a.sync()
    cloud.restore(backup)
    a.card("new")
    offered = []
    a.wire.tamper = lambda page, send: offered.append(page) or send(page)
    a.sync()
    assert by_title(a) == {"numbered": "WEB-1", "new": "WEB-2"}
    pages = [b"".join(wire.unpack(page)[1]) for page in offered]
    sent = [page for page in pages if b"card.create" in page][-1]  # the first try met the restore
    assert 0 <= sent.index(b"card.key") < sent.index(b"card.create")


def test_a_key_op_reserves_its_number_before_its_card_arrives(pair):
    a, b = pair
    offer_key(a, "0" * 20 + ids.CARD, 7)
    a.sync()
    b.card()
    b.sync()
    assert keys(b.list_cards()) == ["WEB-8"]


def test_a_key_that_two_cards_share_mid_pull_is_refused_as_ambiguous(pair):
    a, _ = pair
    made = [a.card(title)["id"] for title in ("one", "two")]
    for card in made:
        offer_key(a, card, 1)
    with refused("ambiguous") as caught:
        a.comment_card(key="WEB-1", text="which?")
    assert sorted(path for path, _ in caught.value.problems) == sorted(made)
    a.sync()
    assert sorted(keys(a.list_cards())) == ["WEB-1", "WEB-2"]


def test_an_id_can_be_cut_short_but_a_key_cannot(solo):
    made = [solo.card() for _ in range(12)]
    assert solo.read_card(key=made[0]["id"][:10].upper())["key"] == "WEB-1"
    assert solo.read_card(key="web-1")["id"] == made[0]["id"]
    for cut in ("WEB-", made[0]["id"][:3]):
        with refused("not_found"):
            solo.read_card(key=cut)
