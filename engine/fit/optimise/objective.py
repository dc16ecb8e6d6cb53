"""What the optimisers minimise: the cost of the data and of the prior."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Floats
from engine.fit.likelihood.views import View
from engine.fit.posterior import Posterior, Quadratic

_LN10 = math.log(10)


@dataclass(frozen=True, eq=False)
class Objective:
    """The negative log-density of the posterior on the scale that is searched, less a constant.

    With `as_stated`, each prior is the density of the value that it is stated for, so the optimum is the same
    whatever scale is searched. `centred` draws unknowns with a flat prior weakly to its middle, so that a
    ridge has one lowest point. Without `with_prior` only the bounds remain of it.
    """

    posterior: Posterior
    view: View = "working"
    centred: bool = False
    as_stated: bool = False
    with_prior: bool = True

    def cost(self, points: Floats) -> Floats:
        return self.posterior.cost(points, self.view) + self._prior_cost(points)

    def quadratic(self, points: Floats) -> Quadratic:
        data, prior = self.posterior.quadratic(points, self.view), self.posterior.space.prior
        if not self.with_prior:
            return data
        gradient = prior.gradient(points) + self.centred * prior.flat_pull * (points - prior.centre)
        for_value, for_logarithm = self._other_scales
        gradient[:, for_value] += _LN10
        gradient[:, for_logarithm] -= 1 / np.maximum(points[:, for_logarithm], np.finfo(float).tiny)
        precision = prior.pull - (not self.centred) * np.diag(prior.flat_pull)
        cost = data.cost + self._prior_cost(points)
        return Quadratic(cost, data.gradient + gradient, data.curvature + precision)

    def _prior_cost(self, points: Floats) -> Floats:
        if not self.with_prior:
            return np.zeros(len(points))
        prior, (for_value, for_logarithm) = self.posterior.space.prior, self._other_scales
        cost = prior.cost(points) + 0.5 * self.centred * (points - prior.centre) ** 2 @ prior.flat_pull
        # Takes out the Jacobian that turned the stated density into one of the searched coordinate.
        cost += _LN10 * points[:, for_value].sum(axis=1)
        return cost - np.log(np.maximum(points[:, for_logarithm], np.finfo(float).tiny)).sum(axis=1)

    @cached_property
    def _other_scales(self) -> tuple[list[int], list[int]]:
        """The unknowns that are searched as logarithms but have a prior for their value, and the reverse."""
        unknowns = self.posterior.space.free_unknowns if self.as_stated else []
        stated = [(k, u.log, u.density.stated_for_log10) for k, u in enumerate(unknowns) if u.density]
        return (
            [k for k, searched_log, stated_log in stated if searched_log and not stated_log],
            [k for k, searched_log, stated_log in stated if stated_log and not searched_log],
        )
