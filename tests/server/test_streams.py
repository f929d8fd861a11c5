"""What the event stream carries, on both back ends. On PostgreSQL it is another node's."""

import asyncio
import base64
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from functools import partial

import pytest

from gears_schemas import wire
from sync_server.events import Events, Listener
from tests.server.farm import CHAT


def pages_heard(farm, act):
    """For a live device's stream and for `act`'s, the texts in each page that followed `act`'s writes."""
    farm.device("laptop")
    writer, node = farm.at(farm.nodes[0]), farm.nodes[-1 if farm.database else 0]
    devices = [node.accounts.issue(farm.account, "device", name)[0] for name in ("kept", "other")]

    async def hear():
        listeners = [Listener(device.id) for device in devices]
        check = partial(asyncio.to_thread, node.tenants.length, farm.account)
        streams = [node.events.lengths(farm.account, check, listener) for listener in listeners]

        async def write(text):
            writer.call(CHAT, "add_session_entry", {"kind": "done", "text": text})
            for stream in streams:
                while await anext(stream) != writer.cursor().seq:
                    pass

        async with aclosing(streams[0]), aclosing(streams[1]), asyncio.timeout(60):
            while not listeners[0].pages:  # until the node is listening
                await write("warming up")
            for listener in listeners:
                listener.pages.clear()
            await act(write, devices[1])
        return [[texts_in(page) for _, page in listener.pages] for listener in listeners]

    with ThreadPoolExecutor(1) as thread:  # the test's own thread may have a loop already
        return thread.submit(asyncio.run, hear()).result()


def texts_in(page):
    return [wire.parse_line(line).data["text"] for line in wire.unpack(base64.b64decode(page))[1]]


@pytest.fixture(autouse=True)
def no_heartbeat(monkeypatch):
    monkeypatch.setattr(wire, "HEARTBEAT_SECONDS", 3600)


def test_a_revoked_device_gets_no_op_from_the_stream_that_it_still_has_open(farm):
    async def act(write, device):
        await write("before")
        farm.nodes[0].accounts.revoke(farm.account, device.id)
        await write("after")

    assert pages_heard(farm, act) == [[["before"], ["after"]], [["before"]]]


def test_a_large_write_is_announced_without_its_ops(farm):
    async def act(write, _device):
        await write("x" * (wire.STREAMED_BYTES + 1))
        await write("small")

    assert pages_heard(farm, act) == [[["small"]]] * 2


def test_news_that_comes_late_hides_no_later_length():
    async def hear():
        events, length = Events(), 10

        async def check():
            return length

        async with aclosing(events.lengths("a", check)) as lengths, asyncio.timeout(60):
            assert await anext(lengths) == 10
            length = 12
            events.announce("a", 12)
            events.announce("a", 11)
            return await anext(lengths)

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(asyncio.run, hear()).result() == 12
