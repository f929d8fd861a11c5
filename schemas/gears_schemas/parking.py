"""Which ops fall with a refused one. The server and the device apply the same rule."""

from collections.abc import Iterable

from gears_schemas.folds.artifacts import CHUNK, REVISION
from gears_schemas.merge import texts
from gears_schemas.op import Op


def depends_on(cause: str) -> str:
    return f"It depends on op {cause[:8]}, which was refused."


class Refused:
    def __init__(self, ops: Iterable[Op] = ()) -> None:
        self._causes: dict[str, str] = {}  # by op id, transaction or entity: the refused op behind it
        for op in ops:
            self.add(op, op.id)

    def add(self, op: Op, cause: str) -> None:
        # Nothing written to a card or item shows without its create. An imported one may have another.
        is_the_only_create = op.kind in ("card.create", "desk.create") and "version" not in (op.data or ())
        for name in (op.id, op.transaction, *([op.entity] if op.kind == CHUNK or is_the_only_create else [])):
            self._causes.setdefault(name, cause)

    def _cause(self, op: Op) -> str | None:
        chunks = texts(op.data.get("chunks")) if op.kind == REVISION and op.data else ()
        # A chunk can be written afresh, and † a key reserves its number even without its card.
        entity = [] if op.kind in (CHUNK, "card.key") else [op.entity]
        needs = (op.transaction, *texts(op.replaces), *chunks, *entity)
        return next((self._causes[name] for name in needs if name in self._causes), None)

    def dependants(self, ops: list[Op]) -> dict[str, str]:
        """Those of these ops that share a transaction with a refused op, replace it, or need what it makes.

        Each is given by id, with the id of the op whose refusal it follows from.
        """
        fallen: dict[str, str] = {}
        count = -1
        while self._causes and count < len(fallen):  # a fall can take earlier ops of its transaction along
            count = len(fallen)
            for op in ops:
                if op.id not in fallen and (cause := self._cause(op)):
                    fallen[op.id] = cause
                    self.add(op, cause)
        return fallen
