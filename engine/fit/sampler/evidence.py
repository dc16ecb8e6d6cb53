"""The marginal likelihood, by bridge sampling (Meng and Wong 1996) between the draws and their approximation.

It needs only the draws in hand, so no error is carried from stage to stage, or from round to round.
"""

import math

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.fit.sampler.mover import Mover
from engine.fit.sampler.state import Draws, Target
from engine.fit.transport.approximation import Approximation

_FEWEST_DRAWS, _MOST_DRAWS, _SECONDS = 2_000, 16_000, 0.06  # from the approximation
_MOST_EFFORT = 16
_LINEAR_ERROR = 0.4  # past this, the two samples hardly overlap and the formula for the error fails


def log_evidence(
    mover: Mover, approximation: Approximation, draws: Draws, effort: float
) -> tuple[float, float]:
    """With its standard error. The `draws` must be later than those that shaped the approximation.

    `effort` multiplies the fresh draws, whose error no longer chain would lessen.
    """
    count = np.clip(_SECONDS / mover.cost.evaluation, _FEWEST_DRAWS, _MOST_DRAWS)
    points = approximation.sample(mover.rng, int(min(effort, _MOST_EFFORT) * count), mover.size)
    fresh = mover.evaluate(Target(mover.posterior, 0.0, approximation), points)
    at_fresh = np.where(np.isfinite(fresh.reference_costs), fresh.reference_costs, 0) - fresh.costs
    at_draws = approximation.cost(draws.pooled.points).reshape(draws.costs.shape) - draws.costs
    halves = zip(np.array_split(at_draws, 2), np.array_split(at_fresh, 2), strict=True)
    (first, first_error), (second, second_error) = (bridge(*half) for half in halves)
    return (first + second) / 2, max(math.hypot(first_error, second_error), abs(first - second)) / 2


def rough_log_evidence(approximation: Approximation, draws: Draws) -> float:
    """From pooled draws that shaped the approximation. It errs high, by as much as that is too wide."""
    return float(np.median(approximation.cost(draws.points) - draws.costs))


def bridge(at_draws: Floats, at_fresh: Floats) -> tuple[float, float]:
    """log Z and its error, from log(unnormalised posterior / approximation) at two samples.

    One is the posterior's, as [chain, draw]; the other is independent draws from the approximation.
    """
    from scipy import optimize  # slow to load, and commands that only read a belief never need it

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
    # Fresh draws that all fail have no spread, so the formula alone would give them no error.
    is_bridged = error < _LINEAR_ERROR and at_fresh.max() >= at_draws.min()
    return log_z, error if is_bridged else error + (high - low) / 2
