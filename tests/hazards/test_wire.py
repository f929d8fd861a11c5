"""H6 and H14 to H20: the queue and the wire."""

import random
import threading

import pytest

from gears_local.sync import parking, stream
from gears_local.sync.http import Server
from gears_local.workspace import Workspace
from gears_schemas import folds, ids, merge, wire
from gears_schemas.errors import Unreachable
from gears_schemas.op import seal
from tests.support.cloud import STORY
from tests.support.lab import eventually
from tests.support.proxy import PORTAL


def test_h6_a_lost_reply_doubles_nothing_and_empties_nothing(lab, proxy, server, settle):
    a, b = lab.device("a", proxy.url), lab.device("b", server.url)
    content = random.Random(6).randbytes(2_000_000)
    a.run("card", "create", "Once", "--story", STORY, "--accept", "x")
    a.run("artifact", "save", "free--big.bin", input=content)
    proxy.rule = lambda path, body, forward: forward() and None
    a.run("sync", code=3)
    proxy.rule = lambda path, body, forward: None if len(body) > 100_000 else forward()
    a.run("sync", code=3)
    b.run("sync")
    assert not (b.artifacts / "free--big.bin").exists()
    proxy.heal()
    settle(a, b)
    assert [card["key"] for card in b.json("card", "list")["cards"]] == ["WEB-1"]
    assert (b.artifacts / "free--big.bin").read_bytes() == content


def write_misfit(device):
    """A card that names the built-in shape and misses it, as a faulty client would write."""
    with device.transaction() as ctx:
        card = ctx.writer.new_id(ids.CARD)
        ctx.write(
            "card.create", card, {"type": "story", "title": "No story"}, ctx.project.id, shape=["built-in-1"]
        )
    return card


def test_h14_one_refused_op_blocks_no_other(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    for n in range(100):
        if n == 2:
            misfit = write_misfit(a)
        else:
            a.log(f"entry {n}")
    first = a.sync()
    assert (first["pushed"], first["parked"], first["newlyParked"], first["pending"]) == (99, 1, 1, 0)
    assert not a.get_status()["sync"]["inSync"]
    assert a.read_card(key=misfit)["parked"] is True
    with a.reading() as ctx:
        (parked,) = parking.list_parked(ctx)["parked"]
    assert (parked["code"], parked["changes"]["title"]) == ("shape", "No story")
    assert "acceptance" in parked["reason"]
    a.log("later")
    assert a.sync()["newlyParked"] == 0
    b.sync()
    assert len(b.texts()) == 100


def test_what_replaces_a_parked_op_is_parked_and_dropping_keeps_a_copy(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    misfit = write_misfit(a)
    a.sync()
    a.update_card(key=misfit, title="Still no story")
    assert a.sync()["parked"] == 2
    with a.transaction() as ctx:
        assert parking.retry(ctx, []) == {"retried": 2}
    assert a.sync()["newlyParked"] == 2
    with a.transaction() as ctx:
        dropped = parking.drop(ctx, [], a.path / "dropped")
    assert "Still no story" in (a.path / dropped["file"]).read_text()
    cloud.settle(a, b)
    assert a.list_cards()["total"] == 0


@pytest.mark.parametrize("cap", [1_000_000, 300_000])
def test_h15_a_proxy_that_caps_the_body_gets_smaller_pages(lab, proxy, server, settle, log_many, cap):
    a, b, chance = lab.device("a", proxy.url), lab.device("b", server.url), random.Random(15)
    proxy.rule = lambda path, body, forward: (
        (413, "text/html", b"too large") if len(body) > cap else forward()
    )
    log_many(a, texts := [chance.randbytes(5000).hex() for _ in range(1000)])
    a.run("artifact", "save", "free--big.bin", input=(content := chance.randbytes(5_000_000)))
    settle(a, b)
    assert b.texts() == texts
    assert (b.artifacts / "free--big.bin").read_bytes() == content


def test_h15_what_cannot_be_split_is_reported_by_name(lab, proxy, server, settle):
    a, b = lab.device("a", proxy.url), lab.device("b", server.url)
    proxy.rule = lambda path, body, forward: (413, "text/html", b"") if len(body) > 100_000 else forward()
    a.run("artifact", "save", "free--big.bin", input=random.Random(15).randbytes(600_000))
    a.run("artifact", "save", "free--small.md", input="small")
    a.run("sync", code=1)
    listed = a.run("parked", "list").stdout.decode()
    assert "free--big.bin" in listed and "cannot be split" in listed
    b.run("sync")
    assert sorted(path.name for path in b.artifacts.glob("free--*")) == ["free--small.md"]
    proxy.heal()
    a.run("parked", "retry")
    settle(a, b)
    assert (b.artifacts / "free--big.bin").stat().st_size == 600_000


def test_h16_sync_never_reports_a_success_that_it_did_not_have(cloud):
    a = cloud.device("a")
    last_success = a.replica.setting("synced_at")
    for n in range(10):
        a.log(f"entry {n}")

    def half(page, send):
        envelope, lines = wire.unpack(page)
        return send(wire.pack(lambda _: envelope, lines[: len(lines) // 2])[0])

    a.wire.online = False
    with pytest.raises(Unreachable):
        a.sync()
    assert a.get_status()["sync"]["pending"] == 10
    a.wire.online, a.wire.tamper = True, half
    with pytest.raises(Unreachable, match="lacks 5 ops"):
        a.sync()
    status = a.get_status()["sync"]
    assert (status["pending"], status["inSync"], a.replica.setting("synced_at")) == (5, False, last_success)


def test_h16_a_timeout_and_a_500_are_failures(lab, proxy):
    a, held = lab.device("a", proxy.url), threading.Event()
    a.run("session", "new", "--kind", "done", "unsent")
    proxy.rule = lambda path, body, forward: (500, "text/plain", b"oops")
    assert "500" in a.json("sync", code=3)["error"]["message"]
    proxy.rule = lambda path, body, forward: held.wait(5) and None
    with pytest.raises(Unreachable, match="timed out"):
        Server(proxy.url, timeout=0.2).exchange(b"page")
    held.set()
    assert a.json("status")["sync"]["pending"] == 1


def test_h17_a_captive_portal_changes_nothing(lab, proxy, server, settle):
    a, b = lab.device("a", proxy.url), lab.device("b", server.url)
    b.run("artifact", "save", "free--plan.md", input="the plan")
    b.run("sync")
    a.run("session", "new", "--kind", "done", "unsent")
    for answer in (PORTAL, (200, wire.CONTENT_TYPE, PORTAL[2])):
        proxy.rule = lambda path, body, forward, answer=answer: answer
        assert a.json("sync", code=3)["error"]["code"] == "not_gears"
        assert a.json("status")["sync"]["pending"] == 1
        assert not list(a.artifacts.glob("free--*"))
    daemon = a.start("run", "--no-mcp", "--poll", 0.2)
    eventually(lambda: a.json("status")["sync"]["daemon"])
    proxy.heal()
    eventually((a.artifacts / "free--plan.md").exists)
    assert daemon.poll() is None
    settle(a, b)
    assert b.texts() == ["unsent"]


def test_h18_the_poll_covers_for_a_silent_stream(lab, proxy, server):
    a, b = lab.device("a", server.url), lab.device("b", proxy.url)
    b.start("run", "--no-mcp", "--poll", 0.3)
    eventually(lambda: proxy.streams)
    a.run("session", "new", "--kind", "done", "news")
    a.run("sync")
    eventually(lambda: b.texts() == ["news"])


def test_h18_missing_heartbeats_bring_a_new_connection(proxy, monkeypatch):
    monkeypatch.setattr(stream, "SILENCE_SECONDS", 0.1)
    stop = threading.Event()
    threading.Thread(
        target=stream.listen, args=(lambda: Server(proxy.url), lambda _: None, stop), daemon=True
    ).start()
    eventually(lambda: proxy.streams >= 2)
    stop.set()


def test_h19_no_text_breaks_the_framing(lab, server):
    a, b = lab.device("a", server.url), lab.device("b", server.url)
    text = "one\u2028two\u2029three\x85four\rfive\tsix\n\ndata: 7\n=0\n#end"
    for turn in ("by pass", "by daemon"):
        a.run("session", "new", "--kind", "done", "-", input=text)
        a.run("session", "new", "--kind", "done", turn)
        a.run("sync")
        b.run("sync") if turn == "by pass" else b.start("run", "--no-mcp")
        eventually(lambda turn=turn: b.texts()[-2:] == [text, turn])
    assert a.json("history")["events"] == b.json("history")["events"]


def test_h20_an_older_device_keeps_and_relays_what_it_does_not_know(cloud, monkeypatch):
    a, b = cloud.device("a"), cloud.device("b")
    card = a.card()
    before = cloud.backup()
    with a.transaction() as ctx:
        ctx.edit("card.edit", ctx.replica.entity(card["id"]), {"estimate": 5})
        ctx.write("card.rank", card["id"], {"description": "from a newer kind"})
        head = {
            "v": 2,
            "kind": "card.edit",
            "entity": card["id"],
            "stamp": ctx.now,
            "replaces": {"new": "form"},
        }
        ctx.writer.store([seal(head, {"title": "from a newer version", "nonce": "0"})])
    cloud.settle(a, b)
    assert b.get_status()["sync"]["unknownOps"] == 2
    assert b.update_card(key=card["key"], priority=0)["title"] == "A card"
    cloud.restore(before)
    cloud.settle(b, c := cloud.device("c"))
    with c.reading() as ctx:
        assert ctx.replica.entity(card["id"]).get("estimate") == 5

    monkeypatch.setitem(folds.SUBJECTS[ids.CARD].steps, "card.rank", merge.edit)
    monkeypatch.setattr("gears_local.store.schema.VIEWS_VERSION", 1_000)
    with Workspace(c.place) as upgraded:
        assert upgraded.read_card(key=card["key"])["description"] == "from a newer kind"
