"""Choosing the next page of pending ops to offer."""

from gears_local.store.log import Raw, weight
from gears_local.store.replica import Replica
from gears_schemas import limits, wire
from gears_schemas.op import REDACT, stored
from gears_schemas.parking import Refused, depends_on

# The reply echoes each op, and may add a key for it. Both must fit in one page.
_MOST = limits.PAGE_OPS // 2 - 100
_SQL = "SELECT n, id, header, body FROM pending JOIN ops USING (n) WHERE tier = ? AND n > ? AND n <= ? ORDER BY n"


class Offers:
    """Each op that was pending when the pass began is offered once, tier by tier."""

    def __init__(self, replica: Replica, last_tier: int) -> None:
        self._replica = replica
        self._newest = replica.log.newest()
        self.dropped = replica.setting("dropped")  # it changes with each `parked drop`
        self._offered = [0] * (last_tier + 1)  # in each tier, up to which number
        self._tiers: dict[int, int] = {}
        self.newly_parked = 0
        if replica.log.parked_count():
            self._free_dependants()

    def _free_dependants(self) -> None:
        """An op parked as too large may be in the log already. What was parked behind it can then go."""
        with self._replica.write():
            parked = self._replica.log.parked()
            behind = {n: op for n, op, code, _ in parked if code == "depends" and op.kind != REDACT}
            still = Refused(op for n, op, _, _ in parked if n not in behind).dependants(list(behind.values()))
            for n, op in behind.items():
                if op.id not in still:
                    self._replica.log.unpark(n, op.kind)

    def next_page(self) -> list[Raw]:
        while page := self._candidates():
            if free := self._park_dependants(page):
                return free
        return []

    def _candidates(self) -> list[Raw]:
        page: list[Raw] = []
        self._tiers = {}
        room = wire.PLAIN_TARGET
        with self._replica.read():
            for tier, after in enumerate(self._offered):
                rows = self._replica.log.raw(
                    _SQL, tier, after, self._newest, size=room, most=_MOST + 1 - len(page)
                )
                self._tiers.update((row[0], tier) for row in rows)
                page += rows
                room -= sum(map(weight, rows))
                if room <= 0 or len(page) > _MOST:
                    break
        is_full = room <= 0 or len(page) > _MOST
        return page[: whole_transactions(page, max(1, len(page) - 1))] if is_full else page

    def _park_dependants(self, page: list[Raw]) -> list[Raw]:
        if not self._replica.log.parked_count():
            return page
        with self._replica.write():
            refused = Refused(op for _, op, _, _ in self._replica.log.parked())
            fallen = refused.dependants([stored(*row[1:]) for row in page])
            self.park([(n, "depends", depends_on(fallen[id])) for n, id, _, _ in page if id in fallen])
        return [row for row in page if row[1] not in fallen]

    def park(self, refusals: list[tuple[int, str, str]]) -> None:
        with self._replica.write():
            self.newly_parked += sum(self._replica.log.park(*refusal) for refusal in refusals)

    def sent(self, page: list[Raw]) -> None:
        for n, *_ in page:
            self._offered[self._tiers[n]] = n

    def unconfirmed(self) -> int:
        """How many of the ops that this pass set out to send are still pending."""
        sql = "SELECT count(*) FROM pending WHERE tier < ? AND n <= ?"
        return int(self._replica.db.value(sql, len(self._offered), self._newest))


def whole_transactions(page: list[Raw], most: int) -> int:
    """How many rows to take, at most this many, so that a transaction that fits a page is not split."""
    if len(page) <= most:
        return len(page)

    def transaction(index: int) -> str:
        return stored(*page[index][1:]).transaction

    split = transaction(most)
    if transaction(0) != split:
        while transaction(most - 1) == split:
            most -= 1
    return most
