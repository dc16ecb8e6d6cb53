"""Distinct parameter vectors that pass the λ test and are spread like the posterior.

Each mode is refitted many times, each time under its own draw from the prior and random weights on the
readings. That scatters points along ridges which chains would take long to travel. Chains then correct them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.chains import Chains, run_chains
from engine.fit.effort import chain_count
from engine.fit.local import Objective, Stopping, descend
from engine.fit.modes import Modes, apportion
from engine.fit.posterior import Posterior
from engine.work import Executor

_CHAINS_PER_TASK = 32
_THINNING = 4


@dataclass(frozen=True, eq=False)
class VersionSpace:
    points: Floats
    modes: Ints
    acceptance: float
    evaluations: int


@dataclass(frozen=True, eq=False)
class Refits:
    start: Floats
    count: int
    seed: tuple[int, ...]


def refit(posterior: Posterior, task: Refits) -> tuple[Floats, Floats]:
    """The refitted points, and the covariance around each."""
    rng, prior = np.random.default_rng(task.seed), posterior.space.prior
    weights = rng.standard_exponential((task.count, posterior.observer.size))
    objective = Objective(posterior, anchors=prior.sample(rng, task.count), weights=weights)
    starts = np.tile(task.start, (task.count, 1))
    descent = descend(objective, starts, Stopping(tolerance=0.5, steps=12), damping=1.0)
    points = np.clip(descent.points, prior.lower + 1e-9 * prior.sd, prior.upper - 1e-9 * prior.sd)
    return points, np.linalg.inv(_definite(descent.curvatures - prior.pull + prior.precision))


def sample_version_space(
    posterior: Posterior,
    modes: Modes,
    limits: Floats,
    size: int,
    seed: Sequence[int],
    executor: Executor,
    report: Callable[[float, int], None],
) -> VersionSpace:
    """`report` hears the fraction done and the members so far."""
    wanted = apportion(modes.weights, size, least=max(1, size // 100))
    chain_counts = apportion(modes.weights, chain_count(size), least=4)
    groups = [
        (mode, count)
        for mode, total in enumerate(chain_counts)
        for count in apportion(np.ones(math.ceil(total / _CHAINS_PER_TASK)), total, least=1)
    ]
    tasks = [Refits(modes.points[mode], count, (*seed, 0, k)) for k, (mode, count) in enumerate(groups)]
    refitted = executor.map(refit, (posterior,), tasks)
    report(0.4, 0)

    chains, labels = [], []
    for mode, total in enumerate(wanted):
        own = [each for each, (label, _) in zip(refitted, groups, strict=True) if label == mode]
        centre, factor = _envelope(*map(np.concatenate, zip(*own, strict=True)))
        quotas = apportion(np.array([len(points) for points, _ in own]), total, least=0)
        for (points, covariances), quota in zip(own, quotas, strict=True):
            factors, burn_in = _root(covariances), 40 + min(len(centre), 60)
            own_seed = (*seed, 1, len(chains))
            chains.append(
                Chains(points, factors, centre, factor, limits, burn_in, _THINNING, quota, own_seed)
            )
            labels.append(mode)
    samples = executor.map(run_chains, (posterior,), chains)

    # A mode's own peak passes the test, and so stands in where its chains found nothing.
    found = [
        np.concatenate([s.points for s, label in zip(samples, labels, strict=True) if label == mode])
        for mode in range(len(wanted))
    ]
    found = [
        points if len(points) or not wanted[mode] else modes.points[[mode]]
        for mode, points in enumerate(found)
    ]
    points, members_modes = np.concatenate(found), np.repeat(np.arange(len(found)), list(map(len, found)))
    order = np.random.default_rng([*seed, 2]).permutation(len(points))
    acceptance = float(np.mean([sample.acceptance for sample in samples]))
    return VersionSpace(points[order], members_modes[order], acceptance, sum(s.evaluations for s in samples))


def _envelope(points: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """A Gaussian for the whole mode. With few points for each unknown, it leans on the local covariances."""
    count, size = points.shape
    centre = points.mean(axis=0)
    scatter = (points - centre).T @ (points - centre)
    return centre, _root((scatter + 2 * size * covariances.mean(axis=0)) / (count + 2 * size))


def _definite(matrices: Floats) -> Floats:
    size = matrices.shape[-1]
    return (matrices + matrices.swapaxes(-1, -2)) / 2 + 1e-13 * size * matrices * np.eye(size)


def _root(covariances: Floats) -> Floats:
    try:
        return np.linalg.cholesky(_definite(covariances))
    except np.linalg.LinAlgError:
        # Very precise data beside a vague prior can leave rounding errors larger than the smallest variance.
        values, vectors = np.linalg.eigh(_definite(covariances))
        return vectors * np.sqrt(np.maximum(values, 1e-15 * values[..., -1:]))[..., None, :]
