"""The marginal likelihood, by bridge sampling (Meng and Wong 1996) between the draws and their approximation.

It needs only the draws in hand, so no error is carried from stage to stage, or from round to round.
"""

import math

import numpy as np
from scipy import optimize, special

from engine.arrays import Floats
from engine.fit.sampler.mover import Mover
from engine.fit.sampler.state import Draws, Target

_FEWEST_DRAWS, _MOST_DRAWS, _SECONDS = 1_000, 8_000, 0.03  # from each approximation
_MOST_EFFORT = 16
_LINEAR_ERROR = 0.4  # past this, the two samples hardly overlap and the formula for the error fails


def log_evidence(mover: Mover, draws: Draws, effort: float = 1.0) -> tuple[float, float]:
    """With its standard error. Each half is compared with an approximation that only the other has shaped.

    `effort` multiplies the fresh draws, whose error no longer chain would lessen.
    """
    count = int(
        min(effort, _MOST_EFFORT) * np.clip(_SECONDS / mover.cost.evaluation, _FEWEST_DRAWS, _MOST_DRAWS)
    )
    estimates = []
    for own, other in (draws.halves, draws.halves[::-1]):
        approximation = mover.approximate(other.pooled.points)
        at_own = approximation.cost(own.pooled.points).reshape(own.costs.shape) - own.costs
        points = approximation.sample(mover.rng, count, mover.size)
        fresh = mover.evaluate(Target(mover.posterior, 0.0, approximation), points)
        usable = np.isfinite(fresh.reference_costs)
        estimates.append(bridge(at_own, np.where(usable, fresh.reference_costs, 0) - fresh.costs))
    (first, first_error), (second, second_error) = estimates
    return (first + second) / 2, max(math.hypot(first_error, second_error), abs(first - second)) / 2


def bridge(at_draws: Floats, at_fresh: Floats) -> tuple[float, float]:
    """log Z and its error, from log(unnormalised posterior / approximation) at two samples.

    One is the posterior's, as [chain, draw]; the other is independent draws from the approximation.
    """
    at_draws, at_fresh = np.clip(at_draws, -1e100, 1e100), np.clip(at_fresh, -1e100, 1e100)

    def overlaps(log_z: float) -> tuple[Floats, Floats]:
        """The logarithms of each draw's chance of belonging to the other sample."""
        return special.log_expit(log_z - at_draws), special.log_expit(at_fresh - log_z)

    def imbalance(log_z: float) -> float:
        first, second = (special.logsumexp(each) - math.log(each.size) for each in overlaps(log_z))
        return float(first - second)

    # The mean of a logarithm is at most the logarithm of the mean, so the root is near or between these.
    low, high = sorted([float(at_fresh.max()), float(at_draws.min())])
    log_z = optimize.brentq(imbalance, low - 50, high + 50, xtol=1e-4, maxiter=2_000)
    first, second = (np.exp(each - each.max()) for each in overlaps(log_z))
    by_chain = first.mean(axis=1)
    error = math.sqrt(sum(each.var() / each.mean() ** 2 / len(each) for each in (by_chain, second)))
    return log_z, error if error < _LINEAR_ERROR else error + (high - low) / 2
