"""Making ops: ids, stamps and headers, from a clock and randomness that are passed in."""

import os
import time
from collections.abc import Callable
from typing import Any

from gears_local.store.replica import Replica
from gears_schemas import ids, stamp
from gears_schemas.errors import Json
from gears_schemas.op import VERSION, Op, seal


class World:
    """What a simulation replaces. The clock gives microseconds."""

    def __init__(
        self,
        clock: Callable[[], int] = lambda: time.time_ns() // 1000,
        random: Callable[[int], bytes] = os.urandom,
    ) -> None:
        self.clock = clock
        self.random = random


class Writer:
    """Good for one transaction."""

    def __init__(self, replica: Replica, world: World, pending: bool) -> None:
        self.replica = replica
        self.world = world
        self.pending = pending  # whether new ops wait for a server
        self.holders: set[str] = set()  # that wrote, and so renew their claims
        self.count = 0
        self._newest: int | None = None

    def now(self) -> int:
        return self.world.clock() + int(self.replica.setting("skew") or 0)

    def new_id(self, subject: str) -> str:
        randomness = self.world.random(ids.RANDOM_BYTES)
        id = ids.entry_id(self.now(), randomness) if subject == ids.ENTRY else randomness.hex() + subject
        self.replica.views.start(id)
        return id

    def make(self, kind: str, entity: str, data: Json, **header: Any) -> Op:
        """An op that is not stored yet. Absent and empty header values are left out."""
        now = self.now()
        ceiling = now + stamp.TOLERANCE
        if self._newest is None:
            self._newest = self.replica.log.newest_stamp(ceiling)
        stamped = stamp.next_stamp(now, self._newest, self.replica.entity(entity).stamp)
        if stamped <= ceiling:
            self._newest = stamped
        head = {"v": VERSION, "kind": kind, "entity": entity, "stamp": stamped}
        head.update({name: value for name, value in header.items() if value})
        return seal(head, data | {"nonce": self.world.random(8).hex()})

    def store(self, ops: list[Op]) -> None:
        self.replica.append(ops, self.pending)
        self.count += len(ops)
