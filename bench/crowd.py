"""One server with 500 connected devices.

The devices are stand-ins in one process. Each has its own token and event stream and speaks the real protocol:
as `gears run` does, it takes the pages that its stream brings and pulls the rest. It stores nothing.
"""

import asyncio
import base64
import os
import time
from collections.abc import Iterator
from contextlib import closing

import uvloop

from bench.common import Figures, Plan, peak_megabytes, percentiles
from bench.lab import GEARS, PASSWORD, Lab
from bench.tables import Comparison, amount, number, table
from bench.workload import records
from gears_local.sync.http import Server
from gears_schemas import ids, op, wire
from gears_schemas.errors import Json

DEVICES = 500
ACCOUNTS = (25, 1)
SECONDS = 5
TEXT = "".join(next(records(1))[2:])


class StandIn:
    def __init__(self, port: int, token: str) -> None:
        self._port, self._token = port, token
        self._cursor, self._turn = wire.Cursor().to_json(), asyncio.Lock()
        self._announced, self._news = 0, asyncio.Event()
        self._connection: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self.pulled_at = 0.0

    @property
    def seq(self) -> int:
        return int(self._cursor["seq"])

    def _request(self, line: str, body: bytes = b"") -> bytes:
        headers = (
            f"Host: 127.0.0.1\r\nAuthorization: Bearer {self._token}\r\nContent-Type: {wire.CONTENT_TYPE}"
        )
        return f"{line} HTTP/1.1\r\n{headers}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body

    async def listen(self) -> None:
        events, sink = await asyncio.open_connection("127.0.0.1", self._port)
        with closing(sink):
            sink.write(self._request("GET /v1/events?pages=1"))
            assert b" 200 " in await events.readline()
            async for line in events:
                if line.startswith(b"data:"):
                    length, _, page = line[5:].strip().partition(b" ")
                    if page and int(length) > self.seq:
                        envelope, lines = wire.unpack(base64.b64decode(page))
                        if int(length) - len(lines) <= self.seq:
                            self._reach(envelope["cursor"])
                    self._announced = int(length)
                    self._news.set()
        raise ConnectionError("The server ended a device's stream.")

    async def follow(self) -> None:
        while await self._news.wait():
            self._news.clear()
            while self._announced > self.seq:
                await self._exchange([])

    async def write(self) -> None:
        now = time.time_ns() // 1000
        head = {
            "v": op.VERSION,
            "kind": "entry.create",
            "stamp": now,
            "project": ids.named(ids.PROJECT, "bench"),
        }
        head["entity"] = ids.entry_id(now, os.urandom(ids.RANDOM_BYTES))
        new = op.seal(head, {"kind": "done", "text": TEXT, "nonce": os.urandom(8).hex()})
        await self._exchange([wire.line(new.id, new.header, new.body)])

    async def _exchange(self, lines: list[bytes]) -> None:
        async with self._turn:
            if not self._connection or self._connection[0].at_eof():
                self._connection = await asyncio.open_connection("127.0.0.1", self._port)
            source, sink = self._connection
            sink.write(
                self._request("POST /v1/sync", wire.pack(lambda _: {"cursor": self._cursor}, lines)[0])
            )
            head = (await source.readuntil(b"\r\n\r\n")).lower()
            assert head.startswith(b"http/1.1 200"), head
            envelope, _ = wire.unpack(
                await source.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            )
            assert not envelope.get("refused"), envelope
            self._reach(envelope["cursor"])

    def _reach(self, cursor: Json) -> None:
        if cursor["seq"] > self.seq:
            self._cursor, self.pulled_at = cursor, time.perf_counter()


async def _level(account: list[StandIn]) -> None:
    async with asyncio.timeout(120):
        while len({device.seq for device in account}) > 1:
            await asyncio.sleep(0.002)


async def _exercise(accounts: list[list[StandIn]], seconds: float) -> Figures:
    devices = [device for account in accounts for device in account]
    async with asyncio.TaskGroup() as group:
        background = [
            group.create_task(job()) for device in devices for job in (device.listen, device.follow)
        ]
        for account in accounts:
            await account[0].write()
            await _level(account)

        delays, end, turn = [], time.perf_counter() + seconds, 0
        while (start := time.perf_counter()) < end:
            writer, *readers = account = accounts[(turn := turn + 1) % len(accounts)]
            await writer.write()
            await _level(account)
            delays += [(reader.pulled_at - start) * 1000 for reader in readers]

        waits, end = [], (began := time.perf_counter()) + seconds

        async def keep_writing(device: StandIn) -> None:
            while (start := time.perf_counter()) < end:
                await device.write()
                waits.append((time.perf_counter() - start) * 1000)

        await asyncio.gather(*map(keep_writing, devices))
        await asyncio.gather(*map(_level, accounts))
        per_second = len(waits) / (time.perf_counter() - began)
        for task in background:
            task.cancel()
    return {"delivery": percentiles(delays), "per_second": per_second, "acknowledgement": percentiles(waits)}


def _tokens(lab: Lab, user: str, count: int) -> list[str]:
    lab.run(
        [GEARS, "admin", "add-account", user, "--password-stdin", "--data", lab.folder("server")], PASSWORD
    )
    with closing(Server(f"http://127.0.0.1:{lab.port}")) as server:
        server.token = server.json("POST", "/v1/login", {"user": user, "password": PASSWORD, "agent": user})[
            "token"
        ]
        return [server.json("POST", "/v1/devices", {"agent": f"agent-{n}"})["token"] for n in range(count)]


def _spread_over(accounts: int, devices: int, seconds: float) -> Figures:
    with Lab() as lab:
        server = lab.serve()
        each = max(2, devices // accounts)
        tokens = [_tokens(lab, f"user-{number}", each) for number in range(accounts)]
        figures = uvloop.run(
            _exercise([[StandIn(lab.port, token) for token in some] for some in tokens], seconds)
        )
        return figures | {"accounts": accounts, "devices": accounts * each, "peak_mb": peak_megabytes(server)}


def measure(plan: Plan) -> Figures:
    devices = plan.size(DEVICES)
    return {
        "layouts": [_spread_over(min(count, devices // 2), devices, plan.size(SECONDS)) for count in ACCOUNTS]
    }


def comparisons(figures: Figures) -> Iterator[Comparison]:
    return iter(())


def section(figures: Figures) -> str:
    layouts = figures["layouts"]

    def spread(key: str) -> list[str]:
        return [" / ".join(map(amount, layout[key].values())) for layout in layouts]

    rows = [
        ["one write, until each other device of its account has it: p50 / p99", *spread("delivery")],
        ["all devices writing at once: writes a second", *(number(one["per_second"]) for one in layouts)],
        ["all devices writing at once: until acknowledged, p50 / p99", *spread("acknowledgement")],
        ["the server's peak memory", *(amount(one["peak_mb"], "MB") for one in layouts)],
    ]
    header = ["", *(f"{one['accounts']} × {one['devices'] // one['accounts']} devices" for one in layouts)]
    return f"""## One server with {layouts[0]["devices"]} connected devices

{table(header, rows)}

The columns are accounts × devices, on one SQLite server. The devices are stand-ins in one process on the same
machine. Each holds its own token and event stream, follows its account's log as `gears run` does, and stores
nothing. A write is one log entry in one request, and the rate counts the time until every device has them all."""
