"""From a point to a mode of the posterior with the subjects' own values integrated out.

It is a stochastic EM algorithm: a few chains draw the own values at the point, and the point takes a Newton
step on the sites that they give.
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.fit.hierarchy.moves import USUAL_SHARES, SubjectChains, subject_move
from engine.fit.hierarchy.sites import Sites, find_sites
from engine.fit.hierarchy.subjects import Subjects, population_costs
from engine.fit.prior import Prior
from engine.workers.executor import checkpoint

_CHAINS = 8
_LENGTHS = 0.5 ** np.arange(_CHAINS)  # of a Newton step, all tried at once
_OWN_STEPS, _OWN_LENGTHS = 5, np.append(2.0 ** np.arange(-5, 8), 0)
_WIDENING, _CLEAR_GAIN = 4.0, 3.0
_ROUNDS, _CALM_ROUNDS, _MOVES_A_ROUND = 40, 3, 3
_SPEEDING, _FASTEST = 1.5, 6.0
_ARRIVED = 0.5  # the fall of the cost that a step promises, beyond what so few chains promise by chance
_LONGEST_STEP = 0.25  # in standard deviations of the prior
_DIFFERENCE = 1e-3  # likewise
_SHARPEST = 1e12  # curvature, over the prior's: more would drown the other directions in rounding errors


@dataclass(frozen=True, eq=False)
class Mode:
    point: Floats
    precision: Floats  # of the points around it
    chains: SubjectChains  # at the point
    sites: Sites
    average: Floats  # of the last few points, which scatter around the mode


@np.errstate(all="ignore")  # a wild proposal is NaN or infinite, and is refused
def climb(subjects: Subjects, point: Floats, rng: np.random.Generator, own: Floats | None = None) -> Mode:
    """It starts from the `own` values [variation, 1, subject], or else from each subject's best fit."""
    if own is None:
        own = _best_own(
            subjects, point, np.repeat(subjects.distribution(point[None])[0], len(subjects.names), axis=2)
        )
    own = np.repeat(own, _CHAINS, axis=1)
    sites, calm = find_sites(subjects, point[None], own[:, :1]), 0
    prior, boosts, last = subjects.space.prior, np.ones(len(subjects.shared)), np.zeros(len(subjects.shared))
    visited: list[Floats] = []
    for _ in range(_ROUNDS):
        checkpoint()
        points = np.tile(point, (_CHAINS, 1))
        chains, given = (
            SubjectChains(points, own, subjects.costs(points, own)),
            sites.gaussians(subjects, points),
        )
        for _ in range(_MOVES_A_ROUND):
            chains = subject_move(subjects, chains, given, USUAL_SHARES, rng)[0]
        sites = find_sites(subjects, points, chains.own)
        after, precision, fall = _newton_step(subjects, sites, point)
        visited = [*visited[1 - _CALM_ROUNDS :], point]
        mode = Mode(point, precision, chains, sites, np.mean(visited, axis=0))
        # EM creeps where subjects have few readings, so a shared unknown that keeps its direction speeds up.
        step, shared = (after - point)[subjects.shared], subjects.shared
        boosts = np.where(step * last > 0, np.minimum(_SPEEDING * boosts, _FASTEST), 1.0)
        reach, last = _LONGEST_STEP * prior.sd[shared], step
        after[shared] = point[shared] + np.clip(boosts * step, -reach, reach)
        after = np.clip(after, *_inside(prior))
        has_arrived = bool(fall < _ARRIVED + len(point) / (2 * _CHAINS) and (boosts < _FASTEST / 2).all())
        if (calm := calm + 1 if has_arrived else 0) == _CALM_ROUNDS:
            # A subject that wide noise had excused may have a better mode, now that the noise is narrow.
            if (moved := _unstuck(subjects, point, chains.own)) is None:
                break
            own, calm, sites = moved, 0, find_sites(subjects, points, moved)
            continue
        latent = sites.gaussians(subjects, point[None]).to_latent(chains.own)
        point, own = after, sites.gaussians(subjects, after[None]).from_latent(latent)
    return mode


def _own_costs(subjects: Subjects, point: Floats, own: Floats) -> Floats:
    points = np.tile(point, (own.shape[1], 1))
    costs = subjects.costs(points, own) + population_costs(own, *subjects.distribution(point[None]))
    return np.nan_to_num(costs, nan=np.inf, posinf=np.inf)


def _descend(subjects: Subjects, point: Floats, own: Floats) -> Floats:
    """Gauss-Newton, where each subject takes the best of many lengths of step.

    Long ones cross the plateau where noise in proportion to a model that is far too high excuses a reading.
    """
    for _ in range(_OWN_STEPS):
        step = find_sites(subjects, point[None], own).gaussians(subjects, point[None]).mean - own
        tried = own + step * _OWN_LENGTHS[:, None]
        own = np.take_along_axis(tried, _own_costs(subjects, point, tried).argmin(axis=0)[None, None], axis=1)
    return own


def _best_own(subjects: Subjects, point: Floats, start: Floats) -> Floats:
    """First as if the population were far wider, so that an unusual subject can reach its readings."""
    return _descend(subjects, point, _descend(subjects.changed(widening=_WIDENING), point, start))


def _unstuck(subjects: Subjects, point: Floats, own: Floats) -> Floats | None:
    """The own values with some subjects moved to a better mode, or None if there is none to be found."""
    best = _best_own(subjects, point, own[:, :1])
    better = _own_costs(subjects, point, best) < _own_costs(subjects, point, own).min(axis=0) - _CLEAR_GAIN
    return np.where(better, best, own) if better.any() else None


def _inside(prior: Prior) -> tuple[Floats, Floats]:
    """Bounds that leave room for differences."""
    margin = 3 * _DIFFERENCE * prior.sd
    return prior.lower + margin, prior.upper - margin


def _newton_step(subjects: Subjects, sites: Sites, point: Floats) -> tuple[Floats, Floats, float]:
    """The next point, the curvature here, and how far the cost falls on the way."""
    prior, size = subjects.space.prior, len(point)
    if not size:
        return point, np.empty((0, 0)), 0.0
    lower, upper = _inside(prior)
    point = np.clip(point, lower, upper)

    def cost(points: Floats) -> Floats:
        parts = np.array_split(points, 1 + len(points) * len(subjects.names) // 20_000)
        return np.concatenate([sites.marginal_costs(subjects, part) for part in parts]) + prior.cost(points)

    # In units of the prior's standard deviations, where the prior gives a curvature of about 1.
    moves, (rows, columns) = _DIFFERENCE * np.diag(prior.sd), np.triu_indices(size)
    found = cost(point + np.vstack([0 * point, moves, -moves, moves[rows] + moves[columns]]))
    here, up, down, both = np.split(found, [1, 1 + size, 1 + 2 * size])
    curvature = np.zeros((size, size))
    curvature[rows, columns] = curvature[columns, rows] = (
        both - up[rows] - up[columns] + here
    ) / _DIFFERENCE**2
    values, directions = np.linalg.eigh(np.nan_to_num(curvature, posinf=0, neginf=0))
    curvature = directions * np.clip(np.abs(values), 1.0, _SHARPEST) @ directions.T

    slope = np.nan_to_num((up - down) / (2 * _DIFFERENCE), posinf=0, neginf=0)
    moving = ~(((point <= lower) & (slope > 0)) | ((point >= upper) & (slope < 0)))
    step = np.zeros(size)
    step[moving] = -np.linalg.solve(curvature[np.ix_(moving, moving)], slope[moving])
    step *= prior.sd / max(1.0, np.abs(step).max() / _LONGEST_STEP)
    tried = np.clip(point + np.append(_LENGTHS, 0)[:, None] * step, lower, upper)
    costs = np.nan_to_num(cost(tried), nan=np.inf)
    return tried[costs.argmin()], curvature / np.outer(prior.sd, prior.sd), float(costs[-1] - costs.min())
