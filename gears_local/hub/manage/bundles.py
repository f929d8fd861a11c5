"""Adding and removing skills and plugins in one scope."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from gears_local.hub.manage import folders
from gears_local.hub.manage.entries import taken, unknown
from gears_local.hub.manage.programs import revision
from gears_local.hub.places import SELF_SKILLS, Scope, is_name, make_state_folder, write_lock
from gears_local.hub.reading import read_object, write_object
from gears_local.hub.skills import Skill, scan, whole_skill
from gears_schemas.errors import GearsError, Json, UsageError


def source_record(bundle: Path) -> Path:
    return bundle.with_name(f".{bundle.name}.gearcore-update.json")


def recorded_source(bundle: Path) -> Path | None:
    known = read_object(source_record(bundle)).get("source_path")
    return bundle.parent / known if isinstance(known, str) else None


def describe_source(source: Path) -> Json:
    """What `update` compares, to tell whether a skill's source has moved on."""
    return {
        "version": whole_skill(source).version,
        "revision": revision(source),
        "source_path": str(source),
        "content_hash": folders.content_hash(source),
    }


def folder_name(skill: Skill, *choices: str) -> str:
    """The first choice that may name a directory."""
    if skill.name.casefold() in SELF_SKILLS:
        raise GearsError("taken", f"The name {skill.name} belongs to the hub's own skill. Rename this one.")
    usable = (name for name in choices if is_name(name) and name.casefold() not in SELF_SKILLS)
    if name := next(usable, None):
        return name
    raise UsageError(
        f"{choices[0][:80]!r} cannot name a skill. Give its directory a name of letters, digits and dashes."
    )


def skill_in_the_way(scope: Scope, folder: str, name: str) -> Path | None:
    wanted = {folder.casefold(), name.casefold()}
    if os.path.lexists(scope.skills / folder):
        return scope.skills / folder
    return next((skill.path for skill in scan(scope.skills, scope.name) if skill.names & wanted), None)


def install_skill(source: Path, target: Path, *, link: bool) -> None:
    record = describe_source(source)
    folders.place(source, target, link=link)
    write_object(source_record(target), record)


def add_skill(scope: Scope, given: Path, *, link: bool) -> Json:
    given = Path(os.path.abspath(given))
    source = given.parent if given.name == "SKILL.md" else given
    skill = whole_skill(source)
    target = scope.skills / folder_name(skill, source.name, skill.name)
    with write_lock():
        if other := skill_in_the_way(scope, target.name, skill.name):
            raise taken("skill", other.name, scope)
        install_skill(source.resolve(), target, link=link)
    return {"name": skill.name, "path": str(target), "scope": scope.name, "warnings": list(skill.warnings)}


def _refuse_outside(scope: Scope, entry: Path) -> None:
    """A cloned project's `skills` or `plugins` may be a link to any directory of the user's."""
    if scope.root and not entry.is_symlink() and not entry.resolve().is_relative_to(scope.root):
        raise GearsError(
            "outside_project", f"{entry} is really {entry.resolve()}, outside the project. Delete it by hand."
        )


def _has_an_original(bundle: Path) -> bool:
    """Whether the source that it was copied from still holds all that it does."""
    with suppress(GearsError, OSError):
        source = recorded_source(bundle)
        if source and not source.resolve().is_relative_to(bundle.resolve()):
            return not (bundle / ".git").exists() and folders.content_hash(source) == folders.content_hash(
                bundle
            )
    return False


def _take_away(entry: Path) -> Json:
    """Delete a link or a mere copy. What may be the only copy of someone's work is moved aside instead."""
    kept = {}
    if entry.is_symlink() or _has_an_original(entry):
        folders.delete(entry)
    else:
        (attic := make_state_folder() / "removed").mkdir(exist_ok=True)
        kept["kept"] = str(shutil.move(entry, attic / f"{entry.name}-{os.urandom(3).hex()}"))
    source_record(entry).unlink(missing_ok=True)
    return kept


def remove_skill(scope: Scope, name: str) -> Json:
    with write_lock():
        if not (bundle := skill_in_the_way(scope, name, name)):
            raise unknown("skill", name, scope, [skill.name for skill in scan(scope.skills, scope.name)])
        _refuse_outside(scope, bundle)
        return {"removed": [str(bundle)]} | _take_away(bundle)


def remove_plugin(scope: Scope, name: str) -> Json:
    plugin = scope.plugins / name
    with write_lock():
        if not os.path.lexists(plugin):
            raise unknown("plugin", name, scope, [path.name for path in scope.plugins.glob("[!.]*")])
        _refuse_outside(scope, plugin)
        targets = {path: folders.link_target(path) for path in sorted(scope.skills.glob("*"))}
        links = [link for link, target in targets.items() if target and target.is_relative_to(plugin)]
        for link in links:
            _take_away(link)
        return {"removed": [str(path) for path in (plugin, *links)]} | _take_away(plugin)
