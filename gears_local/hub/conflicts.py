"""The names under which unlocked tools are exposed. Pure: the same tools always get the same names."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from gears_local.hub.fixed_tools import HUB_TOOLS
from gears_schemas.errors import Json

_COVERED = {
    "file_io": ("read_file", "write_file", "list_directory"),
    "web_search": ("search", "brave_search"),
}

ToolKey = tuple[str, str]  # a server's id, and its own name for the tool


def expose(
    unlocked: Sequence[ToolKey], categories: Json, earlier: Mapping[str, ToolKey] | None = None
) -> dict[str, ToolKey]:
    """Tools by exposed name, without those that a category hides.

    A name in `earlier` is never given to another tool, so a client with an old list cannot be misrouted.
    """
    wishes = _wishes(unlocked, categories)
    earlier = earlier or {}
    exposed: dict[str, ToolKey] = {}
    # Default names go first, so that a category cannot take one and push its owner to a suffix.
    for key in sorted(unlocked, key=lambda key: (key in wishes, key)):
        if (wish := wishes.get(key, _default(key))) is not None:
            free = (name for name in _candidates(wish, key) if name not in exposed and name not in HUB_TOOLS)
            exposed[next(name for name in free if earlier.get(name, key) == key)] = key
    return dict(sorted(exposed.items()))


def _default(key: ToolKey) -> str:
    return "_".join(key)


def _candidates(wish: str, key: ToolKey) -> Iterator[str]:
    yield wish
    yield _default(key)
    yield from (f"{_default(key)}_{number}" for number in count(2))


def _wishes(unlocked: Sequence[ToolKey], categories: Json) -> dict[ToolKey, str | None]:
    """The name that a category asks for each tool it covers, or None to hide it. The first category wins."""
    wishes: dict[ToolKey, str | None] = {}
    for name, category in categories.items():
        covered = category.get("tools", _COVERED.get(name, ()))
        members = [key for tool in covered for key in unlocked if key[1] == tool and key not in wishes]
        preferred = [key for key in members if key[0] == category.get("preferred")]
        strategy = category.get("strategy", "namespace")
        for key in members if preferred else ():
            server, tool = key
            if key not in preferred:
                prefix = category.get("namespace_prefix") or f"{server}_"
                wishes[key] = prefix + tool if strategy == "namespace" else None
            elif strategy == "unify":
                wishes[key] = (category.get("unified_name") or tool) if key == preferred[0] else _default(key)
            else:
                wishes[key] = tool
    return wishes
