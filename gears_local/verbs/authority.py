"""Acting as the authority: give the pure decisions what they need to know, and write what they decide."""

from gears_local.store.replica import Replica
from gears_local.verbs.writer import Writer
from gears_schemas import authority
from gears_schemas.authority import Decision
from gears_schemas.folds.cards import Key
from gears_schemas.op import Op


def has_lapsed_claims(replica: Replica, now: int) -> bool:
    return bool(replica.db.value("SELECT 1 FROM cards WHERE claim_until <= ?", now))


def settle(writer: Writer) -> None:
    """Decide for the cards written to since the last time, and for claims that lapse or are renewed.

    The views need not be flushed first: whatever they lack belongs to a touched card.
    """
    replica, db, now = writer.replica, writer.replica.db, writer.now()
    before = replica.touched_cards
    sql = "SELECT id, claim_holder, claim_until, claim_seconds, claim_confirmed FROM cards WHERE claim_until >= 0"
    for id, holder, until, seconds, confirmed in db.rows(sql):
        is_due = until <= now or (
            holder in writer.holders
            and (not confirmed or authority.claim_end(until, seconds, now, True) != until)
        )
        if is_due and id not in before:
            before[id] = authority.held_by(replica.entity(id))
    if not before:
        return
    touched = sorted(
        ((replica.entity(id), held) for id, held in before.items()), key=lambda pair: pair[0].at()
    )

    def prefix_of(project: str) -> str | None:
        prefix = replica.entity(project).get("prefix")
        return prefix if isinstance(prefix, str) else None

    def highest(prefix: str) -> int:
        return db.value("SELECT max(number) FROM keys WHERE prefix = ?", prefix) or 0

    def holders(key: Key) -> list[str]:
        return [
            id for (id,) in db.rows("SELECT card FROM keys WHERE prefix = ? AND number = ? AND current", *key)
        ]

    keys = list(authority.decide_keys(touched, prefix_of, highest, holders))
    _write(writer, keys)
    _write(
        writer, [d for card, held in touched for d in authority.decide_claim(card, held, now, writer.holders)]
    )
    if keys:
        replica.views.flush()  # the next decision must see these numbers
    replica.touched_cards = {}


def _write(writer: Writer, decisions: list[Decision]) -> None:
    if decisions:
        writer.store([op_for(writer, decision) for decision in decisions])


def op_for(writer: Writer, decision: Decision) -> Op:
    card = writer.replica.entity(decision.data.get("card", decision.entity))
    return writer.make(
        decision.kind,
        decision.entity,
        decision.data,
        workspace=card.born("workspace"),
        project=card.born("project"),
        agent=decision.agent,
        replaces=decision.replaces,
    )
