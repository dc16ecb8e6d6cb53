"""Numbers as people write them."""

import math
from decimal import Decimal

from engine import limits
from engine.errors import InputError


def format_number(value: float) -> str:
    """The shortest text that reads back as this number."""
    return repr(float(value)).removesuffix(".0")


def time_grid(start: float, stop: float, step: float) -> list[float]:
    """Both ends and the steps between, counted in decimal so that 0.1 three times is 0.3."""
    if stop < start:
        raise InputError(f"'stop' ({stop:g}) is before 'start' ({start:g}).")
    steps = (stop - start) / step
    if steps >= limits.TIME_POINTS:
        raise InputError(f"this grid has more than the limit of {limits.TIME_POINTS:,} times.")
    first, stride = Decimal(repr(start)), Decimal(repr(step))
    inner = max(math.ceil(steps - 1e-6), stop > start)
    return [*(float(first + index * stride) for index in range(inner)), stop]
