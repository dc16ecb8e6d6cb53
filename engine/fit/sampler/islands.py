"""Each of a few optima gets chains of its own, which find out how much of the posterior lies around it.

Laplace's approximation knows no plateau, so it can be wrong by many orders of magnitude. Particles that were
tempered from all the optima together would be shared out by it before any had spread.
"""

import math
from dataclasses import dataclass

import numpy as np

from engine.fit.effort import Cost
from engine.fit.posterior import Posterior
from engine.fit.sampler.chains import Chains
from engine.fit.sampler.evidence import log_evidence, rough_log_evidence
from engine.fit.sampler.mover import Mover
from engine.fit.sampler.optima import DOUBT, Optima
from engine.fit.sampler.tempering import DRAWS_PER_CHAIN, Tempered, from_optima, temper
from engine.fit.transport.approximation import Approximation
from engine.fit.transport.triangular import TriangularMap
from engine.workers.executor import InProcess

_AT_ONCE, _WAVES = 4, 4
_CHAINS, _STEPS_PER_UNKNOWN = 32, 120
_OVERRUN = 2.0  # times their seconds, after which no further wave starts


@dataclass(frozen=True, eq=False)
class _Island:
    laplace: TriangularMap
    seed: tuple[int, ...]
    seconds: float
    rows: int  # of the draws wanted


def explore(mover: Mover, known: Optima, runs: list[Tempered], seconds: float) -> list[Tempered]:
    """From optima that neither the `runs` nor each other cover, for about `seconds` in all.

    An island takes some thousands of solves however little time it has, so a costly model gets fewer waves.
    """
    found: list[Tempered] = []
    limit = mover.seconds + _OVERRUN * seconds
    for _ in range(_WAVES):
        if mover.seconds > limit:
            break
        islands = [
            _Island(laplace, mover.new_seed(), seconds / _AT_ONCE / _WAVES, mover.chains)
            for laplace in known.take_unlike([*runs, *found], _AT_ONCE)
        ]
        for run, spent, evaluations in mover.executor.map(_settle, (mover.posterior, mover.cost), islands):
            mover.seconds, mover.evaluations = mover.seconds + spent, mover.evaluations + evaluations
            found += [run] if run else []
    return found


def _settle(posterior: Posterior, cost: Cost, island: _Island) -> tuple[Tempered | None, float, int]:
    mover = Mover(posterior, cost, _CHAINS, island.seed, InProcess())
    start = from_optima(mover, Approximation([island.laplace], np.ones(1)))
    if not (tempered := temper(mover, start, island.seconds / 2, lambda beta: None)):
        return None, mover.seconds, mover.evaluations
    chains = Chains(mover, tempered.draws, math.ceil(island.rows * DRAWS_PER_CHAIN / _CHAINS))
    while not chains.has_enough_draws or (
        chains.steps < _STEPS_PER_UNKNOWN * mover.size and mover.seconds < island.seconds
    ):
        chains.lengthen(math.inf)
    draws = chains.without(0.5)
    evidence, error = log_evidence(mover, *chains.unseen(draws), 1.0)
    pooled = draws.pooled
    if error > DOUBT:  # the chains have left their map behind, and then the bridge can give any number
        evidence = min(evidence, rough_log_evidence(mover.approximate(pooled.points), pooled))
    rows = np.linspace(0, len(pooled.costs) - 1, island.rows * DRAWS_PER_CHAIN).astype(int)
    run = Tempered(pooled[rows].in_chains(island.rows), np.full(2, evidence), mover.geometry.approximation)
    return run, mover.seconds, mover.evaluations
