"""A rough first value for every block of a huge menu, from a few of its readings and a few members."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from engine.arrays import Floats
from engine.design.candidates.budget import Spending, per_credit
from engine.design.criteria.blocks import Block, in_tasks, split_into_blocks
from engine.design.criteria.linearisation import Linearisation
from engine.design.tasks import share_out
from engine.problem.observation import Series
from engine.problem.problem import Experiment
from engine.workers.executor import Executor

_TIMES = 8  # of each series
_TAKEN_AGAIN = 0.7


def triage(
    linear: Linearisation, experiments: Sequence[Experiment], budget: Spending, count: int, executor: Executor
) -> list[int]:
    """Those whose blocks gain most per credit."""
    blocks = split_into_blocks(linear, experiments)
    rewards = _rough_rewards(linear, blocks.blocks, executor).tolist()
    scales = per_credit(np.ones(1), list(map(budget.price, range(len(experiments)))), budget.left).tolist()
    pairs = zip(blocks.parts, scales, strict=True)
    worths = [{part: rewards[part] * scale for part in parts} for parts, scale in pairs]
    return sorted(with_variety(worths, count))


def with_variety(worths: Sequence[Mapping[int, float]], count: int) -> list[int]:
    """The best moves in order, given the worth of each one's blocks. A block counts for less each time it
    is taken."""
    weights: dict[int, float] = defaultdict(lambda: 1.0)

    def rank(move: int) -> tuple[float, int]:
        return -sum(max(worth, 0) * weights[part] for part, worth in worths[move].items()), move

    waiting, kept = sorted(map(rank, range(len(worths)))), list[int]()
    while waiting and len(kept) < count:
        stale = heapq.heappop(waiting)
        if (fresh := rank(stale[1])) > stale:
            heapq.heappush(waiting, fresh)
            continue
        kept.append(fresh[1])
        for part in worths[fresh[1]]:
            weights[part] *= _TAKEN_AGAIN
    return kept


def with_few_times(series: Series) -> Series:
    """Evenly from the last, for a rough value."""
    return replace(series, times=series.times[::-1][:: 1 + len(series.times) // _TIMES])


def _rough_rewards(linear: Linearisation, blocks: Sequence[Block], executor: Executor) -> Floats:
    fresh = np.linalg.inv(linear.fresh_precision)
    covariance = np.array([linalg.block_diag(each, fresh) for each in np.linalg.inv(linear.precision)])
    aims = np.pad(linear.prediction_rows, ((0, 0), (0, 0), (0, linear.fresh)))
    shared = linear, covariance, aims
    return np.concatenate(share_out(executor, _value_each, shared, in_tasks(linear, blocks)))


def _value_each(linear: Linearisation, covariance: Floats, aims: Floats, blocks: Sequence[Block]) -> Floats:
    """Woodbury's identity gives the variance that a few rows remove without a matrix of the full size."""
    thinned = {series: with_few_times(series) for block in blocks for series in block}
    rows = linear.rows(list(thinned.values()))
    weights = np.pad(linear.target_weights, (0, covariance.shape[1] - len(linear.unknowns)))
    nothing = np.zeros(len(covariance))
    errors = np.einsum("nii,i->n", covariance, weights), np.einsum("nri,nri->n", aims @ covariance, aims)
    now = np.array([*errors, nothing, nothing])
    rewards = []
    for block in blocks:
        own = np.concatenate(
            [rows[thinned[s]] * (len(s.times) / len(thinned[s].times)) ** 0.5 for s in block], axis=1
        )
        pulls = own @ covariance
        spreads, directions = np.linalg.eigh(pulls @ own.transpose(0, 2, 1))
        removed = directions.transpose(0, 2, 1) @ pulls / np.sqrt(1 + np.abs(spreads))[..., None]
        param = (removed**2 @ weights).sum(axis=1)
        pred = ((removed @ aims.transpose(0, 2, 1)) ** 2).sum(axis=(1, 2))
        gains = np.array([param, pred, nothing, 0.5 * np.log1p(np.abs(spreads)).sum(axis=1)])
        rewards.append(linear.aim.value(now - gains, now).mean())
    return np.array(rewards)
