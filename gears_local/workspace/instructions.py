"""What `init` adds to a repository's own files: the block that teaches agents, and the ignore rule."""

import re
from pathlib import Path

from gears_local.system.files import write_atomically
from gears_local.system.git import Checkout
from gears_local.workspace.place import leads_away
from gears_schemas.errors import GearsError

BEGIN, END = b"<!-- gears:begin -->", b"<!-- gears:end -->"
IMPORT_LINE = b"@AGENTS.md"
IGNORE_LINE = b".gears/"

BLOCK = """\
## Gears
This project's plans, messages and decisions live in Gears. In every session:
1. Run `gears status` before anything else.
2. Run `gears brief`, or `gears brief --card KEY` to resume a card.
3. Read your desk: `gears desk list`, `gears desk read ID`.
4. Take a card with `gears card claim`. Shape new work first:
   `gears card create TITLE --story "As a ..., I want ..., so that ..." --accept "..."`.
5. As you build, log what happens with `gears session new --kind done|decision|problem|next TEXT`,
   and save decisions with `gears artifact save adr--NAME.md --file FILE`.
   Ask with `gears desk send ask TEXT --to user`.
6. Before you stop: `gears card move KEY STATE`, `gears desk send handoff --tried ... --result ... --next ...`,
   update `free--context.md`, and add to the log.
"""

# The files are changed as bytes, so that their encoding and line endings stay whatever they are.


def _read(path: Path) -> tuple[bytes, bytes]:
    content = path.read_bytes() if path.exists() else b""
    return content, b"\r\n" if b"\r\n" in content else b"\n"


def _appended(content: bytes, addition: bytes, newline: bytes, gap: bool = True) -> bytes:
    ending = newline if content and not content.endswith(b"\n") else b""
    return content + ending + newline * bool(gap and content) + addition + newline


def add_instructions(folder: Path) -> tuple[list[str], list[str]]:
    """The names of the files that now instruct, and of those left alone as links to outside the project."""
    agents, claude = folder / "AGENTS.md", folder / "CLAUDE.md"
    left, instructing = [path.name for path in (agents, claude) if leads_away(path)], []
    if agents.name not in left:
        _add_block(agents)
        instructing.append(agents.name)
    # Claude Code reads only CLAUDE.md once there is one.
    if not left and claude.exists() and not claude.samefile(agents):
        _add_line(claude, IMPORT_LINE, gap=True)
        instructing.append(claude.name)
    return instructing, left


def _add_block(path: Path) -> None:
    content, newline = _read(path)
    if b"\0" in content:
        raise GearsError(
            "not_utf8", f"{path} is not UTF-8 text. Save it as UTF-8, then run `gears init` again."
        )
    block = (BEGIN + b"\n" + BLOCK.encode() + END).replace(b"\n", newline)
    end = content.find(END, max(0, content.find(BEGIN)))
    start = content.rfind(BEGIN, 0, max(0, end))
    updated = (
        content[:start] + block + content[end + len(END) :]
        if start >= 0
        else _appended(content, block, newline)
    )
    if updated != content:
        write_atomically(path, updated)


def ignore_in_git(checkout: Checkout) -> None:
    """Not in an ignore file of the tree: `git clean` would remove that, and `git add -A` would then fail."""
    if checkout.common_dir.is_dir():
        _add_line(checkout.common_dir / "info" / "exclude", IGNORE_LINE, gap=False)


def _add_line(path: Path, line: bytes, gap: bool) -> None:
    content, newline = _read(path)
    if not re.search(rb"(?m)^(\xef\xbb\xbf)?" + re.escape(line) + rb"\s*$", content):
        write_atomically(path, _appended(content, line, newline, gap))
