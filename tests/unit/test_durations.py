from datetime import UTC

import pytest

from gears_schemas.errors import UsageError
from gears_schemas.times import SECOND, parse_duration, parse_since


@pytest.mark.parametrize("text", ["1h30m", " 1H  30 m", "90  m", "5400"])
def test_spaces_and_case_change_nothing(text):
    assert parse_duration(text) == 5400


@pytest.mark.parametrize("text", ["1 30m", "1  30m", "1 30"])
def test_two_numbers_are_not_joined(text):
    with pytest.raises(UsageError):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "day"), [("Yesterday", 9), ("today", 10), ("1970/1/3", 2), ("1970-01-03", 2)]
)
def test_since_takes_a_day_as_day_does(text, day):
    assert parse_since(text, (10 * 86400 + 5) * SECOND, UTC) == day * 86400 * SECOND
