"""Registering everything that a package offers. Nothing in the package is run."""

import os
import re
import tomllib
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gears_local.hub.config import load_config
from gears_local.hub.manage import bundles, entries, folders
from gears_local.hub.manage.programs import revision
from gears_local.hub.places import Scope, checked_name, is_name, write_lock
from gears_local.hub.reading import read_object, read_small
from gears_local.hub.skills import Skill, whole_skill
from gears_schemas.errors import GearsError, Json


class Choices(NamedTuple):
    mcp_id: str | None
    mcp_script: str | None
    copy: bool


class _Step(NamedTuple):
    """`state` is added, unchanged or clash."""

    kind: str
    name: str
    state: str
    apply: Callable[[], object]


def onboard(scope: Scope, given: Path, choices: Choices, *, dry_run: bool) -> list[Json]:
    with nullcontext() if dry_run else write_lock():
        load_config(scope)  # a config that cannot be used must stop the plan, not its second half
        steps = _plan(scope, given.resolve(), choices)
        if clashes := [step for step in steps if step.state == "clash"]:
            problems = [(s.name, entries.taken(s.kind, s.name, scope).message) for s in clashes]
            raise GearsError("taken", "Nothing was written, since these names are taken.", problems)
        for step in steps:
            if step.state == "added" and not dry_run:
                step.apply()
    return [{"kind": step.kind, "name": step.name, "status": step.state} for step in steps]


def _plan(scope: Scope, package: Path, choices: Choices) -> list[_Step]:
    steps = []
    if (manifest := package / ".codex-plugin" / "plugin.json").exists():
        name, skills_folder = _read_plugin(manifest, package)
        entry = scope.plugins / name
        in_the_way = entry if os.path.lexists(entry) else None
        place = partial(folders.place, package, entry, link=not choices.copy)
        steps.append(_Step("plugin", name, _state(in_the_way, package), place))
        sources = _bundles_in(skills_folder) or [skills_folder] * (skills_folder / "SKILL.md").exists()
        through = [entry / source.relative_to(package) for source in sources]
    else:
        sources = _bundles_in(package / "skills") + [package] * (package / "SKILL.md").exists()
        through = []
    skills = [whole_skill(source) for source in sources]
    names = [
        bundles.folder_name(skill, skill.name, path.name) for skill, path in zip(skills, sources, strict=True)
    ]
    _refuse_twins(skills, names)
    for index, (source, skill, name) in enumerate(zip(sources, skills, names, strict=True)):
        origin, link = (through[index], True) if through else (source.resolve(), not choices.copy)
        install = partial(bundles.install_skill, origin, scope.skills / name, link=link)
        steps.append(
            _Step("skill", name, _state(bundles.skill_in_the_way(scope, name, skill.name), source), install)
        )
    if script := _choose_script(package, choices):
        server_id = choices.mcp_id or (names[0] if len(names) == 1 else script[: -len("-mcp")])
        steps.append(_server_step(scope, package, script, checked_name(server_id)))
    if not steps:
        raise GearsError(
            "nothing_found",
            f"{package} has no SKILL.md, no skills/*/SKILL.md and no script named *-mcp in pyproject.toml. "
            "Give the package's root, or use add-mcp and add-skill.",
        )
    return steps


def _bundles_in(folder: Path) -> list[Path]:
    return sorted(file.parent for file in folder.glob("[!.]*/SKILL.md"))


def _refuse_twins(skills: list[Skill], names: list[str]) -> None:
    seen: dict[str, Skill] = {}
    for skill, name in zip(skills, names, strict=True):
        for key in {name.casefold(), skill.name.casefold()}:
            if (twin := seen.setdefault(key, skill)) is not skill:
                raise GearsError("taken", f"{twin.path} and {skill.path} are both named {name}. Rename one.")


def _state(in_the_way: Path | None, source: Path) -> str:
    if not in_the_way:
        return "added"
    if not os.path.isdir(in_the_way):
        return "clash"
    same = in_the_way.samefile(source) or folders.content_hash(in_the_way) == folders.content_hash(source)
    return "unchanged" if same else "clash"


def _read_plugin(manifest: Path, package: Path) -> tuple[str, Path]:
    plugin = read_object(manifest)
    name, skills = plugin.get("name"), plugin.get("skills") or "./skills"
    if not isinstance(name, str) or not is_name(name):
        raise GearsError(
            "bad_plugin", f"{manifest} needs a name of letters, digits, dots and dashes. Add one."
        )
    if not isinstance(skills, str) or not (folder := (package / skills).resolve()).is_relative_to(package):
        raise GearsError(
            "bad_plugin", f"{manifest}: skills must be a directory inside the plugin. Correct it."
        )
    return name, folder


def _choose_script(package: Path, choices: Choices) -> str | None:
    file = package / "pyproject.toml"
    try:
        declared = (
            tomllib.loads(read_small(file)).get("project", {}).get("scripts", {}) if file.exists() else {}
        )
        scripts = [name for name in declared if re.fullmatch(r"\w[\w.-]*[-_]mcp", name)]
    except (tomllib.TOMLDecodeError, RecursionError, AttributeError, TypeError) as error:
        raise GearsError("bad_toml", f"{file} cannot be read ({error}). Correct it.") from None
    found = f"It has {', '.join(scripts)}." if scripts else "It has none named *-mcp or *_mcp."
    if choices.mcp_script and choices.mcp_script not in scripts:
        raise GearsError("no_script", f"{file} has no server script {choices.mcp_script}. {found}")
    if choices.mcp_id and not scripts:
        raise GearsError("no_script", f"--mcp-id needs a server script in {file}. {found}")
    if len(scripts) > 1 and not choices.mcp_script:
        raise GearsError("several_scripts", f"Choose one of {file}'s scripts with --mcp-script. {found}")
    return choices.mcp_script or next(iter(scripts), None)


def _server_step(scope: Scope, package: Path, script: str, server_id: str) -> _Step:
    program = package / ".venv" / "bin" / script
    entry = {
        "id": server_id,
        "type": "stdio",
        "command": str(program) if program.is_file() and os.access(program, os.X_OK) else script,
        "update_metadata": {"source_path": str(package)}
        | ({"revision": r} if (r := revision(package)) else {}),
    }
    other = entries.find_server(scope, server_id)
    same = other and other.definition == entries.server_in(scope, entry).definition
    state = "unchanged" if same else "clash" if other else "added"
    return _Step("mcp", server_id, state, partial(entries.add_server, scope, entry))
