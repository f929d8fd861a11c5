import pytest

from tests.record.support import Cli


@pytest.fixture
def solo(cloud):
    """A device that has never had a server."""
    return cloud.device("solo", joined=False)


@pytest.fixture
def pair(cloud):
    devices = cloud.device("a"), cloud.device("b")
    cloud.settle(*devices)
    return devices


@pytest.fixture
def gears(solo):
    return Cli(solo.path)
