"""D_param and D_pred, against the truth."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.lab.truth import true_values
from engine.problem.problem import Problem
from engine.problem.scores import error_scale, prediction_variance, summarise_curve, summary_noise
from engine.record.reports import Band, Scores, Summary

_HUGE = 1e300  # a sum over all members of anything less is still finite


class Scorer:
    """D_pred scores "aims": for each predicted series, its summaries if it has any, or else its curve."""

    def __init__(self, problem: Problem, truth: Mapping[str, float]) -> None:
        self._problem, self._truth = problem, truth
        self._predicted = [(each, series) for each in problem.predictions for series in each.series]

    @np.errstate(over="ignore", invalid="ignore")
    def score(self, summary: Summary, names: Sequence[str], members: Floats, predicted: Floats) -> Scores:
        """D_pred is None where there are no predictions, or one of them could not be solved."""
        scores = Scores(
            d_param=float(self._d_param(summary["estimate"])),
            d_pred=None,
            members_param=_band(self._d_param(dict(zip(names, members.T, strict=True)))),
            members_pred=None,
        )
        reports = summary["predictions"]
        if self._predicted and all(s.observable in reports.get(p.name, ()) for p, s in self._predicted):
            d_pred = float(self._d_pred(self._reported_aims(reports)))
            ends = np.cumsum([len(series.times) for _, series in self._predicted])
            of_members = self._d_pred(self._aims(np.split(predicted, ends[:-1], axis=-1)))
            solved = of_members[of_members < _HUGE]
            scores["d_pred"] = d_pred if d_pred < _HUGE else None
            scores["members_pred"] = _band(solved) if len(solved) else None
        return scores

    @cached_property
    def true_aims(self) -> list[Floats]:
        parts = [(series, series.formula) for _, series in self._predicted]
        return self._aims(true_values(self._problem, self._truth, parts))

    def _d_param(self, values: Mapping[str, Any]) -> Floats:
        """Over the true model's targets, as far as the fitted model has them."""
        errors = []
        for unknown in self._problem.unknowns:
            if unknown.name in self._problem.targets and unknown.name in values:
                value, truth = values[unknown.name], self._truth[unknown.name]
                error = _log10(value) - _log10(truth) if unknown.log else value - truth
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
        for prediction in self._problem.predictions:
            report, doses = reports[prediction.name], Counter[str]()
            for series in prediction.series:
                name, dose = series.observable, doses[series.observable]
                doses[name] += 1
                summaries = [np.ravel(report[kind][name])[[dose]] for kind in prediction.summaries]
                aims += summaries or [np.reshape(report[name], (-1, len(series.times)))[dose]]
        return [np.array(aim, float) for aim in aims]

    def _d_pred(self, aims: Sequence[Floats]) -> Floats:
        noises = [
            summary_noise(kind, s.noise) for each, s in self._predicted for kind in each.summaries or [None]
        ]
        errors = [
            (values - true) ** 2 / prediction_variance(noise, true, self._truth)
            for values, true, noise in zip(aims, self.true_aims, noises, strict=True)
        ]
        return np.concatenate(errors, axis=-1).mean(axis=-1)


def _log10(value: Any) -> Floats:
    """Finite also at 0, which a PEtab problem may have as the bound or nominal value of a log scale."""
    return np.log10(np.maximum(value, 1 / _HUGE))


def _band(scores: Floats) -> Band:
    low, high = np.quantile(scores, [0.05, 0.95])
    return Band(mean=float(scores.mean()), low=float(low), high=float(high))
