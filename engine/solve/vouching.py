"""Solves whose values are right, or that fail.

Error control holds each step to the tolerance, but a model can magnify those errors without limit: by a large
factor on a difference, by growth, by chaos or by a logarithm. So each solve is compared with its twin
(twins.py). Where they differ both are solved again more finely, and where they never agree the solve fails.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.kernel.build import address_of
from engine.solve import twins
from engine.solve.agreement import Agreement, compare_pairs
from engine.solve.balance import Balance
from engine.solve.excuses import Excuses
from engine.solve.growth import can_multiply
from engine.solve.oscillation import HiddenOscillation
from engine.solve.runs import Accuracy, Hazard, Solution

if TYPE_CHECKING:
    from engine.solve.solver import Plan

_AGREEMENT = 1000.0  # tolerances between the two, of which about one in `twins.LOOSER` is the solve's error
_CLOSE_ENOUGH = 1e-5  # a share of the value that always does
_LAST_RESORT = 1e-4  # one that does where no tolerance gives better
_STRICTER = 10.0  # once they have differed, the errors may not be in proportion to the tolerances
_LOOSEST, _FINER, _FINEST = 1e-4, 1e-2, 1e-14  # the widest rtol, the factor for a new try, and the least rtol
_FOR_EXCUSES = 1e-11  # an rtol that times an event to a moment
_MORE_STEPS = 4  # for a finer solve by a method of order 5
_SAMPLE = 8  # rows of a batch
_FLOORS = 100.0  # the error that an `atol` of the user's own allows

DISAGREEMENT = (
    "its errors are magnified so much that no two tolerances give the same value. The model may be chaotic, "
    "a difference may be lost in rounding error, or a state may matter after it has fallen under 1e-250"
)
UNSTABLE = "it rests on a state that has become unstable, and only noise would say when it leaves"
TOO_SLOW = "a process that matters is too slow, beside the fast ones, to be followed"


class Voucher:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._differences = Agreement(plan.runs, plan.positions).differences
        self._multiplies: bool | None = None
        self._oscillation = HiddenOscillation(plan)
        self._balance, self._compare = Balance(plan), compare_pairs.compile().unchecked

    def solve(self, vectors: Floats, accuracy: Accuracy, retry: bool) -> Solution:
        if accuracy.relative:
            return self._with_twins(vectors, accuracy, retry, 0.0)
        slack, relative = _FLOORS * accuracy.atol, replace(accuracy, relative=True)
        if len(vectors) == 1:
            solution = self._with_twins(vectors, relative, False, slack)
            if solution.doubts or np.isnan(solution.failed_at).all():
                return solution
        return self._with_floor(vectors, accuracy, retry, slack)

    def refuse_underflow(self, solution: Solution, vectors: Floats, accuracy: Accuracy) -> None:
        """Fails the runs whose values depend on a state that has underflowed."""
        rows = np.flatnonzero(solution.hazards * solution.is_solved)
        checked = self._with_twins(vectors[rows], accuracy, False, 0.0)
        solution.work += checked.work
        for row, doubt in checked.doubts.items():
            solution.failed_at[rows[row]], solution.doubts[int(rows[row])] = checked.failed_at[row], doubt
        self._plan.blank_failures(solution)

    def _with_floor(self, vectors: Floats, accuracy: Accuracy, retry: bool, slack: float) -> Solution:
        """The quick way through a batch: it is checked only where a state nears the floor."""
        solution = self._plan.integrate(vectors, accuracy, retry=retry)
        rows, relative = np.flatnonzero(solution.hazards), replace(accuracy, relative=True)
        if len(rows) > _SAMPLE and not self._can_multiply(vectors):
            # Only a large factor or a logarithm can then bring noise into view, and would in most rows.
            sample = rows[np.linspace(0, len(rows) - 1, _SAMPLE).astype(int)]
            rows = rows if len(self._spoilt(solution, sample, vectors, accuracy, slack)) else rows[:0]
        rows = self._spoilt(solution, rows, vectors, accuracy, slack) if len(rows) else rows
        if len(rows):
            checked = self._with_twins(vectors[rows], relative, False, slack)
            is_known = checked.is_solved
            is_known[list(checked.doubts)] = True  # but a model that needs its floor keeps it
            _take(solution, rows[is_known], checked, is_known)
            solution.doubts |= {int(rows[row]): doubt for row, doubt in checked.doubts.items()}
        return solution

    def _spoilt(
        self, solution: Solution, rows: Ints, vectors: Floats, accuracy: Accuracy, slack: float
    ) -> Ints:
        """Those of the rows that a rough solve with no floor contradicts."""
        rtol = min(accuracy.rtol, _LOOSEST)
        rough = self._plan.solve(vectors[rows], replace(accuracy, rtol=rtol * twins.LOOSER, relative=True))
        solution.work += rough.work
        return rows[
            self._differences(solution.values[rows], rough.values, _tolerance(rtol), slack).any(axis=1)
        ]

    def _can_multiply(self, vectors: Floats) -> bool:
        if self._multiplies is None:
            self._multiplies = can_multiply(self._plan, vectors, np.random.default_rng(0))
        return self._multiplies

    def _with_twins(self, vectors: Floats, accuracy: Accuracy, retry: bool, slack: float) -> Solution:
        if accuracy.rtol > _LOOSEST:
            accuracy = replace(accuracy, rtol=_LOOSEST)
        solution, of_twins = self._pairs(vectors, accuracy, retry)
        tolerance, is_far = _tolerance(accuracy.rtol), np.empty(len(vectors), np.int64)
        if of_twins.size:
            self._compare(address_of(solution.values[0]), *of_twins.shape, tolerance, address_of(is_far))
        if of_twins.size and np.count_nonzero(is_far):
            differs, rows = np.zeros(of_twins.shape, bool), is_far > 0
            differs[rows] = self._differences(solution.values[rows], of_twins[rows], tolerance, slack)
            self._refine(solution, of_twins, differs, vectors, accuracy, retry, slack)
        if self._balance.has_steady_states:
            self._fail(solution, self._balance.unsteady(vectors, accuracy, retry), TOO_SLOW)
        if Hazard.STRAINED in solution.hazards.tolist():
            rows, lost = solution.hazards == Hazard.STRAINED, np.zeros(of_twins.shape, bool)
            lost[rows] = self._balance.lost_in_rounding(vectors[rows], accuracy, retry)
            self._fail(solution, lost, TOO_SLOW)
        if np.count_nonzero(solution.is_stiff) and self._oscillation.is_possible(vectors):
            rows, hidden = np.asarray(solution.is_stiff.any(axis=1)), np.zeros(of_twins.shape, bool)
            hidden[rows] = self._oscillation.find(vectors[rows], accuracy, retry)
            self._fail(solution, hidden, UNSTABLE)
        return solution

    def _pairs(self, vectors: Floats, accuracy: Accuracy, retry: bool) -> tuple[Solution, Floats]:
        """The solution, and its twins' values."""
        both = self._plan.integrate(vectors.repeat(2, axis=0), accuracy, retry=retry, paired=True)
        return both.rows(slice(None, None, 2)), both.values[1::2]

    def _refine(
        self,
        solution: Solution,
        of_twins: Floats,
        differs: Bools,
        vectors: Floats,
        accuracy: Accuracy,
        retry: bool,
        slack: float,
    ) -> None:
        """Mends the solution where it `differs` from its twin, or fails it."""
        for number, run in enumerate(self._plan.runs):  # a run that has failed needs no check
            differs[np.ix_(~np.isnan(solution.failed_at[:, number]), run.positions)] = False
        tolerance, finer = _tolerance(accuracy.rtol) / _STRICTER, accuracy
        rows, steps = np.arange(len(vectors)), accuracy.max_steps * _MORE_STEPS
        while finer.rtol > _FINEST and len(rows := rows[differs[rows].any(axis=1)]):
            finer = replace(finer, rtol=max(finer.rtol * _FINER, _FINEST), max_steps=steps)
            again, of_new_twins = self._pairs(vectors[rows], finer, retry)
            is_solved = again.is_solved | (
                np.isnan(again.failed_at) == np.isnan(solution.failed_at[rows])
            ).all(1)
            rows = rows[is_solved]
            has_changed = self._differences(solution.values[rows], again.values[is_solved], tolerance, slack)
            has_changed |= self._differences(of_twins[rows], of_new_twins[is_solved], tolerance, slack)
            _take(solution, rows, again, is_solved)
            of_twins[rows] = of_new_twins[is_solved]
            differs[rows] = self._differences(solution.values[rows], of_twins[rows], tolerance, slack)
            rows = rows[has_changed.any(axis=1)]  # where neither has, the tolerance is not the cause
        if len(rows := np.flatnonzero(differs.any(axis=1))):
            pair = solution.values[rows], of_twins[rows]
            tolerance = max(tolerance, _LAST_RESORT)
            differs[rows] = self._differences(*pair, tolerance, slack) & differs[rows]
            if differs.any():
                finer = replace(accuracy, rtol=min(accuracy.rtol, _FOR_EXCUSES))
                differs[rows] &= ~self._excuses.apply(vectors[rows], *pair, finer, tolerance, retry)
            self._fail(solution, differs, DISAGREEMENT)

    @cached_property
    def _excuses(self) -> Excuses:
        return Excuses(self._plan)

    def _fail(self, solution: Solution, doubted: Bools, doubt: str) -> None:
        """Each run with a doubted position fails, at the first of their times."""
        for row in np.flatnonzero(doubted.any(axis=1)).tolist():
            for number, run in enumerate(self._plan.runs):
                times = run.times[doubted[row, run.positions]]
                if len(times) and np.isnan(solution.failed_at[row, number]):
                    solution.failed_at[row, number], solution.doubts[row] = times.min(), doubt
        if solution.doubts:
            self._plan.blank_failures(solution)


def _tolerance(rtol: float) -> float:
    return max(_AGREEMENT * rtol, _CLOSE_ENOUGH)


def _take(solution: Solution, rows: Ints, better: Solution, chosen: Bools) -> None:
    solution.values[rows], solution.failed_at[rows] = better.values[chosen], better.failed_at[chosen]
    solution.work += better.work
