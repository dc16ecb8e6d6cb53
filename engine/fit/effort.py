"""How much work a model can afford. Costs are counted, not timed, so a seed gives the same run every time."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.fit.posterior import Posterior

WORK_PER_SECOND = 2e10
PAPER_MEMBERS = 5_000
FEWEST_MEMBERS = 200
_FULL_SIZE_EVALUATION = 2.5e-4  # up to this cost, the version space has the paper's size
_EPOCH_SECONDS = 0.1
_STEPS_PER_LOCAL_SEARCH = 20


@dataclass(frozen=True)
class Cost:
    """Nominal seconds on one core, for one parameter vector and all the data."""

    evaluation: float
    linearisation: float


def measure_cost(posterior: Posterior, points: Floats) -> Cost:
    readings, size = posterior.observer.width, len(posterior.names)
    plain, sensitive = (posterior.solve(points, gradients).work / len(points) for gradients in (False, True))
    return Cost(
        (plain + 40 * readings + 200 * size) / WORK_PER_SECOND + 1e-6,
        (sensitive + readings * size * (size / 2 + 20) + size**3) / WORK_PER_SECOND + 2e-5,
    )


def local_searches(cost: Cost) -> int:
    """For one thread in one epoch. Fewer than eight would leave the solver's lanes idle."""
    return int(np.clip(_EPOCH_SECONDS / (_STEPS_PER_LOCAL_SEARCH * cost.linearisation) // 8 * 8, 8, 24))


def default_members(cost: Cost) -> int:
    affordable = PAPER_MEMBERS * _FULL_SIZE_EVALUATION / cost.evaluation
    return int(np.clip(round(affordable, -2), FEWEST_MEMBERS, PAPER_MEMBERS))
