"""Scales on which the noise is about 1 everywhere, so that distances between curves mean something."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.design.criteria.aim import Aim
from engine.fit.posterior import Posterior
from engine.fit.predictions import predicted_curves, predicted_values, sizes_and_weights, solve_predictions
from engine.problem.scores import prediction_variance, summarise_curve, summary_noise, summary_weights

_FINEST = 1e-3  # of the widest noise: the least that counts, so that a value of 0 is not infinitely far


@dataclass(frozen=True, eq=False)
class NoiseScale:
    """The variance-stabilising transform of noise whose variance is absolute² + (relative · x)²."""

    absolute: Floats
    relative: Floats

    @classmethod
    def through(cls, least: Floats, widest: Floats, size: Floats) -> "NoiseScale":
        """The noise has the width `least` at 0, and `widest` at a value of this size."""
        absolute = np.maximum(least, _FINEST * widest) + 1e-150
        relative = np.sqrt(np.maximum(widest**2 - absolute**2, 0)) / (size + 1e-150)
        return cls(absolute, np.maximum(relative, 1e-12))

    def __call__(self, values: Floats) -> Floats:
        return np.arcsinh(self.relative * values / self.absolute) / self.relative

    def slope(self, values: Floats) -> Floats:
        return 1 / np.hypot(self.absolute, self.relative * values)


class PredictionScale:
    """Puts all that is predicted on one scale, where D_pred is the squared distance from the truth."""

    def __init__(self, posterior: Posterior, members: Floats, aim: Aim) -> None:
        solved = solve_predictions(posterior, members, posterior.accuracy).values
        if aim.predictions is not None:
            sizes, weights = sizes_and_weights(*predicted_values(posterior.problem, solved), aim.predictions)
            self._scale, self._roots = NoiseScale.through(sizes, sizes, sizes), np.sqrt(weights)
            return
        names = (unknown.name for unknown in posterior.space.of_problem)
        levels = dict(zip(names, np.median(posterior.space.for_new_result(members), axis=0), strict=True))
        columns = [np.empty((3, 0))]
        for prediction, series, own in predicted_curves(posterior.problem):
            for kind in prediction.summaries or [None]:
                values, _ = _predicted(kind, series.times, solved[:, own], None)
                size = np.quantile(np.abs(np.nan_to_num(values, posinf=0, neginf=0)), 0.75, axis=0)
                noise = summary_noise(kind, series.noise)
                least, widest = np.sqrt(prediction_variance(noise, np.array([0 * size, size]), levels))
                columns.append(np.array([least, widest, size]))
        least, widest, size = np.hstack(columns)
        self._scale = NoiseScale.through(least, widest, size)
        self._roots = np.full(len(size), max(len(size), 1) ** -0.5)

    @np.errstate(all="ignore")
    def values(self, posterior: Posterior, members: Floats) -> Floats:
        """[member, predicted value]. NaN where a solve failed."""
        return self._roots * self._scale(_all_predicted(posterior, members, gradients=False)[0])

    @np.errstate(all="ignore")
    def gradients(self, posterior: Posterior, members: Floats) -> Floats:
        """[member, predicted value, the problem's unknown]"""
        values, gradients = _all_predicted(posterior, members, gradients=True)
        return gradients * (self._roots * self._scale.slope(values))[..., None]


def _all_predicted(posterior: Posterior, members: Floats, gradients: bool) -> tuple[Floats, Floats]:
    solution = solve_predictions(posterior, members, posterior.accuracy, gradients)
    size = len(posterior.space.of_problem) * gradients
    parts = [(np.empty((len(members), 0)), np.empty((len(members), 0, size)))]
    for prediction, series, own in predicted_curves(posterior.problem):
        slopes = None if solution.gradients is None else solution.gradients[:, own]
        for kind in prediction.summaries or [None]:
            parts.append(_predicted(kind, series.times, solution.values[:, own], slopes))
    values, slopes = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
    return values, slopes


def _predicted(
    kind: str | None, times: Floats, curves: Floats, slopes: Floats | None
) -> tuple[Floats, Floats]:
    """What is predicted of each member's curve, and its gradient."""
    slopes = np.empty((*curves.shape, 0)) if slopes is None else slopes
    if kind is None:
        return curves, slopes
    return summarise_curve(kind, times, curves)[:, None], summary_weights(kind, times, curves)[
        :, None
    ] @ slopes
