"""What the log and the accounts promise. Every test runs on SQLite and on PostgreSQL."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from gears_local.store import search
from gears_local.store.verify import verify
from gears_schemas import limits
from tests.server.farm import CHAT, files_holding, refusal
from tests.support.cloud import STORY
from tests.support.lab import eventually

SECRET = "sk-live-0123456789"


def race(count, action):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(action, range(count)))


def test_devices_and_every_node_end_with_one_log_and_one_record(farm):
    laptop, desktop = farm.device("laptop"), farm.device("desktop")
    laptop.log("nul \0 tab \t snow ☃")
    laptop.file("free--noise.bin").write_bytes(noise := os.urandom(5 * limits.MB))
    desktop.card()
    farm.call("add_session_entry", kind="done", text="from a chat")
    farm.settle(laptop, desktop)

    assert desktop.files()["free--noise.bin"] == noise
    assert sorted(desktop.texts()) == ["from a chat", "nul \0 tab \t snow ☃"]
    for node in (*farm.nodes, farm.node()):
        with (tenant := farm.at(node)).reading():
            assert tenant.replica.cursor() == laptop.replica.cursor()
            assert verify(tenant.replica)[1:] == (laptop.digest(), [])


def test_racing_writers_leave_no_gap_and_share_no_key(farm):
    farm.device("laptop")
    before = farm.tenant.cursor().seq
    cards = race(24, lambda n: farm.call("create_card", title=f"Card {n}", story=STORY, accept=["It works"]))

    keys = {farm.call("read_card", key=card["id"])["key"] for card in cards}
    assert keys == {f"WEB-{n}" for n in range(1, 25)}
    assert farm.tenant.cursor().seq == before + 1 + 2 * 24  # the agent, then each card and its key


def test_a_claim_has_one_winner(farm):
    laptop = farm.device("laptop")
    laptop.card()
    laptop.sync()

    def claim(n):
        try:
            return farm.tenant.call(CHAT._replace(agent=f"agent-{n}"), "claim_card", {"key": "WEB-1"})[
                "claim"
            ]
        except Exception as error:
            return error.code

    outcomes = race(12, claim)
    assert outcomes.count("claimed") == 11
    assert [farm.call("read_card", key="WEB-1")["claim"]["agent"]] == [
        one["agent"] for one in outcomes if one != "claimed"
    ]


def test_a_page_that_is_sent_twice_is_stored_once(farm):
    laptop = farm.device("laptop")
    laptop.wire.tamper = lambda page, send: send(page) and send(page)
    laptop.log("once")
    laptop.sync()
    assert farm.texts() == ["once"]
    assert farm.tenant.cursor() == laptop.replica.cursor()


def test_a_write_that_fails_leaves_nothing(farm):
    farm.device("laptop")
    before = farm.tenant.cursor()
    entry = {"verb": "add_session_entry", "input": {"kind": "done", "text": "undone"}}
    missing = {"verb": "read_card", "input": {"key": "WEB-9"}}
    assert refusal(farm.tenant.batch, CHAT, enumerate([entry, missing])).code == "not_found"
    assert [farm.at(node).cursor() for node in farm.nodes] == [before, before]


def test_a_write_inside_a_write_is_part_of_it(farm):
    farm.device("laptop")
    tenant = farm.tenant
    with pytest.raises(ZeroDivisionError), tenant.writing():
        tenant.call(CHAT, "add_session_entry", {"kind": "done", "text": "undone"})
        raise ZeroDivisionError
    with tenant.writing():
        tenant.call(CHAT, "add_session_entry", {"kind": "done", "text": "kept"})
    assert farm.texts() == farm.texts() == ["kept"]


def test_tenants_see_nothing_of_each_other(farm):
    farm.device("laptop")
    with farm.nodes[0].tenants.use("b" * 20) as other:
        assert other.call(CHAT._replace(project=None), "list_projects", {})["projects"] == []
        assert other.cursor().seq == 0
        assert other.cursor().log != farm.tenant.cursor().log


def test_what_a_holder_read_on_one_node_counts_on_the_next(farm):
    laptop = farm.device("laptop")
    laptop.save_artifact(name="free--plan.md", body="one\n")
    laptop.send_desk(type="info", text="news")
    laptop.sync()

    assert refusal(farm.call, "save_artifact", name="free--plan.md", body="blind\n")
    farm.call("fetch_artifact", name="free--plan.md")
    farm.call("save_artifact", name="free--plan.md", body="two\n")
    assert [len(farm.call("wait_desk")["items"]) for _ in range(3)] == [1, 0, 0]


def test_a_redaction_leaves_every_nodes_files_unasked(farm):
    laptop = farm.device("laptop")
    laptop.log(f"the key is {SECRET}")
    laptop.sync()
    farm.nodes.append(closed := farm.node(most_open=1))
    assert all(SECRET in farm.texts()[0] for _ in farm.nodes)
    with closed.tenants.use("b" * 20):
        pass

    del farm.nodes[1:]
    laptop.redact_text(text=SECRET, confirm=True)
    laptop.sync()
    eventually(lambda: not files_holding(SECRET, farm.folder))
    farm.nodes = [farm.node()]
    assert farm.texts() == ["the key is [redacted]"]


def test_no_more_tenants_stay_open_than_the_bound_and_none_in_use_is_closed(farm):
    tenants = farm.node(most_open=2).tenants
    with tenants.use(farm.account) as held:
        logs = {}
        for account in [f"{n:020}" for n in range(4)] * 2:
            with tenants.use(account) as tenant:
                assert logs.setdefault(account, tenant.cursor().log) == tenant.cursor().log
            assert tenants.count() == 2
        assert held.cursor().seq == 0
    assert tenants.take_counts()["tenants_opened"] == 9


def test_a_large_push_is_indexed_before_anyone_searches(farm):
    laptop = farm.device("laptop")
    laptop.batch(
        (n, {"verb": "add_session_entry", "input": {"kind": "done", "text": f"w{n}"}}) for n in range(300)
    )
    laptop.file("free--notes.md").write_text("w299 again")
    laptop.sync()

    def is_indexed(tenant):
        with tenant.reading():
            return not search.is_behind(tenant.replica.db)

    eventually(lambda: all(is_indexed(farm.at(node)) for node in farm.nodes))
    assert len(farm.call("search_record", query="w299")["results"]) == 2


def test_passwords_and_their_limit_hold_across_nodes(farm, monkeypatch):
    monkeypatch.setattr(limits, "LOGIN_FAILURES", 2)
    one, other = (node.accounts for node in farm.nodes)
    work = one.add("Work", "right")
    assert refusal(other.add, "work", "again").code == "taken"
    assert other.authenticate("WORK", "right", "here") == work
    assert [refusal(node.authenticate, "work", "wrong", "here").code for node in (one, other, one)] == [
        "unauthorized",
        "unauthorized",
        "rate_limited",
    ]
    assert list(other.names()) == ["owner", "work"]


def test_a_token_ends_everywhere_by_revocation_or_by_time(farm):
    one, other = (node.accounts for node in farm.nodes)
    lasting, token = one.issue(farm.account, "device", "laptop", details={"host": "100% ?"})
    brief, brief_token = one.issue(farm.account, "device", "ci", seconds=100)
    assert (other.device_for(token), other.device_for(brief_token)) == (lasting, brief)
    assert other.device("no\0such") is None
    assert refusal(other.revoke, "b" * 20, lasting.id).code == "not_found"

    other.revoke(farm.account, lasting.id[:6])
    farm.clock.advance(101)
    assert (one.device_for(token), one.device_for(brief_token), one.devices(farm.account)) == (None, None, [])


def test_a_record_is_taken_once_and_ends_on_time(farm):
    one, other = (node.records for node in farm.nodes)
    one.put("code", "k", {"v": 1})
    other.put("code", "k", {"v": "\0"}, farm.account)
    one.put("code", "brief", {}, farm.account, seconds=5)
    assert one.of_account("code", farm.account) == {"brief": {}, "k": {"v": "\0"}}
    assert list(filter(None, race(8, lambda n: (one, other)[n % 2].take("code", "k")))) == [{"v": "\0"}]
    farm.clock.advance(6)
    assert other.get("code", "brief") is None
