"""The shapes in force in a workspace, and checking a write against them."""

from collections import Counter
from collections.abc import Callable

from gears_local.store.database import EACH, each
from gears_local.verbs.context import Context
from gears_schemas import ids, shapes
from gears_schemas.errors import GearsError, Json, near
from gears_schemas.folds import artifacts

BUILT_IN = "built-in-1"  # raise it with any change to a built-in shape

Fault = tuple[str, str]  # path and message


def override_ids(workspace: str, layer: str) -> list[str]:
    return [ids.artifact_id(workspace, f"shape--{layer}.{ending}") for ending in ("yml", "yaml")]


class Shape:
    """`version` goes into an op's header, so that the server checks the op by the same rules."""

    def __init__(self, ctx: Context, name: str) -> None:
        self.name = name
        key = ("shape", ctx.workspace, name)
        if key not in ctx.memo:
            heads = _overriding_heads(ctx, name)
            schema = shapes.in_force(name, {layer: head["shape"] for layer, head in heads.items()})
            ctx.memo[key] = heads, schema
        self.heads: dict[str, Json] = ctx.memo[key][0]
        self.schema: Json = ctx.memo[key][1]
        self.version = [BUILT_IN, *(f"{layer}:{head['revision']}" for layer, head in self.heads.items())]

    def check(
        self,
        document: Json,
        refusal: str,
        before: Callable[[], Json] | None = None,
        former: "Shape | None" = None,
    ) -> None:
        """Refuse the document for its faults; or, given what it was `before`, for those that it adds.

        `former` is the shape that applied before, where the change is one of type.
        """
        faults = shapes.problems(self.schema, document)
        if faults and before:
            faults = _added(faults, shapes.problems((former or self).schema, before()))
        if faults:
            rules = f"Put right what is listed; `gears shape show {self.name}` gives the rules."
            raise GearsError("shape", f"{refusal} {rules}", faults)


def _added(faults: list[Fault], old: list[Fault]) -> list[Fault]:
    """A fault that has only moved up its list, as an item before it went, is not a new one."""

    def unplaced(fault: Fault) -> Fault:
        return ".".join(part for part in fault[0].split(".") if not part.isdecimal()), fault[1]

    kept = set(faults) & set(old)
    moved = Counter(unplaced(fault) for fault in old if fault not in kept)
    added = []
    for fault in faults:
        if fault not in kept:
            moved[unplaced(fault)] -= 1
            added += [fault] if moved[unplaced(fault)] < 0 else []
    return added


def _overriding_heads(ctx: Context, name: str) -> dict[str, Json]:
    """Of a shape in conflict, the last head counts."""
    layer_of = {id: layer for layer in shapes.layers(name) for id in override_ids(ctx.workspace, layer)}
    saved = {id for (id,) in ctx.replica.rows(f"SELECT id FROM artifacts WHERE id IN {EACH}", each(layer_of))}
    heads = {}
    for id in filter(saved.__contains__, layer_of):
        live = artifacts.versions(artifacts.heads(ctx.replica.entity(id)))
        if live[-1]["shape"] is not None:
            heads[layer_of[id]] = live[-1] | {"conflicted": len(live) > 1}
    return heads


def named_version(ctx: Context, name: str, workspace: str, version: list[str]) -> Json | None:
    """The shape that an op was written under, if this replica knows that version."""
    if version[:1] != [BUILT_IN] or name not in shapes.SHAPE_NAMES:
        return None
    overrides = {}
    for layer, _, revision in (part.partition(":") for part in version[1:]):
        ops = (
            op
            for id in override_ids(workspace, layer)
            for op in ctx.replica.log.history(id, artifacts.REVISION)
        )
        saved = (artifacts.revision_of(op, op.data) for op in ops if op.data)
        overrides[layer] = next((one["shape"] for one in saved if one["revision"] == revision), None)
    known = {layer: override for layer, override in overrides.items() if override is not None}
    return shapes.in_force(name, known) if len(known) == len(overrides) else None


def _summary(shape: Shape) -> Json:
    conflicted = {"conflicted": True} if any(head["conflicted"] for head in shape.heads.values()) else {}
    return {"name": shape.name, "overrides": [head["name"] for head in shape.heads.values()]} | conflicted


def list_shapes(ctx: Context) -> Json:
    return {"shapes": [_summary(Shape(ctx, name)) for name in shapes.SHAPE_NAMES]}


def show_shape(ctx: Context, *, name: str) -> Json:
    bare = name.strip().lower().removeprefix("shape--").removesuffix(".yaml").removesuffix(".yml")
    if bare not in shapes.SHAPE_NAMES:
        advice = near(bare, shapes.SHAPE_NAMES) or f" There are: {', '.join(shapes.SHAPE_NAMES)}."
        raise GearsError("not_found", f"There is no shape {name[:80]!r}.{advice}")
    shape = Shape(ctx, bare)
    return _summary(shape) | {"shape": shape.schema}
