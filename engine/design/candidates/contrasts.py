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


class Contrasts:
    """Scores for each experiment. `of_unknowns` counts all unknowns alike, for a pilot need tell nothing of
    the targets. `variety` is how far the results vary, in whatever pattern."""

    def __init__(self, valuation: Valuation, experiments: Sequence[Experiment]) -> None:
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
        self._particles, self._weights = particles, valuation.quantities.weights
        self._explained, self.variety = best[:, :-1], best[:, -1]
        self.of_unknowns = self._explained[:, : len(self._weights)].sum(axis=1)

    def by_aim(self, aim: Aim, beside: Sequence[int] = ()) -> Floats:
        """The reward for what each explains of the errors that the moves `beside` it leave."""
        left = 1 - self._explained[list(beside)].max(axis=0, initial=0)
        variances, summing = self._particles.features.var(axis=0) * left, self._particles.summing
        after = losses_of((((1 - self._explained) * variances) @ summing)[..., None], self._weights)
        now = losses_of((variances @ summing)[None, :, None], self._weights)
        return (replace(aim, reward="log") if aim.reward == "information" else aim).value(after, now)[:, 0]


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
