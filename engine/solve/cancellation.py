"""Readouts that subtract, such as ln(1 - y), can be far less accurate than the states that they are made of.

They are solved again, more finely, until two solves agree.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Bools, Floats
from engine.model.definitions import depending_on
from engine.model.expr import Expr, symbol, walk
from engine.model.system import System
from engine.solve.runs import Accuracy, ModelRun, Solution

_FINER, _FINEST = 1e-3, 1e-14  # a factor on rtol, and the least rtol
_AGREEMENT, _CLOSE_ENOUGH = 100, 1e-5  # in tolerances; and a share of the value that always does


def _has_pole(node: Expr, subtracting: set[Expr]) -> bool:
    """Whether it blows up where a difference vanishes. Anything else is at least right beside its terms."""
    if node.op == "pow":
        return node.args[0] in subtracting and node.args[1].is_number and node.args[1].value < 0
    return node.op in ("log", "div") and node.args[-1] in subtracting


def cancelling_readouts(system: System) -> tuple[Bools, Bools]:
    """Which readouts hold a difference of states, and which of them are steep where it vanishes."""
    readouts = system.readouts
    of_states = depending_on([symbol(name) for name in system.states], readouts)
    subtracting = depending_on([node for node in of_states if node.op in ("sub", "neg")], readouts)
    steep = depending_on([node for node in walk(readouts) if _has_pole(node, subtracting)], readouts)
    return np.array([r in subtracting for r in readouts], bool), np.array(
        [r in steep for r in readouts], bool
    )


class Cancellation:
    """`subtracts` and `is_steep` are by readout."""

    def __init__(self, subtracts: Bools, is_steep: Bools, runs: Sequence[ModelRun], positions: int) -> None:
        self._runs = runs
        self._watched, self._steep = np.zeros((2, positions), bool)
        for run in runs if subtracts.any() else ():
            self._watched[run.positions] = subtracts[run.readouts]
            self._steep[run.positions] = is_steep[run.readouts]
        self.is_possible = bool(self._watched.any())

    def refine(
        self,
        solution: Solution,
        solve: Callable[[Floats, Accuracy], Solution],
        vectors: Floats,
        accuracy: Accuracy,
    ) -> float:
        """Mends the solution, and fails the runs with a steep reading that never settles. Gives the work."""
        tolerance, work = max(_AGREEMENT * accuracy.rtol, _CLOSE_ENOUGH), 0.0
        is_solved = np.isnan(solution.failed_at).all(axis=1)
        unsettled, rows = np.outer(is_solved, self._watched), np.arange(len(vectors))
        accuracy = replace(accuracy, rtol=max(accuracy.rtol, 10 * _FINEST))
        while accuracy.rtol > _FINEST and len(rows := rows[unsettled[rows].any(axis=1)]):
            accuracy = replace(accuracy, rtol=max(accuracy.rtol * _FINER, _FINEST))
            finer = solve(vectors[rows], accuracy)
            is_solved, work = np.isnan(finer.failed_at).all(axis=1), work + finer.work
            rows, values = rows[is_solved], finer.values[is_solved]
            # A logarithm that passes through zero is no less accurate there.
            agrees = np.isclose(
                solution.values[rows], values, tolerance, tolerance * self._steep, equal_nan=True
            )
            unsettled[rows], solution.values[rows] = self._watched & ~agrees, values
            if solution.gradients is not None and finer.gradients is not None:
                solution.gradients[rows] = finer.gradients[is_solved]
        lost = unsettled & self._steep
        for number, run in enumerate(self._runs if lost.any() else ()):
            first = np.where(lost[:, run.positions], run.times, np.nan)
            solution.failed_at[:, number] = np.fmin.reduce([solution.failed_at[:, number], *first.T])
        return work
