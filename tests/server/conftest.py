from contextlib import closing

import pytest

from tests.server.farm import Farm
from tests.support.postgres import Postgres, programs


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        pytest.skip("PostgreSQL is not installed: run scripts/tools/debian")
    with closing(Postgres()) as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgresql"])
def new_database(request):
    """Makes an empty database on each back end in turn, and gives its address. SQLite's is None."""
    return request.getfixturevalue("postgres").new_database if request.param == "postgresql" else lambda: None


@pytest.fixture
def farm(tmp_path, new_database):
    with Farm(tmp_path / "farm", new_database()) as made:
        yield made


@pytest.fixture
def postgres_farm(tmp_path, postgres):
    with Farm(tmp_path / "farm", postgres.new_database()) as made:
        yield made
