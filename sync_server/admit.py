"""The server's half of sync: admit the ops of one page, decide, and answer with the log after the cursor."""

from typing import Any

from gears_local.verbs.authority import has_lapsed_claims
from gears_local.verbs.context import Caller, Context
from gears_local.verbs.shape_audit import check_create
from gears_local.verbs.stand_ins import follow_redactions
from gears_local.verbs.writer import Writer
from gears_schemas import limits, wire
from gears_schemas.errors import GearsError, Json
from gears_schemas.folds import claims
from gears_schemas.merge import text
from gears_schemas.op import REDACT, Op
from gears_schemas.parking import Refused, depends_on
from gears_schemas.redaction import target_of
from gears_schemas.wire import Cursor
from sync_server.tenants import Tenant

_MOST_MARKS = 100
_MOST_AHEAD = 100


class _Stopped(Exception):
    """Ends an exchange with this envelope, and with nothing written."""


def exchange(tenant: Tenant, page: bytes) -> bytes:
    envelope, lines = wire.unpack(page, "the server", "this device")
    cursor, marks = Cursor.from_json(envelope.get("cursor")), envelope.get("marks")
    ops, refusals = _parse(lines)
    try:
        # Another process may restore the log between any two of these transactions, so each checks the cursor.
        with tenant.turn.to_write() if ops else tenant.turn:
            if ops or _has_lapsed_claims(tenant):
                with tenant.writing() as writer:
                    _check_cursor(tenant, cursor, marks)
                    _admit(writer, ops, refusals)
            with tenant.reading():
                _check_cursor(tenant, cursor, marks)
                answer = _Answer(tenant, cursor, ops, refusals)
    except _Stopped as stop:
        stopped: Json = stop.args[0]
        return wire.pack(lambda _: stopped, [])[0]
    return answer.packed(text(envelope.get("request"), "")[:64])


def _has_lapsed_claims(tenant: Tenant) -> bool:
    with tenant.reading() as writer:
        return has_lapsed_claims(tenant.replica, writer.now())


def _parse(lines: list[bytes]) -> tuple[dict[int, Op], dict[int, GearsError]]:
    """The ops, and the refusals, by their place in the page."""
    ops, refusals = {}, {}
    for index, line in enumerate(lines):
        try:
            ops[index] = wire.parse_line(line)
        except GearsError as error:
            refusals[index] = error
    return ops, refusals


def _check_cursor(tenant: Tenant, cursor: Cursor, marks: Any) -> None:
    """† If the digest does not match, this server has lost history, and admits nothing until it is healed."""
    log = tenant.replica.log
    if cursor.log not in ("", tenant.replica.setting("log")):
        raise GearsError(
            "other_log",
            "This workspace synced with another server or account. Log in to that one again, or carry the "
            "workspace over to this one: `gears login URL --move`.",
        )
    if marks is None:
        if log.digest_at(cursor.seq) != cursor.digest:
            raise _Stopped({"diverged": True})
        return
    if (
        type(marks) is not list
        or len(marks) > _MOST_MARKS
        or any(type(m) is not list or len(m) != 2 for m in marks)
    ):
        raise GearsError("malformed_page", f"`marks` is a list of at most {_MOST_MARKS} [seq, digest] pairs.")
    points = (Cursor.from_json({"log": "", "seq": seq, "digest": digest}) for seq, digest in marks)
    shared = (point.seq for point in points if log.digest_at(point.seq) == point.digest)
    raise _Stopped({"common": max(shared, default=0)})


def _admit(writer: Writer, ops: dict[int, Op], refusals: dict[int, GearsError]) -> None:
    replica, ctx = writer.replica, Context(writer, Caller("user", "", ""), is_authority=True)
    held = replica.log.numbers(ops.values())
    new = {index: op for index, op in ops.items() if op.id not in held}
    redacted = set(map(target_of, new.values()))
    refused = Refused()
    for index, op in new.items():
        try:
            if op.data is None and op.id not in redacted:
                if op.id not in map(target_of, replica.log.history(op.entity, REDACT)):
                    raise GearsError("malformed_op", "The op has no body, and no redact op names it.")
            elif "shape" in op.head:
                check_create(ctx, op)
        except GearsError as error:
            refusals[index] = error
            refused.add(op, op.id)
    fallen = refused.dependants(list(new.values()))
    for index, op in new.items():
        if op.id in fallen:
            refusals.setdefault(index, GearsError("depends", depends_on(fallen[op.id])))
    if admitted := list({op.id: op for op in new.values() if op.id not in fallen}.values()):
        writer.holders.update(op.head["holder"] for op in admitted if type(op.head.get("holder")) is str)
        writer.store(admitted)
        follow_redactions(ctx, admitted)


class _Answer:
    """It is read under the tenant's lock, and compressed outside it."""

    def __init__(
        self, tenant: Tenant, cursor: Cursor, ops: dict[int, Op], refusals: dict[int, GearsError]
    ) -> None:
        replica, places = tenant.replica, {op.id: index for index, op in ops.items()}
        self._start, self._head, self._now = cursor, replica.cursor(), tenant.world.clock()
        room = wire.PLAIN_TARGET * (2 if ops else 1)  # what is echoed takes no room in the reply
        rows = (
            replica.log.after(cursor.seq, room, limits.PAGE_OPS - _MOST_AHEAD)
            if cursor.seq < self._head.seq
            else []
        )
        self._ids = [id for _, id, _, _ in rows]
        self._end_digest = replica.log.digest_at(cursor.seq + len(rows)) or b""
        self._lines = [
            wire.ECHO + str(places[id]).encode() if id in places else wire.line(id, header, body)
            for _, id, header, body in rows
        ]
        self._ahead = (
            _answers_to_claims(tenant, ops)
            if cursor.seq + len(rows) < self._head.seq or _is_large(self._lines)
            else []
        )
        self._refused = [
            {"index": index, "code": error.code, "message": str(error)[:1000]}
            for index, error in sorted(refusals.items())
        ]

    def packed(self, request: str) -> bytes:
        lines = [*self._ahead, *self._lines]
        return wire.pack(lambda count: self._envelope(count) | {"request": request}, lines)[0]

    def _envelope(self, count: int) -> Json:
        ahead = min(count, len(self._ahead))
        placed, digest = count - ahead, self._end_digest
        if placed < len(self._ids):
            digest = [self._start.digest, *wire.chain(self._start.digest, self._ids[:placed])][-1]
        end = Cursor(self._head.log, self._start.seq + placed, digest)
        return {
            "cursor": end.to_json(),
            "head": self._head.seq,
            "now": self._now,
            "ahead": ahead,
            "refused": self._refused,
        }


def _is_large(lines: list[bytes]) -> bool:
    return sum(map(len, lines)) > limits.PAGE_BYTES


def _answers_to_claims(tenant: Tenant, ops: dict[int, Op]) -> list[bytes]:
    """The grants for the claims just offered, sent out of turn, so that a large file holds none of them up."""
    cards = list({op.entity: None for op in ops.values() if op.kind == "card.claim"})[:_MOST_AHEAD]
    newest = [write for card in cards for write in claims.grants(tenant.replica.entity(card))[-1:]]
    sql = "SELECT id, header, body FROM ops WHERE stamp = ? AND id = ?"
    return [wire.line(*row) for id, stamp, _ in newest for row in tenant.replica.db.rows(sql, stamp, id)]
