"""The rates between two switches, where they are smooth because each switch is locked at its value."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from engine.arrays import Floats
from engine.kernel.calculus import directional
from engine.model.definitions import depending_on
from engine.model.expr import ONE, TIME, ZERO, Expr, apply, number, substitute, walk
from engine.solve.pulses import at_step_start, leap_over_pulse
from engine.solve.reference.code import Program
from engine.solve.reference.switches import Switches, Watch, corners_in, jumps_in
from engine.solve.singularities import soften
from engine.solve.switches import wave_marks

_NEGATIVE_SLACK = 1000  # in absolute tolerances: so far below zero, a state may be zero but for the error

_Parts = tuple[Sequence[Expr], Sequence[Expr], Sequence[Expr], Sequence[Expr], Sequence[Expr]]
_MOST_AWAITED = 100  # switches to come, before a steady state


def without_slack(states: Floats, atol: float) -> Floats:
    return np.where((states < 0) & (states > -_NEGATIVE_SLACK * atol), 0.0, states)


class Dynamics:
    """`varying` is time and then the states. These rates apply while all of `conditions` are true."""

    def __init__(
        self,
        rates: Sequence[Expr],
        triggers: Sequence[Expr],
        fixed: Sequence[Expr],
        varying: Sequence[Expr],
        conditions: Sequence[Expr] = (),
    ) -> None:
        self._along = lru_cache(64)(partial(_along, (rates, triggers, fixed, varying, conditions)))
        self._thresholds = {node for node in jumps_in(rates, varying[1:]) if node.op != "eq"}
        watched = [*rates, *triggers, *conditions]
        corners = corners_in(rates)
        stops = [*corners, *jumps_in(wave_marks(rates), [TIME])]
        of_states = depending_on(varying[1:], stops)
        self.switches = Switches([*jumps_in(watched, varying), *corners], fixed, varying)
        self.foreseen = Switches([stop for stop in stops if stop not in of_states], fixed, varying)
        locked, states = [*fixed, *self.switches.nodes], varying[1:]
        finite, is_singular = soften(rates, states)
        self.may_be_singular = is_singular is not ZERO
        self.locked_rates = Program(finite, locked, varying)
        self.rates = Program(finite, fixed, varying) if self.switches.nodes else self.locked_rates
        leaps, _ = leap_over_pulse(rates, states, lambda _: False)
        *states_before, time_before = at_step_start([*states, TIME])
        self.leaps = Program([leaps], locked, [time_before, *states_before, *varying])
        self.conditions = Program(conditions, fixed, varying)

    def sliding(self, before: Sequence[float], after: Sequence[float]) -> "Dynamics":
        """Along the threshold that a state has just crossed, given the switches' values on its two sides.

        Its conditions hold only if both sides push toward the threshold.
        """
        values = dict(zip(self.switches.nodes, zip(before, after, strict=True), strict=True))
        flipped = [node for node, (old, new) in values.items() if old < new or old > new]
        for node in filter(self._thresholds.__contains__, flipped):
            inner = [part for part in walk(node.args) if part in values]
            if set(inner).isdisjoint(flipped):  # or the threshold has jumped, and the state is not on it
                twins = [other for other in flipped if set(other.args) == set(node.args)]
                return self._along(
                    tuple((n, *values[n]) for n in twins), tuple((n, values[n][0]) for n in inner)
                )
        return self


def _along(
    parts: _Parts, flips: tuple[tuple[Expr, float, float], ...], inner: tuple[tuple[Expr, float], ...]
) -> Dynamics:
    """The rates are the mixture of the two sides that stays on the threshold: Filippov's solution."""
    rates, triggers, fixed, varying, conditions = parts
    switch, old, new = flips[0]
    height = switch.args[0] if len(switch.args) == 1 else switch.args[1] - switch.args[0]
    before = substitute(rates, {node: number(value) for node, value, _ in flips})
    after = substitute(rates, {node: number(value) for node, _, value in flips})
    under, over = (before, after) if old < new else (after, before)
    rise, fall = (
        directional([height], {TIME: ONE, **dict(zip(varying[1:], side, strict=True))})[0]
        for side in (under, over)
    )
    mixed = [a if a is b else a + rise / (rise - fall) * (b - a) for a, b in zip(under, over, strict=True)]
    pushing = apply("lt", ZERO, rise), apply("lt", fall, ZERO)
    unmoved = [apply("eq", node, value) for node, value in inner]
    return Dynamics(mixed, triggers, fixed, varying, [*conditions, *pushing, *unmoved])


class SmoothStretch:
    """The dynamics from one point, time and then the states, up to the next switch."""

    def __init__(self, dynamics: Dynamics, fixed: list[float], point: list[float], atol: float) -> None:
        self.dynamics, self._fixed, self._point, self._atol = dynamics, fixed, point, atol
        self.watch = Watch(dynamics.switches, fixed, point)
        self.applies = all(dynamics.conditions.bind(fixed)(point))
        self._locked_rates = dynamics.locked_rates.bind([*fixed, *self.watch.held])
        self._leaps = dynamics.leaps.bind([*fixed, *self.watch.held])

    def leaps(self, before: list[float], after: list[float]) -> bool:
        return self._leaps([*before, *after])[0] > 0

    def following(self, point: list[float]) -> list[Dynamics]:
        """The dynamics that may apply after the switch at this point, the first by preference."""
        if not all(self.dynamics.conditions.bind(self._fixed)(point)):
            return []
        after = self.dynamics.switches.values.bind(self._fixed)(point)
        return [self.dynamics.sliding(self.watch.held, after), self.dynamics]

    def next_corner(self, end: float) -> float:
        """A step must end there, as a pulse that rises smoothly to a corner is not seen from beyond it."""
        watch = Watch(self.dynamics.foreseen, self._fixed, self._point)
        corner = watch.first_change(self._point[0], end, lambda _: self._point[1:])
        return end if corner is None else corner

    def last_switch(self, point: list[float], end: float) -> float:
        """When time alone last flips a switch, from this point. Switches that repeat without end are none."""
        time, *state = point
        for _ in range(_MOST_AWAITED):
            watch = Watch(self.dynamics.switches, self._fixed, [time, *state])
            if (following := watch.first_change(time, end, lambda _: state)) is None:
                return time
            time = following
        return point[0]

    def rates(self, time: float, state: Floats) -> list[float]:
        rates = self._locked_rates([time, *state.tolist()])
        if math.isfinite(sum(rates)):
            return rates
        # A locked branch is past where it is defined, or a state under a root is just below zero.
        return self.dynamics.rates.bind(self._fixed)([time, *without_slack(state, self._atol).tolist()])
