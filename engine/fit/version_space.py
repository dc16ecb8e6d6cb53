"""Distinct parameter vectors that pass the λ test and are spread like the posterior.

Refits scatter points along ridges that chains would take long to travel. Chains correct and multiply them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from engine.arrays import Bools, Floats, Ints
from engine.fit.chains import Chains, Region, Sample, envelope, run_chains
from engine.fit.effort import chain_count
from engine.fit.local import Objective, definite
from engine.fit.modes import Modes, apportion
from engine.fit.posterior import Posterior
from engine.fit.refits import Refits, Refitted, joined, refit
from engine.workers.executor import Executor

_REFITS_PER_TASK = 32
_CHAINS_PER_TASK = 64
_FEWEST_PER_TASK = 8


@dataclass(frozen=True, eq=False)
class VersionSpace:
    """In random order, except that each chain's last state comes before all the others."""

    points: Floats
    modes: Ints
    acceptance: float
    evaluations: int


@dataclass(frozen=True, eq=False)
class Inheritance:
    """The last round's members, and which of the data sets they were fitted to."""

    vectors: Floats
    old: Bools


@dataclass(frozen=True, eq=False)
class Sampler:
    posterior: Posterior
    modes: Modes
    limits: Floats
    spare_steps: int
    seed: Sequence[int]
    executor: Executor

    def sample(
        self, size: int, inheritance: Inheritance | None, report: Callable[[float], None]
    ) -> VersionSpace:
        counts = apportion(self.modes.weights, chain_count(size), least=4)
        starts = self._starts(counts, inheritance)
        report(0.4)
        wanted = apportion(self.modes.weights, size, least=max(1, size // 100))
        tasks = [
            (mode, task) for mode, own in enumerate(starts) for task in self._chains(mode, own, wanted[mode])
        ]
        samples = self.executor.map(run_chains, (self.posterior,), [task for _, task in tasks])
        return self._gather(samples, [mode for mode, _ in tasks], wanted)

    @property
    def _refit_steps(self) -> int:
        return 14 + min(self.spare_steps // 8, 40)

    def _starts(self, counts: list[int], inheritance: Inheritance | None) -> list[Refitted]:
        """For each mode: carried members where they still fit, then refits that leap, then cautious ones."""
        tasks = []
        if inheritance:
            vectors = inheritance.vectors[: sum(counts)]
            tasks = [
                Refits(vectors[rows], (*self.seed, 0, rows[0]), self._refit_steps, inheritance.old)
                for rows in self._split(len(vectors))
            ]
        parts: list[list[Refitted]] = [[] for _ in counts]
        missing = list(counts)
        for stage in (1, 2):
            if tasks:
                found = joined(self.executor.map(refit, (self.posterior,), tasks))
                homes = self._homes(found)
                for mode, own in enumerate(parts):
                    own.append(found[np.flatnonzero(homes == mode)[: missing[mode]]])
                    missing[mode] -= len(own[-1].costs)
            fresh = [
                (mode, task)
                for mode, count in enumerate(missing)
                for task in self._fresh(mode, count, leaping=stage == 1)
            ]
            tasks = [task for _, task in fresh]
        for (mode, _), part in zip(fresh, self.executor.map(refit, (self.posterior,), tasks), strict=True):
            parts[mode].append(part)
        return list(map(joined, parts))

    def _fresh(self, mode: int, count: int, leaping: bool) -> list[Refits]:
        if not count:
            return []
        summits = self.modes.summits_of(mode)
        vectors = self.posterior.space.vectors(summits)
        objective = Objective(self.posterior, centred=True)
        curvatures = definite(objective.quadratic(summits).curvature) if leaping else None
        tasks = []
        for rows in self._split(count):
            turns, seed = rows % len(summits), (*self.seed, 1, leaping, mode, rows[0])
            own = None if curvatures is None else curvatures[turns]
            tasks.append(Refits(vectors[turns], seed, self._refit_steps, curvatures=own))
        return tasks

    def _homes(self, found: Refitted) -> Ints:
        """The mode of each point, or -1 where it has none or fits too badly to belong there."""
        homes = self.modes.homes(found.points, found.costs)
        usual = special.chdtri(found.points.shape[1], 1e-4) / 2 + 3
        return np.where(found.costs < self.modes.peaks.costs[homes] + usual, homes, -1)

    def _chains(self, mode: int, starts: Refitted, wanted: int) -> list[Chains]:
        region = Region(self.modes, mode, self.limits, *envelope(starts.points, starts.precisions))
        # The steps of a cheap model cost mostly overhead, which fewer and larger tasks save.
        groups = self._split(len(starts.costs), _CHAINS_PER_TASK * (2 if self.spare_steps else 1))
        quotas = apportion(np.array([len(rows) for rows in groups]), wanted, least=0)
        return [
            Chains(starts[rows], region, self.spare_steps, quota, (*self.seed, 2, mode, rows[0]))
            for rows, quota in zip(groups, quotas, strict=True)
        ]

    def _gather(self, samples: list[Sample], labels: list[int], wanted: list[int]) -> VersionSpace:
        found = [(sample.points, sample.last, mode) for sample, mode in zip(samples, labels, strict=True)]
        for mode in np.flatnonzero(wanted).tolist():
            if not any(len(points) for points, _, label in found if label == mode):
                # Its chains never passed the λ test, but its peak does.
                found.append((self.modes.peaks.points[[mode]], np.ones(1, bool), mode))
        points, last = (np.concatenate([each[k] for each in found]) for k in (0, 1))
        modes = np.concatenate([np.full(len(own), mode) for own, _, mode in found])
        order = np.argsort(np.random.default_rng([*self.seed, 3]).random(len(points)) - last)
        acceptance = float(np.mean([sample.acceptance for sample in samples]))
        return VersionSpace(
            points[order], modes[order], acceptance, sum(each.evaluations for each in samples)
        )

    def _split(self, count: int, most: int = _REFITS_PER_TASK) -> list[Ints]:
        """As many equal parts for each worker, unless that leaves the solver's lanes idle."""
        workers = max(2, self.executor.workers)
        parts = min(workers * math.ceil(count / most / workers), max(1, count // _FEWEST_PER_TASK))
        return np.array_split(np.arange(count), parts) if count else []
