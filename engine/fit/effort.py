"""How much work a model can afford. Costs are counted, not timed, so a seed gives the same run every time."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.fit.posterior import Posterior
from engine.solve.runs import WORK_PER_SECOND

PAPER_MEMBERS = 5_000
FEWEST_MEMBERS = 200
_SAMPLING_SECONDS = 12.0
_FEWEST_CHAINS, _MOST_CHAINS = 48, 192
_SURVEY_SECONDS, _LARGEST_SURVEY = 0.012, 4_000
_CHAIN_SECONDS, _STEP_OVERHEAD = 1.0, 4e-4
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
        plain / WORK_PER_SECOND + 2e-9 * readings + 2e-8 * size + 1e-6,
        sensitive / WORK_PER_SECOND + 3e-11 * size * (readings * (size + 30) + 20 * size**2) + 2e-5,
    )


def local_searches(cost: Cost) -> int:
    """For one thread in one epoch. Fewer than eight would leave the solver's lanes idle."""
    return int(np.clip(_EPOCH_SECONDS / (_STEPS_PER_LOCAL_SEARCH * cost.linearisation) // 8 * 8, 8, 24))


def survey_size(cost: Cost) -> int:
    """Draws from the prior that look for narrow optima. Only a very cheap model affords enough to help."""
    draws = min(round(_SURVEY_SECONDS / cost.evaluation), _LARGEST_SURVEY)
    return draws if draws >= _LARGEST_SURVEY / 2 else 0


def spare_steps(cost: Cost, members: int) -> int:
    """Steps that chains take beyond the least, which a cheap model can afford."""
    step = chain_count(members) * 2.5 * cost.evaluation + _STEP_OVERHEAD
    return max(0, round(_CHAIN_SECONDS * min(members / PAPER_MEMBERS, 1) ** 0.75 / step) - 150)


def default_members(cost: Cost) -> int:
    sizes = range(PAPER_MEMBERS, FEWEST_MEMBERS, -100)
    return next((size for size in sizes if sampling_seconds(cost, size) <= _SAMPLING_SECONDS), FEWEST_MEMBERS)


def chain_count(members: int) -> int:
    return int(np.clip(members // 8, _FEWEST_CHAINS, _MOST_CHAINS))


def sampling_seconds(cost: Cost, members: int) -> float:
    chains = chain_count(members)
    return max(
        _CHAIN_SECONDS / 2, 9 * chains * cost.linearisation + (120 * chains + 7 * members) * cost.evaluation
    )


def fit_seconds(cost: Cost, members: int) -> float:
    """For a round that starts from the last."""
    search = 4 * local_searches(cost) * _STEPS_PER_LOCAL_SEARCH * (cost.linearisation + 5 * cost.evaluation)
    return search + sampling_seconds(cost, members)
