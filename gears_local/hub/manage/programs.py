"""Running the outside programs that the hub consults: git, and a program whose help becomes a skill."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from gears_local.hub import limits
from gears_local.system.git import git
from gears_schemas.errors import GearsError


def run(command: list[str], seconds: float, **environment: str) -> tuple[int, str, str]:
    """The exit code, stdout and stderr of a program that gets no input, and is ended at the limits."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            env=os.environ | environment,
            start_new_session=True,  # no terminal to prompt on, and one group to end
        )
        deadline = time.monotonic() + seconds
        try:
            while process.returncode is None:
                if max(os.fstat(file.fileno()).st_size for file in (out, err)) > limits.FILE_BYTES:
                    raise GearsError("too_large", f"{command[0]} printed without end. Check it by hand.")
                if time.monotonic() > deadline:
                    raise GearsError("timeout", f"{command[0]} took over {seconds:g} s. Check it by hand.")
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.05)
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        stdout, stderr = (
            os.pread(f.fileno(), limits.FILE_BYTES, 0).decode(errors="replace") for f in (out, err)
        )
    return process.returncode, stdout, stderr


def ask_remote(*args: str, seconds: float) -> str:
    """A git command that may use the network: it has a deadline, never prompts, and explains a failure."""
    code, stdout, stderr = run(["git", *args], seconds, GIT_TERMINAL_PROMPT="0")
    if code:
        said = next((line for line in stderr.splitlines() if line.startswith("fatal:")), stderr.strip())
        raise GearsError("git", f"git failed ({said.rstrip('.')}). Check the source, then try again.")
    return stdout.strip()


def revision(folder: Path) -> str | None:
    """The commit checked out at `folder`, if git knows one."""
    return git(folder, "rev-parse", "--verify", "HEAD")
