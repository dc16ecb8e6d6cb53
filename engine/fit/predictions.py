"""What the members predict."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.arrays import Bools, Floats
from engine.fit.posterior import Posterior
from engine.problem.observation import Series
from engine.problem.problem import Prediction, Problem
from engine.problem.scores import prediction_variance, summarise_curve
from engine.solve.runs import Accuracy, Solution
from engine.solve.simulator import Request


def solve_predictions(
    posterior: Posterior, vectors: Floats, accuracy: Accuracy, gradients: bool = False
) -> Solution:
    """Gradients are by the problem's own unknowns."""
    requests = [Request(s.protocol, s.formula, s.times) for _, s, _ in predicted_curves(posterior.problem)]
    plan = posterior.forward.simulator.plan(requests, len(posterior.problem.unknowns))
    return plan.solve(posterior.space.for_new_result(vectors), accuracy, gradients)


def predicted_curves(problem: Problem) -> Iterator[tuple[Prediction, Series, slice]]:
    start = 0
    for prediction in problem.predictions:
        for series in prediction.series:
            yield prediction, series, slice(start, start + len(series.times))
            start += len(series.times)


@dataclass(frozen=True, eq=False)
class Forecast:
    """`centres` and `intervals` are as in result.json. `errors` has each member's D_pred about them."""

    centres: dict[str, dict[str, Any]]
    intervals: dict[str, dict[str, Any]]
    errors: Floats
    notes: list[str]


@np.errstate(over="ignore", invalid="ignore")
def forecast(problem: Problem, predicted: Floats, leading: Bools, estimate: dict[str, float]) -> Forecast:
    """Centres are means of the `leading` members' curves: the curve of their mean parameters is far worse."""
    centres: dict[str, dict[str, Any]] = {}
    intervals: dict[str, dict[str, Any]] = {}
    errors, notes = [np.empty((len(predicted), 0))], {}
    for prediction, series, positions in predicted_curves(problem):
        curves, name = predicted[:, positions], prediction.name
        solved = np.isfinite(curves).all(axis=1)
        if not solved.any():
            notes[name] = f"There is no prediction '{name}': the model cannot be solved there for any member."
            continue
        if solved.mean() < 0.99:
            notes[name] = (
                f"The model cannot be solved in the prediction '{name}' for {1 - solved.mean():.0%} of the "
                "members. It rests on the others, so its band is too narrow."
            )
        chosen = solved & leading if (solved & leading).any() else solved
        own = centres.setdefault(name, {"time": series.times.tolist()}), intervals.setdefault(name, {})
        for kind in (None, *prediction.summaries):
            values = summarise_curve(kind, series.times, curves) if kind else curves
            interval = np.quantile(values[solved], [0.05, 0.95], axis=0)
            # A few wild members must not drag the mean outside the interval.
            centre = np.clip(values[chosen].mean(axis=0), *interval)
            for table, entry in zip(own, (centre, interval.T), strict=True):
                (table.setdefault(kind, {}) if kind else table)[series.observable] = entry.tolist()
            if kind or not prediction.summaries:
                variance = prediction_variance(series.noise, centre, estimate)
                errors.append(((values - centre) ** 2 / variance).reshape(len(predicted), -1))
    squares = np.concatenate(errors, axis=1)
    return Forecast(
        centres, intervals, squares.mean(axis=1) if squares.size else np.empty(0), [*notes.values()]
    )
