"""The paper's λ test: a member may not fit any data set much worse than the best fit does."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from engine.arrays import Bools, Floats
from engine.fit.posterior import Posterior

_LEVEL = 1e-4  # how often the truth itself may fail the test on a data set


@dataclass(frozen=True, eq=False)
class LambdaTest:
    posterior: Posterior
    limits: Floats  # of the error on each data set

    @classmethod
    def around(cls, posterior: Posterior, best: Floats, threshold: float) -> "LambdaTest":
        """`threshold` times the best fit's errors, but never less than the noise allows."""
        degrees = np.zeros(len(posterior.data))  # an error is about χ² with so many degrees of freedom
        for stretch in posterior.observer.positions:
            degrees[stretch.owner] += len(stretch.times) * stretch.series.noise.kind.degrees(stretch.censored)
        errors = posterior.assess(best[None])[1][0]
        return cls(posterior, np.maximum(threshold * errors, special.chdtri(np.maximum(degrees, 1), _LEVEL)))

    def passes(self, points: Floats) -> Bools:
        return np.asarray((self.posterior.assess(points)[1] <= self.limits).all(axis=1))
