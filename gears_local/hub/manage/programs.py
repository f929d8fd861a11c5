"""Running the outside programs that the hub consults: git, and a program whose help becomes a skill."""

from pathlib import Path

from gears_local.hub import limits
from gears_local.system.git import git
from gears_local.system.programs import run_program
from gears_schemas.errors import GearsError


def run(command: list[str], seconds: float, **environment: str) -> tuple[int, str, str]:
    """The exit code, stdout and stderr of a program that gets no input, and is ended at the limits."""
    ran = run_program(command, seconds=seconds, output_bytes=limits.FILE_BYTES, env=environment)
    if ran.overflowed:
        raise GearsError("too_large", f"{command[0]} printed without end. Check it by hand.")
    if ran.code is None:
        raise GearsError("timeout", f"{command[0]} took over {seconds:g} s. Check it by hand.")
    return ran.code, ran.out.decode(errors="replace"), ran.err.decode(errors="replace")


def ask_remote(*args: str, seconds: float) -> str:
    """A git command that may use the network: it has a deadline, never prompts, and explains a failure."""
    code, stdout, stderr = run(["git", *args], seconds)
    if code:
        said = next((line for line in stderr.splitlines() if line.startswith("fatal:")), stderr.strip())
        raise GearsError("git", f"git failed ({said.rstrip('.')}). Check the source, then try again.")
    return stdout.strip()


def revision(folder: Path) -> str | None:
    """The commit checked out at `folder`, if git knows one."""
    return git(folder, "rev-parse", "--verify", "HEAD")
