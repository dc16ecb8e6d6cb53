"""Whether chains have forgotten where they began, and whether their two halves agree.

All work on [chain, draw, column]. They follow Vehtari et al. (2021) in using normal scores of the ranks, and
of the distances from the median, and Margossian et al. (2024) in comparing groups of many short chains.
"""

import numpy as np
from scipy import special

from engine.arrays import Floats

_MOST_DRAWS = 48  # of a chain: more would change little
_FAR_TAIL = 2.0  # a normal score: how far a draw lies beyond it changes no 90% interval
_STRAGGLING, _FEWEST_LATE_DRAWS = 0.025, 8  # the share of all draws in that tail; a chain's, in a row


def persistence(values: Floats) -> Floats:
    """The share of each column's variance that lies between chains: 1 if they stand still."""
    return (values.mean(axis=1).var(axis=0, ddof=1) + 1e-300) / (values.var(axis=(0, 1)) + 1e-300)


def effective_draws(values: Floats) -> Floats:
    """How many independent draws would give the mean as well. Chains are many, so their means tell."""
    return len(values) / persistence(values)


def r_hat(values: Floats) -> Floats:
    """Over four groups: the early and the late draws of each half of the chains."""
    groups = [part for half in np.array_split(values, 2) for part in np.array_split(half, 2, axis=1)]
    between = np.var([group.mean(axis=(0, 1)) for group in groups], axis=0, ddof=1)
    within = np.mean([group.var(axis=(0, 1)) for group in groups], axis=0)
    return np.sqrt(1 + between / (within + 1e-12))


def normal_scores(values: Floats) -> Floats:
    """The normal quantile of each value's rank in its column."""
    pooled = np.ascontiguousarray(values.reshape(-1, values.shape[-1]).T)
    quantiles = special.ndtri((np.arange(pooled.shape[1]) + 0.5) / pooled.shape[1])
    scores = np.empty_like(pooled)
    np.put_along_axis(scores, pooled.argsort(axis=1), quantiles, axis=1)
    return scores.T.reshape(values.shape)


def judge_columns(values: Floats) -> tuple[Floats, Floats]:
    """Each column's effective draws and R-hat: the worse of those for its centre and for its tails."""
    spaced = np.linspace(0, values.shape[1] - 1, min(values.shape[1], _MOST_DRAWS)).astype(int)
    scores = normal_scores(values[:, spaced])
    both = scores, np.minimum(np.abs(scores), _FAR_TAIL)
    return np.minimum(*map(effective_draws, both)), np.maximum(*map(r_hat, both))


def has_stragglers(values: Floats) -> bool:
    """Whether some chain has of late stayed out in a far tail. It may be the first in a new regime, and
    too few such chains change no other diagnostic."""
    late = values[:, -max(_FEWEST_LATE_DRAWS, values.shape[1] // 10) :]
    low, high = np.quantile(values, [_STRAGGLING, 1 - _STRAGGLING], axis=(0, 1))
    is_out = (late.max(axis=1) < low) | (late.min(axis=1) > high)
    return late.shape[1] >= _FEWEST_LATE_DRAWS and bool(is_out.any())
