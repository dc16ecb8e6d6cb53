"""The likelihood with the subjects' own values integrated out, and the evidence."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.fit.hierarchy.sample import BlockSample
from engine.fit.hierarchy.sites import Sites
from engine.fit.hierarchy.subjects import Subjects, population_costs
from engine.workers.executor import Executor

_DRAWS = 32  # of each subject, for one estimate
_DEGREES = 8  # of the Student's t that they are drawn from: its tails cover what the site misses


@np.errstate(all="ignore")
def _marginal_cost(
    subjects: Subjects, sites: Sites, task: tuple[Floats, tuple[int, ...]]
) -> tuple[float, float]:
    """Each subject's integral by importance sampling. Gives the sum of their costs, and its variance."""
    point, rng, size = task[0][None], np.random.default_rng(task[1]), len(subjects.variations)
    shape, given = (_DRAWS, len(subjects.names)), sites.gaussians(subjects, point)
    latent = rng.standard_normal((size, *shape)) / np.sqrt(rng.chisquare(_DEGREES, shape) / _DEGREES)
    own, half = given.from_latent(latent), (_DEGREES + size) / 2
    # The factor 2π, which population_costs leaves out, is left out here too.
    log_density = math.lgamma(half) - math.lgamma(_DEGREES / 2) - size / 2 * math.log(_DEGREES / 2)
    log_density += given.log_scales - half * np.log1p((latent**2).sum(axis=0) / _DEGREES)
    costs = subjects.costs(np.repeat(point, _DRAWS, axis=0), own) + population_costs(
        own, *subjects.distribution(point)
    )
    log_weights = -costs - log_density
    log_means = special.logsumexp(log_weights, axis=0) - math.log(_DRAWS)
    variance = float(np.exp(log_weights - log_means).var(axis=0, ddof=1).sum() / _DRAWS)
    # The logarithm of a mean is too low by half its relative variance.
    return float(-log_means.sum() - variance / 2), variance


def marginal_costs(
    subjects: Subjects, sites: Sites, points: Floats, seed: Sequence[int], executor: Executor
) -> tuple[Floats, Floats]:
    """For each point, an estimate of the negative log-likelihood, and its variance."""
    tasks = [(point, (*seed, k)) for k, point in enumerate(points)]
    costs, variances = np.array(executor.map(_marginal_cost, (subjects, sites), tasks)).T
    return np.nan_to_num(costs, nan=np.inf, posinf=np.inf) + subjects.constant, variances


def log_evidence(
    subjects: Subjects, sample: BlockSample, seed: Sequence[int], executor: Executor
) -> tuple[float, float]:
    """With its standard error.

    Over the posterior, the mean of ln(prior × likelihood / shape) is ln Z plus the divergence of the shape
    from the posterior, which is about half the variance of that logarithm.
    """
    points, prior = sample.points[:, -1], subjects.space.prior
    costs, variances = marginal_costs(subjects, sample.sites, points, seed, executor)
    ratios = -costs
    if sample.shape:
        ratios -= prior.cost(points) + prior.log_normaliser + sample.shape.to_latent(points)[1]
    kept = np.isfinite(ratios)
    divergence = max(float(ratios[kept].var() - variances[kept].mean()), 0.0) / 2
    error = math.hypot(ratios[kept].std() / math.sqrt(kept.sum()), divergence / 2)
    return float(ratios[kept].mean()) - divergence, error
