"""Counts of independent events: colonies on a plate, cases in a week."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.noise.counts import RAREST, Count, at_least_rarest, count_terms, divergence, linear_in_counts
from engine.noise.kind import MODEL, READING, Expected, Terms

_LARGEST_MEAN = 1e18  # that NumPy can draw from


@dataclass(frozen=True)
class Poisson(Count):
    """A count with mean x and variance x."""

    def terms(self, censored: int) -> Terms:
        mean = at_least_rarest(MODEL)
        excess = READING - mean
        return count_terms(divergence(READING, mean) - excess, excess, -excess / mean, 1 / mean)

    def constant(self, readings: Floats) -> Floats:
        return special.gammaln(readings + 1) - special.xlogy(readings, readings) + readings

    def draw_counts(self, values: Floats, expected: Expected, rng: np.random.Generator) -> Floats:
        return rng.poisson(np.clip(values, 0, _LARGEST_MEAN)).astype(float)

    def moments(self, expected: Expected) -> tuple[Floats, Floats]:
        mean = np.maximum(expected.values, RAREST)
        return mean, np.sqrt(mean) / expected.trust

    def log_likelihoods(self, results: Floats, expected: Expected) -> Floats:
        mean = np.maximum(expected.values, RAREST)
        return linear_in_counts(self, results, expected, np.log(mean), mean)
