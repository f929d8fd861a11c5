"""Backlog.md: its native binary without the Node launcher, and with branch checks off."""

from functools import partial
from pathlib import Path

from bench.common import Command, Scratch, write
from bench.peers import PEERS
from bench.workload import RARE_WORD, records

TASK = """\
---
id: TASK-{number}
title: {title}
status: {status}
assignee: []
created_date: '2025-01-01 12:00'
labels: []
dependencies: []
---

## Description

<!-- SECTION:DESCRIPTION:BEGIN -->
{body}
<!-- SECTION:DESCRIPTION:END -->
"""


def program() -> Path:
    return next(PEERS.glob("node_modules/backlog.md-*/backlog"))


def _fill(scratch: Scratch, count: int, folder: Path) -> None:
    settings = ("--integration-mode", "none", "--check-branches", "false", "--include-remote", "false")
    scratch.run(["git", "init"], cwd=folder)
    scratch.run([program(), "init", "bench", "--defaults", *settings], cwd=folder)
    for number, record in enumerate(records(count), 1):
        text = TASK.format(number=number, status="To Do" if record.open else "Done", **record._asdict())
        write(folder / "backlog" / "tasks" / f"task-{number} - {record.title.replace(' ', '-')}md", text)


def tracker(scratch: Scratch, count: int) -> tuple[Path, dict[str, Command]]:
    """A folder that holds this many cards, and the commands to run in it."""
    folder = scratch.copy_of(f"backlog-{count}", partial(_fill, scratch, count), f"backlog-{count}")
    new, backlog = next(records(1, seed=1)), program()
    return folder, {
        "list": [backlog, "task", "list", "-s", "To Do", "--plain"],
        "read": [backlog, "task", "view", count // 2, "--plain"],
        "create": [backlog, "task", "create", new.title, "-d", new.body],
        "move": [backlog, "task", "edit", 1, "-s", "In Progress"],
        "search": [backlog, "search", RARE_WORD, "--plain"],
    }
