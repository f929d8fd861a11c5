"""Stamps order ops, whatever the clocks say."""

from gears_schemas.times import LATEST, MINUTE

TOLERANCE = MINUTE  # a stamp further ahead of the clock than this came from a wrong clock


def next_stamp(clock: int, replica_newest: int, entity_newest: int) -> int:
    """`replica_newest` leaves out stamps beyond the tolerance, and `entity_newest` leaves out none.

    So an edit always beats what its author saw, and one wrong clock drags no other entity along.
    Only at LATEST, in the year 9987, does that end.
    """
    return min(max(clock, replica_newest + 1, entity_newest + 1), LATEST)


def correction(local_clock: int, server_clock: int) -> int:
    """What to add to this device's clock: nothing, unless it is off by more than the tolerance."""
    skew = server_clock - local_clock
    return skew if abs(skew) > TOLERANCE else 0
