"""Individuals of a Markov chain, counted by their state."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.noise.counts import RAREST, Count, at_least_rarest, count_terms, divergence, linear_in_counts
from engine.noise.kind import MODEL, READING, Expected, Terms


@dataclass(frozen=True)
class Multinomial(Count):
    """A reading is one cell of the count, with probability x.

    Poisson cells whose probabilities sum to 1 have the multinomial's likelihood and information.
    """

    individuals: int

    is_joint = True

    def terms(self, censored: int) -> Terms:
        chance = at_least_rarest(MODEL)
        mean = self.individuals * chance
        excess = READING - mean
        return count_terms(
            divergence(READING, mean) - excess, excess, -excess / chance, self.individuals / chance
        )

    def constant(self, readings: Floats) -> Floats:
        shares = readings / self.individuals
        own = special.gammaln(readings + 1) - special.xlogy(readings, shares)
        return own - shares * special.gammaln(self.individuals + 1)

    def draw_counts(self, values: Floats, expected: Expected, rng: np.random.Generator) -> Floats:
        chances = np.moveaxis(np.maximum(values, RAREST), 0, -1)
        counts = rng.multinomial(self.individuals, chances / chances.sum(axis=-1, keepdims=True))
        return np.moveaxis(counts, -1, 0).astype(float)

    def moments(self, expected: Expected) -> tuple[Floats, Floats]:
        mean = self.individuals * np.maximum(expected.values, RAREST)
        return mean, np.sqrt(mean) / expected.trust

    def log_likelihoods(self, results: Floats, expected: Expected) -> Floats:
        chance = np.maximum(expected.values, RAREST)
        return linear_in_counts(self, results, expected, np.log(chance), self.individuals * chance)
