"""Syncing, and what happens to the network, the clocks, the replicas and the server."""

import base64
import copy
import shutil
from pathlib import Path

import orjson

from gears_local.sync import parking
from gears_local.sync.stream import take_pages
from gears_schemas import wire
from gears_schemas.times import MINUTE, SECOND
from tests.sim.cluster import DEVICES

_YEAR = 365 * 24 * 60 * MINUTE


def sync(turn):
    result = turn.node.sync(patient=turn.dice.random() < 0.2)
    turn.cluster.counts["ops offered again to heal the server"] += result.get("healed", 0)


def join(turn):
    if standalone := [device for device in turn.cluster.devices if not device.is_joined]:
        turn.say("joins", {"device": standalone[0].name})
        standalone[0].join()


def partition(turn):
    turn.node.wire.online ^= True


def set_proxy(turn):
    turn.node.wire.cap = None if turn.node.wire.cap else 800


def deliver_late(turn):
    """A request that was held up in the network arrives, and its reply goes nowhere."""
    if requests := turn.node.wire.requests:
        turn.cluster.server.exchange(turn.dice.choice(requests))


def hear_stream(turn):
    """The server announces its last ops. A device hears those, or older news, in any order and perhaps twice."""
    cluster, device, dice = turn.cluster, turn.node, turn.dice
    length, held = cluster.server.referee.length, device.replica.log.end()[0]
    end, lines = cluster.server.tenant.tail(max(0, min(held, length) - dice.choice((0, 0, 3))))
    if lines and end.seq == length:
        page = wire.pack(lambda _: {"cursor": end.to_json()}, lines, 2**30)[0]
        cluster.announced.append((length, base64.b64encode(page)))
    if cluster.announced and device.is_joined and device.wire.online:
        heard = dice.choices([*cluster.announced, *cluster.announced[-2:]], k=dice.choice((1, 1, 3)))
        device.wire.heads.update(length for length, _ in heard)
        take_pages(device.replica, [page for _, page in heard])
        cluster.counts["ops taken from a stream"] += device.replica.log.end()[0] - held


def set_clock(turn):
    turn.node.offset = turn.dice.choice((0, 1, -1)) * turn.dice.choice((40 * SECOND, 30 * MINUTE, _YEAR))
    turn.say("its clock is off by", {"seconds": turn.node.offset // SECOND})


def wait(turn):
    turn.cluster.now += turn.dice.choice((2, 11, 150)) * MINUTE


def change_session(turn):
    turn.node.session = "second" if turn.node.session == "main" else "main"
    turn.node.start()


def copy_replica(turn):
    cluster, source = turn.cluster, turn.node
    name = next((name for name in DEVICES if all(name != device.name for device in cluster.devices)), None)
    if name:
        turn.say("is copied", {"to": name})
        twin = cluster.add_device(name, source.db.dump())
        for folder in ("folder", "staging"):
            shutil.copytree(getattr(source.disk, folder), getattr(twin.disk, folder), dirs_exist_ok=True)
        twin.typed, twin.covered = set(source.typed), copy.deepcopy(source.covered)
        twin.wire.heads = set(source.wire.heads)
        for content, write in source.unrecorded.items():
            cluster.witness.writes.append(again := copy.copy(write))
            twin.unrecorded[content] = again


def back_up(turn):
    turn.cluster.server.backups.append(turn.cluster.server.db.dump())


def restore_server(turn):
    """What only the server held is beyond any promise."""
    cluster, server = turn.cluster, turn.cluster.server
    held = server.op_ids()
    server.db.load(turn.dice.choice([cluster.stage.starts["server"], *server.backups, *server.backups]))
    server.start()
    kept = set().union(*(node.op_ids() for node in (server, *cluster.devices)))
    cluster.witness.gone |= held - kept


def retry_parked(turn):
    retry(turn.node)


def retry(device):
    with device.workspace.transaction() as ctx:
        parking.retry(ctx, [])


def drop_parked(turn):
    drop(turn.node)


def drop(device):
    """Only what reached the file counts as given up."""
    folder = device.place.gearbox / "dropped"
    try:
        with device.workspace.transaction() as ctx:
            parking.drop(ctx, [], folder)
    finally:
        for file in Path(folder).glob("*"):
            for op in map(orjson.loads, file.read_bytes().splitlines()):
                device.cluster.witness.gone.add(op["id"])
                device.cluster.counts["refused ops"] += 1
            file.unlink()


def rebuild_views(turn):
    turn.node.replica.rebuild()
