"""Fits a triangular map to draws. Each unknown's conditional is a regression of its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, special

from engine.arrays import Floats, Ints
from engine.fit.prior import Prior
from engine.fit.transport import layout
from engine.fit.transport.regression import (
    Regression,
    by_stretch,
    linear_terms,
    overfit,
    significant_linear_terms,
    stepwise,
)
from engine.fit.transport.triangular import Conditional, TriangularMap, new_row
from engine.workers.executor import Executor, checkpoint

_MEAN_TERMS, _SCALE_TERMS = 20, 6  # added in each of two passes
_UNKNOWNS_PER_TASK = 4
_MOST_UNSHARED = 12  # conditionals: so few are fitted sooner than they are sent to workers
# How far an unknown's width beside its prior's counts in the order, beside its ties to the others. Of 0, 0.3
# and 1, this described unseen draws best on six published and simulated posteriors.
_PRIOR_SAY = 0.3
_NARROWEST = 1e-7  # of an unknown's spread: less is lost to rounding in the regressions
# A map fits its own draws too well, and chains would shrink onto it. So it is widened by as much as
# cross-validation shows, and by a tenth more, or with many unknowns by what costs an eighth of a nat in all.
_WIDENING, _WIDENING_IN_ALL = 0.1, 0.35
_TAIL_STRETCH = 5.0  # beyond three widths, so that a chain out on a horn is not held there by a tiny density
_SHARES = special.ndtr(layout.LATENT_KNOTS)


@dataclass(frozen=True, eq=False)
class Scope:
    """The unknowns of a map. The first few may be `given`: then it describes only the others, given those."""

    lower: Floats
    upper: Floats
    prior_sd: Floats
    given: int = 0

    @classmethod
    def of(cls, prior: Prior) -> "Scope":
        return cls(prior.lower, prior.upper, prior.sd)


def fit_map(draws: Floats, scope: Scope, executor: Executor) -> TriangularMap:
    return fit_maps(draws, [np.arange(len(draws))], scope, executor)[0]


def fit_maps(draws: Floats, parts: Sequence[Ints], scope: Scope, executor: Executor) -> list[TriangularMap]:
    """One for each part's rows. `draws` lie inside the bounds, and those of one chain lie together."""
    trainings, size = [_Training(draws, rows, scope) for rows in parts], draws.shape[1]
    if size * len(parts) <= _MOST_UNSHARED or size <= _UNKNOWNS_PER_TASK:
        return [TriangularMap(own.order, [own.conditional(k) for k in range(size)]) for own in trainings]
    count = 2 * math.ceil(size / _UNKNOWNS_PER_TASK / 2)
    tasks = [(which, range(k, size, count)) for which in range(len(parts)) for k in range(count)]
    fitted = executor.map(_conditionals, (trainings,), tasks)
    return [
        TriangularMap(
            own.order, [fitted[which * count + place % count][place // count] for place in range(size)]
        )
        for which, own in enumerate(trainings)
    ]


def _conditionals(trainings: Sequence["_Training"], task: tuple[int, range]) -> list[Conditional]:
    return [trainings[task[0]].conditional(place) for place in task[1]]


class _Training:
    def __init__(self, draws: Floats, rows: Ints, scope: Scope) -> None:
        own, self._given = draws[rows], scope.given
        # All the parts' maps treat the given unknowns alike, so those drop out of any ratio of densities.
        columns = draws[:, : scope.given], own[:, scope.given :]
        centre = np.concatenate([each.mean(axis=0) for each in columns])
        sd = np.maximum(np.concatenate([each.std(axis=0) for each in columns]), 1e-12 * scope.prior_sd)
        standardised = (own - centre) / sd
        self.order, widths = _loosest_first(standardised, (sd / scope.prior_sd) ** _PRIOR_SAY, scope.given)
        self._values = np.ascontiguousarray(standardised.T[self.order])
        self._rows = np.array(
            [
                new_row(centre[k], sd[k], scope.lower[k], scope.upper[k], width)
                for k, width in zip(self.order, widths, strict=True)
            ]
        )
        hinges = np.quantile(self._values, layout.HINGE_QUANTILES, axis=1)
        self._rows[:, layout.HINGES : layout.RESIDUALS] = hinges.T

    @cached_property
    def _bases(self) -> Floats:
        values, knots = self._values[:, None], self._rows[:, layout.HINGES : layout.RESIDUALS, None]
        past = np.array(layout.HINGE_SIDES)[:, None] * (values - knots)
        own = np.concatenate([values, past + np.sqrt(past * past + layout.ROUNDING)], axis=1)
        return np.concatenate([np.ones((1, own.shape[2])), *own])

    @cached_property
    def _screen(self) -> np.ndarray:
        bases = self._bases.astype(np.float32)
        return (bases - bases.mean(axis=1, keepdims=True)) / (bases.std(axis=1, keepdims=True) + 1e-6)

    def conditional(self, place: int) -> Conditional:
        """The mean, then the scale, and both again with the draws weighted by that scale."""
        checkpoint()
        earlier, row = slice(layout.linear_base(place)), self._rows[place].copy()
        if place < self._given:
            row[layout.RESIDUALS :] = layout.LATENT_KNOTS
            return Conditional(row, Regression.linear(np.zeros(1)), Regression.linear(np.zeros(1)))
        bases, screen, values = self._bases[earlier], self._screen[earlier], _unbent(self._values[place], row)
        terms, even = significant_linear_terms(bases, values), np.ones(len(values))
        weights = even
        for _ in range(2):
            mean = stepwise(bases, screen, values, weights, terms, _MEAN_TERMS)
            terms, residuals = mean.terms, values - mean(bases)
            # The logarithm of a residual that is nearly zero says nothing of the scale.
            floor = 0.15 * np.median(np.abs(residuals * weights)) / weights + _NARROWEST
            sizes = np.log(np.abs(residuals) + floor)
            log_scale = stepwise(bases, screen, sizes, even, linear_terms(0), _SCALE_TERMS)
            log_scales = log_scale(bases)
            if len(log_scale.terms) == 1:
                break
            weights = np.exp(log_scales.mean() - log_scales)
        row[[layout.LEAST_LOG_SCALE, layout.MOST_LOG_SCALE]] = log_scales.min(), log_scales.max()
        widening = 1 + min(_WIDENING, _WIDENING_IN_ALL / len(self._rows) ** 0.5)
        widening *= overfit(bases, mean.terms, residuals, np.exp(-log_scales))
        row[layout.RESIDUALS :] = _residual_knots(residuals / np.exp(log_scales), widening)
        return Conditional(row, mean, log_scale)


def _loosest_first(standardised: Floats, shrinkage: Floats, given: int) -> tuple[Ints, Floats]:
    """The order in which each next unknown is the least determined, given those before; and its width.

    So an unknown that the data tie to others comes after them, and is a function of them.
    """
    free, shrinkage = standardised[:, given:], shrinkage[given:]
    if given:
        free = free - standardised[:, :given] @ np.linalg.lstsq(standardised[:, :given], free, rcond=None)[0]
    covariance = free.T @ free / len(free) + _NARROWEST**2 * np.eye(len(shrinkage))
    root, pivots, rank, _ = linalg.lapack.dpstrf(covariance * np.outer(shrinkage, shrinkage), tol=0.0)
    widths = np.diag(root) / shrinkage[pivots - 1]
    widths[rank:] = _NARROWEST
    order = np.append(np.arange(given), given + pivots - 1)
    return order, np.append(np.ones(given), np.maximum(widths, _NARROWEST))


def _unbent(values: Floats, row: Floats) -> Floats:
    softness = row[layout.SOFTNESS]
    clearances = np.maximum([values - row[layout.LOWER], row[layout.UPPER] - values], 1e-6 * softness)
    above, below = -np.expm1(-clearances / softness)
    return values + softness * np.log(above / below)


def _residual_knots(residuals: Floats, widening: float) -> Floats:
    """The quantiles, shrunk towards a normal distribution's as far as they differ from it only by chance."""
    normal = residuals.mean() + max(residuals.std(), 0.1) * layout.LATENT_KNOTS
    excess = by_stretch((residuals < normal[:, None]) - _SHARES[:, None])
    weights = 1 / (_SHARES * (1 - _SHARES))
    signal, noise = weights @ excess.sum(axis=1) ** 2, weights @ excess.var(axis=1) * excess.shape[1]
    shrinkage = np.clip(1.5 * noise / (signal + 1e-300), 0.01, 1) ** 2
    knots = shrinkage * normal + (1 - shrinkage) * np.quantile(residuals, _SHARES)
    # Draws are few in the tails, and a tail that is too light would trap the chains that reach it.
    steps = np.diff(knots)
    for outer, inner in ((2, 3), (1, 2), (-3, -4), (-2, -3)):
        steps[outer] = max(steps[outer], min(steps[inner], normal[1] - normal[0]))
    steps[[0, -1]] = _TAIL_STRETCH * steps[[1, -2]]
    rebuilt = np.append(0, np.cumsum(steps))
    middle = len(knots) // 2
    return widening * (rebuilt - rebuilt[middle]) + knots[middle]
