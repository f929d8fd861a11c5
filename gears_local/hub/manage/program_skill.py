"""A skill that describes a command-line program."""

import json
import os
import re
import shlex
import shutil
from contextlib import suppress

from gears_local.hub import limits
from gears_local.hub.manage import folders
from gears_local.hub.manage.bundles import folder_name, skill_in_the_way
from gears_local.hub.manage.entries import taken
from gears_local.hub.manage.programs import run
from gears_local.hub.places import Scope, checked_name, write_lock
from gears_local.hub.reading import write_object
from gears_local.hub.skills import Skill
from gears_local.render.text import fenced, one_line, printable
from gears_schemas.errors import GearsError, Json
from gears_schemas.yaml_text import dump_yaml

_GENERATOR = "cli-anything"
_GENERATOR_SECONDS = 120
_HELP_CHARS = 20_000


def add_program(scope: Scope, program: str) -> Json:
    name = checked_name(os.path.basename(program).lower())
    target = scope.skills / folder_name(Skill(name, scope.name, None), name)
    if not shutil.which(program):
        raise GearsError("not_found", f"There is no program {program} to run. Install it, or give its path.")
    program = os.path.abspath(program) if "/" in program else program
    description, usage = _generated(program) if shutil.which(_GENERATOR) else _from_help(program)
    description = one_line(description, 300) or f"Use the command-line program {name}."
    front_matter = dump_yaml({"name": name, "description": description, "category": "cli"})
    text = f"---\n{front_matter}---\n\n# {name}\n\nRun `{shlex.quote(program)}` in a shell.\n\n{usage}\n"
    with write_lock():
        if other := skill_in_the_way(scope, name, name):
            raise taken("skill", other.name, scope)
        with folders.replacing(target) as draft:
            write_object(draft / "manifest.json", {"name": name, "version": "1.0.0", "category": "cli"})
            (draft / "SKILL.md").write_bytes(text.encode(errors="replace"))
    return {"name": name, "path": str(target), "scope": scope.name}


def _plain(output: str) -> str:
    """Output without colours and overstrikes, at a length that suits a model's context."""
    text = printable(re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|.\x08", "", output)).strip()
    return text if len(text) <= _HELP_CHARS else f"{text[:_HELP_CHARS]}\n[cut short]"


def _from_help(program: str) -> tuple[str, str]:
    _, stdout, stderr = run([program, "--help"], limits.HELP_SECONDS, NO_COLOR="1", PAGER="cat")
    if not (text := _plain(stdout) or _plain(stderr)):
        raise GearsError(
            "no_help", f"`{program} --help` printed nothing. Write the skill, and use add-skill."
        )
    return "", f"## Its help\n\n{fenced(text)}"


def _generated(program: str) -> tuple[str, str]:
    code, stdout, stderr = run([_GENERATOR, "generate", program], _GENERATOR_SECONDS)
    if code:
        raise GearsError("failed", f"`{_GENERATOR} generate {program}` failed: {one_line(stderr, 300)}")
    with suppress(ValueError, RecursionError, AttributeError, TypeError):
        found = json.loads(stdout)
        sections = [
            f"## {command.get('name', '')}\n\n{command.get('description', '')}"
            + (f"\n\n{fenced(command['usage'])}" if command.get("usage") else "")
            for command in found.get("commands") or []
        ]
        return _plain(found.get("description", "")), _plain("\n\n".join(sections))
    return _plain(stdout), _plain(stdout)
