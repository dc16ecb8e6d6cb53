"""SBML's rules for the events that fire at one moment."""

import random
from collections.abc import Sequence

import numpy as np

from engine.errors import SolveError
from engine.model.expr import TIME, ZERO, Expr, symbol
from engine.model.system import System
from engine.solve.reference.code import Program

_MOST_AT_ONCE = 20_000


class EventCode:
    def __init__(self, system: System, fixed: Sequence[Expr]) -> None:
        varying = [TIME, *map(symbol, system.states)]
        self.events = system.events
        self.place = {name: k for k, name in enumerate(system.states)}
        self.triggers = Program([event.trigger for event in self.events], fixed, varying)
        self.priorities = Program([event.priority or ZERO for event in self.events], fixed, varying)
        self.values = [Program([value for _, value in e.assignments], fixed, varying) for e in self.events]
        self.scales = [
            Program([f for _, *pair in e.rescalings for f in pair], fixed, varying) for e in self.events
        ]


class Events:
    """Remembers the triggers' values through one simulation."""

    def __init__(self, code: EventCode) -> None:
        self._code = code
        self._was_true = [event.initially_true for event in code.events]
        self._ties = random.Random(0)  # SBML settles equal priorities by lot; a solve must still repeat

    def miss_if_near(self, fixed: Sequence[float], now: list[float], earlier: list[list[float]]) -> None:
        """For a twin: an event that is due `now` does not fire if it would have at an `earlier` point."""
        triggers = self._code.triggers.bind(fixed)
        is_near = np.all(
            [np.array(triggers(now), bool), np.any([triggers(p) for p in earlier], axis=0)], axis=0
        )
        self._was_true = (is_near | np.array(self._was_true, bool)).tolist()

    def fire(self, fixed: Sequence[float], time: float, state: list[float]) -> bool:
        """Changes `state` by the events triggered now and those that they trigger. Says if any fired."""
        code, waiting = self._code, list[tuple[int, list[float] | None]]()
        triggers = code.triggers.bind(fixed)
        for fired in range(_MOST_AT_ONCE):
            point = [time, *state]
            is_true = [bool(value) for value in triggers(point)]
            waiting = [(k, values) for k, values in waiting if is_true[k] or code.events[k].persistent]
            for k, event in enumerate(code.events):
                if is_true[k] and not self._was_true[k]:
                    waiting.append(
                        (k, code.values[k].bind(fixed)(point) if event.values_from_trigger_time else None)
                    )
            self._was_true = is_true
            if not waiting:
                return fired > 0
            k, values = waiting.pop(self._next([k for k, _ in waiting], fixed, point))
            self._execute(
                k, code.values[k].bind(fixed)(point) if values is None else values, fixed, time, state
            )
        raise SolveError("events trigger each other without end")

    def _next(self, waiting: list[int], fixed: Sequence[float], point: list[float]) -> int:
        ranked = [place for place, k in enumerate(waiting) if self._code.events[k].priority]
        if not ranked:
            return 0
        priorities = self._code.priorities.bind(fixed)(point)
        return max(ranked, key=lambda place: (priorities[waiting[place]], self._ties.random()))

    def _execute(
        self, k: int, values: list[float], fixed: Sequence[float], time: float, state: list[float]
    ) -> None:
        event, place, scales = self._code.events[k], self._code.place, self._code.scales[k].bind(fixed)
        factors = scales([time, *state])[::2]
        for (name, _), value in zip(event.assignments, values, strict=True):
            state[place[name]] = float(value)
        divisors = scales([time, *state])[1::2]
        for (name, _, _), factor, divisor in zip(event.rescalings, factors, divisors, strict=True):
            if factor != divisor:
                state[place[name]] *= float(np.divide(factor, divisor))
