"""A solve's twin makes every kind of error on purpose, and larger. Where the two agree, both are right.

- Its tolerance is `LOOSER` times as wide.
- Its states are rounded about as many times as coarsely: see `nudge`.
- A tiny state gets a trickle, so it levels off above the truth where the solve's own underflows to zero.
"""

from typing import Any

LOOSER = 30.0
TINY, TRICKLE = 1e-200, 1e-250  # a state under the first, unless it is zero, has the second added to its rate
_LARGEST_NUDGE = 6e-15


def nudge(count: Any) -> Any:
    """A factor near 1, which varies with the count and is 1 on average.

    All states get the same one, so that a symmetry between them stays exact.
    """
    return 1.0 + ((count * 7 & 15) - 7.5) * (_LARGEST_NUDGE / 7.5)


def last_bits(state_number: Any) -> Any:
    """A factor that shows a rate's rounding error. They differ in size and sign, so as not to cancel."""
    return 1.0 + (state_number * 7 % 17 - 8.5) * 2e-16
