"""Reading skill bundles. One bad bundle never affects another."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gears_local.hub.reading import read_object, read_small
from gears_local.render.text import one_line
from gears_schemas.errors import GearsError, Json, explained
from gears_schemas.markdown import prose_lines, split_front_matter, title_of

ALL_TOOLS = "*"
_TEXT_FIELDS = ("name", "description", "version", "category")


class Skill(NamedTuple):
    """`bindings` maps a server's id to the names of its tools. A generated skill has no `path`."""

    name: str
    layer: str
    path: Path | None
    description: str = ""
    text: str = ""
    bindings: dict[str, list[str]] = {}  # noqa: RUF012
    version: str = "1.0.0"
    category: str = "general"
    auto: bool = False
    warnings: tuple[str, ...] = ()
    broken: str = ""  # the cause

    @property
    def names(self) -> set[str]:
        """What it answers to, in folded case."""
        return {self.name.casefold(), self.path.name.casefold() if self.path else self.name.casefold()}

    def binds(self, server_id: str, tool: str) -> bool:
        tools = self.bindings.get(server_id, ())
        return tool in tools or ALL_TOOLS in tools


def scan(folder: Path, layer: str) -> Iterator[Skill]:
    """The bundles in a skills directory, broken ones included."""
    try:
        names = sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return
    for name in names:
        if not name.startswith(".") and _is_meant_as_bundle(path := folder / name):
            yield read_skill(path, layer)


def _is_meant_as_bundle(path: Path) -> bool:
    try:
        return any(name.lower() in ("skill.md", "manifest.json") for name in os.listdir(path))
    except NotADirectoryError:
        return False
    except OSError:
        return True  # a dangling link or a closed directory, which is worth a report


def read_skill(path: Path, layer: str) -> Skill:
    folder_name = os.fsencode(path.name).decode(errors="replace")
    if folder_name != path.name:
        return Skill(
            folder_name, layer, path.with_name(folder_name), broken="Its name is not UTF-8. Rename it."
        )
    try:
        return _read(path, layer)
    except (GearsError, OSError) as error:
        dangling = path.is_symlink() and not os.path.exists(path)
        cause = (
            f"It links to {os.readlink(path)}, which does not exist." if dangling else str(explained(error))
        )
        return Skill(folder_name, layer, path, broken=cause)


def whole_skill(path: Path) -> Skill:
    """The bundle that a command was pointed at, or a refusal."""
    if not os.path.lexists(path / "SKILL.md"):
        raise GearsError("not_a_skill", f"{path} holds no SKILL.md. Give the directory of one skill.")
    skill = read_skill(path, "global")
    if skill.broken:
        raise GearsError("not_a_skill", f"The skill in {path} is broken. {skill.broken}")
    return skill


def _read(path: Path, layer: str) -> Skill:
    file = path / "SKILL.md"
    # A cloned project could otherwise have any of the user's files printed into a model's context.
    if layer == "project" and file.is_symlink() and not os.path.realpath(file).lower().endswith(".md"):
        raise GearsError("bad_file", f"{file} links to a file that is not Markdown. Replace the link.")
    text = read_small(file).replace("\r\n", "\n").replace("\r", "\n")
    block, body = split_front_matter(text)
    warnings = []
    try:
        fields = _front_matter(block, text, file)
    except GearsError as error:
        fields = {}
        warnings.append(f"{error} Until then its front matter is ignored.")
    manifest = path / "manifest.json"
    fields |= _fields(read_object(manifest), manifest)
    fields["name"] = " ".join(fields.get("name", path.name).split())
    fields["description"] = " ".join(fields.get("description", "").split()) or _summary(body)
    return Skill(layer=layer, path=path, text=text, warnings=tuple(warnings), **fields)


def _front_matter(block: str | None, text: str, file: Path) -> Json:
    if block is None:
        if re.search(r"^---[ \t]*\n(?:name|description)[ \t]*:", text[:400], re.M | re.I):
            advice = "must be the first thing in the file, between two --- lines. Correct it."
            raise GearsError("bad_skill", f"The front matter of {file} {advice}")
        return {}
    from gears_schemas.yaml_text import parse_yaml

    lines_above = "\n" * text.count("\n", 0, text.find(block))
    found = parse_yaml(lines_above + block, str(file), strings=True) or {}
    if not isinstance(found, dict):
        raise GearsError("bad_skill", f"The front matter of {file} must be `key: value` lines. Correct it.")
    return _fields(found, file)


def _fields(given: Json, source: Path) -> Json:
    """The fields of a Skill that a manifest or front matter sets."""
    given = _folded(given)
    fields: Json = {}
    for key in _TEXT_FIELDS:
        if isinstance(given.get(key), list | dict | bool):
            raise GearsError("bad_skill", f"{source}: {key} must be text. Put it in quotes.")
        if text := str(given.get(key, "")).strip():
            fields[key] = text
    if "mcp_servers" in given:
        fields["bindings"] = _bindings(given["mcp_servers"], source)
    if "activation" in given:
        activation = given["activation"]
        strategy = (
            _folded(activation).get("strategy", "manual") if isinstance(activation, dict) else activation
        )
        if (strategy := str(strategy).strip().lower()) not in ("manual", "auto", "semantic"):
            raise GearsError("bad_skill", f"{source}: activation.strategy must be manual, auto or semantic.")
        fields["auto"] = strategy == "auto"
    return fields


def _folded(mapping: Json) -> Json:
    return {key.strip().lower().replace("-", "_"): v for key, v in mapping.items() if v not in (None, "")}


def _bindings(given: Any, source: Path) -> dict[str, list[str]]:
    bindings: dict[str, list[str]] = {}
    for item in given if isinstance(given, list) else [None]:
        entry = _folded(item) if isinstance(item, dict) else {"server_id": item}
        # Only a bare id means every tool, so that a mistyped `tools` never unlocks more.
        tools = entry.get("tools", [ALL_TOOLS] if len(entry) == 1 else None)
        words: list[Any] = [entry.get("server_id"), *tools] if isinstance(tools, list) else [None]
        if not all(isinstance(word, str) for word in words):
            example = '[{"server_id": "fs", "tools": ["read_file"]}]'
            raise GearsError("bad_skill", f"{source}: mcp_servers must be a list such as {example}.")
        bindings[words[0]] = list(dict.fromkeys([*bindings.get(words[0], []), *words[1:]]))
    return bindings


def _summary(body: str) -> str:
    """A stand-in for a missing description: the title, or else the first line of prose."""
    lines = (line for _, _, line in prose_lines(body[:4096]) if line.strip("- \t"))
    return one_line(title_of(body) or next(lines, ""), 200)
