"""Finds solves that rest on a state which has lost its stability to an oscillation.

The implicit method's long steps damp such an oscillation, in a solve and in its twin alike, as when a
parameter is ramped slowly through a Hopf point. The Jacobian's eigenvalues along the way give it away.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Bools, Floats
from engine.kernel.calculus import jacobian
from engine.model.expr import TIME, Expr, evaluate, symbol
from engine.solve.growth import can_oscillate
from engine.solve.runs import Accuracy, ModelRun

if TYPE_CHECKING:
    from engine.solve.solver import Plan

_MANY_STATES = 100  # beyond this, all the eigenvalues would cost far more than the solve
_ROUGH = 1e-4  # the rtol of a first look at so large a model
_GLANCES = 12  # at each run
_E_FOLDS = 20.0  # of growth, which would have made any real deviation large
_FEW_E_FOLDS = 1.0  # in a whole run: slower growth is not looked for
_AT_REST = 1e-3  # a mode's amplitude, over the size of its states
_ROUNDING = 1e-7  # of an eigenvalue's size


class HiddenOscillation:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._system = plan, plan.solver.given
        # A compiled twin follows plain growth by itself, but the reference's does not.
        self._any_growth = not plan.solver.is_compiled
        self._is_large = len(self._system.states) > _MANY_STATES
        self._is_possible: bool | None = None
        if self._any_growth or self._is_large or not self._system.states:
            self._is_possible = bool(self._system.states)

    def is_possible(self, vectors: Floats) -> bool:
        """For the model. It is asked once, widely around the first vectors."""
        if self._is_possible is None:
            self._is_possible = can_oscillate(self._plan, vectors, np.random.default_rng(0))
        return self._is_possible

    @cached_property
    def _slopes(self) -> dict[tuple[int, int], Expr]:
        return jacobian(self._system.rates, [symbol(name) for name in self._system.states])

    @cached_property
    def _glances(self) -> tuple[Plan, Floats, list[str]]:
        """Reads all that the rates depend on. Also the times, by run; and the names of what is read."""
        plan, system = self._plan, self._system
        names = [*system.states, *system.settings]
        every, runs, times = np.arange(len(names) * _GLANCES), [], []
        for number, run in enumerate(plan.runs):
            start, end = plan.span_of(run)
            times.append(np.linspace(start, end, _GLANCES + 1)[1:])
            readings = times[-1].repeat(len(names)), every % len(names), every + number * len(every)
            runs.append(ModelRun(run.schedule, run.columns, *readings))
        solver = plan.solver.reading([symbol(name) for name in names], plan.solver.schedules)
        return solver.plan(runs, len(runs) * len(every)), np.array(times), names

    def find(self, vectors: Floats, accuracy: Accuracy, retry: bool) -> Bools:
        """The positions that are read after such a rest has lasted too long to be true."""
        if not self._is_large:
            return self._find(vectors, accuracy, retry)
        # A rough solve costs a fraction, and its longer steps hide an oscillation all the more.
        found = self._find(vectors, replace(accuracy, rtol=_ROUGH), retry)
        if (rows := found.any(axis=1)).any():
            found[rows] = self._find(vectors[rows], accuracy, retry)
        return found

    def _find(self, vectors: Floats, accuracy: Accuracy, retry: bool) -> Bools:
        reader, times, _ = self._glances
        found = np.zeros((len(vectors), self._plan.positions), bool)
        for row, values in enumerate(reader.integrate(vectors, accuracy, retry=retry).values):
            growth = self._growth(*self._linearised(vectors[row], values))
            # Only stretches with both ends at rest count.
            e_folds = np.cumsum(np.minimum(growth[:, 1:], growth[:, :-1]) * np.diff(times), axis=1)
            for run, ends, folds in zip(self._plan.runs, times[:, 1:], e_folds, strict=True):
                found[row, run.positions] = run.times >= ends[folds > _E_FOLDS].min(initial=np.inf)
                found[row, run.positions] &= np.isfinite(run.times)
        return found

    def _linearised(self, vector: Floats, values: Floats) -> list[Floats]:
        """The states, the rates and the Jacobian's entries, each as [run, glance, number]."""
        (_, times, names), system = self._glances, self._system
        known = dict(zip(names, np.moveaxis(values.reshape(*times.shape, -1), 2, 0), strict=True))
        unknowns = np.array([vector[run.columns] for run in self._plan.runs])
        known |= dict(zip(system.unknowns, unknowns.T[..., None], strict=True)) | {TIME.name: times}
        formulas = [*map(symbol, system.states), *system.rates, *self._slopes.values()]
        numbers = np.empty((*times.shape, len(formulas)))
        for column, value in enumerate(evaluate(formulas, known)):
            numbers[..., column] = value
        size = len(system.states)
        return np.split(np.nan_to_num(numbers, posinf=0, neginf=0), [size, 2 * size], axis=2)

    def _growth(self, states: Floats, rates: Floats, slopes: Floats) -> Floats:
        """[run, glance]: the fastest growth of an oscillation that has no amplitude yet."""
        places = rate, state = tuple(np.array([*self._slopes], int).reshape(-1, 2).T)
        # What is zero, and is fed by nothing that is there, stays zero in truth too.
        is_there = (states != 0) | (rates != 0)
        np.logical_or.at(is_there.T, rate, ((slopes != 0) & is_there[..., state]).T)
        slopes = slopes * (is_there[..., rate] & is_there[..., state])
        growth, size = np.zeros(states.shape[:2]), states.shape[2]
        if self._is_large:
            from engine.solve.modes import leading_modes  # SciPy's sparse solvers are slow to import

            spans = np.ptp(self._glances[1], axis=1)
            for run in np.flatnonzero(spans):
                # Only two neighbours together count, so every other glance will do until one grows.
                for glance in [*range(1, _GLANCES, 2), *range(0, _GLANCES, 2)]:
                    at = run, glance
                    if glance % 2 or growth[run, max(glance - 1, 0) : glance + 2].any():
                        modes = leading_modes(slopes[at], places, size, _FEW_E_FOLDS / spans[run])
                        growth[at] = self._growth_at_rest(*modes, states[at], rates[at])
            return growth
        transposed = np.zeros((*growth.shape, size, size))
        transposed[..., state, rate] = slopes
        for at in map(tuple, np.argwhere(self._grows(np.linalg.eigvals(transposed)).any(axis=2))):
            growth[at] = self._growth_at_rest(*np.linalg.eig(transposed[at]), states[at], rates[at])
        return growth

    def _grows(self, eigenvalues: np.ndarray) -> Bools:
        least = _ROUNDING * np.abs(eigenvalues)
        return (eigenvalues.real > least) & ((eigenvalues.imag > least) | self._any_growth)

    def _growth_at_rest(
        self, eigenvalues: np.ndarray, modes: np.ndarray, states: Floats, rates: Floats
    ) -> float:
        """The `modes` are left eigenvectors, so each takes its own share of the rates."""
        growing = self._grows(eigenvalues)
        eigenvalues, modes = eigenvalues[growing], modes[:, growing]
        # That share is the mode's amplitude times its eigenvalue.
        is_at_rest = np.abs(rates @ modes / eigenvalues) < _AT_REST * (np.abs(states) @ np.abs(modes))
        return float(eigenvalues.real[is_at_rest].max(initial=0))
