"""The state of one entity, and the ways in which concurrent writes to it merge.

A *register* keeps every value that no later write has replaced. A *set* is a register for each member,
in which an add beats a concurrent remove. A *list* only grows, so its ops are its state.
"""

from typing import Any

from gears_schemas import times
from gears_schemas.errors import Json
from gears_schemas.op import Op

Register = list[list[Any]]  # [op id, stamp, value] for each unreplaced write, oldest first

SETS = ("labels/", "blockedBy/", "artifacts/", "aliases/")


class Entity:
    """What an entity's ops fold to. Every attribute is plain JSON, so a long history can be snapshot."""

    __slots__ = ("base", "count", "created", "edits", "extra", "id", "last", "stamp")

    def __init__(self, id: str) -> None:
        self.id = id
        self.clear()

    def clear(self) -> None:
        self.count = 0  # ops folded
        self.stamp = 0  # of the last of them
        self.last = ""  # and its id
        self.created: Json | None = None  # the header of the first create; None until one arrives
        self.base: Json = {}  # the fields that it was created with
        self.edits: dict[str, Register] = {}
        self.extra: Json = {}  # whatever else its subject's fold keeps

    def to_json(self) -> Json:
        return {name: getattr(self, name) for name in self.__slots__}

    @classmethod
    def from_json(cls, snapshot: Json) -> "Entity":
        entity = cls(snapshot["id"])
        for name, value in snapshot.items():
            setattr(entity, name, value)
        return entity

    def born(self, name: str) -> str | None:
        """The agent, project or workspace that it was created by or in."""
        return self.created.get(name) if self.created else None

    def at(self) -> int:
        """When it was created: as its source says if it was imported, and otherwise by the stamp."""
        return moment(self.base.get("at"), self.created["stamp"] if self.created else self.stamp)

    def get(self, field: str) -> Any:
        register = self.edits.get(field)
        return self.base.get(field) if register is None else _shown(field, register)

    def fields(self) -> Json:
        """Every field as it shows, in the order first written. A removed one is None."""
        if not self.edits:
            return self.base
        return self.base | {field: _shown(field, register) for field, register in self.edits.items()}

    def members(self, name: str) -> list[str]:
        start = len(name) + 1
        return [path[start:] for path, there in self.fields().items() if there and path[:start] == name + "/"]

    def seen(self, fields: Json) -> list[str]:
        """The ops that a write to these fields replaces."""
        ids = {write[0] for field in fields for write in self.edits.get(field, ())}
        if self.created and not self.edits.keys() >= fields.keys():
            ids.add(self.created["id"])
        return sorted(ids)

    def clashes(self) -> dict[str, list[Any]]:
        """The fields with several different unreplaced values, each with the one that shows first."""
        found = {}
        for field, register in self.edits.items():
            if len(register) > 1 and not field.startswith(SETS):
                values: list[Any] = []
                for _, _, value in reversed(register):
                    if value not in values:
                        values.append(value)
                if len(values) > 1:
                    found[field] = values
        return found


def _shown(field: str, register: Register) -> Any:
    if len(register) > 1 and field.startswith(SETS):
        return any(write[2] for write in register) or None
    return register[-1][2]


def written(register: Register, op: Op, value: Any) -> Register:
    """A write replaces the values that it saw, and only those.

    Its stamp is above theirs, so a fold always meets it after them and needs no tombstones.
    """
    if not register:
        return [[op.id, op.stamp, value]]
    replaced = op.replaces
    return [*(write for write in register if write[0] not in replaced), [op.id, op.stamp, value]]


def create(entity: Entity, op: Op, data: Json) -> None:
    """Creates lie under all edits, so a second one never beats or clashes with an edit.

    Of several, the first supplies the fields, unless a later one has a higher `version`.
    """
    if entity.created is None:
        entity.created = op.head | {"id": op.id}
        entity.base = data
    elif whole(data.get("version")) > whole(entity.base.get("version")):
        entity.base = data


def edit(entity: Entity, op: Op, data: Json) -> None:
    for field, value in data.items():
        if field != "nonce":
            entity.edits[field] = written(entity.edits.get(field, []), op, value)


def append(entity: Entity, _op: Op, _data: Json) -> None:
    entity.extra["notes"] = entity.extra.get("notes", 0) + 1


# A fold never fails, so it reads each value through one of these.


def text(value: Any, otherwise: Any = None) -> Any:
    return value if type(value) is str else otherwise


def texts(value: Any) -> list[str]:
    return [item for item in value if type(item) is str] if type(value) is list else []


def whole(value: Any, otherwise: int = 0) -> int:
    return value if type(value) is int and 0 <= value < 2**62 else otherwise


def moment(value: Any, otherwise: int = 0) -> int:
    return value if type(value) is int and 0 <= value <= times.LATEST else otherwise
