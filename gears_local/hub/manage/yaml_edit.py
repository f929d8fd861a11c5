"""Changing a YAML file that a person wrote, so that its comments and layout stay."""

from collections.abc import Iterator
from typing import Any

import yaml

from gears_schemas.errors import GearsError
from gears_schemas.yaml_text import dump_yaml, parse_yaml

_Splice = tuple[int, int, str]


def edited(text: str, old: Any, new: Any) -> str:
    """`text`, which holds `old`, with the smallest parts rewritten that make it hold `new`."""
    plain = text.replace("\r\n", "\n")
    plain += "\n" if plain and not plain.endswith("\n") else ""
    try:
        root = yaml.compose(plain, Loader=yaml.BaseLoader)
        for start, end, part in sorted(_splices(plain, root, old, new), reverse=True):
            plain = plain[:start] + part + plain[end:]
        if parse_yaml(plain, "") != new:
            plain = dump_yaml(new)
    except (GearsError, yaml.YAMLError):
        plain = dump_yaml(new)
    return plain.replace("\n", "\r\n") if "\r\n" in text else plain


def _splices(text: str, root: Any, old: Any, new: Any) -> list[_Splice]:
    if _can_descend(root, old, new):
        return list(_descend(text, root, old, new))
    if root and root.end_mark.index > root.start_mark.index:
        return [(root.start_mark.index, _line_end(text, root), dump_yaml(new))]
    return [(len(text), len(text), dump_yaml(new))]


def _can_descend(node: Any, old: Any, new: Any) -> bool:
    is_block = isinstance(node, yaml.CollectionNode) and not node.flow_style
    return is_block and type(old) is type(new) and bool(new)


def _descend(text: str, node: Any, old: Any, new: Any) -> Iterator[_Splice]:
    column = node.start_mark.column
    if isinstance(old, dict):
        for key, value in node.value:
            before, after = old[key.value], new.get(key.value)
            if before != after and _can_descend(value, before, after):
                yield from _descend(text, value, before, after)
            elif before != after:
                yield key.start_mark.index, _end(text, value), _block({key.value: after}, column).strip()
        added: Any = {key: value for key, value in new.items() if key not in old}
    elif len(old) == len(new):
        for item, before, after in zip(node.value, old, new, strict=True):
            if before != after and _can_descend(item, before, after):
                yield from _descend(text, item, before, after)
            elif before != after:
                yield _item_start(text, item), _line_end(text, item), _block([after], column)
        added = []
    else:
        for item, before in zip(node.value, old, strict=True):
            if before not in new:
                yield _item_start(text, item), _line_end(text, item), ""
        added = [item for item in new if item not in old]
    if added:
        yield _line_end(text, node), _line_end(text, node), _block(added, column)


def _block(value: Any, column: int) -> str:
    return "".join(" " * column + line + "\n" for line in dump_yaml(value).removesuffix("\n").split("\n"))


def _item_start(text: str, item: Any) -> int:
    return text.rfind("\n", 0, text.rfind("-", 0, item.start_mark.index)) + 1


def _end(text: str, node: Any) -> int:
    """Where the node's own text stops. A block's end mark lies further on, past any comments."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    end: int = node.end_mark.index
    return end - (text[end - 1] == "\n")


def _line_end(text: str, node: Any) -> int:
    return text.index("\n", _end(text, node)) + 1
