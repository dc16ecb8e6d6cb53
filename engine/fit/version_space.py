"""The members: draws from the posterior that pass the λ test. And the one point that stands for them."""

import math
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.effort import Cost
from engine.fit.lambda_test import LambdaTest
from engine.fit.optimise.local import Stopping, descend
from engine.fit.optimise.objective import Objective
from engine.fit.sampler.sample import DRAWS_PER_MEMBER, RARE_REPEATS
from engine.fit.sampler.state import Draws
from engine.problem.scores import error_scale
from engine.workers.executor import Executor

_TASK_SECONDS = 0.05
_NEAREST_MEMBERS = 8
_WAY = np.linspace(0, 1, 13)[1:, None, None]  # from the mean to a point that passes


@dataclass(frozen=True, eq=False)
class Members:
    """The chains' last draws come first, so the first few are as unlike each other as any."""

    points: Floats
    chains: Ints  # the one that each is from
    failing: float  # the share of the draws that failed the test


def choose_members(
    draws: Draws, count: int, test: LambdaTest, cost: Cost, rng: np.random.Generator, executor: Executor
) -> Members:
    """Fewer than `count` only where much of the posterior fails the test."""
    chains, length = draws.costs.shape
    # Moments that are spread evenly along the chains come first, and the others stand by.
    each = min(length, math.ceil(DRAWS_PER_MEMBER * count / chains))
    moments = np.linspace(length - 1, 0, each).round().astype(int)
    moments = np.append(moments, np.setdiff1d(np.arange(length), moments))
    owners = np.concatenate([rng.permutation(chains) for _ in moments])
    points = draws.points[owners, moments.repeat(chains)]

    # A chain that stays put counts again, and must. But where that is rare, leaving it out changes nothing.
    rows = np.sort(np.unique(points, axis=0, return_index=True)[1])
    if np.sum(rows < count) < (1 - RARE_REPEATS) * count:
        rows = np.arange(len(points))
    kept, tried = rows[:0], 0
    while len(kept) < count and tried < len(rows):
        batch = rows[tried : tried + max(count - len(kept), chains, tried - len(kept))]
        tasks = np.array_split(points[batch], math.ceil(len(batch) * cost.evaluation / _TASK_SECONDS))
        passing = np.concatenate(executor.map(LambdaTest.passes, (test,), tasks))
        kept, tried = np.append(kept, batch[passing]), tried + len(batch)
    return Members(points[kept[:count]], owners[kept[:count]], 1 - len(kept) / tried)


def central_estimate(members: Floats, test: LambdaTest) -> Floats:
    """The members' mean if it passes the test, else the nearest point found that does.

    The mean has the least D_param to expect, but beside a curved ridge or between modes it explains nothing.
    """
    mean = members.mean(axis=0)
    if test.passes(mean[None])[0]:
        return mean
    scales = np.array([error_scale(unknown) for unknown in test.posterior.space.free_unknowns])

    def by_distance(points: Floats) -> Floats:
        return points[np.argsort(np.linalg.norm((points - mean) / scales, axis=1), kind="stable")]

    nearest = by_distance(members)[:_NEAREST_MEMBERS]
    # Damped steps are the shortest that mend the fit, so they lead straight across to a ridge.
    across = [
        descend(Objective(test.posterior, with_prior=False), mean[None], Stopping(steps=steps)).points
        for steps in (2, 4, 8)
    ]
    candidates = (mean + _WAY * (np.concatenate([nearest, *across]) - mean)).reshape(-1, len(mean))
    return by_distance(np.concatenate([nearest, candidates[test.passes(candidates)]]))[0]
