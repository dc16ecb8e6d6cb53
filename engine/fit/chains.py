"""Metropolis chains that turn a few refitted points into many members of the version space."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.fit.local import definite
from engine.fit.modes import Modes
from engine.fit.posterior import Posterior
from engine.fit.refits import Refitted

_TARGET_ACCEPTANCE = 0.3
_MOVES = ("ensemble", "sparse", "profile", "sparse")
_ROAMING_MOVES = (*_MOVES, "difference", "any_scale")  # these two are seldom accepted, but go far
_LARGEST_SIZES = {"ensemble": 1.0, "sparse": 10.0, "profile": 10.0, "difference": 1.0, "any_scale": 1.0}
_MOST_TOGETHER = 5
_THINNING = 4


@dataclass(frozen=True, eq=False)
class Region:
    """Where chains must stay: in one mode, with errors within `limits`. The rest is the mode's `envelope`."""

    modes: Modes
    mode: int
    limits: Floats
    centre: Floats
    factor: Floats


@dataclass(frozen=True, eq=False)
class Chains:
    starts: Refitted
    region: Region
    spare_steps: int
    wanted: int
    seed: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Sample:
    points: Floats
    last: Bools  # whether each is the last that its chain gave
    acceptance: float
    evaluations: int


def envelope(points: Floats, precisions: Floats) -> tuple[Floats, Floats]:
    """A Gaussian's centre and the root of its covariance. With few points it leans on the local shapes."""
    count, size = points.shape
    centre = points.mean(axis=0)
    local = np.linalg.inv(definite(precisions[:32])).mean(axis=0)
    covariance = ((points - centre).T @ (points - centre) + 2 * size * local) / (count + 2 * size)
    # With few readings, refits scatter too little: it is never narrower than the mean curvature says.
    root = np.linalg.cholesky(definite(precisions).mean(axis=0))
    values, vectors = np.linalg.eigh(root.T @ covariance @ root)
    return centre, np.linalg.solve(root.T, vectors * np.sqrt(np.maximum(values, 1)))


def run_chains(posterior: Posterior, chains: Chains) -> Sample:
    """Keeps a state only if its chain has moved since the last, so that no two members are the same."""
    walkers, (count, size) = _Walkers(posterior, chains), chains.starts.points.shape
    for _ in range(32 + min(size, 48) + chains.spare_steps):
        walkers.step(adapting=True)
    kept: list[Floats] = []
    owners: list[int] = []
    accepted: list[Bools] = []
    for _ in range(10 + 4 * chains.wanted // count):
        before = walkers.points.copy()
        accepted += [walkers.step(adapting=False) for _ in range(_THINNING)]
        fresh = np.flatnonzero((walkers.points != before).any(axis=1) & walkers.passing)
        kept.extend(walkers.points[fresh])
        owners.extend(fresh)
        if len(kept) >= chains.wanted:
            break
    surplus = max(0, len(kept) - chains.wanted)
    last = np.zeros(len(kept) - surplus, bool)
    last[list({owner: k for k, owner in enumerate(owners[surplus:])}.values())] = True
    points = np.reshape(kept[surplus:], (-1, size))
    return Sample(points, last, float(np.mean(accepted)), walkers.evaluations)


class _Walkers:
    def __init__(self, posterior: Posterior, chains: Chains) -> None:
        self._posterior, self._region, self._prior = posterior, chains.region, posterior.space.prior
        self._moves = _ROAMING_MOVES if chains.spare_steps else _MOVES
        self._rng = np.random.default_rng(chains.seed)
        self._whiten = np.linalg.inv(chains.region.factor).T
        self._precisions = definite(chains.starts.precisions)
        self._covariances: np.ndarray = np.linalg.inv(self._precisions)
        covariance = chains.region.factor @ chains.region.factor.T
        sd = np.sqrt(np.diag(covariance))
        self._correlations = np.abs(covariance / np.outer(sd, sd))
        # Wide unknowns make most of the error and mix most slowly, so they get most of the moves.
        widths = (sd / self._prior.sd) ** 2
        self._turns = np.cumsum(0.8 * widths / widths.sum() + 0.2 / len(sd))

        self.points = chains.starts.points.copy()
        self._chain = np.arange(len(self.points))
        first_sizes = _LARGEST_SIZES | {
            "ensemble": min(1.5 / len(sd) ** 0.5, 1),
            "sparse": 3.5,
            "profile": 3.0,
        }
        self._others = self.points.copy()
        self._sizes = {move: np.full(len(self.points), size) for move, size in first_sizes.items()}
        self.steps = self.evaluations = 0
        self._costs, self.passing = self._judge(self.points)

    def _judge(self, points: Floats) -> tuple[Floats, Bools]:
        costs, passing = self._prior.cost(points), np.zeros(len(points), bool)
        inside = np.isfinite(costs)
        data, errors = self._posterior.assess(points[inside])
        self.evaluations += len(data)
        costs[inside] += data
        passing[inside] = (errors <= self._region.limits).all(axis=1)
        return costs, passing & (self._region.modes.homes(points, costs) == self._region.mode)

    def step(self, adapting: bool) -> Bools:
        move = self._moves[self.steps % len(self._moves)]
        self.steps += 1
        proposed, correction = getattr(self, f"_{move}")(self._sizes[move][:, None])
        costs, passing = self._judge(proposed)
        with np.errstate(invalid="ignore"):
            chance = np.exp(np.minimum(self._costs - costs + correction, 0))
        chance[np.isinf(costs) | (self.passing & ~passing)] = 0
        accepted = self._rng.random(len(costs)) < chance
        self.points[accepted], self._costs[accepted] = proposed[accepted], costs[accepted]
        self.passing[accepted] = passing[accepted]
        if adapting and move == "difference":
            self._others = self.points.copy()
        elif adapting and move in _MOVES:
            # Mostly by the group's rate, which is far less noisy than one chain's own.
            surplus = (chance + 2 * chance.mean()) / 3 - _TARGET_ACCEPTANCE
            growth = np.exp(3 * surplus / (1 + self.steps / 16) ** 0.5)
            self._sizes[move] = np.minimum(self._sizes[move] * growth, _LARGEST_SIZES[move])
        return accepted

    def _ensemble(self, size: Floats) -> tuple[Floats, Floats]:
        """Preconditioned Crank–Nicolson: long steps are accepted as far as the mode is Gaussian."""
        before = (self.points - self._region.centre) @ self._whiten
        after = np.sqrt(1 - size**2) * before + size * self._rng.standard_normal(before.shape)
        return self._region.centre + after @ self._region.factor.T, 0.5 * (after**2 - before**2).sum(axis=1)

    def _profile(self, size: Floats) -> tuple[Floats, float]:
        """One unknown moves, and all others follow as the posterior's shape at the chain's start suggests."""
        leader = self._leaders()
        direction = self._covariances[self._chain, leader]
        return self.points + self._length(size) * direction / _root(direction[self._chain, leader]), 0.0

    def _sparse(self, size: Floats) -> tuple[Floats, float]:
        """One unknown moves and a few related ones follow. Such lines stay on ridges that curve."""
        leader = self._leaders()
        closeness = self._correlations[leader] * self._rng.uniform(0.3, 1, self.points.shape)
        closeness[self._chain, leader] = 2
        moving = np.argsort(-closeness, axis=1)[:, : self._rng.integers(1, _MOST_TOGETHER + 1)]
        block = self._precisions[self._chain[:, None, None], moving[:, :, None], moving[:, None, :]]
        direction = np.linalg.inv(block)[:, 0]
        proposed = self.points.copy()
        proposed[self._chain[:, None], moving] += self._length(size) * direction / _root(direction[:, 0])
        return proposed, 0.0

    def _difference(self, size: Floats) -> tuple[Floats, float]:
        """Along the line between two other chains (differential evolution)."""
        first, second = self._others[self._rng.integers(len(self._others), size=(2, len(self._others)))]
        return self.points + size * 10 ** self._rng.uniform(-1.5, 0, size.shape) * (first - second), 0.0

    def _any_scale(self, size: Floats) -> tuple[Floats, float]:
        """Some unknowns move by anything up to the prior's width, which gets a chain out of a funnel."""
        moving = self._rng.random(self.points.shape) < 1 / self.points.shape[1]
        moving[self._chain, self._leaders()] = True
        lengths = size * self._prior.sd * 10 ** self._rng.uniform(-2.5, 0, self.points.shape)
        return self.points + moving * lengths * self._rng.standard_normal(self.points.shape), 0.0

    def _leaders(self) -> Ints:
        return np.searchsorted(self._turns[:-1], self._rng.random(len(self.points)))

    def _length(self, size: Floats) -> Floats:
        return size * self._rng.standard_normal(size.shape)


def _root(variances: np.ndarray) -> Floats:
    return np.sqrt(np.abs(variances))[:, None]
