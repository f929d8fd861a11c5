"""Checking a replica against itself: the file, each op's hash, the log's digests, and the views."""

from collections import Counter
from collections.abc import Iterator

import orjson
from blake3 import blake3

from gears_local.store import waits
from gears_local.store.database import EACH, each
from gears_local.store.replica import Replica
from gears_local.store.schema import VIEWS
from gears_schemas import folds, ids, wire
from gears_schemas.errors import GearsError
from gears_schemas.folds import artifacts
from gears_schemas.merge import Entity
from gears_schemas.op import Op, unseal
from gears_schemas.redaction import target_of

_MODULUS = 2**256


def verify(replica: Replica) -> tuple[int, str, list[str]]:
    """The number of ops, the digest of the shared state, and what is wrong. Memory stays flat."""
    db = replica.db
    problems = [f"SQLite: {fault}" for (fault,) in db.rows("PRAGMA quick_check(20)") if fault != "ok"]
    digest, count = blake3(), 0
    sums: Counter[str] = Counter()
    for entity in _fresh_folds(replica, problems):
        count += entity.count
        digest.update(orjson.dumps(entity.to_json()))
        for name, columns in folds.rows(entity):
            sums[name] += _number(columns)
    for name, view in VIEWS.items():
        stored = sum(map(_number, db.connection.execute(f"SELECT {', '.join(view.names)} FROM {name}")))
        if (stored - sums[name]) % _MODULUS:
            problems.append(f"The view `{name}` differs from a fresh fold of the log.")
    if any(waits.differences(db, page) for page in _pages(replica, "id", "cards")):
        problems.append("The ready queue differs from what the cards say.")
    problems += _check_order(replica)
    return count, digest.hexdigest(16), problems


def _number(columns: tuple[object, ...]) -> int:
    """Sums of these compare two sets of rows without sorting either."""
    return int.from_bytes(blake3(orjson.dumps(columns)).digest())


def _pages(replica: Replica, column: str, table: str) -> Iterator[list[str]]:
    sql, after = f"SELECT DISTINCT {column} FROM {table} WHERE {column} > ? ORDER BY 1 LIMIT 200", ""
    while page := [id for (id,) in replica.db.rows(sql, after)]:
        yield page
        after = page[-1]


def _fresh_folds(replica: Replica, problems: list[str]) -> Iterator[Entity]:
    for page in _pages(replica, "entity", "ops"):
        by_entity: dict[str, list[Op]] = {id: [] for id in page}
        sql = f"SELECT entity, stamp, kind, id, header, body FROM ops WHERE entity IN {EACH}"
        for entity, stamp, kind, id, header, body in replica.db.rows(sql, each(page)):
            try:
                op = unseal(header, body)
            except GearsError:
                op = None
            if op and (op.id, op.entity, op.stamp, op.kind) == (id, entity, stamp, kind):
                by_entity[entity].append(op)
            else:
                problems.append(f"Op {id} does not match its hash.")
        snapshots = dict(
            replica.db.rows(f"SELECT entity, state FROM snapshots WHERE entity IN {EACH}", each(page))
        )
        for id, ops in by_entity.items():
            folded = folds.fold(id, ops)
            if id in snapshots and snapshots[id] != orjson.dumps(folded.to_json()):
                problems.append(f"The snapshot of {id} differs from a fresh fold of the log.")
            if "redacted" in folded.extra:
                targets = set(map(target_of, ops))
                problems += [
                    f"Op {op.id} is redacted but has its body." for op in ops if op.id in targets and op.data
                ]
            if id[-1] == ids.ARTIFACT:
                problems += _check_content(replica, folded)
            yield folded


def _check_content(replica: Replica, artifact: Entity) -> Iterator[str]:
    for head in artifacts.versions(artifacts.heads(artifact)):
        content = replica.log.content(head["chunks"])
        if content is not None and ids.content_hash(content) != head["hash"]:
            yield f"The content of {head['name']} does not match its hash."


def _check_order(replica: Replica) -> Iterator[str]:
    place, digest = 0, b""
    sql = "SELECT seq, id, digest FROM log LEFT JOIN ops USING (n) WHERE seq > ? ORDER BY seq LIMIT 5000"
    while rows := replica.db.rows(sql, place):
        expected = wire.chain(digest, (id or "" for _, id, _ in rows))
        if rows[-1][0] != place + len(rows) or expected != [row[2] for row in rows]:
            yield f"The server's order, as it is kept here, is broken after place {place}."
            return
        place, _, digest = rows[-1]
