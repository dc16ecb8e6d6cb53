"""Values on which no two solves agree, though either is right."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Bools, Floats
from engine.model.definitions import depending_on, reachable
from engine.model.expr import TIME, ZERO, Expr, substitute, symbol, symbols_in, walk
from engine.model.system import System
from engine.solve import twins
from engine.solve.runs import Accuracy, ModelRun

if TYPE_CHECKING:
    from engine.solve.solver import Plan

_MOMENT = 1e-9  # of the time
_NOISE = 1e-10  # of a state's size: what the rounding errors of a long solve may come to
_ROUGHLY = 1e-3  # how far a state may differ from its twin
_GLANCES = 17  # times at which the states' sizes are taken


class Excuses:
    """A value may be read at the very moment of an event or of a zero; or its terms may cancel to nothing."""

    def __init__(self, plan: Plan) -> None:
        self._plan, solver = plan, plan.solver
        starts = [solver.schedules[run.schedule].first_time for run in plan.runs]
        self._before, self._after = (
            solver.plan(
                [_shifted(run, shift, start) for run, start in zip(plan.runs, starts, strict=True)],
                plan.positions,
            )
            for shift in (-_MOMENT, _MOMENT)
        )
        states = [symbol(name) for name in solver.given.states]
        readouts, size = np.arange(len(states)).repeat(_GLANCES), len(states) * _GLANCES
        glances = []
        for number, run in enumerate(plan.runs):
            times = np.linspace(*plan.span_of(run), _GLANCES)
            positions = np.arange(size) + number * size
            glances.append(
                ModelRun(run.schedule, run.columns, np.tile(times, len(states)), readouts, positions)
            )
        self._states = solver.reading(states, solver.schedules).plan(glances, len(glances) * size)

    def apply(
        self, vectors: Floats, one: Floats, other: Floats, accuracy: Accuracy, tolerance: float, retry: bool
    ) -> Bools:
        """Where the difference between two solves' values is excused."""
        sides = [
            plan.integrate(vectors, accuracy, retry=retry).values for plan in (self._before, self._after)
        ]
        low, high = np.minimum(*sides), np.maximum(*sides)
        with np.errstate(invalid="ignore"):
            margin = tolerance * np.maximum(-low, high)
            is_between = (low - margin <= np.minimum(one, other)) & (np.maximum(one, other) <= high + margin)
            is_noise = np.abs(one - other) <= self._noise(vectors, accuracy, retry)
        return (is_between & np.isfinite(margin)) | is_noise

    def _noise(self, vectors: Floats, accuracy: Accuracy, retry: bool) -> Floats:
        system, runs = self._plan.solver.given, self._plan.runs
        both = self._states.integrate(vectors.repeat(2, axis=0), accuracy, retry=retry, paired=True).values
        own, of_twins = np.moveaxis(
            both.reshape(len(vectors), 2, len(runs), len(system.states), _GLANCES), 1, 0
        )
        sizes = np.abs(own).max(axis=3)
        # A state in proportion to itself has no terms to cancel. If it is small and unsure, it is just wrong.
        is_wrong = ~np.isclose(own, of_twins, _ROUGHLY, twins.TINY).all(axis=3)
        for k in np.flatnonzero(is_wrong.any(axis=(0, 1))):
            is_wrong[..., k] &= substitute([system.rates[k]], {symbol(system.states[k]): ZERO})[0] is ZERO
        noise = np.zeros((len(vectors), self._plan.positions))
        for readout in np.unique(np.concatenate([run.readouts for run in runs])):
            sources = _sources(system.readouts[readout], system)
            counts = np.array([name in sources for name in system.states], bool)
            largest = sizes[..., counts].max(axis=2, initial=float(TIME.name in sources))  # an input's is 1
            largest[is_wrong[..., counts].any(axis=2)] = 0.0
            for number, run in enumerate(runs):
                noise[:, run.positions[run.readouts == readout]] = _NOISE * largest[:, [number]]
        return noise


def _shifted(run: ModelRun, shift: float, start: float) -> ModelRun:
    return replace(run, times=np.maximum(run.times * (1 + shift * np.sign(run.times)), start))


def _sources(readout: Expr, system: System) -> set[str]:
    """What a readout is made of, however indirectly. None of it excuses one that is steep at zero."""
    of_states = depending_on([symbol(name) for name in system.states], [readout])
    for node in walk([readout]):
        if node.op in ("log", "div") and node.args[-1] in of_states:
            return set()
        if (
            node.op == "pow"
            and node in of_states
            and not (node.args[1].is_number and node.args[1].value >= 1)
        ):
            return set()
    return reachable(symbols_in([readout]), dict(zip(system.states, system.rates, strict=True)))
