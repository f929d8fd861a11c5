"""One pass against a server: offer what is pending, and pull to the end of its log."""

from collections.abc import Callable
from contextlib import ExitStack
from threading import Event
from typing import Any, NamedTuple, Protocol

from gears_local.store.log import FILE_TIER, RECORD_TIER, Raw
from gears_local.store.replica import Replica
from gears_local.sync.offers import Offers, whole_transactions
from gears_schemas import limits, stamp, wire
from gears_schemas.errors import GearsError, Json, Unreachable
from gears_schemas.op import Op
from gears_schemas.wire import Cursor


class Transport(Protocol):
    def exchange(self, page: bytes) -> bytes: ...


class Reply(NamedTuple):
    start: Cursor
    offered: list[Raw]
    envelope: Json
    lines: list[bytes]
    received_at: int
    ops: list[Op] | None = None  # of the lines that are no echo, once they are parsed

    def parsed(self) -> list[Op]:
        if self.ops is not None:
            return self.ops
        try:
            return [wire.parse_line(line) for line in self.lines if line[:1] != wire.ECHO]
        except GearsError as error:
            raise _garbled("An op in it is damaged.") from error


class Exchange:
    """`files` off leaves chunks and revisions unsent. `until` ends the pass as soon as it is true."""

    def __init__(
        self,
        replica: Replica,
        transport: Transport,
        clock: Callable[[], int],
        *,
        files: bool = True,
        until: Callable[[], bool] = lambda: False,
        progress: Callable[[int, int], None] = lambda done, total: None,
        overlap: bool = True,
    ) -> None:
        self._replica, self._transport, self._clock = replica, transport, clock
        self._until, self._progress, self._overlap = until, progress, overlap
        self._last_tier = FILE_TIER if files else RECORD_TIER
        self._offers = Offers(replica, self._last_tier)
        self._under_way, self._committing = ExitStack(), Event()
        self.page_bytes = limits.PAGE_BYTES
        self.pushed = 0
        self.pulled = 0
        self.healed = 0  # ops that the server had lost

    @property
    def newly_parked(self) -> int:
        return self._offers.newly_parked

    def run(self) -> None:
        """The outcome is noted in the replica, so that "in sync" is only ever said after a pass that ended."""
        try:
            while not self._pull_through():
                pass
            if not self._until() and (left := self._offers.unconfirmed()):
                raise Unreachable(
                    f"The server's log lacks {left:,} ops that were sent. They stay here: sync again."
                )
        except GearsError as error:
            if error.code not in ("io", "locked", "damaged", "replica_gone"):
                with self._replica.write():
                    self._replica.set("sync_error", error.message)
            raise

    def _pull_through(self) -> bool:
        """False if it must start over from the stored cursor."""
        with self._replica.read():
            cursor, pending = self._replica.cursor(), self._replica.log.pending_count()
        reply = self._ask(cursor, self._offers.next_page())
        while True:
            if reply.envelope.get("diverged"):
                self._heal()
                return False
            cursor, head = self._accept(reply)
            is_far_behind = head - cursor.seq > limits.PAGE_OPS  # what is sent now would come back whole
            page = [] if is_far_behind else self._offers.next_page()
            with self._under_way:  # the connection serves one request at a time, so each must end here
                following = self._ask_ahead(cursor, page) if page or cursor.seq < head else None
                stored = self._store(reply, cursor, is_last=following is None)
            done = self.pushed + self.pulled
            self._progress(done, done + head - cursor.seq + max(0, pending - self.pushed))
            if not stored:
                self._offer_anew()
            if following is None or not stored or self._until():
                return stored or self._until()
            reply = following()

    def _ask(self, cursor: Cursor, page: list[Raw], **asking: Any) -> Reply:
        """† Every request carries the cursor. It touches no database, so it can run beside a store."""
        lines = [wire.line(*row[1:]) for row in page]

        def envelope(count: int) -> Json:
            request = page[0][1][:6] + page[count - 1][1][:6] if count else ""
            return asking | {"cursor": cursor.to_json(), "request": request}

        while True:
            packed, count = wire.pack(envelope, lines, self.page_bytes)
            if count < len(lines):
                del lines[whole_transactions(page, count) :]
                packed, count = wire.pack(envelope, lines, self.page_bytes)
            try:
                answer = self._transport.exchange(packed)
            except GearsError as error:
                if error.code != "request_too_large" or not lines:
                    raise
                if count > 1:
                    self.page_bytes = len(packed) // 2
                    continue
                reason = f"{error.message} It is {len(packed):,} bytes, and cannot be split."
                refusal = {"index": 0, "code": "too_large", "message": reason}
                reply = self._ask(cursor, [])
                return reply._replace(offered=page[:1], envelope=reply.envelope | {"refused": [refusal]})
            try:
                reply = Reply(cursor, page[:count], *wire.unpack(answer), self._clock())
            except GearsError as error:
                raise error if error.code == "version" else _garbled(error.message) from None
            # Taken for this one's, another's reply would hide a refusal, and its dependants would be sent.
            if reply.envelope.get("request") not in (None, envelope(count)["request"]):
                raise _garbled("It answers another request.")
            return reply

    def _ask_ahead(self, cursor: Cursor, page: list[Raw]) -> Callable[[], Reply]:
        """Fetching and parsing the next page overlap with storing this one."""
        if not self._overlap:
            return lambda: self._ask(cursor, page)
        from concurrent.futures import ThreadPoolExecutor

        def fetch() -> Reply:
            reply = self._ask(cursor, page)
            self._committing.wait()  # SQLite lets go of the interpreter for all of a commit
            return reply._replace(ops=reply.parsed())

        self._committing.clear()
        pool = self._under_way.enter_context(ThreadPoolExecutor(1))
        self._under_way.callback(self._committing.set)
        return pool.submit(fetch).result

    def _accept(self, reply: Reply) -> tuple[Cursor, int]:
        """Park what was refused, before anything that depends on it is offered. Gives the page's end and the log's."""
        try:
            envelope = reply.envelope
            end, head = Cursor.from_json(envelope["cursor"]), int(envelope["head"])
            refusals = [
                (reply.offered[refusal["index"]][0], str(refusal["code"]), str(refusal["message"]))
                for refusal in envelope.get("refused", ())
            ]
            ahead = envelope.get("ahead", 0)
            if not (
                type(ahead) is type(envelope["now"]) is int and 0 <= envelope["now"] < 2**62 and ahead >= 0
            ):
                raise ValueError("now or ahead")
            if end.seq != reply.start.seq + len(reply.lines) - ahead or reply.start.log not in ("", end.log):
                raise ValueError("cursor")
            if end.seq == reply.start.seq < head and not ahead:
                raise ValueError("an empty page")
        except (GearsError, LookupError, TypeError, ValueError) as error:
            raise _garbled(f"Its envelope is wrong ({error}).") from error
        self._offers.sent(reply.offered)
        if refusals:
            self._offers.park(refusals)
        self.pushed += len(reply.offered) - len(refusals)
        return end, head

    def _store(self, reply: Reply, end: Cursor, is_last: bool) -> bool:
        """Store a page and move the cursor, in one transaction. False if another process moved it elsewhere."""
        replica, ahead = self._replica, reply.envelope.get("ahead", 0)
        ops, order, numbers = reply.parsed(), [], {}
        pulled = iter(ops)
        try:
            for line in reply.lines:
                if line[:1] == wire.ECHO:
                    n, id, _, _ = reply.offered[int(line[1:])]
                    numbers[id] = n
                else:
                    id = next(pulled).id
                order.append(id)
        except (IndexError, ValueError) as error:
            raise _garbled("An op in it is damaged.") from error
        del order[:ahead]
        digests = [reply.start.digest, *wire.chain(reply.start.digest, order)]
        if digests[-1] != end.digest:
            raise _garbled("Its ops do not add up to its digest.")
        with replica.write():
            if replica.setting("dropped") != self._offers.dropped:  # what it echoes may be gone from here
                return False
            here = replica.cursor()
            passed = here.seq - reply.start.seq
            is_past_it = passed > len(order) and replica.log.digest_at(end.seq) == end.digest
            is_within_it = 0 <= passed <= len(order) and digests[passed] == here.digest
            if here.log not in ("", end.log) or not (is_past_it or is_within_it):
                return False
            _, early = replica.receive(ops[:ahead])
            placed, new = replica.receive(ops[ahead:], pending=False)
            numbers |= placed
            replica.log.extend([numbers[id] for id in order[passed:]], digests[passed + 1 :])
            self._note_outcome(reply, end, is_last)
            replica.views.flush()
            self._committing.set()
        self.pulled += len(early) + len(new)
        return True

    def _note_outcome(self, reply: Reply, end: Cursor, is_last: bool) -> None:
        replica = self._replica
        replica.set("log", end.log)
        skew = stamp.correction(reply.received_at, reply.envelope["now"])
        if not skew or abs(skew - (replica.setting("skew") or 0)) > stamp.TOLERANCE // 10:
            replica.set("skew", skew)
        replica.set("behind", int(end.seq < reply.envelope["head"]))
        if is_last and not self._offers.unconfirmed():
            replica.set("sync_error", None)
            replica.set("synced_at", reply.received_at)

    def _heal(self) -> None:
        """† The server has lost history. Find a point that both logs share, and offer all that came after."""
        with self._replica.read():
            cursor = self._replica.cursor()
            places = {max(0, cursor.seq - 2**power + 1) for power in range(cursor.seq.bit_length() + 1)}
            marks = {seq: self._replica.log.digest_at(seq) or b"" for seq in places}
        answer = self._ask(cursor, [], marks=[[seq, digest.hex()] for seq, digest in marks.items()]).envelope
        common = answer.get("common")
        if type(common) is not int or common not in marks:
            raise _garbled("It names no point that both logs share.")
        with self._replica.write():
            if self._replica.cursor() == cursor:
                self.healed += self._replica.log.rewind(common)
        self._offer_anew()

    def _offer_anew(self) -> None:
        parked, self._offers = self.newly_parked, Offers(self._replica, self._last_tier)
        self._offers.newly_parked = parked


def _garbled(detail: str) -> Unreachable:
    return Unreachable(f"The server's reply cannot be used. {detail} Nothing of it was stored.", "not_gears")
