"""Running an outside program, so that it cannot prompt, outlive its deadline or fill the disk."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

_SHORT_SECONDS = 120  # only a program that is allowed longer is worth a second process to watch it


class Ran(NamedTuple):
    code: int | None  # None if it was ended at a limit
    out: bytes
    err: bytes
    overflowed: bool


def run_program(
    args: Sequence[str],
    *,
    seconds: float,
    output_bytes: int,
    folder: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> Ran:
    """`env` adds to this process's variables."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:

        def overflowed() -> bool:
            return max(os.fstat(file.fileno()).st_size for file in (out, err)) > output_bytes

        given.write(stdin)
        given.seek(0)
        process = subprocess.Popen(
            args,
            cwd=folder,
            env={**os.environ, "GIT_TERMINAL_PROMPT": "0", **(env or {})},
            stdin=given,
            stdout=out,
            stderr=err,
            start_new_session=True,  # no terminal to prompt on, and one group to end
        )
        deadline = time.monotonic() + seconds
        try:
            with _ended_with_us(process.pid) if seconds > _SHORT_SECONDS else nullcontext():
                while process.returncode is None and time.monotonic() < deadline and not overflowed():
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.05)
            code = None if overflowed() else process.returncode
        finally:
            if process.returncode is None:  # the whole group, since a runner's child does the real work
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        out.seek(0)
        err.seek(0)
        return Ran(code, out.read(output_bytes), err.read(output_bytes), overflowed())


@contextmanager
def _ended_with_us(group: int) -> Iterator[None]:
    """A coding client may kill a slow command outright. The watcher then finds its pipe closed."""
    command = ["/bin/sh", "-c", f"read _ || kill -9 -{group}"]
    quiet = subprocess.DEVNULL
    watcher = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    )
    try:
        yield
    finally:
        watcher.communicate(b"\n")
