"""Running outside programs, so that none can prompt, outlive its deadline or fill the memory."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gears_local.render.text import one_line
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
    code: int | None  # None after a timeout
    data: bytes
    err: str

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
            return "it timed out"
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
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = subprocess.Popen(
            args,
            cwd=folder,
            env={**os.environ, "NO_COLOR": "1", "GIT_TERMINAL_PROMPT": "0", **(env or {})},
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(stdin, timeout)
            code = process.returncode
        finally:
            if process.returncode is None:  # the whole group, since a runner's child does the real work
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        out.seek(0)
        err.seek(0)
        return Finished(code, out.read(OUTPUT_BYTES), err.read(OUTPUT_BYTES).decode(errors="replace"))
