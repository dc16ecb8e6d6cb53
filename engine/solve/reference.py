"""The reference solver. It takes every System, and the compiled integrators are tested against it."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from engine.arrays import Floats, Ints
from engine.errors import SolveError
from engine.model.expr import TIME, ZERO, evaluate, symbol
from engine.model.system import Schedule, System
from engine.solve.reference_code import Function, Program
from engine.solve.reference_cvode import Stepper, silence
from engine.solve.reference_events import EventCode, Events
from engine.solve.reference_switches import Switches, Watch
from engine.solve.runs import Accuracy

_STEADY_TESTS = [10.0**power for power in range(2, 17)]  # how long after the last change of protocol
_SLOWEST_DRIFT = 1e8  # after so long, a change within the tolerance is steady even if it is growing
_NEGATIVE_SLACK = 1000  # in absolute tolerances: so far below zero, a state may be zero but for the error
_RESTART_STEPS = 5  # what finding a switch counts as
_MOST_CHATTER = 200  # switches in a row with next to no time between them


def solve_reference(
    system: System,
    schedule: Schedule,
    unknown_values: Sequence[float] | Floats,
    times: Floats,
    readouts: Ints,
    accuracy: Accuracy,
) -> tuple[Floats, float]:
    """Readout `readouts[r]` at `times[r]`, and NaN; or all NaN, and the time at which the solve failed."""
    distinct, places = np.unique(times, return_inverse=True)
    with silence():
        simulation = _Simulation(
            _code(system), np.asarray(unknown_values, float).tolist(), distinct, accuracy
        )
        try:
            simulation.follow(schedule)
        except SolveError:
            return np.full(len(times), np.nan), simulation.time
    return _read(system, simulation, np.asarray(readouts), places, accuracy), math.nan


class _Code:
    """States with no rate are held, so between events they are constants, of which CVODE knows nothing."""

    def __init__(self, system: System) -> None:
        states = [symbol(name) for name in system.states]
        constants = [symbol(name) for name in (*system.unknowns, *system.settings)]
        self.moving = [k for k, rate in enumerate(system.rates) if rate is not ZERO]
        self.held = [k for k, rate in enumerate(system.rates) if rate is ZERO]
        rates = [system.rates[k] for k in self.moving]
        fixed, varying = (
            [*constants, *(states[k] for k in self.held)],
            [TIME, *(states[k] for k in self.moving)],
        )
        self.initial = Program(system.initial, constants, [TIME])
        self.jumps = Program(system.jumps, constants, [TIME, *states])
        self.events = EventCode(system, constants)
        self.switches = Switches([*rates, *(event.trigger for event in system.events)], fixed, varying)
        self.locked_rates = Program(rates, [*fixed, *self.switches.nodes], varying)
        self.rates = Program(rates, fixed, varying) if self.switches.nodes else self.locked_rates


_code = lru_cache(maxsize=8)(_Code)


class _Simulation:
    """Between two switches the rates are smooth, as each switch is locked at its value."""

    def __init__(self, code: _Code, unknowns: list[float], times: Floats, accuracy: Accuracy) -> None:
        self.time = 0.0
        self.points: list[list[float]] = []  # at each reading: time, constants and states
        self._code, self._unknowns, self._accuracy = code, unknowns, accuracy
        self._unread: list[float] = times[::-1].tolist()
        self._events, self._stepper = Events(code.events), Stepper(self._fill_rates, accuracy)
        self._constants: list[float] = []
        self._state: list[float] = []
        self._watch: Watch
        self._locked_rates: Function
        self._rates: Function
        self._steps, self._chatter, self._is_equilibrating = 0, 0, False

    def follow(self, schedule: Schedule) -> None:
        starts = schedule.starts.tolist()
        first = next(start for start in starts if math.isfinite(start))
        for period, (start, end) in enumerate(zip(starts, [*starts[1:], math.inf], strict=True)):
            if not self._unread:
                return
            self._enter(period, start, schedule.settings[period].tolist())
            self._is_equilibrating = start == -math.inf
            if not self._is_equilibrating and end > start:
                self._read_now()
                finite = [time for time in self._unread if time < math.inf]
                if finite or end < math.inf:
                    self._advance(end if self._unread and self._unread[0] >= end < math.inf else finite[0])
            if self._is_equilibrating or (end == math.inf and self._unread[:1] == [math.inf]):
                self._end_at_steady_state(end)
            elif end == math.inf or self.time < end or not (schedule.read_after_steps or end == first):
                self._fire_and_read()

    def _end_at_steady_state(self, end: float) -> None:
        self._fire_and_read()
        self._settle()
        self._events.fire(self._constants, self.time, self._state)
        if end == math.inf:
            self._record(self.time, self._state)

    def _fire_and_read(self) -> None:
        self._events.fire(self._constants, self.time, self._state)
        self._read_now()

    def _enter(self, period: int, start: float, settings: list[float]) -> None:
        self.time = start if math.isfinite(start) else 0.0
        self._constants = [*self._unknowns, *settings]
        if period == 0:
            state = self._code.initial.bind(self._constants)([self.time])
        else:
            state = self._code.jumps.bind(self._constants)([self.time, *self._state])
        self._state, self._steps = [float(value) for value in state], 0
        self._restart()

    def _restart(self) -> None:
        code = self._code
        self._events.fire(self._constants, self.time, self._state)
        fixed = [*self._constants, *(self._state[k] for k in code.held)]
        moving = [self._state[k] for k in code.moving]
        self._watch = Watch(code.switches, fixed, [self.time, *moving])
        self._locked_rates = code.locked_rates.bind([*fixed, *self._watch.held])
        self._rates = code.rates.bind(fixed)
        self._stepper.restart(self.time, moving)

    def _fill_rates(self, time: float, state: Floats, out: Floats) -> None:
        rates = self._locked_rates([time, *state.tolist()])
        if not math.isfinite(sum(rates)):
            # A locked branch is past where it is defined, or a state under a root is just below zero.
            rates = self._rates([time, *_without_slack(state, self._accuracy).tolist()])
        out[:] = rates

    def _advance(self, end: float) -> None:
        """To `end`, taking the readings before it. Events at `end` itself are left to the caller."""
        while self.time < end:
            self._steps += 1
            if self._steps > self._accuracy.max_steps or self._chatter > _MOST_CHATTER:
                raise SolveError("too many steps")
            begin = self.time
            self._stepper.step(end)
            switch = None
            if self._code.switches.nodes:
                switch = self._watch.first_change(begin, self._stepper.time, self._stepper.state_at)
            self.time = self._stepper.time if switch is None else switch
            while self._unread and self._unread[-1] < self.time and not self._is_equilibrating:
                self._record(self._unread[-1], self._state_at(self._unread[-1]))
            if switch is not None or self.time == end:
                self._state = self._state_at(self.time)
            if switch is not None and switch < end:
                self._steps += _RESTART_STEPS
                self._chatter = self._chatter + 1 if switch - begin < 1e-10 * abs(switch) else 0
                self._restart()

    def _settle(self) -> None:
        """Steady is when the state has stopped changing over the last nine tenths of the time.

        A test of the rates alone would depend on the unit of time, and take a slow drift for rest.
        """
        begin, last_change = self.time, 0.0
        for duration in _STEADY_TESTS:
            before = np.array(self._state)
            self._restart()
            self._advance(begin + duration)
            tolerances = self._accuracy.atol + self._accuracy.rtol * np.abs(self._state)
            change = np.nanmax(np.abs(self._state - before) / tolerances, initial=0)
            if duration >= 1e4 and change <= 10 and (change <= 2 * last_change or duration >= _SLOWEST_DRIFT):
                return
            last_change = change
        raise SolveError("there is no steady state")

    def _state_at(self, time: float) -> list[float]:
        state = self._state.copy()
        for k, value in zip(self._code.moving, self._stepper.state_at(time), strict=True):
            state[k] = value
        return state

    def _read_now(self) -> None:
        if self._unread and self._unread[-1] <= self.time and not self._is_equilibrating:
            self._record(self.time, self._state)

    def _record(self, time: float, state: list[float]) -> None:
        self.points.append([time, *self._constants, *state])
        self._unread.pop()
        self._steps = 0


def _without_slack(states: Floats, accuracy: Accuracy) -> Floats:
    return np.where((states < 0) & (states > -_NEGATIVE_SLACK * accuracy.atol), 0.0, states)


def _read(
    system: System, simulation: _Simulation, readouts: Ints, places: Ints, accuracy: Accuracy
) -> Floats:
    names = (TIME.name, *system.unknowns, *system.settings, *system.states)
    used, rows = np.unique(readouts, return_inverse=True)
    points = np.reshape(simulation.points, (-1, len(names))).T

    def values() -> Floats:
        curves = evaluate([system.readouts[k] for k in used], dict(zip(names, points, strict=True)))
        return np.reshape([np.broadcast_to(c, points[0].shape) for c in curves], (len(used), points.shape[1]))

    exact = values()
    if np.isnan(exact).any():
        first_state = len(names) - len(system.states)
        points[first_state:] = _without_slack(points[first_state:], accuracy)
        exact = np.where(np.isnan(exact), values(), exact)
    return exact[rows, places]
