"""A solve's twin makes every kind of error on purpose, and larger. Where the two agree, both are right.

- Its tolerance is `LOOSER` times as wide.
- Its states are rounded about as many times as coarsely: see `nudge`.
- A tiny state gets a trickle, so it levels off above the truth where the solve's own underflows to zero.
- It misses an event whose threshold a state has only crept up to, to within its error.
"""

from typing import Any

LOOSER = 30.0
TINY, TRICKLE = 1e-200, 1e-250  # a state under the first, unless it is zero, has the second added to its rate
LONGEST_STEP = 1 / 16  # of a span, or a twin too would leap over an instability that begins within it
LONG_STEP = 1e-3  # of the time since the last switch
_LARGEST_NUDGE = 6e-15
_ERROR = 10.0  # tolerances that a state may be off


def nudge(count: Any) -> Any:
    """A factor near 1, which varies with the count and is 1 on average.

    All states get the same one, so that a symmetry between them stays exact.
    """
    sign, size = (count & 1) * 2.0 - 1.0, (count * 3 % 7) + 8.0
    return 1.0 + sign * size * (_LARGEST_NUDGE / 14)


def error_share(state_number: Any, rtol: Any) -> Any:
    """What a state may be off by, in proportion. They differ between states, so as not to cancel."""
    return (state_number % 3 * 2.0 - 1.0) * _ERROR * rtol


def last_bits(state_number: Any) -> Any:
    """A factor that shows a rate's rounding error. They differ in size and sign, so as not to cancel."""
    return 1.0 + (state_number * 7 % 17 - 8.5) * 2e-16
