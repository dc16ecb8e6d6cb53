"""A rough value that needs no slopes: what the best single reading of an experiment explains."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.design.candidates.triage import with_few_times
from engine.design.criteria.aim import Aim
from engine.design.criteria.criterion import losses_of
from engine.design.criteria.particles import Particles
from engine.design.criteria.results import noise_scale, sources
from engine.design.criteria.valuation import Valuation
from engine.design.tasks import share_out
from engine.problem.observation import Series
from engine.problem.problem import Experiment

_PARTICLES, _FEWER_PARTICLES = 256, 128
_MANY_UNKNOWNS = 20  # with more, solves are dear and a single reading explains little anyway
_CURVES_PER_TASK = 64


def contrast_scores(valuation: Valuation, experiments: Sequence[Experiment]) -> Floats:
    """[ranking, experiment]. The first ranking is by the aim. The second counts all unknowns alike, for a
    pilot need tell nothing of the targets. The third is how far the results vary, in whatever pattern. The
    last is by the doubt between models alone."""
    count = _FEWER_PARTICLES if valuation.size > _MANY_UNKNOWNS else _PARTICLES
    particles, rivals = valuation.particles(count, count), range(len(valuation.rivals))
    curves = {
        each[0]: each
        for experiment in experiments
        for each in zip(*(valuation.bound(experiment, k).series for k in rivals), strict=True)
        if each[0].noise.distribution != "exact"
    }
    listed, starts = list(curves.values()), range(0, len(curves), _CURVES_PER_TASK)
    tasks = [(listed[k : k + _CURVES_PER_TASK], (*valuation.seed, k)) for k in starts]
    found = share_out(valuation.executor, _explained, (particles,), tasks)
    of_curve = dict(zip(curves, (row for part in found for row in part), strict=True))
    nothing = np.zeros(particles.features.shape[1] + 1)
    best = np.array([np.max([of_curve.get(s, nothing) for s in e.series], axis=0) for e in experiments])
    explained, variety = best[:, :-1], best[:, -1]

    variances, weights = particles.features.var(axis=0), valuation.quantities.weights
    after = losses_of((((1 - explained) * variances) @ particles.summing)[..., None], weights)
    now = losses_of((variances @ particles.summing)[None, :, None], weights)
    aim = replace(valuation.aim, reward="log") if valuation.aim.reward == "information" else valuation.aim
    by_aim, by_doubt = (each.value(after, now)[:, 0] for each in (aim, Aim(learning=0.0)))
    return np.array([by_aim, explained[:, : len(weights)].sum(axis=1), variety, by_doubt])


@np.errstate(all="ignore")
def _explained(particles: Particles, task: tuple[list[tuple[Series, ...]], tuple[int, ...]]) -> Floats:
    """[curve, feature]: the largest squared correlation with any one reading. A last column has the largest
    share of a reading's variance that is not noise."""
    curves, seed = task
    thinned = [[with_few_times(series) for series in own] for own in zip(*curves, strict=True)]
    readers = sources(particles, thinned, np.random.default_rng(seed))
    means = np.nan_to_num(noise_scale(readers)(np.vstack([reader.moments()[0] for reader in readers])))
    means -= means.mean(axis=0)
    standard, signal = particles.features / (particles.features.std(axis=0) + 1e-300), means.var(axis=0)
    covariances = means.T @ standard / len(means)
    shares = np.column_stack([covariances**2, signal]) / (signal + 1)[:, None]
    starts = np.cumsum([0, *(len(series.times) for series in thinned[0][:-1])])
    return np.maximum.reduceat(np.nan_to_num(shares), starts)
