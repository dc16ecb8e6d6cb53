"""The best fit: the mode of the posterior, to many digits."""

import math
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats
from engine.fit.optimise.local import Stopping, descend
from engine.fit.optimise.objective import Objective
from engine.fit.posterior import Posterior
from engine.solve.runs import Accuracy

_CONTENDERS = 8  # a lane each


@dataclass(frozen=True, eq=False)
class BestFit:
    """`vector` has natural values. `nllh` is of all the readings, under the noise as it is stated."""

    point: Floats
    vector: Floats
    nllh: float


def best_fit(posterior: Posterior, optima: Floats, deadline: float = math.inf) -> BestFit:
    """Each prior counts as the density of the value that it is stated for. `optima` come best first."""
    posterior, point, accuracy = for_best_fit(posterior), optima[:1], _finer(posterior.accuracy)
    if len(posterior.space.free):
        objective = Objective(posterior, as_stated=True)
        if len(optima) > 1:
            stopping = Stopping(to_beat=objective.cost(optima[:1])[0], deadline=deadline)
            contenders = descend(objective, optima[:_CONTENDERS], stopping, damping=1.0)
            point = contenders.points[[contenders.costs.argmin()]]
        stopping = Stopping(tolerance=1e-5, steps=200, deadline=deadline)
        polished = descend(replace(objective, posterior=posterior.tuned(accuracy)), point, stopping, 1.0)
        point, accuracy = polished.points, accuracy if np.isfinite(polished.costs[0]) else posterior.accuracy
    vector = posterior.space.vectors(point)
    return BestFit(point[0], vector[0], float(posterior.negative_log_likelihood(vector, accuracy)[0]))


def for_best_fit(posterior: Posterior) -> Posterior:
    """A published problem's best fit is compared with other tools', so no misfit reweighs its readings."""
    if posterior.problem.real_noise.published:
        return posterior.allowing({"outliers": posterior.allowances.get("outliers", [])})
    return posterior


def _finer(rough: Accuracy) -> Accuracy:
    return replace(rough, rtol=max(rough.rtol / 1e4, 1e-11), atol=rough.atol / 1e5, max_steps=500_000)
