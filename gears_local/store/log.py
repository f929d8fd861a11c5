"""The ops that a replica holds, and where each stands with the server: in its log, pending or parked."""

from collections.abc import Collection, Iterable, Iterator

from gears_local.store.database import EACH, Database, each
from gears_schemas import limits, wire
from gears_schemas.authority import DECISIONS
from gears_schemas.folds.artifacts import CHUNK, REVISION, SUCCESSOR, chunk_bytes
from gears_schemas.op import DROPPED, REDACT, Op, dropped, stored
from gears_schemas.redaction import target_of, with_stand_ins

# Pending ops are offered tier by tier. † Decisions go first, so that a server that lacks them hands out
# no number twice. Files go last, so that a large one holds up no claim.
DECISION_TIER, RECORD_TIER, FILE_TIER = range(3)
TIERS = dict.fromkeys((*DECISIONS, REDACT), DECISION_TIER)
TIERS |= dict.fromkeys((CHUNK, SUCCESSOR, REVISION), FILE_TIER)

Raw = tuple[int, str, bytes, bytes]  # a number, then an op's id, header and body
Numbered = list[tuple[int, Op]]
Histories = dict[str, tuple[int, list[Op]]]  # for each entity: the number of its first op, and all of them


def weight(row: Raw) -> int:
    """How much of a page an op takes. A full chunk counts for more, as it may not compress."""
    length = len(row[2]) + len(row[3])
    return length if length < limits.CHUNK_BYTES else 3 * length


class Log:
    def __init__(self, db: Database) -> None:
        self._db = db

    def newest(self) -> int:
        """The number of the last op that this replica met. It never falls, even if that op is dropped."""
        sql = "SELECT (SELECT max(n) FROM ops), (SELECT value FROM meta WHERE key = 'dropped')"
        [(held, dropped_to)] = self._db.rows(sql)
        return max(held or 0, dropped_to or 0)

    def newest_stamp(self, ceiling: int) -> int:
        return self._db.value("SELECT max(stamp) FROM ops WHERE stamp <= ?", ceiling) or 0

    def numbers(self, ops: Iterable[Op]) -> dict[str, int]:
        """The number of each of these ops that is held, by id. Stamps find them: their index is in order."""
        return dict(
            self._db.rows(f"SELECT id, n FROM ops WHERE stamp IN {EACH}", each(op.stamp for op in ops))
        )

    def insert(self, ops: Numbered) -> None:
        self._db.run_many(
            "INSERT INTO ops VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(n, op.id, op.entity, op.stamp, op.kind, op.header, op.body) for n, op in ops],
        )

    def of_entities(self, entities: Collection[str]) -> Histories:
        """Of those that have ops."""
        found: Histories = {}
        sql = f"SELECT entity, n, id, header, body FROM ops WHERE entity IN {EACH}"
        for entity, n, id, header, body in self._db.rows(sql, each(entities)):
            found.setdefault(entity, (n, []))[1].append(stored(id, header, body))
        return found

    def history(self, entity: str, kind: str | None = None) -> list[Op]:
        """An entity's ops, or those of one kind, as they fold: in order, with stand-ins for the redacted."""
        sql = "SELECT id, header, body FROM ops WHERE entity = ?1 AND (?2 IS NULL OR kind IN (?2, ?3))"
        ops = with_stand_ins(sorted(stored(*row) for row in self._db.rows(sql, entity, kind, REDACT)))
        return [op for op in ops if kind in (None, op.kind)]

    def content(self, chunks: list[str]) -> bytes | None:
        """These chunks, joined; or None while one has not arrived."""
        parts = []
        for chunk in chunks:
            part = next(filter(None, (chunk_bytes(op.data) for op in self.history(chunk, CHUNK))), None)
            if part is None:
                return None
            parts.append(part)
        return b"".join(parts)

    def holds_chunk(self, chunk: str) -> bool:
        """Whether a new revision can rely on this chunk: it is here, whole, and not refused."""
        sql = "SELECT kind, n IN (SELECT n FROM parked) FROM ops WHERE entity = ?"
        found = self._db.rows(sql, chunk)
        return (CHUNK, 0) in found and all(kind != REDACT for kind, _ in found)

    def drop_redacted_bodies(self, ops: list[Op]) -> bool:
        """Among all the ops of one entity, drop each body that a redact op names. True if there was one."""
        targets = set(map(target_of, ops))
        doomed = [op for op in ops if op.id in targets and op.data is not None]
        for op in doomed:
            self._db.run(
                "UPDATE ops SET body = ? WHERE stamp = ? AND id = ?", dropped(op.body), op.stamp, op.id
            )
            if op.kind == REDACT:
                n = self.numbers([op])[op.id]
                self._offer_bodiless_redactions_late(n, n)
        return bool(doomed)

    def raw(
        self, sql: str, *values: object, size: int = wire.PLAIN_TARGET, most: int = limits.PAGE_OPS
    ) -> list[Raw]:
        """The rows of a query for a number, id, header and body, up to a page's worth."""
        rows = []
        cursor = self._db.connection.execute(f"{sql} LIMIT {most}", values)
        for row in cursor:
            rows.append(row)
            size -= weight(row)
            if size <= 0:
                break
        cursor.close()
        return rows

    def pages(self, after: int = 0) -> Iterator[list[Raw]]:
        """Every op, in the order met, a page at a time."""
        while rows := self.raw("SELECT n, id, header, body FROM ops WHERE n > ? ORDER BY n", after):
            yield rows
            after = rows[-1][0]

    # The server's order.

    def end(self) -> tuple[int, bytes]:
        rows = self._db.rows("SELECT seq, digest FROM log ORDER BY seq DESC LIMIT 1")
        return rows[0] if rows else (0, b"")

    def digest_at(self, seq: int) -> bytes | None:
        return self._db.value("SELECT digest FROM log WHERE seq = ?", seq) if seq else b""

    def after(self, seq: int, size: int = wire.PLAIN_TARGET, most: int = limits.PAGE_OPS) -> list[Raw]:
        sql = "SELECT seq, id, header, body FROM log JOIN ops USING (n) WHERE seq > ? ORDER BY seq"
        return self.raw(sql, seq, size=size, most=most)

    def extend(self, numbers: list[int], digests: list[bytes]) -> None:
        """Give these ops the next places. † Only now, as the cursor passes them, do they stop being pending."""
        start = self.end()[0]
        places = range(start + 1, start + len(numbers) + 1)
        self._db.run_many("INSERT INTO log VALUES (?, ?, ?)", zip(places, numbers, digests, strict=True))
        for table in ("pending", "parked"):
            if self._db.value(f"SELECT 1 FROM {table} LIMIT 1"):
                self._db.run(f"DELETE FROM {table} WHERE n IN (SELECT n FROM log WHERE seq > ?)", start)

    def rewind(self, seq: int) -> int:
        """† Forget the order after this place, and mark every op after it pending, whoever wrote it."""
        self.make_pending(self._db.rows("SELECT n, kind FROM log JOIN ops USING (n) WHERE seq > ?", seq))
        return self._db.run("DELETE FROM log WHERE seq > ?", seq)

    # What the server does not have yet.

    def make_pending(self, numbered_kinds: Iterable[tuple[int, str]]) -> None:
        rows = [(n, TIERS.get(kind, RECORD_TIER)) for n, kind in numbered_kinds]
        self._db.run_many("INSERT OR IGNORE INTO pending VALUES (?, ?)", rows)
        if first_tier := [n for n, tier in rows if tier == DECISION_TIER]:
            self._offer_bodiless_redactions_late(min(first_tier), max(first_tier))

    def _offer_bodiless_redactions_late(self, first: int, last: int) -> None:
        """The server takes an op without a body only after the redaction that names it."""
        sql = """UPDATE pending SET tier = ? WHERE n BETWEEN ? AND ? AND +tier = ?
                 AND (SELECT substr(body, 1, 1) FROM ops WHERE ops.n = pending.n) = ?"""
        self._db.run(sql, RECORD_TIER, first, last, DECISION_TIER, DROPPED)

    def pending_count(self) -> int:
        return int(self._db.value("SELECT count(*) FROM pending"))

    def parked_count(self) -> int:
        return int(self._db.value("SELECT count(*) FROM parked"))

    def parked(self) -> list[tuple[int, Op, str, str]]:
        """Each parked op's number, itself, and the code and reason of its refusal."""
        rows = self._db.rows("SELECT n, id, header, body, code, reason FROM parked JOIN ops USING (n)")
        return [(n, stored(id, header, body), code, reason) for n, id, header, body, code, reason in rows]

    def park(self, n: int, code: str, reason: str) -> bool:
        was_pending = bool(self._db.run("DELETE FROM pending WHERE n = ?", n))
        if was_pending:
            self._db.run("INSERT OR REPLACE INTO parked VALUES (?, ?, ?)", n, code, reason)
        return was_pending

    def unpark(self, n: int, kind: str) -> None:
        self._db.run("DELETE FROM parked WHERE n = ?", n)
        self.make_pending([(n, kind)])
