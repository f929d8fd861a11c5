"""Folds turn one entity's ops, in (stamp, id) order, into its state and its rows in the views.

A fold never fails: it passes over an op that it does not know, and over a value of the wrong type.
"""

from gears_schemas import ids
from gears_schemas.folds import agents, artifacts, cards, desk, projects, session, shares
from gears_schemas.folds.subject import Row, Subject
from gears_schemas.merge import Entity
from gears_schemas.op import REDACT, VERSION, Op
from gears_schemas.redaction import with_stand_ins

SUBJECTS: dict[str, Subject] = {
    ids.AGENT: agents.SUBJECT,
    ids.ARTIFACT: artifacts.SUBJECT,
    ids.CARD: cards.SUBJECT,
    ids.CHUNK: artifacts.CHUNKS,
    ids.DESK: desk.SUBJECT,
    ids.ENTRY: session.SUBJECT,
    ids.PROJECT: projects.SUBJECT,
    ids.SHARE: shares.SUBJECT,
}


def apply(entity: Entity, op: Op) -> None:
    """Fold in an op that sorts after all that the entity has seen."""
    entity.count += 1
    entity.stamp = op.stamp
    entity.last = op.id
    subject = SUBJECTS.get(entity.id[-1])
    step = subject.steps.get(op.kind) if subject else None
    if op.head["v"] != VERSION or not (step or op.kind == REDACT):
        entity.extra["unknown"] = entity.extra.get("unknown", 0) + 1
    elif step is None:
        entity.extra["redacted"] = True
    elif op.data is not None:
        step(entity, op, op.data)


def follows(entity: Entity, op: Op) -> bool:
    """Whether applying this op alone gives what a whole fold would."""
    in_order = op.stamp > entity.stamp or (op.stamp == entity.stamp and op.id > entity.last)
    return in_order and op.kind != REDACT and "redacted" not in entity.extra


def fold(id: str, ops: list[Op], into: Entity | None = None) -> Entity:
    if into:
        into.clear()
    entity = into or Entity(id)
    for op in with_stand_ins(sorted(ops)) if len(ops) > 1 else ops:
        apply(entity, op)
    return entity


def rows(entity: Entity) -> list[Row]:
    subject = SUBJECTS.get(entity.id[-1])
    found = subject.rows(entity) if subject and entity.count else []
    if "unknown" in entity.extra:
        found.append(("unknown", (entity.id, entity.extra["unknown"])))
    return found
