"""The reference solver's absolute tolerances. With a relative accuracy they follow each state down."""

import numpy as np

from engine.arrays import Bools, Floats
from engine.errors import SolveError
from engine.solve.reference.cvode import Rates
from engine.solve.runs import LEAST, REGROWTH, Accuracy

_HEADROOM = 1e-6  # a floor is set so far under a state's tolerance, and again once it has fallen as far
_FROM_ZERO = 1e-22  # of atol, for a state that is zero
_YOUNG = 1e-9  # of a span: what a state that rises from zero gets wrong so early is soon negligible
_MOST_ROUNDING = 1e-14  # of the largest state


class Floors:
    def __init__(self, accuracy: Accuracy, size: int) -> None:
        self._accuracy, self.are_relative = accuracy, accuracy.relative
        self.values = np.full(size, accuracy.atol)
        self.first_share = 1.0  # of a span, at most, for its first step
        self._rounding, self._peaks = np.zeros(size), np.zeros(size)
        self._has_underflowed = np.zeros(size, bool)
        self._last_step = 0.0

    def note(self, state: Floats, step: float) -> None:
        self._peaks, self._last_step = np.maximum(self._peaks, np.abs(state)), step

    def renew(self, rates: Rates, time: float, state: Floats, span: float) -> None:
        if not self.are_relative:
            return
        self.note(state, max(self._last_step, _YOUNG * span))
        # Unequal nudges to the last bits show how much of each rate is rounding error.
        nudged = state * (1 + (np.arange(len(state)) * 7 % 17 - 8.5) * 2e-16)
        noise = np.nan_to_num(np.abs(np.subtract(rates(time * (1 + 4e-16), nudged), rates(time, state))))
        self._rounding = np.minimum(10 * noise * self._last_step, _MOST_ROUNDING * self._peaks.max()) + LEAST
        self.first_share = 1.0 if state.all() else _YOUNG
        own = self._accuracy.rtol * _HEADROOM * np.abs(state)
        self.values = np.where(state == 0, self._accuracy.atol * _FROM_ZERO, own) + self._rounding

    def are_too_high(self, before: Floats, after: Floats, share_of_span: float) -> bool:
        size = np.maximum(np.abs(before), np.abs(after))
        is_under = (after != 0) & (self._accuracy.rtol * size < self.values - 2 * self._rounding)
        return bool((is_under & ((share_of_span > 1e3 * _YOUNG) | (np.abs(after) < np.abs(before)))).any())

    def refuse_regrowth(
        self, rates: Rates, time: float, state: Floats, underflows: Bools, end: float
    ) -> None:
        """A state that has underflowed is zero, which is wrong if it would multiply back into view."""
        self._has_underflowed = (self._has_underflowed | underflows) & (state == 0)
        for k in np.flatnonzero(self._has_underflowed):
            with_trace = state.copy()
            with_trace[k] = self._peaks[k] * 1e-30
            growth = (rates(time, with_trace)[k] - rates(time, state)[k]) / with_trace[k]
            if growth * (end - time) > REGROWTH:
                raise SolveError("a state grows back from below the smallest number")
