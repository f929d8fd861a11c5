"""The workflows' clock, in seconds since 1970."""

import os
import time

from gears_schemas import times
from gears_schemas.errors import UsageError


def now() -> int:
    fixed = os.environ.get("GEARS_DEV_NOW")
    if not fixed:
        return int(time.time())
    if not fixed.isdecimal() or len(fixed) > 11:
        raise UsageError(f"GEARS_DEV_NOW is {fixed!r}. Set it to whole seconds since 1970, or unset it.")
    return int(fixed)


def iso(seconds: int) -> str:
    return times.iso(seconds * times.SECOND)
