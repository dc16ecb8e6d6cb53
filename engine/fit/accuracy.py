"""Picks the loosest solver tolerances whose error the data cannot notice."""

import numpy as np

from engine.arrays import Floats
from engine.fit.posterior import Posterior
from engine.solve.runs import Accuracy

LADDER = (
    Accuracy(3e-4, 1e-6, 5_000),
    Accuracy(3e-5, 1e-8, 10_000),
    Accuracy(3e-6, 1e-11, 20_000),
    Accuracy(1e-7, 1e-15, 100_000),
    Accuracy(1e-9, 1e-22, 500_000),
)
_UNNOTICED = 0.02  # summed squares of the solver's error, in noise widths


def sufficient_accuracy(posterior: Posterior, points: Floats, loosest: Accuracy = LADDER[0]) -> Accuracy:
    """Where the model is far from a reading, the error is measured against that distance instead."""
    vectors, observer = posterior.space.vectors(points), posterior.observer
    for rung in range(LADDER.index(loosest), len(LADDER) - 1):
        # Against a far smaller atol too, since a model in molar units is all noise at the usual ones.
        reference = LADDER[min(rung + 2, len(LADDER) - 1)]
        exact = observer.plan.solve(vectors, reference).values
        rough = observer.plan.solve(vectors, LADDER[rung]).values
        errors, widths = observer.details(exact)
        with np.errstate(over="ignore", invalid="ignore"):
            shifts = ((rough - exact)[:, : observer.size] * widths) ** 2 / (1 + errors)
        solvable = np.isfinite(exact).all(axis=1)
        if 2 * np.sum(shifts[solvable].sum(axis=1) < _UNNOTICED) >= solvable.sum():
            return LADDER[rung]
    return LADDER[-1]
