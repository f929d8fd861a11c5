"""Keeping the views equal to a fold of the log.

Within a transaction, entities are folded in memory. Their rows are written when something reads a view, and
at the commit: only those that differ, and in bulk.
"""

from collections import defaultdict
from collections.abc import Collection
from functools import cache

import orjson

from gears_local.store import waits
from gears_local.store.database import EACH, Database, each
from gears_local.store.log import Histories, Log, Numbered
from gears_local.store.schema import VIEWS
from gears_schemas import folds
from gears_schemas.folds.subject import Row
from gears_schemas.ids import ARTIFACT
from gears_schemas.merge import Entity, text
from gears_schemas.op import Op, stored

SNAPSHOT_FROM = 16  # ops; a shorter history folds about as fast as a snapshot loads

_NOTES = ("card.note", "desk.note")
_WORDLESS = frozenset(("card.key", "card.claim", "card.release", "card.grant", "desk.read", *_NOTES))

SearchText = tuple[int, str, str | None, str]  # a number that stays the same, title, text and entity


class Views:
    def __init__(self, db: Database, log: Log) -> None:
        self._db = db
        self._log = log
        self.forget()

    def forget(self) -> None:
        """Drop what is held in memory. It is good for one transaction only."""
        self._entities: dict[str, Entity] = {}
        self._first: dict[str, int] = {}  # the number of each entity's first op
        self._stored_rows: dict[str, list[Row]] = {}  # of the entities changed since the last flush
        self._reworded: set[str] = set()
        self._note_texts: list[SearchText] = []
        self.dropped_a_body = False

    def let_go(self) -> None:
        """Write the rows, and drop the entities."""
        self.flush()
        self._entities, self._first = {}, {}

    def entity(self, id: str) -> Entity:
        if id not in self._entities:
            self.load([id])
        return self._entities[id]

    def start(self, id: str) -> Entity:
        """An entity whose id was just drawn at random, which saves looking for it."""
        entity = self._entities[id] = Entity(id)
        return entity

    def load(self, ids: Collection[str]) -> Histories:
        """Gives the ops that it had to read."""
        wanted = {id for id in ids if id not in self._entities}
        if not wanted:
            return {}
        if len(wanted) == 1 and not self._db.value("SELECT 1 FROM ops WHERE entity = ? LIMIT 1", *wanted):
            self.start(*wanted)
            return {}
        sql = f"SELECT entity, first, state FROM snapshots WHERE entity IN {EACH}"
        for id, first, state in self._db.rows(sql, each(wanted)):
            self._entities[id], self._first[id] = Entity.from_json(orjson.loads(state)), first
            wanted.remove(id)
        histories = self._log.of_entities(wanted)
        for id, (first, ops) in histories.items():
            self._entities[id], self._first[id] = folds.fold(id, ops), first
            wanted.remove(id)
        self._entities.update({id: Entity(id) for id in wanted})
        return histories

    def take(self, ops: Numbered, loaded: Histories) -> None:
        """Fold in ops just stored. Their entities were `loaded` before that."""
        out_of_order = set()
        for n, op in ops:
            id = op.entity
            entity = self._entities[id]
            if id in loaded:
                loaded[id][1].append(op)
            if id not in self._stored_rows:
                self._stored_rows[id] = folds.rows(entity) if entity.count else []
                self._first.setdefault(id, n)
            if id not in out_of_order and folds.follows(entity, op):
                folds.apply(entity, op)
            else:
                out_of_order.add(id)
            if op.kind not in _WORDLESS:
                self._reworded.add(id)
            elif op.kind in _NOTES:
                self._queue_note(n, op)
        if out_of_order:
            at_hand = {id: loaded[id] for id in out_of_order if id in loaded}
            self._refold(at_hand | self._log.of_entities(out_of_order - at_hand.keys()))

    def _refold(self, histories: Histories) -> None:
        """Fold entities from their first op. Their stored rows are already noted, or there are none."""
        for id, (first, ops) in histories.items():
            # In place, as a verb may be holding it.
            entity = self._entities[id] = folds.fold(id, ops, self._entities.get(id))
            self._first[id] = first
            self._stored_rows.setdefault(id, [])
            self._reworded.add(id)
            if "redacted" in entity.extra:
                self.dropped_a_body |= self._log.drop_redacted_bodies(ops)
                self.requeue_notes(id)

    def requeue_notes(self, id: str) -> None:
        notes = [op for op in self._log.history(id) if op.kind in _NOTES]
        numbers = self._log.numbers(notes)
        for op in notes:
            self._queue_note(numbers[op.id], op)

    def _queue_note(self, n: int, op: Op) -> None:
        # Odd numbers, since the note may be its entity's first op here, and the entity takes the even one.
        self._note_texts.append((2 * n + 1, "", text((op.data or {}).get("text"), ""), op.entity))

    def rebuild(self) -> None:
        """Fill empty views from the log, holding only a page of entities at a time."""
        after = ""
        sql = "SELECT DISTINCT entity FROM ops WHERE entity > ? ORDER BY entity LIMIT 500"
        while ids := [id for (id,) in self._db.rows(sql, after)]:
            self._refold(self._log.of_entities(ids))
            notes = f"SELECT n, id, header, body FROM ops WHERE entity IN {EACH} AND kind IN (?, ?)"
            plain = (id for id in ids if "notes" in self._entities[id].extra)
            for n, *raw in self._db.rows(notes, each(plain), *_NOTES):
                if (op := stored(*raw)).data is not None:
                    self._queue_note(n, op)
            self.flush()
            self.forget()
            after = ids[-1]

    def flush(self) -> None:
        if not self._stored_rows:
            return
        gone: dict[str, list[tuple[object, ...]]] = defaultdict(list)
        new: dict[str, list[tuple[object, ...]]] = defaultdict(list)
        snapshots = []
        for id, before in self._stored_rows.items():
            entity = self._entities[id]
            after = folds.rows(entity)
            if before:
                kept = set(before).intersection(after)
                after = [row for row in after if row not in kept]
                if len(kept) < len(before):
                    for view, columns in set(before) - kept:
                        gone[view].append(columns)
            for view, columns in after:
                new[view].append(columns)
            if entity.count >= SNAPSHOT_FROM:
                snapshots.append((id, self._first[id], orjson.dumps(entity.to_json())))
        for view, rows in gone.items():
            self._db.run_many(_delete(view), [columns[: VIEWS[view].key] for columns in rows])
        for view, rows in new.items():
            self._db.run_many(_insert(view), rows)
        if snapshots:
            self._db.run_many("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?)", snapshots)
        waits.update(self._db, gone, new)
        self._queue_texts()
        self._stored_rows = {}

    def _queue_texts(self) -> None:
        texts = self._note_texts
        for id in self._stored_rows:
            subject = folds.SUBJECTS.get(id[-1])
            if id in self._reworded and subject and subject.words and self._entities[id].created:
                texts.append((2 * self._first[id], *subject.words(self._entities[id]), id))
            elif subject and subject.words and "redacted" in self._entities[id].extra:
                texts.append((2 * self._first[id], "", "", id))  # its stand-in is yet to arrive
        if files := [(n, title, id) for n, title, _, id in texts if id[-1] == ARTIFACT]:
            self._db.run_many("INSERT OR REPLACE INTO file_queue VALUES (?, ?, ?)", files)
            texts = [text for text in texts if text[3][-1] != ARTIFACT]
        if texts:
            self._db.run_many("INSERT OR REPLACE INTO search_queue VALUES (?, ?, ?, ?)", texts)
        self._note_texts, self._reworded = [], set()


@cache
def _insert(view: str) -> str:
    names = VIEWS[view].names
    return f"INSERT OR REPLACE INTO {view} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"


@cache
def _delete(view: str) -> str:
    key = VIEWS[view].names[: VIEWS[view].key]
    return f"DELETE FROM {view} WHERE {' AND '.join(f'{name} = ?' for name in key)}"
