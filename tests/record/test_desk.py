"""The five types of desk item, each with its lifecycle."""

import pytest

from gears_local.verbs.session import remind
from tests.record.support import SHAPED, desk, paths, ready, refused

HANDOFF = {"type": "handoff", "tried": "t", "result": "r", "next": "n"}


@pytest.fixture
def three(solo):
    for label in "pq":
        solo.add_agent(label=label)
    return solo, solo.as_agent("p"), solo.as_agent("q")


def test_h12_reading_loses_nothing_and_each_agent_reads_for_itself(three):
    sender, p, q = three
    id = sender.send_desk(type="info", text="news")["id"]
    assert desk(p) == desk(p) == ["news"]
    assert p.read_desk(id=id)["text"] == p.read_desk(id=id[:6])["text"] == "news"
    assert desk(p) == [] and desk(q) == ["news"] and desk(p, all=True) == ["news"]
    sender.add_agent(label="newcomer")
    assert desk(sender.as_agent("newcomer")) == []


def test_an_addressed_info_is_only_its_addressees_to_read(three):
    sender, p, q = three
    item = sender.send_desk(type="INFO", text="for p", to="P")
    assert (item["from"], item["to"], item["open"]) == ("solo", "p", True)
    q.read_desk(id=item["id"])
    assert (desk(p), desk(q), desk(sender)) == (["for p"], [], [])
    assert p.read_desk(id=item["id"])["open"] is False


def test_appending_brings_a_read_info_back(three):
    sender, p, _ = three
    id = sender.send_desk(type="info", text="news", to="p")["id"]
    p.read_desk(id=id)
    sender.append_desk(id=id, text="more")
    assert desk(p) == ["news"] and desk(sender) == []
    assert [(note["from"], note["text"]) for note in p.read_desk(id=id)["thread"]] == [("solo", "more")]
    assert desk(p) == []


def test_an_unknown_label_is_refused_with_the_near_ones(solo):
    with refused("unknown_agent", "Did you mean user"):
        solo.send_desk(type="ask", text="?", to="usre")


def test_an_ask_holds_its_card_back_and_the_answer_reaches_both_asker_and_card(solo):
    id = solo.send_desk(type="ask", text="Which?", to="user", card=solo.card()["key"])["id"]
    assert ready(solo) == [] and [item["id"] for item in solo.get_inbox()["questions"]] == [id]
    assert solo.as_agent("user").close_desk(id=id, how="answer", text="This one")["open"] is False
    (reply,) = solo.list_desk()["items"]
    assert (reply["type"], reply["from"], reply["text"]) == ("info", "user", "This one")
    assert ready(solo) == ["WEB-1"] and "This one" in solo.read_card(key="WEB-1")["comments"][0]["text"]
    with refused("closed"):
        solo.close_desk(id=id, how="drop")


@pytest.mark.parametrize(("kind", "how"), [("ask", "drop"), ("event", "dismiss"), ("work", "done")])
def test_each_type_closes_in_its_own_way_only(gears, kind, how):
    id = gears.json("desk", "send", kind, "words")["id"]
    gears("desk", "read", id)
    for other in {"drop", "dismiss", "done"} - {how}:
        assert f"gears desk {how}" in gears.error("desk", other, id)["message"]
    assert "words" in gears("desk", "list")
    gears("desk", how, id)
    assert gears("desk", "list") == "The desk is clear.\n" and "words" in gears("desk", "read", id)


def test_a_handoff_needs_its_three_parts_and_never_leaves(solo):
    with refused("shape") as caught:
        solo.send_desk(type="handoff", tried="t")
    assert paths(caught) == ["next", "result"]
    solo.send_desk(type="work", text="older")
    id = solo.send_desk(**HANDOFF)["id"]
    solo.read_desk(id=id)
    with refused("wrong_type"):
        solo.close_desk(id=id, how="done")
    assert [item["type"] for item in solo.list_desk()["items"]] == ["work", "handoff"]
    assert [item["id"] for item in solo.list_desk(offset=1)["items"]] == [id]
    assert solo.list_desk(limit=1)["omitted"] == solo.get_status()["totals"]["desk"] == 1


def test_promote_makes_the_card_and_closes_the_item_or_does_neither(gears):
    id = gears.json("desk", "send", "work", "Tidy logs\nThey are loud", "--agent", "user")["id"]
    assert f"gears desk promote {id[:8]} --story" in gears.error("desk", "promote", id)["message"]
    assert gears.json("desk", "read", id)["open"] and gears.json("card", "list")["total"] == 0
    card = gears.json("desk", "promote", id, *SHAPED, "--label", "ops")
    assert (card["title"], card["cardData"]["source"], card["labels"]) == ("Tidy logs", "user", ["ops"])
    assert "They are loud" in card["description"]
    assert gears.json("desk", "read", id)["promotedTo"] == "WEB-1"


def test_wait_gives_each_arrival_once_and_exits_0_on_timeout(gears):
    def waited():
        return gears.json("desk", "wait", "--timeout", 0)

    gears("desk", "send", "work", "my own")
    assert waited() == {"items": [], "total": 0, "omitted": 0, "timedOut": True}
    gears("desk", "send", "work", "theirs", "--agent", "p")
    gears("desk", "send", "handoff", "yours", "--tried=t", "--result=r", "--next=n", "--to=solo", "--agent=p")
    assert [item["text"] for item in waited()["items"]] == ["theirs", "yours"]
    assert waited()["timedOut"]


def test_an_addressed_item_shows_in_every_workspace_and_one_for_anyone_in_its_own(cloud):
    web, api = cloud.device("a"), cloud.device("b", project="api", prefix="API")
    web.sync()
    web.send_desk(type="work", text="addressed", to="b")
    web.send_desk(type="work", text="for anyone")
    cloud.settle(web, api)
    assert desk(api) == ["addressed"]


def test_a_renamed_agent_keeps_its_desk_and_its_old_label(three):
    sender, p, _ = three
    sender.send_desk(type="work", text="before", to="p")
    sender.rename_agent(label="p", to="pat")
    assert sender.send_desk(type="work", text="after", to="p")["to"] == "pat"
    assert desk(p) == desk(sender.as_agent("pat")) == ["after", "before"]
    with refused("taken"):
        sender.rename_agent(label="q", to="P")
    sender.archive_agent(label="q")
    assert [agent["label"] for agent in sender.list_agents()["agents"]] == ["user", "pat", "solo"]


def remind_now(device, silent_seconds):
    device.clock.advance(silent_seconds)
    with device.transaction() as ctx:
        remind(ctx, 900, 0)


@pytest.mark.parametrize("closing", ["an entry", "desk done"])
def test_h13_a_reminder_fires_once_for_all_devices(cloud, pair, closing):
    a, b = pair[0], pair[1].as_agent("a")
    a.log("the last entry")
    cloud.settle(a, b)
    remind_now(a, 800)
    assert desk(a) == []
    cloud.clock.advance(901)
    for device, seconds in ((a, 101), (a, 0), (b, 901)):
        remind_now(device, seconds)
        assert len(desk(device)) == 1
    cloud.settle(a, b)
    (item,) = b.list_desk()["items"]
    assert (item["type"], item["to"]) == ("work", "a")
    if closing == "an entry":
        a.log("back")
    else:
        a.close_desk(id=item["id"], how="done")
    cloud.settle(a, b)
    remind_now(b, 0)
    assert desk(b) == []
