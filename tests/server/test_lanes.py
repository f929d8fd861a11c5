"""One account's waiting requests hold up no other's."""

import threading

import pytest

from gears_schemas.errors import GearsError
from sync_server.lanes import Lanes


def test_a_blocked_account_takes_one_thread_and_loses_no_request():
    lanes, unblocked = Lanes(), threading.Event()
    stuck = [
        lanes.submit(lambda: "stuck", lambda _, n=n: unblocked.wait(60) and bytes([n])) for n in range(200)
    ]
    assert lanes.submit(lambda: "other", str.encode).result(30) == b"other"
    assert not any(one.done() for one in stuck)
    unblocked.set()
    assert [one.result(30) for one in stuck] == [bytes([n]) for n in range(200)]


def test_a_refusal_reaches_its_own_request_and_the_next_goes_on():
    def refuse(*_):
        raise GearsError("unauthorized", "No.")

    lanes = Lanes()
    for refused in (lanes.submit(refuse, str.encode), lanes.submit(lambda: "a", refuse)):
        with pytest.raises(GearsError, match="No"):
            refused.result(30)
    assert lanes.submit(lambda: "a", str.encode).result(30) == b"a"
