"""Faults that the simulation, or reading for it, brought to light. Each is cut down to its cause."""

import random

import pytest

from gears_local.sync import parking
from gears_schemas import limits
from gears_schemas.errors import GearsError

SECRET = "hunter2-made-up"
PADDING = "".join(f"line {n}\n" for n in range(limits.CHUNK_BYTES // 8))  # reaches into a second chunk


def refuse_pages_over(size, device):
    def proxy(page, send):
        if len(page) > size:
            raise GearsError("request_too_large", "The proxy refused it.")
        return send(page)

    device.wire.tamper = proxy


def incompressible(size):
    return random.Random(0).randbytes(size).hex()


def drop_parked(device):
    with device.transaction() as ctx:
        return parking.drop(ctx, [], device.place.gearbox / "dropped")


def retry_with_no_proxy(device):
    refuse_pages_over(limits.PAGE_BYTES, device)
    with device.transaction() as ctx:
        parking.retry(ctx, [])


def test_a_redacted_card_can_be_edited_and_claimed(cloud):
    a = cloud.device("a")
    key = a.card(f"Rotate {SECRET}")["key"]
    a.redact_text(text=SECRET, confirm=True)
    assert a.update_card(key=key, title="Rotate the token")["title"] == "Rotate the token"
    assert a.claim_card(key=key)["claim"]["confirmed"]


@pytest.mark.parametrize("redaction_first", [True, False])
def test_an_offline_edit_that_reuses_a_redacted_chunk_stays_readable(cloud, redaction_first):
    a, b = cloud.device("a"), cloud.device("b")
    a.save_artifact(name="free--big.md", body=f"# {SECRET}\n{PADDING}")
    cloud.settle(a, b)
    b.save_artifact(name="free--big.md", body="the end\n", append=True)
    a.redact_text(text=SECRET, confirm=True)
    cloud.settle(*((a, b) if redaction_first else (b, a)))
    expected = {"free--big.md": f"# REDACTEDREDACTE\n{PADDING}the end\n".encode()}
    assert a.files() == b.files() == expected
    assert b.redact_text(text=SECRET)["total"] == 0


def test_a_comment_on_a_refused_card_is_parked_with_it(cloud):
    a = cloud.device("a")
    card = a.card(description=incompressible(4000))
    a.comment_card(key=card["id"], text="Worth keeping")
    refuse_pages_over(2000, a)
    assert a.sync()["parked"] == 2
    with open(drop_parked(a)["file"]) as file:
        assert "Worth keeping" in file.read()


def test_a_note_on_an_answer_that_fell_with_its_question_is_parked_too(cloud):
    a = cloud.device("a")
    ask = a.send_desk(type="ask", text=incompressible(4000))
    a.as_agent("other").close_desk(id=ask["id"], how="answer", text="Yes")
    refuse_pages_over(2000, a)
    parked = a.sync()["parked"]
    [answer] = a.list_desk()["items"]
    a.append_desk(id=answer["id"], text="Worth keeping")
    assert a.sync()["parked"] == parked + 1


def test_a_drop_takes_along_the_unsent_writes_that_need_what_it_drops(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    a.save_artifact(name="free--big.md", body=PADDING)
    a.save_artifact(name="free--copy.md", body="small\n")
    refuse_pages_over(2000, a)
    a.sync()
    a.save_artifact(name="free--big.md", body="now small\n", force=True)
    with open(drop_parked(a)["file"]) as file:
        assert "now small" in file.read()
    cloud.settle(a, b)
    assert a.files() == b.files() == {"free--copy.md": b"small\n"}


def redact_past_a_refusal(cloud, a, b):
    cloud.settle(a, b)
    a.redact_text(text=SECRET, confirm=True)
    refuse_pages_over(2000, a)
    a.sync()
    assert drop_parked(a) == {"dropped": 0}
    retry_with_no_proxy(a)
    cloud.settle(a, b)


def test_a_refused_redaction_is_not_dropped(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    a.log(f"{SECRET} {incompressible(4000)}")
    redact_past_a_refusal(cloud, a, b)
    assert b.texts()[0].startswith("[redacted]")


def test_the_holder_of_a_lapsed_provisional_claim_is_told_when_another_takes_the_card(cloud):
    a = cloud.device("a")
    key = a.card()["key"]
    a.wire.online = False
    a.claim_card(key=key, for_="5m")
    a.clock.advance(600)
    a.as_agent("other").claim_card(key=key)
    assert ["it lapsed" in item["text"] for item in a.list_desk()["items"]] == [True]


def test_the_refused_file_of_a_redaction_is_not_dropped(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    a.save_artifact(name="free--env", body=f"{SECRET} {incompressible(4000)}")
    redact_past_a_refusal(cloud, a, b)
    assert b.files()["free--env"].startswith(b"REDACTEDREDACTE ")


def test_what_arrives_after_a_drop_is_news_to_whoever_waited_before_it(cloud):
    a, b = cloud.device("a"), cloud.device("b")
    b.log("hello")
    cloud.settle(a, b)
    a.log(incompressible(4000))
    refuse_pages_over(2000, a)
    a.sync()
    assert a.wait_desk(timeout=0)["items"] == []
    drop_parked(a)
    b.send_desk(type="info", to="a", text="Do not miss this")
    cloud.settle(b, a)
    assert [item["text"] for item in a.wait_desk(timeout=0)["items"]] == ["Do not miss this"]


def test_an_op_that_is_dropped_while_the_server_takes_it_comes_back(cloud):
    a = cloud.device("a")
    a.log("on its way")
    other = a.as_agent("other")

    def drop_meanwhile(page, send):
        a.wire.tamper = lambda page, send: send(page)
        with other.transaction() as ctx:
            ctx.replica.log.park(ctx.replica.log.newest(), "too_large", "Another process was refused.")
        drop_parked(other)
        return send(page)

    a.wire.tamper = drop_meanwhile
    cloud.settle(a)
    assert a.texts() == ["on its way"]


def test_an_earlier_reply_is_not_taken_for_the_answer_to_a_push(cloud):
    a, replies = cloud.device("a"), []
    a.wire.tamper = lambda page, send: replies.append(send(page)) or replies[0]
    a.sync()
    a.log("new")
    with pytest.raises(GearsError, match="answers another request"):
        a.sync()


def test_a_drop_leaves_the_chunks_that_a_redacted_copy_needs(cloud):
    a, b, ending = cloud.device("a"), cloud.device("b"), incompressible(4000)
    for name in ("free--one", "free--copy"):
        a.save_artifact(name=name, body=SECRET.ljust(limits.CHUNK_BYTES) + ending)
    a.redact_text(text=SECRET, confirm=True)
    refuse_pages_over(2000, a)
    a.sync()
    drop_parked(a)
    retry_with_no_proxy(a)
    cloud.settle(a, b)
    assert b.files()["free--copy"].endswith(ending.encode())
