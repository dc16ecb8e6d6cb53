"""Gauss–Newton descent with Levenberg–Marquardt damping and bounds, from many starts at once."""

import math
import time
from dataclasses import dataclass

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.fit.likelihood.views import View
from engine.fit.observer import Variation
from engine.fit.posterior import Posterior, Quadratic

# A plain solve costs a tenth of one with sensitivities, so each linearisation tries several dampings.
_LADDER = np.array([1 / 6, 1.0, 6.0])
_MOST_REFUSALS = 5
_MEMORY = 6  # steps over which progress is judged


@dataclass(frozen=True, eq=False)
class Objective:
    """The cost of the data and of the prior.

    `centred` draws unknowns with a flat prior weakly to its middle, so that a ridge has one lowest point.
    With `anchors`, start k has its own problem: the prior is a Gaussian around anchor k, and the data
    are varied as in row k. Its optimum is then close to a draw from the posterior.
    """

    posterior: Posterior
    view: View = "working"
    centred: bool = False
    anchors: Floats | None = None
    variation: Variation | None = None

    def cost(self, points: Floats, starts: Ints | None = None) -> Floats:
        return self.posterior.cost(points, self.view, self._variation(starts)) + self._prior_cost(
            points, starts
        )

    def quadratic(self, points: Floats, starts: Ints | None = None) -> Quadratic:
        data, prior = (
            self.posterior.quadratic(points, self.view, self._variation(starts)),
            self.posterior.space.prior,
        )
        if self.anchors is not None:
            gradient, precision = (points - self.anchors[starts]) @ prior.pull, prior.pull
        else:
            gradient = prior.gradient(points) + self.centred * prior.flat_pull * (points - prior.centre)
            precision = prior.pull - (not self.centred) * np.diag(prior.flat_pull)
        cost = data.cost + self._prior_cost(points, starts)
        return Quadratic(cost, data.gradient + gradient, data.curvature + precision)

    def _variation(self, starts: Ints | None) -> Variation | None:
        return None if self.variation is None or starts is None else self.variation[starts]

    def _prior_cost(self, points: Floats, starts: Ints | None) -> Floats:
        prior = self.posterior.space.prior
        if self.anchors is not None:
            offsets = points - self.anchors[starts]
            return 0.5 * ((offsets @ prior.pull) * offsets).sum(axis=1)
        return prior.cost(points) + 0.5 * self.centred * (points - prior.centre) ** 2 @ prior.flat_pull


@dataclass(frozen=True)
class Stopping:
    """A start also stops when, at its present pace, it would not reach `to_beat` in `patience` steps."""

    tolerance: float = 0.01
    steps: int = 100
    to_beat: float = math.inf
    patience: int = 60
    deadline: float = math.inf  # of time.monotonic()


@dataclass(frozen=True, eq=False)
class Descent:
    points: Floats
    costs: Floats
    curvatures: Floats  # at most one step old
    evaluations: int
    linearisations: int


def descend(
    objective: Objective, starts: Floats, stopping: Stopping, damping: float | None = None
) -> Descent:
    """`damping` is in units of the prior's precision. By default the first step is short."""
    prior, (count, size) = objective.posterior.space.prior, starts.shape
    points = starts.copy()
    around = objective.quadratic(points, np.arange(count))
    costs, gradient, curvature = around.cost, around.gradient, around.curvature
    dampings = np.full(count, damping) if damping else np.linalg.norm(gradient * prior.sd, axis=1) + 1e-3
    refusals = np.zeros(count, int)
    history = [np.full(count, np.inf)] * _MEMORY
    going = np.flatnonzero(np.isfinite(costs))
    evaluations, linearisations = 0, count
    for step in range(stopping.steps):
        if not len(going) or time.monotonic() > stopping.deadline:
            break
        tried = dampings[going, None] * _LADDER
        moves = _bounded_steps(objective, points[going], gradient[going], curvature[going], tried)
        trials = prior.clip(points[going, None] + moves)
        outcomes = objective.cost(trials.reshape(-1, size), going.repeat(len(_LADDER))).reshape(tried.shape)
        evaluations += outcomes.size
        best = np.arange(len(going)), outcomes.argmin(axis=1)
        gains = costs[going] - outcomes[best]
        improved = gains > 0
        moved = going[improved]
        points[moved], costs[moved] = trials[best][improved], outcomes[best][improved]
        dampings[going] = np.where(improved, np.maximum(tried[best] / 1.5, 1e-9), tried[:, -1] * 36)
        refusals[going] = np.where(improved, 0, refusals[going] + 1)

        # A small gain means little while the damping is still falling.
        converged = improved & (gains < stopping.tolerance) & ((best[1] > 0) | (tried[best] < 0.1))
        pace = (history[-_MEMORY][going] - costs[going]) / _MEMORY
        history.append(costs.copy())
        hopeless = (costs[going] - stopping.to_beat > stopping.patience * pace) | (
            pace < stopping.tolerance / 2
        )
        still = ~(converged | hopeless) & (refusals[going] < _MOST_REFUSALS)
        stale, going = going[still & improved], going[still]
        if len(stale) and step + 1 < stopping.steps:
            around = objective.quadratic(points[stale], stale)
            gradient[stale], curvature[stale] = around.gradient, around.curvature
            linearisations += len(stale)
            going = np.setdiff1d(going, stale[np.isinf(around.cost)])
    return Descent(points, costs, curvature, evaluations, linearisations)


def definite(matrices: Floats) -> Floats:
    """Very precise data beside a vague prior leave rounding errors larger than the least curvature."""
    size = matrices.shape[-1]
    return matrices * (1 + 1e-14 * (10 + size) * np.eye(size))


def _bounded_steps(
    objective: Objective, points: Floats, gradient: Floats, curvature: Floats, dampings: Floats
) -> Floats:
    """[start, damping, unknown]. Unknowns that a step would carry past a bound stop there; the rest adapt."""
    prior, (count, size) = objective.posterior.space.prior, points.shape
    points, gradient, matrices = (
        each.repeat(dampings.shape[1], axis=0) for each in (points, gradient, curvature)
    )
    diagonals = np.einsum("nii->ni", matrices)
    diagonals += dampings.reshape(-1, 1) / prior.sd**2 + 1e-13 * diagonals
    held = ((points <= prior.lower) & (gradient > 0)) | ((points >= prior.upper) & (gradient < 0))
    moves = _solve_holding(matrices, gradient, held, np.zeros_like(points))
    moves /= np.maximum(1, np.abs(moves / prior.sd).max(axis=1, keepdims=True) / 1.5)
    allowed = prior.clip(points + moves) - points
    blocked = (points + moves < prior.lower) | (points + moves > prior.upper)
    again = blocked.any(axis=1)
    if again.any():
        moves[again] = _solve_holding(
            matrices[again], gradient[again], (held | blocked)[again], allowed[again]
        )
        moves /= np.maximum(1, np.abs(moves / prior.sd).max(axis=1, keepdims=True) / 1.5)
    return moves.reshape(count, -1, size)


def _solve_holding(matrices: Floats, gradient: Floats, held: Bools, held_moves: Floats) -> Floats:
    """The minimum of each quadratic when its held unknowns move as given."""
    right = -gradient
    if held.any():
        held_moves = held * held_moves
        right = np.where(held, held_moves, right - (matrices @ held_moves[..., None])[..., 0])
        matrices = np.where(held[:, :, None] | held[:, None, :], np.eye(held.shape[1]), matrices)
    return np.nan_to_num(np.linalg.solve(matrices, right[..., None])[..., 0], posinf=0, neginf=0)
