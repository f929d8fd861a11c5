"""A second SDK, in another language, uses both doors."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.lab import GEARS

ROOT = Path(__file__).resolve().parents[2]


def test_the_inspector_lists_and_calls_through_both_doors():
    if not (ROOT / ".tools" / "inspector" / "version").exists():
        pytest.skip("the MCP Inspector is not installed: run scripts/tools/inspector")
    command = [sys.executable, ROOT / "scripts" / "check-conformance", "inspector"]
    done = subprocess.run(command, env={"GEARS": GEARS}, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.count("passed:")) == (0, 2), done.stdout + done.stderr
