"""The separate explanations that the data allow, and each one's share of the posterior."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from engine.arrays import Floats, Ints
from engine.fit.local import Objective, Stopping, definite, descend
from engine.fit.scatter import Scored

COST_WINDOW = 12.0  # an optimum further above the best fit is no mode
_MOST_MODES = 16
_LEAST_SHARE = 0.003
_PATH = np.array([0.03, 0.1, 0.22, 0.36, 0.5, 0.61, 0.75, 0.88, 0.96])[:, None]


@dataclass(frozen=True, eq=False)
class Modes:
    """The heaviest first. A point that is nearest to one of the `rivals` is in no mode. `summits` are the
    optima before those that a ridge joins were merged."""

    peaks: Scored
    weights: Floats
    rivals: Scored
    summits: Scored
    scale: Floats

    def summits_of(self, mode: int) -> Floats:
        """The mode's peak, and its other summits that are about as high."""
        own = self.homes(self.summits.points, self.summits.costs) == mode
        high = self.summits[own & (self.summits.costs < self.summits.costs[own].min(initial=np.inf) + 3)]
        return np.unique(np.concatenate([self.peaks.points[[mode]], high.points]), axis=0)

    def homes(self, points: Floats, costs: Floats) -> Ints:
        """Each point's mode, or -1. A point cannot belong to an optimum that is worse than itself."""
        optima = self.peaks + self.rivals
        if len(optima.costs) == 1:
            return np.zeros(len(points), np.int64)
        centres = optima.points / self.scale
        distances = (centres**2).sum(axis=1) - 2 * (points / self.scale) @ centres.T
        distances[:, len(self.weights) :][self.rivals.costs > costs[:, None] + 1] = np.inf
        nearest = distances.argmin(axis=1)
        return np.where(nearest < len(self.weights), nearest, -1)


def find_modes(objective: Objective, optima: Scored, limits: Floats) -> Modes:
    """`optima` come best first, and a mode's peak must pass the λ test with these `limits`."""
    posterior, prior = objective.posterior, objective.posterior.space.prior
    near = summits = separate(objective, optima[optima.costs < optima.costs[0] + COST_WINDOW + len(prior.sd)])
    if len(near.costs) > 1:
        # A search that stopped early on a curved ridge looks like a mode of its own.
        descent = descend(objective, near.points, Stopping(tolerance=0.002, steps=40), damping=0.1)
        summits = Scored(descent.points, descent.costs).best(_MOST_MODES)
        near = separate(objective, summits, _ridge_barriers)

    curvatures = definite(objective.quadratic(near.points).curvature)
    data, errors = posterior.assess(near.points)
    near = Scored(near.points, data + prior.cost(near.points))
    passing = (errors <= limits).all(axis=1)
    evidence = -near.costs - 0.5 * np.linalg.slogdet(curvatures)[1]  # Laplace's approximation
    weights = special.softmax(np.where(passing | ~passing.any(), evidence, -np.inf))
    kept, dropped = np.split(np.argsort(-weights, kind="stable"), [np.sum(weights >= _LEAST_SHARE)])
    return Modes(near[kept], weights[kept] / weights[kept].sum(), near[dropped], summits, prior.sd)


def _straight_barriers(objective: Objective, starts: Floats, ends: Floats, floors: Floats) -> Floats:
    """How far the cost rises above its floor on each straight path."""
    paths = starts[:, None] + _PATH * (ends - starts)[:, None]
    heights = objective.cost(paths.reshape(-1, starts.shape[1])).reshape(len(ends), len(_PATH))
    return heights.max(axis=1) - floors


def _ridge_barriers(objective: Objective, starts: Floats, ends: Floats, floors: Floats) -> Floats:
    """The same along a ridge. Dropping a path's middle onto a curved ridge cuts its barrier sixteenfold,
    but between true modes a half of the path is as high as the whole."""
    starts, ends = starts.copy(), ends.copy()
    barriers = _straight_barriers(objective, starts, ends, floors)
    going = np.flatnonzero(np.isfinite(barriers))
    while len(going := going[barriers[going] > _usual_swing(starts)]):
        middles = (starts[going] + ends[going]) / 2
        middles = descend(replace(objective, anchors=middles), middles, Stopping(0.3, 12), damping=1.0).points
        first, second = (
            _straight_barriers(objective, middles, side[going], floors[going]) for side in (starts, ends)
        )
        ends[going[first >= second]], starts[going[first < second]] = (
            middles[first >= second],
            middles[first < second],
        )
        highest = np.maximum(np.maximum(first, second), objective.cost(middles) - floors[going])
        shrunk = highest < barriers[going] / 3
        going = going[shrunk]
        barriers[going] = highest[shrunk]
    return barriers


def _usual_swing(points: Floats) -> float:
    return 2 + points.shape[1] / 2


def separate(
    objective: Objective, optima: Scored, barriers: Callable[..., Floats] = _straight_barriers
) -> Scored:
    """Optima, best first, are one unless the way between them rises more than costs swing within a mode."""
    waiting, peaks = np.arange(len(optima.costs)), list[int]()
    while len(waiting) and len(peaks) < _MOST_MODES:
        peaks.append(waiting[0])
        others = optima[waiting[1:]]
        starts = np.broadcast_to(optima.points[waiting[0]], others.points.shape)
        waiting = waiting[1:][barriers(objective, starts, others.points, others.costs) > _usual_swing(starts)]
    return optima[np.array(peaks, int)]


def apportion(weights: Floats, total: int, least: int) -> list[int]:
    """Whole numbers in proportion to the weights that add up to `total`, each at least `least` if it can."""
    base = np.full(len(weights), min(least, total // len(weights)))
    wanted = np.maximum(weights / weights.sum() * total - base, 0)
    rest = total - base.sum()
    shares = wanted * rest / wanted.sum() if rest else np.zeros(len(weights))
    counts = base + shares.astype(int)
    counts[np.argsort(-(shares % 1), kind="stable")[: total - counts.sum()]] += 1
    return counts.tolist()
