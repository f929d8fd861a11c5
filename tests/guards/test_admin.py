"""`gears admin`, run by another user than the server's."""

import os

import pytest

from gears_schemas.errors import GearsError
from sync_server.cli.admin import admin


@pytest.mark.parametrize("folder", ["tenants", "replicas"])
@pytest.mark.parametrize(
    "words", ["list-accounts", "add-account x", "set-password", "backup to", "restore from", "migrate"]
)
def test_it_is_refused_before_it_makes_a_file(tmp_path, monkeypatch, folder, words):
    (tmp_path / folder).mkdir()
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(GearsError, match="sudo -u"):
        admin.main(
            [*words.split(), "--data", tmp_path, "--database", "postgresql:///none"], standalone_mode=False
        )
    assert [path.name for path in tmp_path.iterdir()] == [folder]
