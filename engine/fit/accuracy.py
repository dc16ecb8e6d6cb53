"""Picks the loosest solver tolerances whose error the readings cannot notice."""

from collections.abc import Callable, Sequence

import numpy as np

from engine.arrays import Bools, Floats
from engine.fit.posterior import Posterior
from engine.model.expr import ZERO
from engine.problem.observation import Series
from engine.problem.scores import prediction_variance
from engine.solve.runs import Accuracy
from engine.solve.simulator import Request
from engine.solve.solver import Plan

LADDER = (
    Accuracy(3e-4, 1e-6, 5_000),
    Accuracy(3e-5, 1e-8, 10_000),
    Accuracy(3e-6, 1e-11, 20_000),
    Accuracy(1e-7, 1e-15, 100_000),
    Accuracy(1e-9, 1e-22, 500_000),
)
_UNNOTICED = 0.02  # summed squares of the solver's error, in noise widths
_UNNOTICED_EACH = 1e-4  # their mean, for a curve that has not been read


def sufficient_accuracy(posterior: Posterior, points: Floats, loosest: Accuracy = LADDER[0]) -> Accuracy:
    """For the data. Where the model is far from a reading, the error is measured against that distance."""
    observer = posterior.observer

    def unnoticed(rough: Floats, exact: Floats, accuracy: Accuracy) -> Bools:
        errors, widths, _ = observer.details(exact)
        return (((rough - exact)[:, : observer.size] * widths) ** 2 / (1 + errors)).sum(axis=1) < _UNNOTICED

    return _climb(observer.plan, posterior.space.vectors(points), unnoticed, loosest)


def accuracy_for_curves(
    posterior: Posterior, vectors: Floats, curves: Sequence[Series], loosest: Accuracy
) -> Accuracy:
    """For curves that are to be predicted or bought, which may be far smaller than any in the data."""
    requests = [Request(series.protocol, series.formula, series.times) for series in curves]
    ends = np.cumsum([len(series.times) for series in curves])

    def unnoticed(rough: Floats, exact: Floats, accuracy: Accuracy) -> Bools:
        fine = np.ones(len(exact), bool)
        for series, end in zip(curves, ends, strict=True):
            own, noise = slice(end - len(series.times), end), series.noise
            stated = noise if noise.absolute.is_number and noise.relative.is_number else None
            errors = (rough[:, own] - exact[:, own]) ** 2 / prediction_variance(stated, exact[:, own])
            fine &= errors.mean(axis=1) < _UNNOTICED_EACH
            if is_proportional(series):
                largest = np.abs(exact[:, own]).max(axis=1)
                fine &= (largest == 0) | (largest > 1e5 * accuracy.atol)
        return fine

    plan = posterior.forward.simulator.plan(requests, len(posterior.space.of_problem))
    return _climb(plan, posterior.space.for_new_result(vectors), unnoticed, loosest)


def is_proportional(series: Series) -> bool:
    """Whether its noise vanishes with its value."""
    return series.noise.scale != "linear" or series.noise.absolute is ZERO


def _climb(
    plan: Plan, vectors: Floats, unnoticed: Callable[[Floats, Floats, Accuracy], Bools], loosest: Accuracy
) -> Accuracy:
    for rung in range(LADDER.index(loosest), len(LADDER) - 1):
        exact = plan.solve(vectors, LADDER[min(rung + 2, len(LADDER) - 1)]).values
        with np.errstate(all="ignore"):
            fine = unnoticed(plan.solve(vectors, LADDER[rung]).values, exact, LADDER[rung])
        solvable = np.isfinite(exact).all(axis=1)
        if 2 * fine[solvable].sum() >= solvable.sum():
            return LADDER[rung]
    return LADDER[-1]
