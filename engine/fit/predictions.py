"""What the members predict."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.fit.posterior import Posterior
from engine.problem.observation import Series
from engine.problem.problem import Prediction, Problem
from engine.problem.scores import prediction_variance, summarise_curve, summary_noise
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
def forecast(
    problem: Problem, predicted: Floats, estimate: dict[str, float], widened: bool = False
) -> Forecast:
    """Centres are means of the members' curves: the curve of their mean parameters is far worse.

    Intervals that are `widened` hold all the members.
    """
    centres: dict[str, dict[str, Any]] = {}
    intervals: dict[str, dict[str, Any]] = {}
    unsolved: set[str] = set()
    errors, notes = [np.empty((len(predicted), 0))], {}
    for prediction, series, positions in predicted_curves(problem):
        curves, name = predicted[:, positions], prediction.name
        solved = np.isfinite(curves).all(axis=1)
        if not solved.any():
            notes[name] = f"There is no prediction '{name}': the model cannot be solved there for any member."
            unsolved.update([name] if prediction.sweep else [])  # its columns would be out of step
            continue
        if solved.mean() < 0.99 and name not in unsolved:
            notes[name] = (
                f"The model cannot be solved in the prediction '{name}' for {1 - solved.mean():.0%} of the "
                "members. It rests on the others, so its band is too narrow."
            )
        own = centres.setdefault(name, _rows(prediction)), intervals.setdefault(name, {})
        for kind in (None, *prediction.summaries):
            values = summarise_curve(kind, series.times, curves) if kind else curves
            interval = np.quantile(values[solved], [0.05, 0.95], axis=0)
            # A few wild members must not drag the mean outside the interval.
            centre = np.clip(values[solved].mean(axis=0), *interval)
            interval = np.quantile(values[solved], [0, 1], axis=0) if widened else interval
            for table, entry in zip(own, (centre, interval.T), strict=True):
                place = table.setdefault(kind, {}) if kind else table
                if prediction.sweep:
                    place.setdefault(series.observable, []).extend(
                        [entry.tolist()] if kind else entry.tolist()
                    )
                else:
                    place[series.observable] = entry.tolist()
            if kind or not prediction.summaries:
                variance = prediction_variance(summary_noise(kind, series.noise), centre, estimate)
                errors.append(((values - centre) ** 2 / variance).reshape(len(predicted), -1))
    for name in unsolved & centres.keys():
        del centres[name], intervals[name]
    squares = np.concatenate(errors, axis=1)
    return Forecast(
        centres, intervals, squares.mean(axis=1) if squares.size else np.empty(0), [*notes.values()]
    )


def _rows(prediction: Prediction) -> dict[str, Any]:
    """The time of each predicted value, and in a series its dose. A summary has one value for each dose."""
    curves = [series for series in prediction.series if series.observable == prediction.series[0].observable]
    doses = {name: [s.conditions[name] for s in curves for _ in s.times] for name in prediction.sweep}
    return {"time": [time for series in curves for time in series.times.tolist()], **doses}
