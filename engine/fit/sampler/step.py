"""The Metropolis–Hastings step, and the task that takes many of them for some chains."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.fit.posterior import Posterior
from engine.fit.sampler.moves import ARM_EDGES, MOVES, Geometry
from engine.fit.sampler.resampling import systematic
from engine.fit.sampler.state import Draws, Reference, Target, joined
from engine.workers.executor import checkpoint


@dataclass(frozen=True, eq=False)
class Sweep:
    """What all chains do next: `draws` times `spacing` steps, with each arm tried by its share."""

    beta: float
    reference: Reference
    geometry: Geometry
    shares: Floats
    draws: int
    spacing: int

    @property
    def steps(self) -> int:
        return self.draws * self.spacing


@dataclass(eq=False)
class Tally:
    tries: Floats  # by arm
    jumps: Floats  # by arm: summed squared distances, in units of the spread, with slow unknowns stressed
    accepted: int = 0
    evaluations: int = 0

    @classmethod
    def empty(cls) -> "Tally":
        return cls(np.zeros(ARM_EDGES[-1]), np.zeros(ARM_EDGES[-1]))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


def run_sweep(posterior: Posterior, sweep: Sweep, task: tuple[Draws, tuple[int, ...]]) -> tuple[Draws, Tally]:
    """The task is where some chains are, and their seed."""
    chains, rng = task[0], np.random.default_rng(task[1])
    target, tally, kept = Target(posterior, sweep.beta, sweep.reference), Tally.empty(), []
    # Even a short sweep has each move by its share.
    in_turn = systematic(np.log(np.add.reduceat(sweep.shares, ARM_EDGES[:-1]) + 1e-300), sweep.steps, rng)
    for moves in rng.permutation(in_turn).reshape(sweep.draws, sweep.spacing):
        for move in moves:
            checkpoint()
            chains = step(target, sweep, move, chains, rng, tally)
        kept.append(chains[:, None])
    return joined(kept, axis=1), tally


@np.errstate(all="ignore")  # a wild proposal is NaN or infinite, and is refused
def step(
    target: Target, sweep: Sweep, move: int, chains: Draws, rng: np.random.Generator, tally: Tally
) -> Draws:
    geometry, own = sweep.geometry, slice(ARM_EDGES[move], ARM_EDGES[move + 1])
    shares, count = np.cumsum(sweep.shares[own]), len(chains.costs)
    arms = np.searchsorted(shares[:-1], shares[-1] * rng.random(count))
    points, log_ratio = MOVES[move].propose(geometry, chains.points, MOVES[move].arms[arms], rng)
    proposed, solved = target.evaluate(points)
    log_chance = target.cost(chains) - target.cost(proposed) + log_ratio
    accepted = (np.log(rng.random(count)) < log_chance) & np.isfinite(log_ratio)
    after = Draws(
        np.where(accepted[:, None], points, chains.points),
        np.where(accepted, proposed.costs, chains.costs),
        np.where(accepted, proposed.reference_costs, chains.reference_costs),
    )

    stress = geometry.emphasis**2 / (geometry.emphasis @ geometry.emphasis) / geometry.sd**2
    tally.tries[own] += np.bincount(arms, minlength=len(shares))
    tally.jumps[own] += np.bincount(arms, (after.points - chains.points) ** 2 @ stress, len(shares))
    tally.accepted += int(accepted.sum())
    tally.evaluations += solved
    return after
