"""A repository with the same bug in three languages, and a script that plays the model against it."""

import contextlib
import io
import json
import subprocess
from pathlib import Path

from gears_local.cli.main import COMMANDS
from gears_local.cli.root import run_command

CHECKOUT = Path(__file__).resolve().parents[2]
FORGE = CHECKOUT / ".tools/forge/bin"
PROMISE = "Returns 0 for an empty slice."


def crate(name):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n'


STATS = f"""\
// Copyright 2027 The Authors

/// The mean, rounded down.
/// {PROMISE}
pub fn mean(values: &[u32]) -> u32 {{
    values.iter().sum::<u32>() / values.len() as u32
}}

// A median_of_three would be faster.
struct Window;

pub fn reserve(count: usize) -> Vec<u64> {{
    Vec::with_capacity(count)
}}

pub fn depth(n: u64) -> u64 {{
    if n == 0 {{ 0 }} else {{ 1 + depth(n + 1) }}
}}

pub mod sorting;
"""
AVERAGES = (
    f'''\
"""Averages of whole numbers, for reports that have no use for fractions."""


def mean(values):
    """The mean, rounded down.

    {PROMISE}
    """
    return sum(values) // len(values)


# A median_of_three would be faster.
def double(number):
    return number + 3
'''
    + "\n" * 20
)
VAULT = f"""\
// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

contract Vault {{
    /// @notice {PROMISE}
    function mean(uint256[] memory values) public pure returns (uint256 total) {{
        for (uint256 i; i < values.length; i++) total += values[i];
        return total / values.length;
    }}
}}
"""
PYTHON_FILES = {
    "py/pyproject.toml": '[project]\nname = "averages"\ndependencies = ["left-pad>=1"]\n',
    "py/src/averages/__init__.py": AVERAGES,
    "py/src/averages/weights.py": "WEIGHT = 1\n",
    "py/extras/__init__.py": "",
    "py/tests/__init__.py": "",
}
OTHER_FILES = {
    ".gitignore": "target/\n",
    "core/Cargo.toml": '[workspace]\nmembers = ["stats", "stats-cli"]\nresolver = "2"\n',
    "core/stats/Cargo.toml": crate("stats"),
    "core/stats/src/lib.rs": STATS,
    "core/stats/src/sorting.rs": "pub fn sort() {}\n",
    "core/stats-cli/Cargo.toml": crate("stats-cli"),
    "core/stats-cli/src/main.rs": "fn main() {}\n",
    "tools/Cargo.toml": '[workspace]\nmembers = ["shapes"]\nresolver = "2"\n',
    "tools/shapes/Cargo.toml": crate("shapes"),
    "tools/shapes/src/lib.rs": "pub fn area() {}\n",
    "chain/foundry.toml": f'[profile.default]\noffline = true\nsolc = "{FORGE}/solc"\n',
    "chain/src/vaults/Vault.sol": VAULT,
}
CONTEXT = "\n".join(
    f"## {title}\nNotes."
    for title in (
        "Public API",
        "Setup and lifecycle",
        "Documented invariants",
        "Existing tests",
        "Dependencies",
    )
)
CITATION = {"item": "a", "cite_file": "py/src/averages/__init__.py", "cite_line": 7, "cite_text": PROMISE}
WRONG = {"verdict": "test_wrong", "reason": "It guessed."}


def bug(*items, severity="high"):
    return {
        "verdict": "bug",
        "expected": "It returns 0.",
        "rubric_items": list(items),
        "severity": severity,
        "severity_justification": "Callers pass empty lists.",
    }


def pytest_file(*lines):
    return "import averages\n\ndef test_it():\n" + "".join(f"    {line}\n" for line in lines)


PASSING = pytest_file("assert averages.mean([2, 4]) == 3")
CRASHING = pytest_file("assert averages.mean([]) == 0")


class Project:
    """The working directory's repository. Commands run in this process, which saves their start-up."""

    def __init__(self, root):
        self.root = root
        self.seen = []

    def write(self, files):
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(text.encode())

    def git(self, *args):
        return subprocess.run(
            ["git", *args], cwd=self.root, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self, files, message="Change things"):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def changes(self):
        return self.git("status", "--porcelain", "--untracked-files=all")

    def text(self, *args, code=0):
        out, err = io.TextIOWrapper(io.BytesIO()), io.TextIOWrapper(io.BytesIO())
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            exit_code = run_command(COMMANDS, [str(arg) for arg in args])
        printed, complaints = out.buffer.getvalue().decode(), err.buffer.getvalue().decode()
        assert exit_code == code, printed + complaints
        return printed if "--json" in args else printed + complaints

    def gears(self, *args, code=0):
        return json.loads(self.text("--json", *args, code=code))

    def dev(self, *args, code=0):
        return self.gears("dev", *args, code=code)

    def start(self, workflow, *args):
        self.workflow, started = workflow, self.dev(workflow, "start", *args)
        self.run = started["run"]
        return started

    def next(self, code=0):
        return self.dev(self.workflow, "next", self.run, code=code)

    def task(self):
        [task] = self.next()["tasks"]
        return task

    def submit(self, task, reply, code=0):
        file = self.root.parent / "reply.json"
        file.write_bytes(reply if isinstance(reply, bytes) else json.dumps(reply).encode())
        return self.dev(self.workflow, "submit", self.run, task["id"], file, code=code)

    def refusal(self, task, reply):
        return json.dumps(self.submit(task, reply, code=1)["error"]["problems"])

    def log(self, name):
        path = self.root / "target/.gear-tester" / f"{name}.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def state(self, name):
        return (self.root / "target/.gear-tester" / name).read_text()

    def propose(self, task, tests):
        """`tests` maps each hypothesis's params to its source and the verdict to give if it fails."""
        proposals = []
        for number, (params, (source, _)) in enumerate(tests.items()):
            (Path(task["output"]) / f"{number}.txt").write_text(source)
            summary = f"{params} does as documented"
            proposals.append(
                {"scenario": "empty_input", "params": params, "summary": summary, "file": f"{number}.txt"}
            )
        return {"proposals": proposals}

    def tests_task(self):
        task = self.task()
        if task["kind"] == "context":
            Path(task["output"]).write_text(CONTEXT)
            self.submit(task, {})
            task = self.task()
        return task

    def iterate(self, tests=None):
        """Play one iteration, and return the action that follows it."""
        task = self.tests_task()
        self.seen.append(task["details"]["unit"])
        self.submit(task, self.propose(task, tests or {}))
        while (action := self.next())["action"] == "task":
            for task in action["tasks"]:
                self.submit(task, tests[task["details"]["params"]][1])
        return action
