"""The separate explanations that the data allow, and each one's share of the posterior."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.fit.local import Objective, Stopping, descend
from engine.fit.scatter import Scored

_MOST_MODES = 16
_COST_WINDOW = 12.0  # above the best fit
_LEAST_SHARE = 0.003
_PATH = np.linspace(0, 1, 11)[1:-1, None]


@dataclass(frozen=True, eq=False)
class Modes:
    """The heaviest first."""

    points: Floats
    weights: Floats
    curvatures: Floats


def find_modes(objective: Objective, optima: Scored, limits: Floats) -> Modes:
    """`optima` come best first. They are one mode unless the straight path between them crosses a barrier
    higher than the cost's usual swings within a mode."""
    posterior = objective.posterior
    plausible = optima.costs < optima.costs[0] + _COST_WINDOW
    plausible &= (posterior.assess(optima.points)[1] <= limits).all(axis=1)
    plausible[0] = True
    points = _separate(objective, Scored(optima.points[plausible], optima.costs[plausible]))
    if len(points) > 1:
        # A search that stopped early on a curved ridge looks like a mode of its own.
        descent = descend(objective, points, Stopping(tolerance=0.002, steps=40), damping=0.1)
        points = _separate(
            objective,
            Scored(descent.points, descent.costs).best_distinct(_MOST_MODES, posterior.space.prior.sd),
        )
    curvatures = objective.quadratic(points).curvature
    costs = posterior.cost(points) + posterior.space.prior.cost(points)
    weights = special.softmax(-costs - 0.5 * np.linalg.slogdet(curvatures)[1])  # Laplace's approximation
    kept = np.argsort(-weights, kind="stable")[: np.sum(weights >= _LEAST_SHARE)]
    return Modes(points[kept], weights[kept] / weights[kept].sum(), curvatures[kept])


def _separate(objective: Objective, optima: Scored) -> Floats:
    size = optima.points.shape[1]
    waiting, peaks = np.arange(len(optima.costs)), list[int]()
    while len(waiting) and len(peaks) < _MOST_MODES:
        peaks.append(waiting[0])
        peak, waiting = optima.points[waiting[0]], waiting[1:]
        paths = peak + _PATH * (optima.points[waiting, None] - peak)
        heights = objective.cost(paths.reshape(-1, size)).reshape(len(waiting), len(_PATH)).max(axis=1)
        waiting = waiting[heights - optima.costs[waiting] > 2 + size / 2]
    return optima.points[peaks]


def apportion(weights: Floats, total: int, least: int) -> list[int]:
    """Whole numbers in proportion to the weights that add up to `total`, each at least `least` if it allows."""
    base = np.full(len(weights), min(least, total // len(weights)))
    wanted = np.maximum(weights / weights.sum() * total - base, 0)
    rest = total - base.sum()
    shares = wanted * rest / wanted.sum() if rest else np.zeros(len(weights))
    counts = base + shares.astype(int)
    counts[np.argsort(-(shares % 1), kind="stable")[: total - counts.sum()]] += 1
    return counts.tolist()
