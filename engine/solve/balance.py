"""Checks that no slow process was missed, at a steady state or after a very long time.

A leak of 1e-12 from a pool in exchange at 1e6 is lost in the rounding error of each rate. But rates are sums
of terms, and in the sum of the pool's rates the fast terms cancel exactly. What is left must balance too.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.kernel.calculus import jacobian
from engine.model.definitions import depending_on
from engine.model.expr import ONE, ZERO, Expr, apply, symbol
from engine.model.system import Schedule, System
from engine.solve.runs import STRAIN, Accuracy, ModelRun

if TYPE_CHECKING:
    from engine.solve.solver import Plan

_DOUBT = 1e-2  # of a state: far more than its error, and far less than what it lacks if a process is missed
_TAILS = 1e3  # in `atol`: a tail like 1 / t is left so far from zero
_SLOW = 1e-9  # of the largest term or state. The integrator has seen any process that is faster.
_LOST = 1e-15  # of the largest term in a sum
_CANCELLED = 1e-12  # of a coefficient: what is left of it by rounding


class Balance:
    def __init__(self, plan: Plan) -> None:
        self._plan, system = plan, plan.solver.given
        self._searches, self._ends = list[_Moment](), list[_Moment]()
        for number, run in enumerate(plan.runs if system.states else ()):
            schedule = plan.solver.schedules[run.schedule]
            if schedule.starts[0] == -math.inf:
                self._searches.append(_Moment(number, Schedule(np.zeros(1), schedule.settings[:1]), math.inf))
            if math.inf in run.times:
                self._searches.append(_Moment(number, schedule, math.inf))
            if np.isfinite(run.times).any():
                self._ends.append(_Moment(number, schedule, plan.span_of(run)[1]))
        # A steady state may rest on a switch, with no balance on either side.
        self.has_steady_states = bool(self._searches) and not _has_switches(system)

    @cached_property
    def _at_searches(self) -> _Terms:
        return _Terms(self._plan, self._searches)

    @cached_property
    def _at_ends(self) -> _Terms:
        return _Terms(self._plan, self._ends)

    def unsteady(self, vectors: Floats, accuracy: Accuracy, retry: bool) -> Bools:
        """The positions of the runs in which a steady state is none."""
        reader = self._at_searches
        states, terms, coefficients, slopes = reader.read(vectors, accuracy, retry)
        sizes, (term, state) = np.abs(states), reader.slope_places
        unsure = _DOUBT * sizes + np.minimum(2 * sizes, _TAILS * accuracy.atol)
        doubts = _DOUBT * np.abs(terms)
        with np.errstate(invalid="ignore"):
            np.add.at(doubts.T, term, (np.abs(slopes) * unsure[..., state]).T)
            flows = np.abs(coefficients) * doubts[..., reader.places[1]]
        largest = np.maximum(flows.max(axis=2, initial=0), _DOUBT * sizes.max(axis=2))
        suspected = ((flows > 0) & (flows < _SLOW * largest[..., None])).any(axis=2)
        for row, search in np.argwhere(suspected):
            matrix = np.zeros((states.shape[2], terms.shape[2]))
            matrix[tuple(reader.places)] = coefficients[row, search]
            suspected[row, search] = not _balances(matrix, terms[row, search], doubts[row, search])
        return self._positions(suspected, self._searches)

    def lost_in_rounding(self, vectors: Floats, accuracy: Accuracy, retry: bool) -> Bools:
        """The positions of the runs that end with a term too small for its sum, yet in time large."""
        if not self._ends:
            return np.zeros((len(vectors), self._plan.positions), bool)
        states, terms, coefficients, slopes = self._at_ends.read(vectors, accuracy, retry)
        state, term = self._at_ends.places
        spans = np.array([end.time - end.schedule.first_time for end in self._ends])[:, None]
        with np.errstate(invalid="ignore"):
            flows = np.abs(coefficients * terms[..., term])
            steepest = _largest(np.abs(slopes), self._at_ends.slope_places[0], terms)
            fastest = _largest(np.abs(coefficients) * steepest[..., term], state, states)[..., state]
            matters = (flows * spans > _DOUBT**2 * np.abs(states[..., state])) & (fastest * spans > STRAIN)
            is_lost = flows < _LOST * _largest(flows, state, states)[..., state]
        return self._positions((matters & is_lost).any(axis=2), self._ends)

    def _positions(self, flags: Bools, moments: list[_Moment]) -> Bools:
        positions = np.zeros((len(flags), self._plan.positions), bool)
        for row, moment in np.argwhere(flags):
            positions[row, self._plan.runs[moments[moment].run].positions] = True
        return positions


class _Moment(NamedTuple):
    run: int
    schedule: Schedule
    time: float


class _Terms:
    """Reads the rates' terms at some moments. `places` are (rate, term); `slope_places` (term, state)."""

    def __init__(self, plan: Plan, moments: list[_Moment]) -> None:
        states = [symbol(name) for name in plan.solver.given.states]
        terms, coefficients = _stoichiometry(plan.solver.given)
        slopes = jacobian(terms, states)
        self.places, self.slope_places = (
            np.array([*at], int).reshape(-1, 2).T for at in (coefficients, slopes)
        )
        parts = [states, terms, list(coefficients.values()), list(slopes.values())]
        self._ends = np.cumsum([len(part) for part in parts])
        every = np.arange(self._ends[-1])
        runs = [
            ModelRun(k, plan.runs[run].columns, np.full(len(every), time), every, every + k * len(every))
            for k, (run, _, time) in enumerate(moments)
        ]
        solver = plan.solver.reading([f for part in parts for f in part], [m.schedule for m in moments])
        self._plan = solver.plan(runs, len(runs) * len(every))

    def read(self, vectors: Floats, accuracy: Accuracy, retry: bool) -> list[Floats]:
        """States, terms, coefficients and the terms' slopes, each as [vector, moment, number]."""
        found = self._plan.integrate(vectors, accuracy, retry=retry).values
        return np.split(found.reshape(len(vectors), -1, self._ends[-1]), self._ends[:-1], axis=2)


def _largest(values: Floats, owners: Ints, like: Floats) -> Floats:
    """Of each owner's values, along the last axis."""
    largest = np.zeros_like(like)
    np.maximum.at(largest.T, owners, values.T)
    return largest


def _has_switches(system: System) -> bool:
    of_states = depending_on([symbol(name) for name in system.states], system.rates)
    return any(node.op in ("lt", "le", "floor", "ceil") for node in of_states)


def _balances(matrix: Floats, terms: Floats, doubts: Floats) -> bool:
    """Gaussian elimination, from the largest term down. Each row that it leaves has only smaller ones."""
    for column in np.argsort(-doubts * np.abs(matrix).max(axis=0)):
        if (np.abs(matrix @ terms) > np.abs(matrix) @ doubts).any():
            return False
        if matrix[:, column].any():
            pivot = np.abs(matrix[:, column]).argmax()
            left = matrix - np.outer(matrix[:, column] / matrix[pivot, column], matrix[pivot])
            matrix = np.delete(np.where(np.abs(left) > _CANCELLED * np.abs(matrix), left, 0.0), pivot, axis=0)
    return True


def _stoichiometry(system: System) -> tuple[list[Expr], dict[tuple[int, int], Expr]]:
    """The terms of all rates, and by (rate, term) the coefficients."""
    of_states = depending_on([symbol(name) for name in system.states], system.rates)
    columns: dict[Expr, int] = {}
    coefficients: dict[tuple[int, int], Expr] = defaultdict(lambda: ZERO)
    for row, rate in enumerate(system.rates):
        for coefficient, term in _summands(rate, of_states):
            coefficients[row, columns.setdefault(term, len(columns))] += coefficient
    return list(columns), coefficients


def _summands(rate: Expr, of_states: set[Expr]) -> Iterator[tuple[Expr, Expr]]:
    """A constant on a bare state stays in its term, since k and a far smaller leak could not be added."""
    left = [(ONE, rate)]
    while left:
        factor, node = left.pop()
        varying = [arg for arg in node.args if arg in of_states]
        is_scaled = len(varying) == 1 and bool(varying[0].args)
        if node.op in ("add", "sub"):
            left += [(factor, node.args[0]), (factor if node.op == "add" else -factor, node.args[1])]
        elif node.op == "neg":
            left.append((-factor, node.args[0]))
        elif is_scaled and node.op in ("mul", "div") and node.args[0] in of_states:
            left.append((apply(node.op, factor, node.args[1]), node.args[0]))
        elif is_scaled and node.op == "mul":
            left.append((factor * node.args[0], node.args[1]))
        elif node.is_number and node.value < 0:
            yield -factor, -node
        elif node.op == "mul" and node.args[0].is_number and node.args[0].value < 0:
            left.append((-factor, -node.args[0] * node.args[1]))
        else:
            yield factor, node
