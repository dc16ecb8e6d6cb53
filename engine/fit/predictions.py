"""What the members predict."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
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


def predicted_values(problem: Problem, solved: Floats) -> tuple[list[tuple[str, ...]], Floats]:
    """The values [member, value] that the design aims at, each with its prediction, observable and kind."""
    labels, columns = list[tuple[str, ...]](), [np.empty((len(solved), 0))]
    for prediction, series, own in predicted_curves(problem):
        for kind in prediction.summaries or [""]:
            curves = solved[:, own]
            columns.append(summarise_curve(kind, series.times, curves)[:, None] if kind else curves)
            labels += [(prediction.name, series.observable, kind)] * columns[-1].shape[1]
    return labels, np.ma.masked_invalid(np.hstack(columns))


def sizes_and_weights(
    labels: list[tuple[str, ...]], values: Floats, factors: Mapping[str, float]
) -> tuple[Floats, Floats]:
    """With these, Σ weight · variance / size² is the sum of factor · relative error² over the predictions."""
    places, means = defaultdict(list), np.ma.filled(values.mean(axis=0), 0)
    for place, label in enumerate(labels):
        places[label].append(place)
    sizes, weights = np.ones((2, len(labels)))
    for (name, *_), own in places.items():
        sizes[own] = np.sqrt(np.mean(means[own] ** 2)) or 1
        weights[own] = factors.get(name, 0) / len(own) / sum(other[0] == name for other in places)
    return sizes, weights


@np.errstate(over="ignore", invalid="ignore")
def relative_errors(problem: Problem, solved: Floats) -> dict[str, float]:
    """By prediction: what its goal bounds. It is infinite where no member can be solved.

    For each observable, or each summary of it, that is the root mean square of the members' standard
    deviations over that of their means. For the whole prediction it is the root mean square of those.
    """
    labels, values = predicted_values(problem, solved)
    variances, errors = np.ma.filled(values.var(axis=0), np.inf), {}
    for prediction in problem.predictions:
        sizes, weights = sizes_and_weights(labels, values, {prediction.name: 1})
        errors[prediction.name] = float(np.sqrt(np.sum((weights * variances / sizes**2)[weights > 0])))
    return errors
