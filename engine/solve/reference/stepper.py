"""Takes the reference solver's steps, and takes back those that its error control should not have passed."""

import math
import sys
from dataclasses import replace

import numpy as np

from engine.arrays import Bools, Floats
from engine.errors import SolveError
from engine.solve import twins
from engine.solve.reference import cvode
from engine.solve.reference.dynamics import SmoothStretch
from engine.solve.reference.floors import Floors
from engine.solve.runs import JUST_AFTER, LEAST, OFF_POLE, Accuracy

_SHORTEST = 8 * sys.float_info.epsilon  # relative to the time; a shorter span is no span
_MOST_STALLED = 60  # steps in a row that hardly move the clock
_AGEING = 30.0  # the growth in the time since a singularity after which the method starts afresh
_INSTANT = 1e-12  # of the time: a state that would run out so soon has done so
# Over many decades, the errors of a multistep method add up to far more than those of the compiled ones.
_STRICTER, _FINEST_RTOL = 100.0, 1e-13
_STEPS_A_LOOK = 32  # at the rounding error


def _with_trickle(rates: cvode.Rates) -> cvode.Rates:
    def trickling(time: float, state: Floats) -> list[float]:
        return (rates(time, state) + twins.TRICKLE * ((np.abs(state) < twins.TINY) & (state != 0))).tolist()

    return trickling


class Stepper:
    """Root finding is not CVODE's own, which sees only a change of sign between a step's ends."""

    def __init__(self, accuracy: Accuracy, sparsity: Bools | None, size: int, is_twin: bool) -> None:
        if accuracy.relative:
            rtol = max(accuracy.rtol / _STRICTER, min(accuracy.rtol, _FINEST_RTOL))
            accuracy = replace(accuracy, rtol=rtol * (twins.LOOSER if is_twin else 1))
        self.rtol, self._sparsity, self._is_twin = accuracy.rtol, sparsity, is_twin
        self._steps = self._nudges = 0
        self.floors = Floors(accuracy, size)
        self._method: cvode.Cvode | cvode.ScipyBdf | None = None
        self._stalled = 0

    def restart(self, time: float, state: list[float], stretch: SmoothStretch) -> None:
        self.time, self._leaps = time, stretch.leaps
        self._rates = _with_trickle(stretch.rates) if self._is_twin else stretch.rates
        self._is_singular, self._age = stretch.dynamics.may_be_singular, 0.0
        self._limit = time  # after a step is taken back, no step passes its middle
        self._state, self._is_running = np.array(state, float), False
        self._nudged, self._began = self._state, time
        if time == 0 and state and not np.isfinite(self._rates(time, self._state)).all():
            soon, later = (np.abs(self._rates(each, self._state)) * each for each in JUST_AFTER)
            if np.isfinite(soon).all() and (soon <= 1e-3 * later).all():  # as in poles.py
                self.time, self._is_singular = JUST_AFTER[0], True
        if 0.0 not in state:
            return
        at_pole = (self._state == 0) & np.isposinf(self._rates(self.time, self._state))
        if at_pole.any():
            self._state[at_pole], self.floors.values[at_pole] = OFF_POLE, OFF_POLE * self.rtol
            self._is_singular, self._method = True, None

    def step(self, end: float) -> None:
        if self._is_twin and self.time >= self._limit:
            self._nudge(end)
        time, state = self.time, self._state
        self._step(min(end, self._limit) if time < self._limit else end)
        while self._leaps([time, *state], [self.time, *self._state]) or self._overshoots_zero(state):
            self._limit = (time + self.time) / 2
            self.time, self._state, self._is_running = time, state, False
            self._step(self._limit)
        if self.floors.are_relative:
            self._follow_small_states(state, end)

    def _nudge(self, end: float) -> None:
        """Of the states that move, if only by less than a bit. It also sets the time of the next."""
        self._nudges += 1
        moves = (self._state != self._nudged) | (np.array(self._rates(self.time, self._state)) != 0)
        # Not at once, which could undo the crossing of a threshold.
        moves &= self.time > self._began
        self._state = self._nudged = self._state * np.where(moves, twins.nudge(self._nudges), 1.0)
        self._limit, self._must_start = self.time + twins.LONGEST_STEP * (end - self._began), True

    def _overshoots_zero(self, before: Floats) -> bool:
        """Whether a state is still falling below zero, though at zero it would have stopped.

        One within its floor of zero is put at zero.
        """
        after = self._state
        dips = (before >= 0) & (after < 0)
        if not dips.any():
            return False
        at_zero, at_end = (np.array(self._rates(self.time, x)) for x in (after * ~dips, after))
        stops, is_barely = dips & (at_zero >= 0), after >= -self.floors.values
        if (stops & ~is_barely & (at_end < 0)).any():
            return True
        self._put_at_zero(stops & is_barely)
        return False

    def _follow_small_states(self, before: Floats, end: float) -> None:
        after = self._state
        fall = np.abs(before) - np.abs(after)
        self.floors.note(after, self._length)
        underflows = (fall > 0) & (after != 0) & (np.abs(after) < LEAST)
        # Over a very short step, the solver's own error would look like a headlong fall.
        is_falling = (after != 0) & (fall > self.rtol * np.abs(before))
        runs_out = is_falling & (np.abs(after) * self._length < fall * _INSTANT * abs(self.time))
        self._put_at_zero(underflows | runs_out)
        if self.floors.are_too_high(before, after, self._elapsed / (end - self._origin)):
            self._must_start = True
        self._steps += 1
        if self._steps % _STEPS_A_LOOK == 0 and self.floors.are_too_low(self._rates, self.time, self._state):
            self._must_start = True

    def _put_at_zero(self, which: Bools) -> None:
        if which.any():
            self._state, self._must_start = np.where(which, 0.0, self._state), True

    def _start(self, end: float) -> None:
        origin, rates, state = self.time, self._rates, self._state
        if self._method is None or self.floors.are_relative:
            self.floors.renew(rates, origin, state, end - origin)
            self._method = cvode.Multistep(self.rtol, self.floors.values, self._sparsity)
        # Left alone, CVODE takes no first step under 1e-14 of the span, which a steep start needs.
        speed = np.abs(rates(origin, state)) / (self.floors.values + self.rtol * np.abs(state))
        aim = min((end - origin) * self.floors.first_share, 1e6 / np.max(speed, initial=1e-300))
        self._method.start(lambda time, x: rates(origin + time, x), state, max(aim, 1e-290), end - origin)
        self._origin, self._end, self._elapsed = origin, end, 0.0
        self._is_running, self._must_start = True, False

    def _step(self, end: float) -> None:
        if not len(self._state) or end - self.time <= _SHORTEST * abs(end):
            self.time, self._is_running, self._length = end, False, end - self.time
            self._origin, self._elapsed = -math.inf, 0.0
            return
        if not self._is_running or self._must_start or end != self._end:
            self._start(end)
        assert self._method is not None
        elapsed, state = self._method.step() or (math.nan, self._state)
        self._length = elapsed - self._elapsed
        self._stalled = self._stalled + 1 if self._length <= _SHORTEST * self._elapsed else 0
        if not math.isfinite(elapsed + state.sum()) or self._stalled > _MOST_STALLED:
            raise SolveError("the solution is not finite, or changes too abruptly to be followed")
        self.time = end if elapsed >= end - self._origin else min(self._origin + elapsed, end)
        self._elapsed, self._state, self._age = elapsed, state, self._age + self._length
        # CVODE keeps a Jacobian for 50 steps. One from near a singularity would hide every later error.
        self._must_start = self._is_singular and elapsed > _AGEING * (self._age - elapsed)

    def state_at(self, time: float) -> list[float]:
        """At any time within the last step."""
        if time == self.time or not self._is_running or self._method is None:
            return self._state.tolist()
        within = min(max(time - self._origin, self._elapsed - self._length), self._elapsed)
        return self._method.state_at(within).tolist()
