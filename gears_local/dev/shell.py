"""The tools that the workflows run, and what to say when one is missing or fails."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gears_local.render.text import one_line
from gears_local.system.programs import run_program
from gears_schemas import limits
from gears_schemas.errors import GearsError

OUTPUT_BYTES = 64 * limits.MB

INSTALL = {
    "uvx": "pip install uv",
    "node": "brew install node (or see https://nodejs.org/en/download)",
    "gears": "uv tool install . (in a checkout of Gears)",
    "git": "sudo apt install git (macOS: brew install git)",
    "gh": "sudo apt install gh (macOS: brew install gh)",
    "cargo": "curl --proto '=https' -sSf https://sh.rustup.rs | sh",
    "forge": "npm install -g @foundry-rs/forge",
}


@dataclass(frozen=True)
class Finished:
    code: int | None  # None if it was ended at a limit
    data: bytes
    err: str
    overflowed: bool = False

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def out(self) -> str:
        return self.data.decode(errors="replace")

    @property
    def complaint(self) -> str:
        """Why the program failed, in a line. Tools put the cause first and Python puts it last."""
        if self.code is None:
            return f"it printed over {OUTPUT_BYTES // limits.MB} MB" if self.overflowed else "it timed out"
        lines = (self.err.strip() or self.out.strip()).splitlines() or [f"exit code {self.code}"]
        errors = [line for line in lines if line.lower().startswith(("error", "fatal", " ! "))]
        return one_line(errors[0] if errors else lines[-1], 300)


def missing(program: str) -> str | None:
    """A sentence on how to get the program, if it is not on PATH."""
    return None if shutil.which(program) else f"{program} is not on PATH. Install it: {INSTALL[program]}"


def run(
    args: Sequence[str],
    folder: Path,
    *,
    timeout: float = 120,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> Finished:
    if args[0] in INSTALL and (advice := missing(args[0])):
        raise GearsError("missing_tool", advice)
    env = {"NO_COLOR": "1", **(env or {})}
    ran = run_program(args, seconds=timeout, output_bytes=OUTPUT_BYTES, folder=folder, env=env, stdin=stdin)
    return Finished(ran.code, ran.out, ran.err.decode(errors="replace"), ran.overflowed)
