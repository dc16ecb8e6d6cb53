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
_FINER = 1e4  # than the search's tolerances
_MOST_STEPS = 500_000
_FINEST_RTOL = 1e-11  # beyond it, rounding takes over


@dataclass(frozen=True, eq=False)
class BestFit:
    """`vector` has natural values. `nllh` is of all the readings, under the noise as it is stated."""

    point: Floats
    vector: Floats
    nllh: float


def best_fit(posterior: Posterior, optima: Floats, deadline: float = math.inf) -> BestFit:
    """Each prior counts as the density of the value that it is stated for."""
    posterior, point, accuracy = for_best_fit(posterior), optima[:1], finer(posterior.accuracy, _FINER)
    if len(posterior.space.free):
        objective = Objective(posterior, as_stated=True)
        if len(optima) > 1:
            costs = objective.cost(optima)
            stopping = Stopping(to_beat=costs.min(), deadline=deadline)
            contenders = descend(
                objective, optima[np.argsort(costs, kind="stable")[:_CONTENDERS]], stopping, 1.0
            )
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


def finer(rough: Accuracy, factor: float) -> Accuracy:
    rtol, atol = max(rough.rtol / factor, _FINEST_RTOL), rough.atol / factor / 10
    return replace(
        rough,
        rtol=rtol,
        atol=atol,
        max_steps=max(rough.max_steps, min(round(rough.max_steps * factor**0.5), _MOST_STEPS)),
    )
