import pytest

from gears_schemas.errors import UsageError
from gears_schemas.times import parse_duration


@pytest.mark.parametrize("text", ["1h30m", " 1H  30 m", "90  m", "5400"])
def test_spaces_and_case_change_nothing(text):
    assert parse_duration(text) == 5400


@pytest.mark.parametrize("text", ["1 30m", "1  30m", "1 30"])
def test_two_numbers_are_not_joined(text):
    with pytest.raises(UsageError):
        parse_duration(text)
