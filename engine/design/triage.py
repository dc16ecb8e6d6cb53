"""A rough first value for every block of a huge menu, from a few of its readings and a few oracles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from engine.arrays import Floats
from engine.design.information import Block, in_tasks
from engine.design.oracles import Oracles
from engine.design.rewards import REWARDS
from engine.workers.executor import Executor

TRIAGE_ORACLES = 4
_TIMES = 8  # of each series


def rough_rewards(oracles: Oracles, reward: str, blocks: Sequence[Block], executor: Executor) -> Floats:
    fresh = np.linalg.inv(oracles.fresh_pull)
    covariance = np.array([linalg.block_diag(each, fresh) for each in oracles.covariance])
    aims = np.pad(oracles.prediction_rows(), ((0, 0), (0, 0), (0, oracles.fresh)))
    shared = oracles, reward, covariance, aims
    return np.concatenate(executor.map(_value_each, shared, in_tasks(oracles, blocks), threads=True))


def _value_each(
    oracles: Oracles, reward: str, covariance: Floats, aims: Floats, blocks: Sequence[Block]
) -> Floats:
    """Woodbury's identity gives the variance that a few rows remove without a matrix of the full size."""
    thinned = {
        s: replace(s, times=s.times[::-1][:: 1 + len(s.times) // _TIMES]) for block in blocks for s in block
    }
    rows = oracles.rows(list(thinned.values()))
    weights = np.pad(oracles.target_weights, (0, oracles.fresh))
    totals = np.einsum("nii,i->n", covariance, weights), np.einsum("nri,nri->n", aims @ covariance, aims)
    rewards = []
    for block in blocks:
        own = np.concatenate(
            [rows[thinned[s]] * (len(s.times) / len(thinned[s].times)) ** 0.5 for s in block], axis=1
        )
        pulls = own @ covariance
        spreads, directions = np.linalg.eigh(pulls @ own.transpose(0, 2, 1))
        removed = directions.transpose(0, 2, 1) @ pulls / np.sqrt(1 + np.abs(spreads))[..., None]
        gains = (
            (removed**2 @ weights).sum(axis=1),
            ((removed @ aims.transpose(0, 2, 1)) ** 2).sum(axis=(1, 2)),
        )
        param, pred = (
            np.clip(1 - gain / (total + 1e-300), 0, 1) for gain, total in zip(gains, totals, strict=True)
        )
        rewards.append(REWARDS[reward](param, pred if aims.size else param) @ oracles.weights)
    return np.array(rewards)
