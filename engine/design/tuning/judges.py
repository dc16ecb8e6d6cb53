"""Two quick values of many designs. Each guides a search, and the simulated criterion picks among the finds.

The linear one is right where the posterior is narrow, and hopeful where it is not. The regression sees
thresholds and lost phases, which have no useful slope, and errs on the low side.
"""

import copy
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from engine.arrays import Floats, Ints
from engine.design.criteria.aim import Aim
from engine.design.criteria.criterion import INFORMATION_ON_TARGETS, losses_of
from engine.design.criteria.linearisation import Linearisation
from engine.design.criteria.particles import Particles
from engine.design.tuning.layout import DesignLayout
from engine.design.tuning.templates import Remembered, Template, distinct_rows, in_chunks, with_points
from engine.fit.optimise.local import definite
from engine.solve.runs import WORK_PER_SECOND

_SECONDS_PER_NUMBER = 1e-8  # nominal, for each number of a solution that NumPy passes over a few times
_WIDER = 5.0  # times the prior's stated width
_MOST_REGRESSORS = 48  # more readings than this are thinned, or they would explain anything


class Judge(Protocol):
    @property
    def seconds(self) -> float:
        """Nominal, spent so far."""

    def gains(self, designs: Floats) -> Floats:
        """The aim's reward for each."""

    def plain(self) -> "Judge":
        """One that gives the reward alone, with no preference between designs that gain the same."""


class LinearJudge:
    """Each purchase counts `weight` times, so that a few can stand for a large batch.

    It is wary: the gain is averaged with that under a far wider prior. Of designs that gain about the
    same, it then prefers the one whose result would stand without the prior, as a classical design's does.
    """

    def __init__(
        self,
        layout: DesignLayout,
        templates: Sequence[Template],
        linears: Sequence[Linearisation],
        weight: float,
    ) -> None:
        self._layout, self._weight = layout, weight
        self._models = [_Slopes(*pair) for pair in zip(templates, linears, strict=True)]
        self._beliefs = [[linear, _with_wider_prior(linear)] for linear in linears]

    @property
    def seconds(self) -> float:
        return sum(model.seconds for model in self._models)

    def gains(self, designs: Floats) -> Floats:
        return in_chunks(self._gains, designs, self._layout.copies * max(m.numbers for m in self._models))

    def plain(self) -> "LinearJudge":
        other = copy.copy(self)
        other._beliefs = [beliefs[:1] for beliefs in self._beliefs]
        return other

    def _gains(self, designs: Floats) -> Floats:
        purchases, which = distinct_rows(self._layout.purchases(designs))
        gains, counts = [], [len(model.linear.members) for model in self._models]
        for model, beliefs in zip(self._models, self._beliefs, strict=True):
            information = model.information(purchases)[which.reshape(len(designs), -1)].sum(axis=1)
            gains.append(np.mean([each.rewards(information * self._weight) for each in beliefs], axis=0))
        return np.nan_to_num(np.average(gains, axis=0, weights=counts), posinf=0, neginf=0)


def _with_wider_prior(linear: Linearisation) -> Linearisation:
    wider, count = linear.after([]), len(linear.unknowns)
    wider.precision = linear.precision.copy()
    wider.precision[:, :count, :count] -= (1 - _WIDER**-2) * linear.posterior.space.prior.pull[:count, :count]
    wider.precision = definite(wider.precision)
    return wider


class _Slopes:
    """One model's Fisher information, at any settings."""

    def __init__(self, template: Template, linear: Linearisation) -> None:
        self._template, self.linear, self._future = template, linear, template.future()
        self._rows_at, self.seconds = Remembered(self._solve), 0.0
        columns = len(template.forward.unknowns)
        solved = self._future.width * columns if template.has_inputs else 0
        self.numbers = len(linear.members) * (template.doses * solved + 4 * columns**2)

    def information(self, purchases: Floats) -> Floats:
        """[purchase, member, coordinate, coordinate]"""
        points, which = self._template.points(purchases)
        rows = self._template.read(self._rows_at(points), which, purchases) * self._template.replicates**0.5
        ends = np.cumsum(np.tile(self._sizes, self._template.doses))
        by_curve = np.split(rows.reshape(-1, *rows.shape[2:]), ends[:-1] * rows.shape[2] // ends[-1], axis=1)
        information = self.linear.information(
            by_curve, self._template.curves * self._template.doses, self._template.replicates
        )
        self.seconds += _SECONDS_PER_NUMBER * (rows.size + information.size)
        return information.reshape(len(purchases), -1, *information.shape[1:])

    def _solve(self, points: Floats) -> Floats:
        linear, (count, unknowns) = self.linear, self.linear.vectors.shape
        solution = self._future.plan.solve(
            with_points(linear.vectors, points), linear.posterior.accuracy, True
        )
        assert solution.gradients is not None
        self.seconds += solution.work / WORK_PER_SECOND + _SECONDS_PER_NUMBER * solution.gradients.size
        gradients, members = (
            np.ascontiguousarray(solution.gradients[..., :unknowns]),
            np.tile(np.arange(count), len(points)),
        )
        rows = linear.whitened(self._future, solution.values, gradients, members)
        self._sizes = [each.shape[1] for each in rows.values()]
        return np.concatenate(list(rows.values()), axis=1).reshape(
            len(points), count, -1, linear.size + linear.fresh
        )


class RegressionJudge:
    """What the best linear estimate from the readings would leave of each error (Bayes linear, or the
    ensemble Kalman update): var(θ) - cov(θ, y) var(y)⁻¹ cov(y, θ), with moments taken over the particles.

    `pending` [mean or variance, particle, reading] is what will be read in any case.
    """

    def __init__(
        self,
        layout: DesignLayout,
        templates: Sequence[Template],
        particles: Particles,
        aim: Aim,
        weights: Floats,
        pending: Floats,
    ) -> None:
        self._layout, self._particles, self._aim, self._weights = layout, particles, aim, weights
        self._models = [_Moments(template, particles, rival) for rival, template in enumerate(templates)]
        self._pending, self._seconds = _in_noise_widths(np.moveaxis(pending, 0, -1)[None]), 0.0
        self._now = self._losses(self._pending)

    @property
    def seconds(self) -> float:
        return self._seconds + sum(model.seconds for model in self._models)

    def gains(self, designs: Floats) -> Floats:
        numbers = self._layout.copies * sum(model.numbers for model in self._models)
        return in_chunks(self._gains, designs, numbers + len(self._particles) * _MOST_REGRESSORS)

    def plain(self) -> "RegressionJudge":
        return self

    def typical_readings(self, designs: Floats) -> Floats:
        """[design, reading]: their means over the particles."""
        numbers = self._layout.copies * sum(model.numbers for model in self._models)
        return in_chunks(
            lambda some: np.nan_to_num(self._moments(some)[..., 0]).mean(axis=1), designs, numbers
        )

    def _moments(self, designs: Floats) -> Floats:
        purchases, which = distinct_rows(self._layout.purchases(designs))
        moments = np.concatenate([model.moments(purchases) for model in self._models], axis=1)
        by_copy = moments[which.reshape(len(designs), -1)]
        return np.moveaxis(by_copy, 2, 1).reshape(len(designs), len(self._particles), -1, 2)

    def _gains(self, designs: Floats) -> Floats:
        readings = _in_noise_widths(self._moments(designs))
        pending = np.broadcast_to(self._pending, (len(designs), *self._pending.shape[1:]))
        return self._aim.value(self._losses(np.concatenate([pending, readings], axis=2)), self._now)

    def _losses(self, readings: Floats) -> Floats:
        features, (_, count, size) = self._particles.features, readings.shape
        self._seconds += 4 * _SECONDS_PER_NUMBER * readings.size
        spread = readings.transpose(0, 2, 1) @ readings / count + np.eye(size)
        inverse, covariance = np.linalg.inv(spread), readings.transpose(0, 2, 1) @ features / count
        left = features.var(axis=0) - (covariance * (inverse @ covariance)).sum(axis=1)
        # As in an adjusted R²: each reading that is used explains a little by chance.
        used = size - np.trace(inverse, axis1=1, axis2=2)
        left = np.maximum(left, 0) * (count / np.maximum(count - used, 1))[:, None]
        errors = left @ self._particles.summing
        targets = left[:, np.flatnonzero(self._weights)]
        errors[:, INFORMATION_ON_TARGETS] = -0.5 * np.log(targets + 1e-300).sum(axis=1)
        return losses_of(errors[..., None], self._weights)[..., 0]


class _Moments:
    """The mean and the variance of one model's readings, for each of its particles, at any settings."""

    def __init__(self, template: Template, particles: Particles, rival: int) -> None:
        posterior = particles.posteriors[rival]
        self._template, self._future, self._accuracy = template, template.future(), posterior.accuracy
        self._vectors = posterior.space.for_new_result(particles.members[rival])
        self._moments_at, self.seconds = Remembered(self._solve), 0.0
        self.numbers = (
            2 * len(self._vectors) * template.doses * (self._future.width if template.has_inputs else 8)
        )

    def moments(self, purchases: Floats) -> Floats:
        """[purchase, particle, reading, mean or variance]"""
        points, which = self._template.points(purchases)
        return self._template.read(self._moments_at(points), which, purchases)

    def _solve(self, points: Floats) -> Floats:
        solution = self._future.plan.solve(with_points(self._vectors, points), self._accuracy)
        self.seconds += solution.work / WORK_PER_SECOND + 4 * _SECONDS_PER_NUMBER * solution.values.size
        with np.errstate(all="ignore"):
            means, deviations = self._future.moments(solution.values, self._template.curves)
            moments = np.stack([means, deviations**2 / self._template.replicates], axis=-1)
        return moments.reshape(len(points), len(self._vectors), -1, 2)


def _thinned(readings: int) -> tuple[Ints, Ints]:
    """One reading of each stretch, and the stretch's length. Even steps could hit one time of every curve."""
    edges = np.linspace(0, readings, min(readings, _MOST_REGRESSORS) + 1).astype(int)
    return np.random.default_rng(0).integers(edges[:-1], edges[1:]), np.diff(edges)


@np.errstate(all="ignore")
def _in_noise_widths(moments: Floats) -> Floats:
    """[design, particle, reading], centred. A failed solve counts as typical."""
    kept, stands_for = _thinned(moments.shape[2])
    means, variances = moments[:, :, kept, 0], moments[:, :, kept, 1] / stands_for
    solved = np.abs(means) + variances < 1e100
    count = np.maximum(solved.sum(axis=1, keepdims=True), 1)
    centred = np.where(solved, means - np.where(solved, means, 0).sum(axis=1, keepdims=True) / count, 0)
    noise = np.where(solved, variances, 0).sum(axis=1, keepdims=True) / count
    # An all-or-none reading may have no noise at all.
    return np.nan_to_num(centred / np.sqrt(noise + 1e-8 * (centred**2).mean(axis=1, keepdims=True)))
