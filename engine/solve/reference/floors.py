"""The reference solver's absolute tolerances. With a relative accuracy they follow each state down."""

import numpy as np

from engine.arrays import Floats
from engine.solve.reference.cvode import Rates
from engine.solve.runs import LEAST, Accuracy
from engine.solve.twins import last_bits

_HEADROOM = 1e-6  # a floor is set so far under a state's tolerance, and again once it has fallen as far
_FROM_ZERO = 1e-22  # of atol, for a state that is zero
_YOUNG = 1e-9  # of a span: what a state that rises from zero gets wrong so early is soon negligible
_MOST_ROUNDING = 1e-14  # of the largest state, until steps have shown that there is more
_NOISE = 100.0  # one measurement of rounding error may be so much smaller than the next
_NUDGE = 1e-6  # of a state's peak, to measure its own rate constant


class Floors:
    def __init__(self, accuracy: Accuracy, size: int) -> None:
        self._accuracy, self.are_relative = accuracy, accuracy.relative
        self.values = np.full(size, accuracy.atol)
        self.first_share = 1.0  # of a span, at most, for its first step
        self._own, self._peaks, self._shown = np.zeros((3, size))
        self._last_step = 0.0

    def note(self, state: Floats, step: float) -> None:
        self._peaks, self._last_step = np.maximum(self._peaks, np.abs(state)), step

    def renew(self, rates: Rates, time: float, state: Floats, span: float) -> None:
        if not self.are_relative:
            return
        self.note(state, max(self._last_step, _YOUNG * span))
        rounding = np.minimum(self._rounding(rates, time, state), _MOST_ROUNDING * self._peaks.max())
        self.first_share = 1.0 if state.all() else _YOUNG
        own = self._accuracy.rtol * _HEADROOM * np.abs(state)
        self._own = np.where(state == 0, self._accuracy.atol * _FROM_ZERO, own)
        self.values, self._shown = self._own + rounding + self._shown + LEAST, np.zeros(len(state))

    def are_too_high(self, before: Floats, after: Floats, share_of_span: float) -> bool:
        size = np.maximum(np.abs(before), np.abs(after))
        is_under = (after != 0) & (self._accuracy.rtol * size < self._own)
        return bool((is_under & ((share_of_span > 1e3 * _YOUNG) | (np.abs(after) < np.abs(before)))).any())

    def are_too_low(self, rates: Rates, time: float, state: Floats) -> bool:
        """Whether rounding error holds the steps back. Then the next floors allow for it."""
        rounding, tolerances = (
            self._rounding(rates, time, state),
            self.values + self._accuracy.rtol * abs(state),
        )
        for k in np.flatnonzero(rounding > tolerances):  # but a stiff state soon forgets it
            nudged = state + _NUDGE * self._peaks * (np.arange(len(state)) == k)
            constant = abs(rates(time, nudged)[k] - rates(time, state)[k]) / (_NUDGE * self._peaks[k])
            rounding[k] /= 1 + self._last_step * np.nan_to_num(constant)
        is_held_back = bool((rounding > tolerances).any())
        self._shown = _NOISE * rounding * is_held_back
        return is_held_back

    def _rounding(self, rates: Rates, time: float, state: Floats) -> Floats:
        """What a change in the last bits of the states and the time does to a step."""
        nudged = rates(time * (1 + 4e-16), state * last_bits(np.arange(len(state))))
        return 10 * self._last_step * np.nan_to_num(np.abs(np.subtract(nudged, rates(time, state))))
