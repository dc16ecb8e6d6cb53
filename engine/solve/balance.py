"""Checks that a steady state is one for the slow processes too.

A leak of 1e-12 from a pool in exchange at 1e6 is lost in the rounding error of each rate. But rates are sums
of terms, and in the sum of the pool's rates the fast terms cancel exactly. What is left must balance too.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Bools, Floats
from engine.kernel.calculus import jacobian
from engine.model.definitions import depending_on
from engine.model.expr import ONE, ZERO, Expr, apply, symbol
from engine.model.system import Schedule, System
from engine.solve.runs import Accuracy, ModelRun

if TYPE_CHECKING:
    from engine.solve.solver import Plan

_DOUBT = 1e-2  # of a state: far more than its error, and far less than what it lacks if a process is missed
_TAILS = 1e3  # in `atol`: a tail like 1 / t is left so far from zero
_SLOW = 1e-9  # of the largest term or state. The integrator has seen any process that is faster.
_CANCELLED = 1e-12  # of a coefficient: what is left of it by rounding


class Balance:
    def __init__(self, plan: Plan, steady: list[tuple[int, ModelRun, Schedule]]) -> None:
        """`steady` has each search for a steady state: its run's number, and the search on its own."""
        self._plan, self._numbers = plan, [number for number, _, _ in steady]
        system = plan.solver.given
        states = [symbol(name) for name in system.states]
        terms, coefficients = _stoichiometry(system)
        self._places = tuple(np.array(list(coefficients), int).reshape(-1, 2).T)
        self._shape = len(states), len(terms)
        slopes = jacobian(terms, states)
        self._slope_places = np.array(list(slopes), int).reshape(-1, 2).T
        parts = [states, terms, list(coefficients.values()), list(slopes.values())]
        self._ends = np.cumsum([len(part) for part in parts])
        size = int(self._ends[-1])
        runs = [
            ModelRun(k, run.columns, np.full(size, math.inf), np.arange(size), np.arange(size) + k * size)
            for k, (_, run, _) in enumerate(steady)
        ]
        solver = plan.solver.reading([f for part in parts for f in part], [each for _, _, each in steady])
        self._readings = solver.plan(runs, len(runs) * size)

    @classmethod
    def of(cls, plan: Plan) -> Balance | None:
        """None without a steady state, or where one may rest on a switch, with no balance on either side."""
        steady = []
        for number, run in enumerate(plan.runs):
            schedule = plan.solver.schedules[run.schedule]
            if schedule.starts[0] == -math.inf:
                steady.append((number, run, Schedule(np.zeros(1), schedule.settings[:1])))
            if math.inf in run.times:
                steady.append((number, run, schedule))
        system = plan.solver.given
        if not steady or not system.states:
            return None
        of_states = depending_on([symbol(name) for name in system.states], system.rates)
        return None if any(n.op in ("lt", "le", "floor", "ceil") for n in of_states) else cls(plan, steady)

    def unsteady(self, vectors: Floats, accuracy: Accuracy, retry: bool) -> Bools:
        """The positions of the runs in which a steady state is none."""
        found = self._readings.integrate(vectors, accuracy, retry=retry).values
        by_search = found.reshape(len(vectors), len(self._numbers), -1)
        states, terms, coefficients, slopes = np.split(by_search, self._ends[:-1], axis=2)
        sizes = np.abs(states)
        unsure = _DOUBT * sizes + np.minimum(2 * sizes, _TAILS * accuracy.atol)
        doubts = _DOUBT * np.abs(terms)
        term, state = self._slope_places
        with np.errstate(invalid="ignore"):
            np.add.at(doubts.T, term, (np.abs(slopes) * unsure[..., state]).T)
            flows = np.abs(coefficients) * doubts[..., self._places[1]]
        largest = np.maximum(flows.max(axis=2, initial=0), _DOUBT * sizes.max(axis=2))
        has_slow_term = ((flows > 0) & (flows < _SLOW * largest[..., None])).any(axis=2)
        unsteady = np.zeros((len(vectors), self._plan.positions), bool)
        for row, search in np.argwhere(has_slow_term):
            matrix = np.zeros(self._shape)
            matrix[self._places] = coefficients[row, search]
            if not _balances(matrix, terms[row, search], doubts[row, search]):
                unsteady[row, self._plan.runs[self._numbers[search]].positions] = True
        return unsteady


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
        for coefficient, term in _terms(rate, of_states):
            coefficients[row, columns.setdefault(term, len(columns))] += coefficient
    return list(columns), coefficients


def _terms(rate: Expr, of_states: set[Expr]) -> Iterator[tuple[Expr, Expr]]:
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
