"""Follows one schedule with CVODE, from switch to switch."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from engine.arrays import Floats, Ints
from engine.errors import SolveError
from engine.model.expr import symbols_in
from engine.model.system import Schedule, System
from engine.solve import twins
from engine.solve.cycles import CYCLES_AHEAD, MOST_CYCLES, must_settle
from engine.solve.reference.cvode import silence
from engine.solve.reference.dynamics import Dynamics, SmoothStretch
from engine.solve.reference.events import Events
from engine.solve.reference.stepper import Stepper
from engine.solve.reference.system_code import SystemCode, code_of, read_points
from engine.solve.runs import AGES, Accuracy
from engine.workers.executor import checkpoint

_STEADY_TESTS = [10.0**power for power in range(2, 17)]  # how long after the last change of protocol
_SOONEST_STEADY = 1e4
_SLOWEST_DRIFT = 1e8  # after so long, a change within the tolerance is steady even if it is growing
_STEADY_TOLERANCES = 10
_RESTART_STEPS = 5  # what finding a switch counts as
_INSTANT = 1e-10  # relative to the time. Switches that follow each other so soon are chatter.
_MOST_CHATTER = 200


def solve_reference(
    system: System,
    schedule: Schedule,
    unknown_values: Sequence[float] | Floats,
    times: Floats,
    readouts: Ints,
    accuracy: Accuracy,
    is_twin: bool = False,
) -> tuple[Floats, float]:
    """Readout `readouts[r]` at `times[r]`, and NaN; or all NaN, and the time at which the solve failed."""
    distinct, places = np.unique(times, return_inverse=True)
    unknowns = np.asarray(unknown_values, float).tolist()
    with silence():
        simulation = _Simulation(code_of(system), unknowns, distinct, accuracy, is_twin)
        try:
            simulation.follow(schedule, _settling(system, readouts) if schedule.cycle_periods else [])
        except SolveError:
            return np.full(len(times), np.nan), simulation.time
    return read_points(system, simulation.points.T, np.asarray(readouts), places, accuracy.atol), math.nan


def _settling(system: System, readouts: Ints) -> list[bool]:
    read = set(symbols_in(system.readouts[k] for k in np.unique(readouts)))
    return must_settle(system, [k for k, name in enumerate(system.states) if name in read])


class _Simulation:
    def __init__(
        self, code: SystemCode, unknowns: list[float], times: Floats, accuracy: Accuracy, is_twin: bool
    ) -> None:
        self.time = 0.0
        self.points = np.empty((len(times), code.width))  # at each reading: time, constants and states
        self._code, self._unknowns, self._accuracy = code, unknowns, accuracy
        self._unread: list[float] = times[::-1].tolist()
        self._events, self._is_twin = Events(code.events), is_twin
        self._stepper = Stepper(accuracy, code.sparsity, len(code.moving), is_twin)
        self._constants: list[float] = []
        self._state: list[float] = []
        self._stretch: SmoothStretch
        self._steps = 0
        self._lowest = self._highest = np.zeros(code.states)  # in the latest span of a steady search

    def follow(self, schedule: Schedule, settles: list[bool]) -> None:
        if schedule.cycle_periods:
            self._repeat(schedule, settles)
        last_finite = next((time for time in self._unread if time < math.inf), -math.inf)
        for period, (start, end) in enumerate(pairwise([*schedule.starts.tolist(), math.inf])):
            if not self._unread:
                return
            self._enter(start, schedule.settings[period].tolist())
            if start == -math.inf:
                self._settle()
            elif start < end:
                self._read_now()
                self._advance(min(end, self._unread[0] if end < math.inf and self._unread else last_finite))
                # In PEtab a step comes first, and then the events and readings of its moment.
                if self.time < end or not schedule.read_after_steps:
                    self._fire()
                    self._read_now()
        if self._unread:
            self._settle()
            self._record(self.time, self._state)

    def _repeat(self, schedule: Schedule, settles: list[bool]) -> None:
        """Runs through the cycle, unread, until the state at its end is periodic."""
        starts, last = schedule.starts[: schedule.cycle_periods + 1].tolist(), np.full(sum(settles), np.nan)
        for cycles in range(1, MOST_CYCLES):
            for period, (start, end) in enumerate(pairwise(starts)):
                self._enter(start, schedule.settings[period].tolist())
                self._advance(end, is_read=False)
            self._events, state = Events(self._code.events), np.array(self._state)[settles]
            tolerances = self._accuracy.floor + self._accuracy.rtol * np.abs(state)
            if (np.abs(state - last) * max(cycles * CYCLES_AHEAD, 1) <= tolerances).all():
                return
            last = state
        raise SolveError("the state does not become periodic")

    def _enter(self, start: float, settings: list[float]) -> None:
        self.time = start if math.isfinite(start) else 0.0
        self._constants = [*self._unknowns, *settings]
        if not self._state:
            state = self._code.initial.bind(self._constants)([self.time])
        else:
            state = self._code.jumps.bind(self._constants)([self.time, *self._state])
        self._state, self._steps = [float(value) for value in state], 0
        self._fire()

    def _fire(self) -> bool:
        return self._events.fire(self._constants, self.time, self._state)

    def _restart(self, preferred: list[Dynamics]) -> None:
        fixed = [*self._constants, *(self._state[k] for k in self._code.held)]
        point = [self.time, *(self._state[k] for k in self._code.moving)]
        stretches = (
            SmoothStretch(d, fixed, point, self._accuracy.atol) for d in (*preferred, self._code.dynamics)
        )
        self._stretch = next(stretch for stretch in stretches if stretch.applies)
        self._stepper.restart(self.time, point[1:], self._stretch)

    def _advance(self, end: float, is_read: bool = True) -> None:
        """To `end`, taking the readings before it. Events at `end` itself are left to the caller."""
        preferred: list[Dynamics] = []
        chatter = 0
        while self.time < end:
            begin = self.time
            self._restart(preferred)
            self._run_to_switch(self._stretch.next_corner(end), is_read)
            self._steps += _RESTART_STEPS
            chatter = chatter + 1 if self.time - begin <= _INSTANT * abs(begin) else 0
            if chatter > _MOST_CHATTER:
                raise SolveError("a switch or an event repeats without end")
            if self.time < end:
                point = [self.time, *self._stepper.state_at(self.time)]
                preferred = [] if self._fire() else self._stretch.following(point)

    def _run_to_switch(self, end: float, is_read: bool) -> None:
        stepper, switch, begin = self._stepper, None, self.time
        while switch is None and self.time < end:
            self._steps += 1
            if self._steps > self._accuracy.max_steps:
                raise SolveError("too many steps")
            if self._steps % 256 == 0:
                checkpoint()
            stepper.step(end)
            switch = self._stretch.watch.first_change(self.time, stepper.time, stepper.state_at)
            if switch is not None and self._is_twin and self.time > begin:
                self._miss_creeping_events(switch, self.time - begin)
            self.time = stepper.time if switch is None else switch
            while is_read and self._unread and self._unread[-1] < self.time:
                self._record(self._unread[-1], self._state_at(self._unread[-1]))
            if not is_read:
                self._widen(self._state_at(self.time))
        self._state = self._state_at(self.time)

    def _miss_creeping_events(self, switch: float, age: float) -> None:
        """Those whose thresholds were within the states' errors already at the start of a long step."""
        if self._stepper.time - self.time > twins.LONG_STEP * age:
            state = np.array(self._state_at(self.time))
            errors = np.zeros(len(state))
            errors[self._code.moving] = twins.error_share(
                np.arange(len(self._code.moving)), self._stepper.rtol
            )
            earlier = [[self.time, *(state * (1 + sign * errors))] for sign in (-1, 1)]
            self._events.miss_if_near(self._constants, [switch, *self._state_at(switch)], earlier)

    def _widen(self, state: list[float]) -> None:
        self._lowest, self._highest = np.minimum(self._lowest, state), np.maximum(self._highest, state)

    def _settle(self) -> None:
        """Steady is when the state has stopped changing over the last nine tenths of the time.

        A test of the rates alone would depend on the unit of time, and take a slow drift for rest. A test
        of the span's ends alone would take a cycle for rest, if they fell at the same phase.
        """
        begin, last_change = self.time, 0.0
        for duration in _STEADY_TESTS:
            self._lowest = self._highest = np.array(self._state)
            self._advance(begin + duration, is_read=False)
            self._fire()
            self._widen(self._state)
            tolerances = self._steady_floors(duration) + self._accuracy.rtol * np.abs(self._state)
            change = np.nanmax((self._highest - self._lowest) / tolerances, initial=0)
            is_growing = change > 2 * last_change and duration < _SLOWEST_DRIFT
            if duration >= _SOONEST_STEADY and change <= _STEADY_TOLERANCES and not is_growing:
                # What only a twin's trickle keeps up is zero in the limit.
                self._state = [0.0 if abs(state) < twins.TINY else state for state in self._state]
                return self._await_switches()
            last_change = change
        raise SolveError("there is no steady state")

    def _await_switches(self) -> None:
        """A state at rest may only be waiting for the end of a lag."""
        point = [self.time, *(self._state[k] for k in self._code.moving)]
        if (last := self._stretch.last_switch(point, _STEADY_TESTS[-1])) > self.time:
            self._advance(last, is_read=False)
            self._fire()
            self._settle()

    def _steady_floors(self, duration: float) -> Floats:
        floors = np.full(len(self._state), self._accuracy.atol)
        if duration < AGES:
            floors[self._code.moving] = self._stepper.floors.values
        return floors

    def _state_at(self, time: float) -> list[float]:
        state = self._state.copy()
        for k, value in zip(self._code.moving, self._stepper.state_at(time), strict=True):
            state[k] = value
        return state

    def _read_now(self) -> None:
        if self._unread and self._unread[-1] <= self.time:
            self._record(self.time, self._state)

    def _record(self, time: float, state: list[float]) -> None:
        self.points[-len(self._unread)] = [time, *self._constants, *state]
        self._unread.pop()
        self._steps = 0
