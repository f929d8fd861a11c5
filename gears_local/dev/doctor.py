"""Whether the programs that the plugin starts are installed."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gears_local.dev import shell
from gears_local.dev.languages.base import parent
from gears_local.dev.languages.python import Python
from gears_local.dev.repo import Repo

NODE_NEEDED = 18
NODE_FOR_NEWEST_REPOMIX = 22
MARKS = {"ok": "✓", "failed": "✗", "note": "ℹ"}


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "failed", "note"]
    text: str
    version: str | None = None

    def __str__(self) -> str:
        return f"{MARKS[self.status]} {self.text}"


def checks(folder: Path) -> list[Check]:
    found = [
        _program("uvx", "Serena", folder),
        *_node(folder),
        _program("gears", "the record and every command", folder),
        _program("git", "every command", folder),
    ]
    if repo := Repo.around(folder):
        found += _for_repository(repo)
    return found


def report(found: list[Check]) -> str:
    lines = ["gear-dev doctor", *map(str, found)]
    if any(check.status == "failed" for check in found):
        lines.append("Once the missing tools are installed, restart your coding client.")
    return "\n".join(lines)


def _version(program: str, folder: Path) -> str | None:
    """None if the program is absent or does not run, as with a version manager's empty shim."""
    if shell.missing(program):
        return None
    try:
        result = shell.run([program, "--version"], folder, timeout=10, env={"RUSTUP_AUTO_INSTALL": "0"})
    except OSError:
        return None
    version = re.search(r"\d+(\.\d+)+", result.out) if result.ok else None
    return version[0] if version else None


def _program(program: str, purpose: str, folder: Path, *, optional: bool = False) -> Check:
    if version := _version(program, folder):
        return Check(program, "ok", f"{program} {version} (for {purpose})", version)
    state = "does not run" if shutil.which(program) else "is missing"
    text = f"{program} {state} (for {purpose}). Install it: {shell.INSTALL[program]}"
    return Check(program, "note" if optional else "failed", text)


def _node(folder: Path) -> list[Check]:
    check = _program("node", "repomix", folder)
    if not check.version:
        return [check]
    major = int(check.version.partition(".")[0])
    if major < NODE_NEEDED:
        text = f"{check.text} is older than {NODE_NEEDED}. Install a newer one: {shell.INSTALL['node']}"
        return [Check("node", "failed", text)]
    if major < NODE_FOR_NEWEST_REPOMIX:
        return [check, Check("repomix", "note", f"The newest repomix needs Node {NODE_FOR_NEWEST_REPOMIX}.")]
    return [check]


def _for_repository(repo: Repo) -> list[Check]:
    found = []
    if repo.github_remotes():
        found.append(_program("gh", "--pr and for explaining pull requests", repo.root, optional=True))
    if manifests := repo.named("Cargo.toml"):
        found.append(_program("cargo", "crates", repo.root))
        if (repo.root / parent(manifests[0]) / "target/rust-analyzer").is_dir():
            found.append(Check("index", "ok", "target/rust-analyzer exists, so Serena starts warm"))
        else:
            text = "No target/rust-analyzer yet: Serena's first index takes about 30–90 s."
            found.append(Check("index", "note", text))
    if repo.named("foundry.toml"):
        found.append(_program("forge", "contracts", repo.root))
    python = Python()
    for interpreter, unit in {python.interpreter(repo, u): u for u in python.discover(repo, [])}.items():
        if version := python.pytest_version(repo, unit):
            found.append(Check("pytest", "ok", f"pytest {version} (in {interpreter})", version))
        else:
            found.append(Check("pytest", "failed", str(python.missing_tool(repo, unit))))
    return found
