"""Contracts, through Foundry's forge."""

import json
import re
from pathlib import Path, PurePosixPath

from gears_local.dev import shell
from gears_local.dev.languages import base
from gears_local.dev.languages.base import Language, Outcome, Unit, join, parent
from gears_local.dev.repo import Repo
from gears_schemas.errors import Json

PROJECT_DEPTH = 4
_CHEATCODES = "0x7109709ecfa91a80626ff3989d68f67f5b1dd12d"  # where forge-std's assertions revert


class Solidity(Language):
    name = "solidity"
    suffix = ".sol"
    program = "forge"
    test_marker = re.compile(r"\bfunction\s+(?:test|invariant)")

    def discover(self, repo: Repo, problems: list[str]) -> list[Unit]:
        units = []
        for manifest in repo.named("foundry.toml"):
            if manifest.count("/") <= PROJECT_DEPTH:
                root = parent(manifest)
                tests = base.setting(base.read_manifest(repo, manifest, problems), "profile.default.test", "")
                tests = repo.relative(join(root, tests or "test")) or join(root, "test")
                for path in repo.under(join(root, "src"), ".sol"):
                    units.append(Unit(PurePosixPath(path).stem, "contract", root, path, tests, entry=path))
        return units

    def sources(self, repo: Repo, unit: Unit) -> list[str]:
        return repo.under(join(unit.root, "src"), ".sol")  # with what the contract inherits

    def check(self, repo: Repo, unit: Unit, scratch: Path) -> shell.Finished:
        command = ["forge", "build", f"./{base.within(unit.path, unit.root)}"]
        return _forge(repo, unit, command, scratch, base.BUILD_SECONDS)

    def test_path(self, unit: Unit, digest: str) -> str:
        return join(unit.tests, f"AutoTester_{unit.name}_{digest}.t.sol")

    def test_command(self, repo: Repo, unit: Unit, path: str) -> list[str]:
        return ["forge", "test", "--match-path", base.within(path, unit.root)]

    def run_test(self, repo: Repo, unit: Unit, path: str, scratch: Path) -> Outcome:
        command = [*self.test_command(repo, unit, path), "--json", "-vvv"]
        result = _forge(repo, unit, command, scratch, base.TEST_SECONDS)
        report = next((line for line in result.out.splitlines() if line.startswith("{")), None)
        if result.code is None or report is None:
            log = result.out + result.err
            if re.search("Compiler run failed|Compilation failed|Unable to resolve imports", log):
                return Outcome("compile_error", result.complaint, log=log)
            return base.unreported(result)
        tests = [test for suite in json.loads(report).values() for test in suite["test_results"].values()]
        output = "\n".join(line for test in tests for line in test["decoded_logs"])
        if failed := next((test for test in tests if test["status"] == "Failure"), None):
            message = failed["reason"] or "reverted with no reason"
            output = f"{output}\n{message}".strip()
            artifacts = (_build_folder(unit, scratch) / "out" / PurePosixPath(path).name).glob("*.json")
            own = [json.loads(artifact.read_bytes())["bytecode"]["object"] for artifact in artifacts]
            outside = _reverted_outside(failed, [code for code in own if code != "0x"])
            where = "a contract that the test called" if outside else "the test file"
            return Outcome("failed", message, output, outside, f"{output}\n\nThe revert arose in {where}.\n")
        if any(test["status"] == "Success" for test in tests):
            return Outcome("passed", output=output, log=output)
        return Outcome("no_test", "No test ran: the file has none, or it was skipped.", log=result.err)


def _build_folder(unit: Unit, scratch: Path) -> Path:
    return scratch / "forge" / unit.slug


def _forge(repo: Repo, unit: Unit, command: list[str], scratch: Path, timeout: float) -> shell.Finished:
    """Run forge with a build folder of its own, so that it writes nothing into the user's tree."""
    build = _build_folder(unit, scratch)
    env = {
        "FOUNDRY_OUT": str(build / "out"),
        "FOUNDRY_CACHE_PATH": str(build / "cache"),
        "FOUNDRY_TEST_FAILURES_FILE": str(build / "test-failures"),
        "FOUNDRY_SNAPSHOTS": str(build / "snapshots"),
        "FOUNDRY_FUZZ_FAILURE_PERSIST_DIR": str(build / "fuzz"),
        "FOUNDRY_INVARIANT_FAILURE_PERSIST_DIR": str(build / "invariant"),
    }
    return shell.run(command, repo.root / unit.root, timeout=timeout, env=env)


def _reverted_outside(test: Json, own_bytecode: list[str]) -> bool:
    """Follow the revert down the calls that passed it on, and see whether the test file defined the last."""
    if not test["traces"]:
        return False
    calls = [node["trace"] for _, trace in test["traces"] for node in trace["arena"]]
    creations = (call for call in calls if call["kind"].startswith("CREATE"))
    own = {call["address"] for call in creations if call["data"].startswith(tuple(own_bytecode))}
    arena = test["traces"][-1][1]["arena"]
    node = arena[0]
    while node["children"]:
        child = arena[node["children"][-1]]
        if child["trace"]["success"] or child["trace"]["output"] != node["trace"]["output"]:
            break
        node = child
    return node["trace"]["address"] not in {*own, arena[0]["trace"]["address"], _CHEATCODES}
