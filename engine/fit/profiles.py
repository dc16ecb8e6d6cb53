"""Profile likelihoods (Raue et al. 2009): the best fit with one unknown held at each of a range of values.

Each side of each profile is a path, followed by prediction and correction. All the paths of a task take
their steps together, so they fill the solver's lanes.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.fit.optimise.best_fit import finer
from engine.fit.optimise.local import Stopping, definite, descend
from engine.fit.optimise.objective import Objective
from engine.fit.optimise.scored import Scored
from engine.fit.posterior import Posterior
from engine.workers.executor import Work

# Heights are z = sqrt(2 · (cost - least cost)), in which a Gaussian's profile is a straight line.
Z95 = float(special.ndtri(0.975))
_MOST_RETRIES = 6  # then there is a cliff
_LONGEST_STEP = 0.3  # in prior standard deviations
_REACH = 8.0  # the same, from the prior's middle, where it has no bound
_FINER = 30  # than the search's tolerances: a profile is made of small differences
_MOST_STEPS = 300
_CORRECTION = Stopping(tolerance=1e-3, steps=40)
_UNKNOWNS_A_TASK = 4  # eight paths
_BETTER = 0.05  # a path that gets so far under the best fit has found a better one
_MOST_RESTARTS = 3
_FAR_COST = 4.5  # over the least: a scout's point beyond this is still on a pass

Part = TypeVar("Part")


@dataclass(frozen=True)
class _Pace:
    """In heights."""

    top: float  # where a path ends
    rise: float  # of one step, as aimed at
    steepest: float  # a step that rises more is tried again, shorter


_EXACT = _Pace(top=2.3, rise=0.4, steepest=0.9)
_ROUGH = _Pace(top=Z95, rise=1.0, steepest=2.0)
# Long strides to a great height get through necks, and over the roughness that stops short ones.
_SCOUTING = _Pace(top=5.0, rise=1.5, steepest=3.0)


@dataclass(frozen=True, eq=False)
class Profile:
    """Of the coordinate `column`: points in its order, their costs, and the least cost of all.

    `ends` are those of the 95% interval, and infinite on a side that the data leave open.
    """

    column: int
    points: Floats
    costs: Floats
    least: float
    ends: tuple[float, float]


def profile(posterior: Posterior, optima: Floats, columns: Sequence[int], work: Work) -> list[Profile]:
    """For these coordinates of the search space. Any of the `optima` that fit well enough are covered."""
    objective = Objective(posterior.tuned(finer(posterior.accuracy, _FINER)), with_prior=False)
    tasks = _tasks(columns)
    for _ in range(_MOST_RESTARTS):
        costs = objective.cost(optima)
        near = optima[costs <= costs.min() + _EXACT.top**2]
        starts = descend(objective, near, replace(_CORRECTION, steps=200), damping=1.0).scored.best(len(near))
        found = [
            p for own in work.executor.map(_trace, (objective, starts), tasks, threads=True) for p in own
        ]
        lowest = min(found, key=lambda each: each.costs.min())
        if lowest.costs.min() > starts.costs[0] - _BETTER:
            break
        optima = np.vstack([lowest.points[lowest.costs.argmin()], starts.points])
    return found


def far_optima(posterior: Posterior, optima: Floats, work: Work) -> Floats:
    """Where descents end that start as far out along each unknown's profile as the fit is still fair.

    The search passes over a plateau that fits a little worse, yet it may hold most of the mass.
    """
    best, parts = _from_the_best(_scout, posterior, optima, work)
    found = sum(parts, best)
    return found.best_distinct(len(found.costs), posterior.space.prior.sd).points


def rough_ends(posterior: Posterior, optima: Floats, work: Work) -> Floats:
    """Points near the 95% ends of each unknown's profile of the posterior, for a part of a profile's cost."""
    best, parts = _from_the_best(_reach, posterior, optima, work)
    return np.vstack([best.points, *parts])


def _from_the_best(
    task: Callable[[Objective, Scored, Sequence[int]], Part],
    posterior: Posterior,
    optima: Floats,
    work: Work,
) -> tuple[Scored, list[Part]]:
    """The best fit, and what the task finds from there for each few unknowns."""
    objective = Objective(posterior)
    best = descend(objective, optima[:1], _CORRECTION, damping=1.0).scored.best(1)
    tasks = _tasks(range(optima.shape[1])) if len(best.costs) else []
    return best, work.executor.map(task, (objective, best), tasks, threads=True)


def _tasks(columns: Sequence[int]) -> list[Sequence[int]]:
    return [columns[k : k + _UNKNOWNS_A_TASK] for k in range(0, len(columns), _UNKNOWNS_A_TASK)]


def _scout(objective: Objective, best: Scored, columns: Sequence[int]) -> Scored:
    least = float(best.costs[0])
    paths = [_Path(objective, best, k, side, least, _SCOUTING) for k in columns for side in (-1, 1)]
    _follow(objective, paths)
    farthest = np.array([path.trail.points[path.trail.costs < least + _FAR_COST][-1] for path in paths])
    return descend(objective, farthest, _CORRECTION, damping=1.0).scored


def _reach(objective: Objective, best: Scored, columns: Sequence[int]) -> Floats:
    paths = [_Path(objective, best, k, side, best.costs[0], _ROUGH) for k in columns for side in (-1, 1)]
    _follow(objective, paths)
    return np.array(
        [crossing[1] if (crossing := path.crossing()) else path.trail.points[-1] for path in paths]
    )


class _Path:
    """One side of a profile, from an optimum outwards."""

    def __init__(
        self, objective: Objective, start: Scored, column: int, side: int, least: float, pace: _Pace = _EXACT
    ) -> None:
        prior, self._pace = objective.posterior.space.prior, pace
        self.column, self.side, self.least, self.trail = column, side, least, start
        bound = (prior.lower if side < 0 else prior.upper)[column]
        self.limit = bound if np.isfinite(bound) else prior.centre[column] + side * _REACH * prior.sd[column]
        self._longest, self._retries, self.blocked = _LONGEST_STEP * prior.sd[column], 0, False
        covariance = np.linalg.inv(definite(objective.quadratic(start.points).curvature[0] + prior.precision))
        self._tangent = covariance[column] / covariance[column, column]
        self._step = min(pace.rise * math.sqrt(abs(covariance[column, column])), self._longest)

    @property
    def heights(self) -> Floats:
        return np.sqrt(2 * np.maximum(self.trail.costs - self.least, 0))

    @property
    def places(self) -> Floats:
        return self.trail.points[:, self.column]

    @property
    def goes_on(self) -> bool:
        return bool(
            not self.blocked
            and self.heights[-1] < self._pace.top
            and self.side * (self.limit - self.places[-1]) > 0
        )

    def guesses(self) -> Floats:
        """The next point: along the tangent, and with the other unknowns as they are."""
        last, place = self.trail.points[-1], self.places[-1] + self.side * self._step
        place = min(place, self.limit) if self.side > 0 else max(place, self.limit)
        guesses = np.array([last + self._tangent * (place - self.places[-1]), last])
        guesses[:, self.column] = place
        return guesses

    def take(self, point: Floats, cost: float) -> None:
        rise = math.sqrt(2 * max(cost - self.least, 0)) - self.heights[-1]
        moved = point[self.column] - self.places[-1]
        if rise > self._pace.steepest and self._retries < _MOST_RETRIES:
            self._step, self._retries = abs(moved) / 4, self._retries + 1
        elif not moved or not math.isfinite(cost):
            self.blocked = True
        else:
            self._tangent, self._retries = (point - self.trail.points[-1]) / moved, 0
            aim = self._pace.rise
            self._step = min(self._longest, abs(moved) * aim / np.clip(rise, aim / 3, 2 * aim))
            self.trail += Scored(point[None], np.array([cost]))

    def crossing(self) -> tuple[int, Floats] | None:
        """Where it last rises through the 95% level: the index of the point beyond, and one in between."""
        inside = np.flatnonzero(self.heights <= Z95)[-1]
        if inside == len(self.heights) - 1:
            return None
        (low, high), (before, after) = self.heights[inside:][:2], self.trail.points[inside:][:2]
        return int(inside) + 1, before + (after - before) * (Z95 - low) / (high - low)

    @property
    def end(self) -> float:
        """Where solves fail, the data have not closed the side."""
        crossing = self.crossing()
        return self.side * math.inf if crossing is None else float(crossing[1][self.column])


def _trace(objective: Objective, optima: Scored, columns: Sequence[int]) -> list[Profile]:
    least = float(optima.costs[0])
    rivals = optima[optima.costs < least + Z95**2 / 2]
    paths: list[_Path] = []
    new = [_Path(objective, optima[np.array([0])], k, side, least) for k in columns for side in (-1, 1)]
    while new:
        _follow(objective, new)
        _refine_crossings(objective, new)
        paths += new
        # Another optimum may lie beyond a barrier, so the outermost that is not yet covered starts a path.
        outermost = [(path, (path.side * rivals.points[:, path.column]).argmax()) for path in new]
        new = [
            _Path(objective, rivals[np.array([k])], path.column, path.side, least)
            for path, k in outermost
            if path.side * (rivals.points[k, path.column] - path.end) > 0
        ]
    return [_joined([path for path in paths if path.column == column]) for column in columns]


def _follow(objective: Objective, paths: list[_Path]) -> None:
    for _ in range(_MOST_STEPS):
        if not (going := [path for path in paths if path.goes_on]):
            break
        guesses = objective.posterior.space.prior.clip(np.array([path.guesses() for path in going]))
        costs = objective.cost(guesses.reshape(-1, guesses.shape[2])).reshape(len(going), -1)
        corrected = _correct(objective, going, guesses[np.arange(len(going)), costs.argmin(axis=1)])
        for path, point, cost in zip(going, corrected.points, corrected.costs, strict=True):
            path.take(point, cost)


def _refine_crossings(objective: Objective, paths: list[_Path]) -> None:
    """One more point at each crossing makes its interpolation all but exact."""
    if crossings := {path: crossing for path in paths if (crossing := path.crossing())}:
        found = _correct(objective, list(crossings), np.array([point for _, point in crossings.values()]))
        for k, (path, (beyond, _)) in enumerate(crossings.items()):
            last = len(path.trail.costs)
            if found.costs[k] < path.trail.costs[beyond]:
                path.trail = (path.trail + found[np.array([k])])[np.insert(np.arange(last), beyond, last)]


def _correct(objective: Objective, paths: list[_Path], starts: Floats) -> Scored:
    fixed = np.eye(starts.shape[1], dtype=bool)[[path.column for path in paths]]
    return descend(objective, starts, _CORRECTION, damping=0.3, fixed=fixed).scored


def _joined(paths: list[_Path]) -> Profile:
    column, trail = paths[0].column, sum((path.trail for path in paths[1:]), paths[0].trail)
    trail = trail.best(len(trail.costs))
    trail = trail[np.unique(trail.points[:, column], return_index=True)[1]]
    ends = [path.end for path in paths]
    return Profile(column, trail.points, trail.costs, paths[0].least, (min(ends), max(ends)))
