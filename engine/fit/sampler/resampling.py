"""Weights, and turning weighted draws into even ones."""

import numpy as np

from engine.arrays import Floats, Ints


def normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def effective_count(log_weights: Floats) -> float:
    """Kish's effective sample size."""
    weights = normalised(log_weights)
    return float(1 / (weights @ weights))


def systematic(log_weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Each row is taken as often as its weight says, rounded up or down, and rows stay in their order."""
    totals = np.cumsum(normalised(log_weights))
    return np.searchsorted(totals, totals[-1] * (1 - rng.random() + np.arange(count)) / count)
