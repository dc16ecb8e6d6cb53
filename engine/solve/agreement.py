"""Whether two solves give the same values."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.kernel.build import kernel
from engine.kernel.flow import FLOATS, INTS, loop
from engine.kernel.host import LANES
from engine.kernel.memory import Buffer, Var
from engine.kernel.values import BOOL, FLOAT, INT, Value, any_lane, lane_numbers
from engine.solve.runs import ModelRun

_TAIL = 1e-7  # of a curve's height: the least size that a value is judged by
_NOTHING = 1e-150  # so small a value may as well be zero


@kernel(FLOATS, INT, INT, FLOAT, INTS)
def compare_pairs(values: Buffer, pairs: Value, width: Value, tolerance: Value, is_far: Buffer) -> None:
    """A quick first look, at rows that are each followed by their twin's. An infinite value is far."""
    with loop(pairs) as pair:
        own, far = values.at(2 * pair * width), Var(0, BOOL * LANES)
        with loop(0, width, LANES) as first:
            inside = lane_numbers(LANES) < width - first
            value, other = own.load(first, LANES, inside), own.load(width + first, LANES, inside)
            far.set(far | ~(abs(value - other) - tolerance * abs(value) <= 0.0))
        is_far[pair] = any_lane(far)


class Agreement:
    def __init__(self, runs: Sequence[ModelRun], positions: int) -> None:
        self._runs, self._positions = runs, positions

    def differences(self, values: Floats, others: Floats, tolerance: float, slack: float) -> Bools:
        """A curve that passes through zero is judged by its height; any other, value by value."""
        order, firsts, curve = self._curves
        finite = np.where(np.isfinite(values), values, 0.0)
        low, high = (bound.reduceat(finite[:, order], firsts, axis=1) for bound in (np.minimum, np.maximum))
        crossing = np.maximum(np.minimum(-low, high), 0.0)  # the height of its lower side
        sizes = np.abs(finite) + (crossing + _TAIL * np.maximum(-low, high))[:, curve]
        with np.errstate(invalid="ignore"):
            is_close = np.abs(values - others) <= tolerance * sizes + slack + _NOTHING
        return ~(is_close | (values == others) | (np.isnan(values) & np.isnan(others)))

    @cached_property
    def _curves(self) -> tuple[Ints, Ints, Ints]:
        """The positions in the order of their curves, where each curve begins, and each position's curve."""
        keys = np.full(self._positions, -1)
        for number, run in enumerate(self._runs):
            keys[run.positions] = run.readouts * len(self._runs) + number
        _, curve, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return np.argsort(curve), np.cumsum(counts) - counts, curve
