import os
import subprocess
import sys

from gears_local.system.programs import run_program


def test_a_program_gets_its_input_and_variables():
    ran = run_program(
        ["sh", "-c", "cat; echo $A >&2; exit 3"], seconds=600, output_bytes=9, env={"A": "b"}, stdin=b"in"
    )
    assert ran == (3, b"in", b"b\n", False)


def test_a_program_is_ended_at_either_limit():
    assert run_program(["sleep", "600"], seconds=0.1, output_bytes=4) == (None, b"", b"", False)
    assert run_program(["yes"], seconds=600, output_bytes=4) == (None, b"y\ny\n", b"", True)


def test_a_long_program_ends_when_its_caller_is_killed(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    # The first wait on the program begins only after its watcher has started.
    script = (
        "import subprocess, sys; from gears_local.system.programs import run_program\n"
        "subprocess.Popen.wait = lambda *_: (print(flush=True), sys.stdin.read())\n"
        "run_program(['sh', '-c', '(sleep 100; echo survived) > pipe'], seconds=600, output_bytes=9)"
    )
    command = [sys.executable, "-c", script]
    with (
        subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as caller,
        pipe.open() as said,
    ):
        caller.stdout.readline()
        caller.kill()
        assert said.read() == ""
