"""Every test gets a scratch home folder, and in CI a skipped test is a failed one."""

import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.cloud import Cloud
from tests.support.lab import Lab

settings.register_profile("gears", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("gears")

# Rust's toolchain lives under the real home folder, and is only read.
os.environ.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))


@pytest.fixture(scope="session", autouse=True)
def _clean_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("GEARS_", "XDG_", "GIT_", "CLAUDE", "CODEX", "GEMINI", "OPENCODE", "KIMI")):
                patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        patch.setenv("TZ", "UTC")
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test data (../shared/data) is not beside the checkout")
    return folder


@pytest.fixture
def cloud(tmp_path):
    """A server and its devices in this process, with no sockets."""
    with Cloud(tmp_path / "cloud") as made:
        yield made


@pytest.fixture
def pair(cloud):
    """Two devices in sync, on which free--plan.md says "v1"."""
    a, b = cloud.device("a"), cloud.device("b")
    a.save_artifact(name="free--plan.md", body="v1")
    cloud.settle(a, b)
    return a, b


@pytest.fixture
def lab(tmp_path):
    """Real `gears` processes. Whatever it starts is ended with the test."""
    with Lab(tmp_path / "lab") as made:
        yield made


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"no test may skip in CI: {report.longrepr}"
    return report
