import pytest

from gears_local.dev import targets
from gears_schemas.errors import UsageError
from tests.dev.project import crate


def names(project, target):
    return [unit["unit"] for unit in project.dev("targets", *target.split())["units"]]


def test_every_form_resolves_across_both_workspaces(polyglot):
    forms = {
        "all": ["averages", "extras", "shapes", "stats", "stats-cli"],
        "all rust crates": ["shapes", "stats", "stats-cli"],
        "all crates with prefix stats": ["stats", "stats-cli"],
        "crate shapes": ["shapes"],
        "All Python Packages": ["averages", "extras"],
        "all packages with prefix av": ["averages"],
        "package extras": ["extras"],
        "Vault contract": ["Vault"],
        "Vault.sol": ["Vault"],
        "stats_cli": ["stats-cli"],
    }
    assert {form: names(polyglot, form) for form in forms} == forms
    roots = {unit["unit"]: unit["root"] for unit in polyglot.dev("targets", "all rust crates")["units"]}
    assert roots == {"shapes": "tools", "stats": "core", "stats-cli": "core"}
    assert polyglot.changes() == ""


def test_an_unknown_name_gets_the_near_ones(project):
    error = project.dev("targets", "package", "avrages", code=1)["error"]
    assert error["code"] == "unknown_target"
    assert "Did you mean averages" in error["message"]


def test_a_shared_name_gets_the_candidates_and_each_of_them_resolves(polyglot):
    polyglot.commit({"solo/Cargo.toml": crate("stats"), "solo/src/lib.rs": ""})
    problems = polyglot.dev("targets", "stats", code=1)["error"]["problems"]
    assert [problem["message"] for problem in problems] == ["crate stats@core/stats", "crate stats@solo"]
    assert names(polyglot, "crate stats@solo") == ["stats@solo"]


@pytest.mark.parametrize(
    "target",
    [
        "function mean",
        "module stats::sorting",
        "stats::mean",
        "mean()",
        "the stats library",
        "the CLI",
        "cli",
        "deploy.sh",
        "shell script deploy",
        "all wasm crates",
        "all contracts",
        "all crates with prefix",
        "package averages and more",
    ],
)
def test_an_unsupported_target_lists_the_supported_ones(project, target):
    problems = project.dev("targets", *target.split(), code=2)["error"]["problems"]
    assert "crate NAME" in [problem["message"] for problem in problems]


def test_words_after_the_target_are_the_direction():
    assert targets.parse(["crate", "cli", "stress", "errors"])[1] == "stress errors"
    assert targets.parse(["all rust crates", "be brief"])[1] == "be brief"
    assert targets.parse(["stats", "be", "brief"])[0].name == "stats"
    with pytest.raises(UsageError):
        targets.parse(["all", "solidity", "contracts"])


def test_a_package_that_the_build_backend_names_is_found(project):
    manifest = '\ufeff[tool.hatch.build.targets.wheel]\r\npackages = ["lib/deep"]\r\n'
    project.commit({"pyproject.toml": manifest, "lib/deep/__init__.py": ""})
    assert names(project, "deep") == ["deep"]


def test_a_contract_more_than_four_levels_down_is_not_found(project):
    project.commit(
        {
            f"{folder}/{file}": ""
            for folder in ("a/b/c/d", "a/b/c/d/e")
            for file in ("foundry.toml", "src/V.sol")
        }
    )
    assert project.dev("targets", "V", "contract")["units"][0]["root"] == "a/b/c/d"


def test_a_broken_manifest_is_named_and_hides_nothing_else(polyglot):
    polyglot.commit({"broken/Cargo.toml": "[package"})
    result = polyglot.dev("targets", "all", "rust", "crates")
    assert len(result["units"]) == 3
    assert "broken/Cargo.toml" in result["warnings"][0]
