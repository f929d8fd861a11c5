"""The self-skill, which teaches a coding client to use the hub, and each client's link to it."""

import os
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from gears_local.hub.catalog import Catalog
from gears_local.hub.manage import folders
from gears_local.hub.places import write_lock
from gears_local.render.text import one_line
from gears_local.system.files import read_text, write_atomically
from gears_schemas.errors import Json, explained

# Where each client's link goes, under the home folder. Gemini CLI reads only the skill's own directory.
CLIENTS = {
    "claude": ".claude/skills",
    "codex": ".codex/skills",
    "gemini": None,
    "kimi": ".kimi/skills",
    "opencode": ".config/opencode/skills",
}
_MARKER = ".gears-hub"
_MAX_LINES = 80


def skill_folder() -> Path:
    return Path.home() / ".agents" / "skills" / "gears"


def _is_ours(folder: Path) -> bool:
    return not folder.is_symlink() and os.path.isfile(folder / _MARKER)


def _links(clients: Sequence[str]) -> dict[str, Path]:
    links = {name: Path.home() / place / "gears" for name in clients if (place := CLIENTS[name])}
    # Some users link a client's whole skills directory to the common one.
    common = os.path.realpath(skill_folder().parent)
    return {name: link for name, link in links.items() if os.path.realpath(link.parent) != common}


def _is_our_link(link: Path) -> bool:
    return link.is_symlink() and os.path.realpath(link) == os.path.realpath(skill_folder())


def skill_text() -> str:
    catalog = Catalog(None, with_shared=False)
    lines = read_text(Path(__file__).with_name("self_skill.md")).splitlines()
    if core := catalog.core_skills:
        lines += ["", "## Core skills", "", "These apply to every task. Request each before you start:", ""]
        room = _MAX_LINES - len(lines) - 1
        for skill in core[:room]:
            request = catalog.command("request-skill", skill.name)
            lines.append(f"- **{skill.name}**: {one_line(skill.description, 300)} `{request}`")
        lines += [f"- `gears hub list-skills` prints these and {len(core) - room} more."] * (len(core) > room)
    return "\n".join(lines) + "\n"


def _item(name: str, path: Path, status: str, detail: str = "") -> Json:
    return {
        "kind": "install",
        "name": name,
        "status": status,
        "detail": detail or str(path),
        "path": str(path),
    }


def _in_the_way(name: str, path: Path) -> Json:
    return _item(name, path, "failed", f"{path} is not the hub's, and was kept. Move it, then install again.")


def install(chosen: Sequence[str], warnings: list[str], *, dry_run: bool) -> list[Json]:
    clients = chosen or [name for name in CLIENTS if shutil.which(name) or shutil.which(f"{name}-cli")]
    if not clients:
        warnings.append("No coding client was found on PATH. Name one with --tool to link the skill for it.")
    folder, text = skill_folder(), skill_text().encode()
    file = folder / "SKILL.md"
    with nullcontext() if dry_run else write_lock():
        if not os.path.lexists(folder):
            status = "added"
        elif not _is_ours(folder):
            return [_in_the_way("gears", folder)]  # a link would offer clients a stranger's skill as ours
        else:
            status = "unchanged" if file.is_file() and file.read_bytes() == text else "updated"
        if status == "added" and not dry_run:
            with folders.replacing(folder) as draft:
                write_atomically(draft / _MARKER, b"`gears hub install` writes this directory.\n")
                write_atomically(draft / file.name, text)
        elif status == "updated" and not dry_run:
            write_atomically(file, text)
        return [_item("gears", folder, status), *(_link(*link, dry_run) for link in _links(clients).items())]


def _link(client: str, link: Path, dry_run: bool) -> Json:
    if os.path.lexists(link):
        return _item(client, link, "unchanged") if _is_our_link(link) else _in_the_way(client, link)
    try:
        if not dry_run:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(skill_folder())
    except OSError as error:
        return _item(client, link, "failed", str(explained(error)))
    return _item(client, link, "added")


def uninstall(chosen: Sequence[str], *, dry_run: bool) -> list[Json]:
    folder = skill_folder()
    items = []
    with nullcontext() if dry_run else write_lock():
        strangers = os.path.lexists(folder) and not _is_ours(folder)
        found = {
            name: (p, _is_our_link(p) and not strangers)
            for name, p in _links(chosen or list(CLIENTS)).items()
        }
        for name, (path, ours) in (found if chosen else found | {"gears": (folder, not strangers)}).items():
            if os.path.lexists(path) and not ours:
                items.append(_item(name, path, "skipped", f"{path} is not the hub's, and was kept."))
            elif os.path.lexists(path):
                if not dry_run:
                    folders.delete(path)
                items.append(_item(name, path, "removed"))
    return items
