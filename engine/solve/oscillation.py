"""Finds solves that rest on a state which has lost its stability to an oscillation.

The implicit method's long steps damp such an oscillation, in a solve and in its twin alike, as when a
parameter is ramped slowly through a Hopf point. The Jacobian's eigenvalues along the way give it away.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Bools, Floats
from engine.kernel.calculus import jacobian
from engine.model.expr import symbol
from engine.solve.growth import can_oscillate
from engine.solve.runs import Accuracy, ModelRun

if TYPE_CHECKING:
    from engine.solve.solver import Plan

MOST_STATES = 100  # beyond this, the eigenvalues would cost far more than the solve
_GLANCES = 12  # at each run
_E_FOLDS = 20.0  # of growth, which would have made any real deviation large
_AT_REST = 1e-3  # a mode's amplitude, over the size of its states
_ROUNDING = 1e-7  # of an eigenvalue's size


class HiddenOscillation:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._system = plan, plan.solver.given
        # A compiled twin follows plain growth by itself, but the reference's does not.
        self._any_growth = not plan.solver.is_compiled
        self._is_possible = (
            (self._any_growth or None) if 0 < len(self._system.states) <= MOST_STATES else False
        )

    def is_possible(self, vectors: Floats) -> bool:
        """For the model. It is asked once, widely around the first vectors."""
        if self._is_possible is None:
            self._is_possible = can_oscillate(self._plan, vectors, np.random.default_rng(0))
        return self._is_possible

    @cached_property
    def _glances(self) -> tuple[Plan, Floats, tuple[np.ndarray, ...]]:
        """Reads the states, rates and Jacobian. Also the times, by run; and the places of the entries."""
        plan, states = self._plan, [symbol(name) for name in self._system.states]
        slopes = jacobian(self._system.rates, states)
        formulas = [*states, *self._system.rates, *slopes.values()]
        every, runs, times = np.arange(len(formulas) * _GLANCES), [], []
        for number, run in enumerate(plan.runs):
            start, end = plan.span_of(run)
            times.append(np.linspace(start, end, _GLANCES + 1)[1:])
            readings = times[-1].repeat(len(formulas)), every % len(formulas), every + number * len(every)
            runs.append(ModelRun(run.schedule, run.columns, *readings))
        reader = plan.solver.reading(formulas, plan.solver.schedules).plan(runs, len(runs) * len(every))
        return reader, np.array(times), tuple(np.array([*slopes], int).reshape(-1, 2).T)

    def find(self, vectors: Floats, accuracy: Accuracy, retry: bool) -> Bools:
        """The positions that are read after such a rest has lasted too long to be true."""
        (reader, times, places), size = self._glances, len(self._system.states)
        found = np.zeros((len(vectors), self._plan.positions), bool)
        for row, values in enumerate(reader.integrate(vectors, accuracy, retry=retry).values):
            values = np.nan_to_num(values.reshape(*times.shape, -1), posinf=0, neginf=0)
            states, rates, slopes = np.split(values, [size, 2 * size], axis=2)
            matrices = np.zeros((*times.shape, size, size))
            matrices[:, :, places[0], places[1]] = slopes
            # What is zero, and is fed by nothing that is there, stays zero in truth too.
            is_there = (states != 0) | (rates != 0)
            is_there |= ((matrices != 0) & is_there[..., None, :]).any(axis=3)
            matrices *= is_there[..., None] & is_there[..., None, :]
            growth = np.zeros(times.shape)
            for at in map(tuple, np.argwhere(self._grows(np.linalg.eigvals(matrices)).any(axis=2))):
                growth[at] = self._growth_at_rest(matrices[at], states[at], rates[at])
            # Only stretches with both ends at rest count.
            e_folds = np.cumsum(np.minimum(growth[:, 1:], growth[:, :-1]) * np.diff(times), axis=1)
            for run, ends, folds in zip(self._plan.runs, times[:, 1:], e_folds, strict=True):
                found[row, run.positions] = run.times >= ends[folds > _E_FOLDS].min(initial=np.inf)
                found[row, run.positions] &= np.isfinite(run.times)
        return found

    def _grows(self, eigenvalues: np.ndarray) -> Bools:
        least = _ROUNDING * np.abs(eigenvalues)
        return (eigenvalues.real > least) & ((eigenvalues.imag > least) | self._any_growth)

    def _growth_at_rest(self, matrix: Floats, states: Floats, rates: Floats) -> float:
        """The fastest growth of an oscillation that has no amplitude yet."""
        eigenvalues, modes = np.linalg.eig(matrix)
        growing = self._grows(eigenvalues)
        # Each mode's share of the rates is its amplitude times its eigenvalue.
        amplitudes = np.abs(np.linalg.lstsq(modes, rates)[0][growing] / eigenvalues[growing])
        is_at_rest = amplitudes < _AT_REST * (np.abs(states) @ np.abs(modes[:, growing]))
        return float(eigenvalues.real[growing][is_at_rest].max(initial=0))
