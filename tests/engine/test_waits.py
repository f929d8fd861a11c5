"""The ready queue is updated from the cards that changed alone, and must equal one worked out from all."""

import random
from contextlib import closing

from gears_local.store import waits
from gears_local.store.replica import Replica
from gears_schemas import ids
from gears_schemas.op import VERSION, seal

CARDS = [f"{number}{ids.CARD}" for number in range(7)]


def change(chance, stamp):
    fields = chance.choice(
        [
            {"state": chance.choice(["backlog", "todo", "todo", "done"])},
            {"parent": chance.choice([None, *CARDS])},
            {f"blockedBy/{chance.choice(CARDS)}": chance.choice([True, None])},
            {"title": str(stamp)},
        ]
    )
    kind = chance.choice(["card.create", *["card.edit"] * 4])
    head = {"v": VERSION, "kind": kind, "entity": chance.choice(CARDS), "stamp": stamp, "project": "1p"}
    return seal(head, fields | {"nonce": str(stamp)})


def test_updating_a_few_cards_agrees_with_working_out_all(tmp_path):
    chance, held = random.Random(1), 0
    for attempt in range(6):
        with closing(Replica(tmp_path / f"{attempt}.db")) as replica, replica.write():
            for start in range(0, 300, 3):
                replica.receive([change(chance, start + n) for n in range(chance.randint(1, 3))])
                held += replica.value("SELECT count(*) FROM cards WHERE waits & ?", waits.ANCESTOR)
                assert waits.differences(replica.db, CARDS) == []
    assert held
