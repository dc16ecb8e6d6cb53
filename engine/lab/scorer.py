"""D_param and D_pred, against the truth."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.lab.truth import true_values
from engine.problem.problem import Problem
from engine.problem.scores import error_scale, prediction_variance, summarise_curve
from engine.record.reports import Band, Scores, Summary


class Scorer:
    """D_pred scores "aims": for each predicted series, its summaries if it has any, or else its curve."""

    def __init__(self, problem: Problem, truth: Mapping[str, float]) -> None:
        self._problem, self._truth = problem, truth
        self._predicted = [(each, series) for each in problem.predictions for series in each.series]

    def score(self, summary: Summary, names: Sequence[str], members: Floats, predicted: Floats) -> Scores:
        d_param = float(self._d_param(summary["estimate"]))
        members_param = _band(self._d_param(dict(zip(names, members.T, strict=True))))
        if not self._predicted:
            return Scores(d_param=d_param, d_pred=None, members_param=members_param, members_pred=None)
        ends = np.cumsum([len(series.times) for _, series in self._predicted])
        return Scores(
            d_param=d_param,
            d_pred=float(self._d_pred(self._reported_aims(summary["predictions"]))),
            members_param=members_param,
            members_pred=_band(self._d_pred(self._aims(np.split(predicted, ends[:-1], axis=-1)))),
        )

    @cached_property
    def true_aims(self) -> list[Floats]:
        parts = [(series, series.formula) for _, series in self._predicted]
        return self._aims(true_values(self._problem.model, self._truth, parts))

    def _d_param(self, values: Mapping[str, Any]) -> Floats:
        errors = []
        for unknown in self._problem.unknowns:
            if unknown.name in self._problem.targets:
                value, truth = values[unknown.name], self._truth[unknown.name]
                error = np.log10(value / truth) if unknown.log else value - truth
                errors.append(error / error_scale(unknown))
        return np.mean(np.square(errors), axis=0)

    def _aims(self, curves: Sequence[Floats]) -> list[Floats]:
        aims = []
        for (prediction, series), curve in zip(self._predicted, curves, strict=True):
            summaries = [summarise_curve(kind, series.times, curve) for kind in prediction.summaries]
            aims += [summary[..., None] for summary in summaries] or [curve]
        return aims

    def _reported_aims(self, reports: Mapping[str, Any]) -> list[Floats]:
        aims = []
        for prediction, series in self._predicted:
            report = reports[prediction.name]
            summaries = [[report[kind][series.observable]] for kind in prediction.summaries]
            aims += summaries or [report[series.observable]]
        return [np.array(aim, float) for aim in aims]

    def _d_pred(self, aims: Sequence[Floats]) -> Floats:
        noises = [series.noise for each, series in self._predicted for _ in range(len(each.summaries) or 1)]
        errors = [
            (values - true) ** 2 / prediction_variance(noise, true, self._truth)
            for values, true, noise in zip(aims, self.true_aims, noises, strict=True)
        ]
        return np.concatenate(errors, axis=-1).mean(axis=-1)


def _band(scores: Floats) -> Band:
    """Over the members whose solves succeeded."""
    solved = scores[np.isfinite(scores)] if np.isfinite(scores).any() else np.array([np.nan])
    low, high = np.quantile(solved, [0.05, 0.95])
    return Band(mean=float(solved.mean()), low=float(low), high=float(high))
