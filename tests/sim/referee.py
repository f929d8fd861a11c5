"""Checks each transaction of the server as it ends: one key a card, and one confirmed holder."""

from contextlib import contextmanager

from gears_schemas.folds import cards, claims
from gears_schemas.op import stored
from gears_schemas.times import SECOND
from tests.sim.witness import require


class Referee:
    def __init__(self, server):
        self._server, self._cluster = server, server.cluster
        self.length = server.replica.log.end()[0]
        with server.replica.read():
            self._cards = {id: server.replica.entity(id) for id in server.column("SELECT card FROM keys")}

    @contextmanager
    def watching(self, sender=None):
        witness = self._cluster.witness
        made = len(witness.made)
        try:
            yield
        finally:
            if rows := self._server.replica.log.after(self.length, 2**30, 2**30):
                self.length = rows[-1][0]
                ops = [stored(*row[1:]) for row in rows if b'"card.' in row[2]]
                self._judge(ops, {op.id for op in witness.made[made:]}, sender)

    def _judge(self, ops, decided, sender):
        replica = self._server.replica
        offered = {id for op in ops if op.id not in decided for id in op.replaces}
        with replica.read():
            for id in dict.fromkeys(op.entity for op in ops):
                before, card = self._cards.get(id), replica.entity(id)
                self._cards[id] = card
                own = [op for op in ops if op.entity == id and op.id in decided]
                self._judge_key(before, card, offered, own, sender)
                if card.created:
                    self._judge_claim(before, card, offered, own)

    def _judge_key(self, before, card, superseded, decided, sender):
        keys = set(cards.keys(card))
        if not (keys or card.created):
            return
        require(len(keys) == 1, "one key a card", f"{card.id} has the keys {keys} on the server")
        key = keys.pop()
        sql = "SELECT card FROM keys WHERE prefix = ? AND number = ? AND card != ?"
        twins = self._server.column(sql + " AND current", *key, card.id)
        require(not twins, "one card a key", f"{key} names {card.id} and {twins}")
        if before and cards.keys(before) and superseded.isdisjoint(id for id, *_ in before.extra["keys"]):
            require(key in cards.keys(before), "a card keeps its key", f"{card.id} is now {key}")
        if [op.kind for op in decided].count("card.key") == len(card.extra["everyKey"]):
            used = [
                id for id, other in self._cards.items() if id != card.id and key in cards.every_key(other)
            ]
            require(not used, "no number is reused", f"{key} went to {card.id} after {used}")
            if sender and not sender.replica.log.parked_count():
                used = sender.column(sql, *key, card.id)
                require(not used, "decisions go first", f"{sender.name} knew {key} as {used}")

    def _judge_claim(self, before, card, superseded, decided):
        now, granted = self._cluster.now, claims.granted(card)
        require(len(granted) <= 1, "one confirmed holder", f"{card.id} is granted to {granted}")
        require(not claims.unanswered(card), "every claim is answered", card.id)
        for claim in granted:
            longest = now + claim["seconds"] * SECOND
            is_new = any(op.kind == "card.grant" and claim["request"] in op.data["answers"] for op in decided)
            holds = claim["until"] == longest if is_new else claim["until"] <= longest
            require(holds, "claims run by the authority's clock", f"{claim} at {now}")
        if not (before and before.created) or cards.state_of(card) not in cards.CLAIMABLE_STATES:
            return
        if superseded.isdisjoint(id for id, *_ in claims.grants(before)):
            for held in claims.granted(before):
                if held["until"] > now and not claims.ended(card, held):
                    kept = [claim["request"] for claim in granted] == [held["request"]]
                    require(kept, "a live claim stands", f"{held} gave way to {granted}")
