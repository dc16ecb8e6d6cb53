"""What is sampled, and where the chains are. A *cost* is a negative log-density."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.fit.posterior import Posterior
from engine.fit.transport.approximation import Approximation


@dataclass(frozen=True, eq=False)
class Draws:
    """Points, as [chain, unknown] or [chain, draw, unknown], with their costs under the two ends of a path.

    The first half of the chains never shares an ancestor with the second.
    """

    points: Floats
    costs: Floats  # of the posterior: the prior's and the data's, both normalised
    reference_costs: Floats

    def __getitem__(self, index: Any) -> Draws:
        return Draws(self.points[index], self.costs[index], self.reference_costs[index])

    @property
    def pooled(self) -> Draws:
        """The draws of all chains in one row, chain after chain."""
        size = self.points.shape[-1]
        return Draws(self.points.reshape(-1, size), self.costs.ravel(), self.reference_costs.ravel())

    def in_chains(self, chains: int) -> Draws:
        """The reverse of `pooled`."""
        points = self.points.reshape(chains, -1, self.points.shape[-1])
        return Draws(points, self.costs.reshape(chains, -1), self.reference_costs.reshape(chains, -1))

    @property
    def halves(self) -> tuple[Draws, Draws]:
        middle = len(self.costs) // 2
        return self[:middle], self[middle:]


def joined(parts: Sequence[Draws], axis: int = 0) -> Draws:
    return Draws(
        *(np.concatenate(each, axis) for each in zip(*(vars(p).values() for p in parts), strict=True))
    )


# Where tempering starts: an approximation, or the posterior of just these data sets. () is the prior.
Reference = Approximation | tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Target:
    """The density  reference^(1 − beta) · posterior^beta."""

    posterior: Posterior
    beta: float = 1.0
    reference: Reference = ()

    def evaluate(self, points: Floats) -> tuple[Draws, int]:
        """With the number of points that had to be solved."""
        prior = self.posterior.space.prior
        inside = np.flatnonzero(((points > prior.lower) & (points < prior.upper)).all(axis=1))
        costs, reference_costs = np.full(len(points), np.inf), np.zeros(len(points))
        own = points[inside]
        prior_costs = prior.cost(own) + prior.log_normaliser
        data_costs = self.posterior.cost_by_data_set(own)
        costs[inside] = prior_costs + data_costs.sum(axis=1)
        if isinstance(self.reference, Approximation):
            reference_costs[inside] = self.reference.cost(own)
        else:
            reference_costs[inside] = prior_costs + data_costs[:, list(self.reference)].sum(axis=1)
        return Draws(points, costs, reference_costs), len(inside)

    def cost(self, draws: Draws) -> Floats:
        if self.beta == 1:
            return draws.costs
        return self.beta * draws.costs + (1 - self.beta) * draws.reference_costs
