"""Points that are close to draws from the posterior, each the optimum of its own randomised problem.

A fresh refit starts at a peak, with its own draw from the prior and random weights on the readings. A carried
one starts at a member of the last round and is tied to it: in the prior's metric, and through its own values
for the old readings. It moves only as far as the new data pull it, and keeps what earlier chains found.
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Bools, Floats
from engine.fit.local import Objective, Stopping, descend
from engine.fit.observer import Variation
from engine.fit.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Refits:
    """With `old` data sets, `vectors` are members that were fitted to them. Otherwise they are peaks.

    Given their `curvatures`, a refit first leaps to where a linear model would end, and then descends:
    along a narrow, curved ridge, descent alone would hardly leave the peak.
    """

    vectors: Floats
    seed: tuple[int, ...]
    steps: int
    old: Bools | None = None
    curvatures: Floats | None = None


@dataclass(frozen=True, eq=False)
class Refitted:
    points: Floats
    costs: Floats
    precisions: Floats

    def __getitem__(self, kept: np.ndarray) -> "Refitted":
        return Refitted(self.points[kept], self.costs[kept], self.precisions[kept])


def joined(parts: list[Refitted]) -> Refitted:
    return Refitted(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def refit(posterior: Posterior, task: Refits) -> Refitted:
    rng, prior, observer = np.random.default_rng(task.seed), posterior.space.prior, posterior.observer
    starts = prior.clip(posterior.space.points(task.vectors))
    weights = rng.standard_exponential((len(starts), observer.size))
    if task.old is None:
        anchors, variation = prior.sample(rng, len(starts)), Variation(weights)
        if task.curvatures is not None:
            leaps = np.linalg.solve(task.curvatures, ((anchors - starts) @ prior.pull)[..., None])
            starts = prior.clip(starts + leaps[..., 0])
    else:
        values = observer.plan.solve(task.vectors, posterior.accuracy).values
        anchors, variation = starts, observer.tie(values, task.old, weights)
    # With more unknowns the posterior's costs swing more, so a refit need not end as close to its optimum.
    stopping = Stopping(tolerance=0.3 + starts.shape[1] / 12, steps=task.steps)
    descent = descend(
        Objective(posterior, anchors=anchors, variation=variation), starts, stopping, damping=1.0
    )
    points = np.clip(descent.points, prior.lower + 1e-9 * prior.sd, prior.upper - 1e-9 * prior.sd)
    return Refitted(
        points, Objective(posterior).cost(points), descent.curvatures - prior.pull + prior.precision
    )
