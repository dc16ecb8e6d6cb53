"""The linear value, matched to the version space. It stands in wherever results are too sharp to reweight.

A local Gaussian knows neither bounds nor distant explanations, so its variance is not the members'. Where it
is the wider, the precision that it lacks is added. Where the members are far wider, the rest is doubt between
explanations, which slopes cannot remove and a regression on results can. And where that regression learns
what slopes do not, as at a threshold, it is believed.
"""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats, Ints
from engine.design.criteria.aim import shares
from engine.design.criteria.criterion import INFORMATION_ON_ALL, MODEL_ROW, Change, Criterion
from engine.design.criteria.linear import LinearCriterion
from engine.design.criteria.particles import Particles
from engine.design.criteria.regression import TargetRegression

_MOST_STRETCH = 2.0  # a skewed or slightly bent posterior is this much wider than its local Gaussians
_BLIND = 0.8  # slopes are blind to an error if a regression leaves under this share of what they leave
_NEWTON_STEPS = 30
_VARIANCES = slice(INFORMATION_ON_ALL)  # the rows that are errors


class MatchedCriterion(Criterion):
    def __init__(
        self, linear: LinearCriterion, regression: TargetRegression, particles: Particles, moves: int
    ) -> None:
        self.aim, self.quantities, self.scenario_count = linear.aim, linear.quantities, linear.scenario_count
        self._linear, self._regression = linear, regression
        of_scenarios = particles.rivals[particles.scenarios]
        self._have = np.vstack(
            [self.quantities.rivals[:, None] == of_scenarios, np.ones((2, len(of_scenarios)))]
        )
        self._fitted = np.nan_to_num(linear.fitted_errors[_VARIANCES], posinf=1e100) + 1e-300
        local = self._mean(self._fitted)
        self._spread = np.maximum(particles.spread[_VARIANCES], local * particles.unsampled[_VARIANCES])
        self._stretch = np.clip(self._spread / local, 1, _MOST_STRETCH)[:, None]
        self._between = np.maximum(self._spread - _MOST_STRETCH * local, 0)
        self._precision = self._lacking_precision()[:, None]

        # Many steps of a round ask what each move would do alone.
        singles = [(move,) for move in range(moves)]
        self._alone = dict(zip([(), *singles], self._matched([(), *singles], ()), strict=True))
        by_slopes = shares(self._mean(self._within(singles, ())[:, _VARIANCES]), self._spread - self._between)
        self._blind = (regression.shares(singles)[:, _VARIANCES] < _BLIND * by_slopes).any(axis=0)

    def errors(self, changes: Sequence[Change], held: Change = (), scenarios: Ints | None = None) -> Floats:
        found = self._within(changes, held)
        if self._blind.any() or self._between.any():
            left, variances = self._regression.shares(changes, held)[:, _VARIANCES], found[:, _VARIANCES]
            bound = shares(left * (self._spread - self._between), self._mean(variances))
            factors = np.where(self._blind, np.clip(bound, 1e-12, 1), 1)
            variances *= factors[..., None]
            variances += (self._between * _choice_left(left))[..., None] * self._have
            targets = np.flatnonzero(self.quantities.weights)
            found[:, INFORMATION_ON_ALL:] -= (
                0.5 * (np.log(factors[:, targets]) @ self._have[targets])[:, None]
            )
        return found if scenarios is None else found[..., scenarios]

    def doubt_left(self, changes: Sequence[Change]) -> Floats:
        """The share of the doubt between models. Slopes cannot see that, so it is the regression's alone."""
        return _choice_left(self._regression.shares(changes)[:, MODEL_ROW])

    def _within(self, changes: Sequence[Change], held: Change) -> Floats:
        """The errors within one explanation."""
        known = {} if len(held) else self._alone
        new = [change for change in changes if tuple(change) not in known]
        if len(new) == len(changes):
            return self._matched(changes, held)
        found = iter(self._matched(new, held) if new else ())
        return np.array([known[key] if key in known else next(found) for key in map(tuple, changes)])

    def _matched(self, changes: Sequence[Change], held: Change) -> Floats:
        """Both corrections fade as the new information takes over."""
        found = self._linear.errors(changes, held)
        local = np.fmin(found[:, _VARIANCES], self._fitted)
        stretched = local * (1 + (self._stretch - 1) * (local / self._fitted))
        found[:, _VARIANCES] = stretched / (1 + self._precision * local)
        return found

    def _mean(self, variances: Floats) -> Floats:
        return variances.sum(axis=-1) / self._have.sum(axis=1)

    @np.errstate(all="ignore")
    def _lacking_precision(self) -> Floats:
        """For each row the a that makes the mean of 1 / (1/v + a) the members' variance, by Newton's method
        on the mean's reciprocal, which is nearly straight in a."""
        added, wanted = np.zeros(len(self._spread)), np.maximum(self._spread, 1e-100)
        for _ in range(_NEWTON_STEPS):
            variances = 1 / (1 / self._fitted + added[:, None])
            mean = self._mean(variances)
            step = (mean / wanted - 1) * mean / self._mean(variances**2)
            added = np.maximum(added + np.nan_to_num(step, posinf=0, neginf=0), 0)
        return added


def _choice_left(share: Floats) -> Floats:
    """Results d noise widths apart leave a choice of two about exp(-d²/8) of its variance (the Bhattacharyya
    coefficient), where a regression leaves 1 / (1 + d²/4)."""
    return np.minimum(share, np.exp(0.5 - 0.5 / np.maximum(share, 1e-3)))
