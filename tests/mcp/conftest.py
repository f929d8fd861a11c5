import argon2
import pytest

from tests.mcp.support import Site


@pytest.fixture(autouse=True)
def _cheap_passwords(monkeypatch):
    monkeypatch.setattr("sync_server.auth.accounts._hasher", argon2.PasswordHasher(1, 8, 1))


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "data") as made:
        yield made
