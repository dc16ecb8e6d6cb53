"""Metropolis chains that turn a few refitted points into many members of the version space."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Bools, Floats
from engine.fit.posterior import Posterior

_TARGET_ACCEPTANCE = 0.25
_MOVES = ("ensemble", "local", "ensemble", "profile")


@dataclass(frozen=True, eq=False)
class Chains:
    """Chains within one mode. `factors` are square roots of the covariance around each start, and
    `centre` and `factor` describe the whole mode. The chains stay where each error is within its limit."""

    starts: Floats
    factors: Floats
    centre: Floats
    factor: Floats
    limits: Floats
    burn_in: int
    thinning: int
    wanted: int
    seed: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Sample:
    points: Floats
    acceptance: float
    evaluations: int


def run_chains(posterior: Posterior, chains: Chains) -> Sample:
    """Keeps a state only if its chain has moved since the last, so that no two members are the same."""
    walkers = _Walkers(posterior, chains)
    for step in range(chains.burn_in):
        walkers.step(step, adapting=True)
    kept: list[Floats] = []
    step, accepted = chains.burn_in, []
    for _ in range(10 + 4 * chains.wanted // len(chains.starts)):
        moved = np.zeros(len(chains.starts), bool)
        for _ in range(chains.thinning):
            accepted.append(walkers.step(step, adapting=False))
            moved |= accepted[-1]
            step += 1
        kept.extend(walkers.points[moved & walkers.passing])
        if len(kept) >= chains.wanted:
            break
    points = np.reshape(kept[max(0, len(kept) - chains.wanted) :], (-1, chains.starts.shape[1]))
    return Sample(points, float(np.mean(accepted)), walkers.evaluations)


class _Walkers:
    def __init__(self, posterior: Posterior, chains: Chains) -> None:
        self._posterior, self._chains, self._prior = posterior, chains, posterior.space.prior
        self._rng = np.random.default_rng(chains.seed)
        self._whiten = np.linalg.inv(chains.factor).T
        count, size = chains.starts.shape
        self._sizes = {move: np.full(count, 2.0 if move == "profile" else 1.5 / size**0.5) for move in _MOVES}
        self.evaluations = 0
        self.points = chains.starts.copy()
        self._costs, self.passing = self._judge(self.points)

    def _judge(self, points: Floats) -> tuple[Floats, Bools]:
        costs, passing = self._prior.cost(points), np.zeros(len(points), bool)
        inside = np.isfinite(costs)
        data, errors = self._posterior.assess(points[inside])
        self.evaluations += len(data)
        costs[inside] += data
        passing[inside] = (errors <= self._chains.limits).all(axis=1)
        return costs, passing

    def step(self, number: int, adapting: bool) -> Bools:
        move = _MOVES[number % len(_MOVES)]
        proposed, correction = getattr(self, f"_{move}")(self._sizes[move][:, None])
        costs, passing = self._judge(proposed)
        with np.errstate(invalid="ignore"):
            chance = np.exp(np.minimum(np.nan_to_num(self._costs - costs + correction, nan=-np.inf), 0))
        chance *= passing | ~self.passing
        accepted = self._rng.random(len(costs)) < chance
        self.points[accepted], self._costs[accepted] = proposed[accepted], costs[accepted]
        self.passing[accepted] = passing[accepted]
        if adapting:
            # Mostly by the group's rate, which is far less noisy than one chain's own.
            surplus = (chance + 2 * chance.mean()) / 3 - _TARGET_ACCEPTANCE
            largest = 1.0 if move == "ensemble" else 5.0
            self._sizes[move] = np.minimum(
                self._sizes[move] * np.exp(3 * surplus / (1 + number / 16) ** 0.5), largest
            )
        return accepted

    def _ensemble(self, size: Floats) -> tuple[Floats, Floats]:
        """Preconditioned Crank–Nicolson: long steps are accepted as far as the mode is Gaussian."""
        before = (self.points - self._chains.centre) @ self._whiten
        after = np.sqrt(1 - size**2) * before + size * self._rng.standard_normal(before.shape)
        return self._chains.centre + after @ self._chains.factor.T, 0.5 * (after**2 - before**2).sum(axis=1)

    def _local(self, size: Floats) -> tuple[Floats, float]:
        """A random walk shaped like the posterior around the chain's start."""
        noise = self._rng.standard_normal((*self.points.shape, 1))
        return self.points + size * (self._chains.factors @ noise)[..., 0], 0.0

    def _profile(self, size: Floats) -> tuple[Floats, float]:
        """One unknown moves and the others follow. This works where most directions run into a bound."""
        count, unknowns = self.points.shape
        rows = self._chains.factors[np.arange(count), self._rng.integers(unknowns, size=count)]
        direction = (self._chains.factors @ (rows / np.linalg.norm(rows, axis=1)[:, None])[..., None])[..., 0]
        return self.points + size * self._rng.standard_normal((count, 1)) * direction, 0.0
