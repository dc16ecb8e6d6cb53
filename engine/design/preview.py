"""What can be said of a campaign before it starts, from draws of the prior alone."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.design.cholesky import GROUP
from engine.design.effort import default_walks, walk_seconds
from engine.design.information import split_into_blocks, total_information
from engine.design.oracles import Oracles, marginalise
from engine.fit.accuracy import LADDER
from engine.fit.belief import Belief
from engine.fit.effort import default_members, fit_seconds, measure_cost
from engine.fit.posterior import Posterior
from engine.problem.observation import DataSet, Measured, Series
from engine.problem.problem import Problem

_STILL_OPEN = 0.1  # of the prior's width, however much is bought
_ENDLESS_REPEATS = 1e3
_MOST_PURCHASES = 20


@dataclass(frozen=True)
class RoundCost:
    members: int
    walks: int
    seconds: float  # rough, on one core


def estimate_round(problem: Problem) -> RoundCost:
    """Half-way through the budget, as if experiments were bought at random."""
    menu = list(problem.experiments.values())
    purchases = problem.budget / 2 / (np.mean([experiment.price for experiment in menu]) + 1e-100)
    drawn = np.random.default_rng(0).permutation(len(menu))[: int(np.clip(purchases, 1, _MOST_PURCHASES))]
    made_up = [DataSet(menu[k].id, tuple(map(_made_up, menu[k].series))) for k in drawn]
    posterior = Posterior(problem, [*problem.data, *made_up])
    cost = measure_cost(posterior.tuned(LADDER[0]), _typical_points(posterior))
    members, size = default_members(cost), len(problem.unknowns)
    screening = len(problem.perturbations) * 40 * cost.linearisation / len(posterior.data)
    search = min(default_walks(size) + 10_000, 4 * len(menu) ** 3) * walk_seconds(size)
    return RoundCost(members, default_walks(size), fit_seconds(cost, members) + screening + search)


def _made_up(series: Series) -> Measured:
    count = len(series.times) * (series.noise.distribution != "exact")
    return Measured(series, np.ones(count), np.zeros(count, np.int8))


def undeterminable(problem: Problem) -> list[str]:
    """The unknowns that stay open at every draw tried, even if the whole menu is bought many times."""
    posterior = Posterior(problem, problem.data)
    if not any(not unknown.per_result for unknown in posterior.space.free_unknowns):
        return []
    vectors = posterior.space.vectors(_typical_points(posterior))
    oracles = Oracles(posterior, Belief.of_one_mode(posterior.names, vectors, LADDER[3]), GROUP)
    blocks = split_into_blocks(oracles, list(problem.experiments.values()))
    prior = posterior.space.prior
    size = len(oracles.unknowns)
    sd, bought = prior.sd[:size], total_information(oracles, blocks.blocks)
    information = (marginalise(oracles.precision + bought, size) - prior.pull[:size, :size]) * np.outer(
        sd, sd
    )
    strengths, directions = np.linalg.eigh(information)
    # Strengths this far under the largest are the solver's error.
    strengths = np.where(strengths > 1e-13 * strengths[:, -1:], strengths, 0)
    widths = np.sqrt((directions**2 / (1 + _ENDLESS_REPEATS * strengths[:, None])).sum(axis=2))
    return [
        u.name for u, width in zip(oracles.unknowns, widths.min(axis=0), strict=True) if width > _STILL_OPEN
    ]


def _typical_points(posterior: Posterior) -> Floats:
    """Draws pulled half-way to the prior's middle, where models are most likely to be solvable."""
    prior = posterior.space.prior
    return (prior.sample(np.random.default_rng(0), GROUP) + prior.centre) / 2
