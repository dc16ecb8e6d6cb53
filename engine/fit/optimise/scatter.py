"""Enhanced scatter search (Egea et al. 2009): one thread's work between two poolings."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats
from engine.fit.optimise.local import Stopping, descend
from engine.fit.optimise.objective import Objective
from engine.fit.optimise.scored import Scored

_STUCK_GENERATIONS = 20  # without a better child, after which a member is drawn afresh
_MOST_LEAPS = 4  # onwards in the direction of a better child: the paper's "go beyond"
_ROUGH_SHARE = 0.75  # of the local searches, which begin on the rough view
WORTH_FINISHING = 15.0  # a local search that stays this far above the best fit is given up


@dataclass(frozen=True)
class Strategy:
    """From aggressive (a small set, frequent local searches from its best) to conservative."""

    set_size: int
    generations: int  # between local searches
    balance: float  # 0 starts local searches from good points, 1 from points far from known optima
    local_searches: int


def strategies(threads: int, unknowns: int, local_searches: int) -> list[Strategy]:
    """Ordered so that the first few already span the range: both ends, the middle, the quarters..."""
    cares = [0.0, 1.0, *(k / 2**level for level in range(1, 6) for k in range(1, 2**level, 2))]
    usual = max(6.0, 0.5 + math.sqrt(0.25 + 10 * unknowns))  # b(b - 1) = 10n
    return [
        Strategy(max(4, round(usual * (0.5 + 0.5 * care))), round(1 + 2 * care), 0.6 * care, local_searches)
        for care in cares[:threads]
    ]


@dataclass(frozen=True, eq=False)
class Thread:
    """All that a thread carries from one epoch to the next."""

    strategy: Strategy
    reference: Scored
    stuck: Floats
    optima: Scored
    evaluations: int = 0
    linearisations: int = 0


@dataclass(frozen=True, eq=False)
class Epoch:
    thread: Thread
    seed: tuple[int, ...]
    promising: Floats  # starts for the local search, before any that the thread picks itself
    deadline: float = math.inf  # of time.time(), which other machines share


def run_epoch(objective: Objective, epoch: Epoch) -> Thread:
    if time.time() > epoch.deadline and epoch.thread.optima.costs.size:
        return epoch.thread
    search = _Search(objective, epoch)
    for _ in range(epoch.thread.strategy.generations):
        if time.time() < search.deadline:
            search.breed()
    search.search_locally(epoch.promising)
    return search.thread()


class _Search:
    def __init__(self, objective: Objective, epoch: Epoch) -> None:
        self.objective, self.prior = objective, objective.posterior.space.prior
        self.rng = np.random.default_rng(epoch.seed)
        self.deadline = epoch.deadline
        self.before, self.strategy = epoch.thread, epoch.thread.strategy
        self.reference, self.stuck = epoch.thread.reference, epoch.thread.stuck
        self.children, self.optima = self.reference, epoch.thread.optima
        self.evaluations = self.linearisations = 0

    def thread(self) -> Thread:
        return replace(
            self.before,
            reference=self.reference,
            stuck=self.stuck,
            optima=self.optima,
            evaluations=self.before.evaluations + self.evaluations,
            linearisations=self.before.linearisations + self.linearisations,
        )

    def score(self, points: Floats) -> Scored:
        self.evaluations += len(points)
        return Scored(points, self.objective.cost(points))

    def breed(self) -> None:
        """Each member is combined with each other, and only its own best child can replace it."""
        self._renew()
        points, costs = self.reference.points.copy(), self.reference.costs.copy()
        count = len(points)
        own, other = np.nonzero(~np.eye(count, dtype=bool))
        half = (points[other] - points[own]) / 2
        # The box leans away from a worse partner and towards a better one, the more the further apart.
        lean = (np.sign(other - own) * (np.abs(other - own) - 1) / (count - 2))[:, None]
        spread = self.rng.uniform(-1, 1, half.shape)
        self.children = self.score(self.prior.clip(points[own] + half * (spread - lean)))

        best = np.arange(count) * (count - 1) + self.children.costs.reshape(count, -1).argmin(axis=1)
        leaping = np.flatnonzero(self.children.costs[best] < costs)
        self.stuck = self.stuck + 1
        self.stuck[leaping] = 0
        ahead = self.children[best[leaping]]
        for leap in range(_MOST_LEAPS + 1):
            stride = (ahead.points - points[leaping]) * 2 ** (leap // 2)
            points[leaping], costs[leaping] = ahead.points, ahead.costs
            if not len(leaping) or leap == _MOST_LEAPS:
                break
            ahead = self.score(self.prior.clip(ahead.points + stride * self.rng.random(stride.shape)))
            better = ahead.costs < costs[leaping]
            leaping, ahead = leaping[better], ahead[better]
        self.reference = Scored(points, costs)

    def _renew(self) -> None:
        """Sorts the set, and replaces near-duplicates and stuck members with draws from the prior."""
        alive = (self.stuck < _STUCK_GENERATIONS) | (self.reference.costs == self.reference.costs.min())
        ages = dict(zip(self.reference.costs, self.stuck, strict=True))
        kept = self.reference[alive].best_distinct(self.strategy.set_size, self.prior.sd)
        if missing := self.strategy.set_size - len(kept.costs):
            kept += self.score(self.prior.sample(self.rng, missing))
        self.reference = kept[np.argsort(kept.costs, kind="stable")]
        self.stuck = np.array([ages.get(cost, 0) for cost in self.reference.costs], float)

    def search_locally(self, promising: Floats) -> None:
        count = self.strategy.local_searches
        own = count - len(promising)
        fresh = round(own * self.strategy.balance / 1.5)
        shaken = (own - fresh) // 2 if len(self.optima.costs) else 0
        starts = np.concatenate(
            [
                promising,
                self._chosen(own - fresh - shaken),
                self._shaken(shaken),
                self.prior.sample(self.rng, fresh),
            ]
        )
        # Far from any fit the exact likelihood has many false optima, so most starts first take a rough one.
        rough = np.arange(len(starts)) >= len(promising)
        rough &= self.rng.random(len(starts)) < _ROUGH_SHARE
        if rough.any():
            stopping = Stopping(tolerance=0.5, steps=25, deadline=self.deadline)
            starts[rough] = self._descend(
                replace(self.objective, view="rough"), starts[rough], stopping
            ).points
        to_beat = self.optima.costs.min(initial=np.inf) + WORTH_FINISHING
        found = self._descend(self.objective, starts, Stopping(to_beat=to_beat, deadline=self.deadline))
        self.optima += found
        self.reference += found
        self.stuck = np.append(self.stuck, np.zeros(len(starts)))

    def _descend(self, objective: Objective, starts: Floats, stopping: Stopping) -> Scored:
        descent = descend(objective, starts, stopping)
        self.evaluations += descent.evaluations
        self.linearisations += descent.linearisations
        return descent.scored

    def _chosen(self, count: int) -> Floats:
        """Children that are good, and far from the optima already found."""
        points, costs = self.children.points, self.children.costs
        offsets = (points[:, None] - self.optima.points[:32]) / self.prior.sd
        distances = np.linalg.norm(offsets, axis=2).min(axis=1, initial=np.inf)
        quality, novelty = costs.argsort().argsort(), (-distances).argsort().argsort()
        balance = self.strategy.balance if len(self.optima.costs) else 0
        ranks = np.where(np.isfinite(costs), (1 - balance) * quality + balance * novelty, np.inf)
        return points[np.argsort(ranks, kind="stable")[:count]]

    def _shaken(self, count: int) -> Floats:
        """Good optima with a few unknowns drawn afresh: a false optimum is often wrong in only a few."""
        ranks = np.minimum(self.rng.geometric(0.5, count), len(self.optima.costs)) - 1
        points = self.optima.points[np.argsort(self.optima.costs, kind="stable")[ranks]]
        draws = self.rng.random(points.shape)
        redrawn = (draws < self.rng.uniform(0.05, 0.5, (count, 1))) | (
            draws == draws.min(axis=1, keepdims=True)
        )
        return np.where(redrawn, self.prior.sample(self.rng, count), points)
