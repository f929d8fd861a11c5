"""The plugin's command Markdown, which is also where each task's instructions come from."""

import re
from pathlib import Path

PLUGIN = Path(__file__).parent.parent / "plugin"
COMMANDS = ("doctor", "tester", "tester-stop", "doc", "explain")


def markdown(command: str) -> str:
    return (PLUGIN / "commands" / f"{command}.md").read_text(encoding="utf-8")


def instructions(command: str, kind: str) -> str:
    """The rules for all of a command's tasks, then those for this kind."""
    parts = re.split(r"^## (.+)\n", markdown(command), flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    return f"{sections['Every task'].strip()}\n\n{sections[f'Task `{kind}`'].strip()}"
