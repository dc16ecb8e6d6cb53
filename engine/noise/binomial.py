"""Successes among a known number of trials. One trial is an all-or-none reading."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.model.expr import apply
from engine.noise.counts import RAREST, Count, at_least_rarest, count_terms, divergence, linear_in_counts
from engine.noise.kind import MODEL, READING, Expected, Terms


@dataclass(frozen=True)
class Binomial(Count):
    """Each trial succeeds with probability x. A value outside 0 to 1 counts as the nearer of the two."""

    trials: int

    def terms(self, censored: int) -> Terms:
        success, failure = (at_least_rarest(apply("min", each, 1)) for each in (MODEL, 1 - MODEL))
        failures, excess = self.trials - READING, READING - self.trials * success
        inside = apply("le", 0, MODEL) * apply("le", MODEL, 1)
        return count_terms(
            half_deviance=divergence(READING, self.trials * success)
            + divergence(failures, self.trials * failure),
            excess=excess,
            slope=inside * (failures / failure - READING / success),
            information=inside * self.trials / (success * failure),
        )

    def constant(self, readings: Floats) -> Floats:
        parts = np.array([readings, self.trials - readings])
        each = special.gammaln(parts + 1) - special.xlogy(parts, parts / self.trials)
        return each.sum(axis=0) - special.gammaln(self.trials + 1)

    def draw_counts(self, values: Floats, expected: Expected, rng: np.random.Generator) -> Floats:
        return rng.binomial(self.trials, np.clip(values, 0, 1)).astype(float)

    def moments(self, expected: Expected) -> tuple[Floats, Floats]:
        chance = np.clip(expected.values, RAREST, 1 - RAREST)
        return self.trials * chance, np.sqrt(self.trials * chance * (1 - chance)) / expected.trust

    def log_likelihoods(self, results: Floats, expected: Expected) -> Floats:
        success, failure = (np.log(np.clip(p, RAREST, 1)) for p in (expected.values, 1 - expected.values))
        return linear_in_counts(self, results, expected, success - failure, -self.trials * failure)
