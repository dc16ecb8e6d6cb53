"""Gauss–Newton descent with Levenberg–Marquardt damping and bounds, from many starts at once."""

import math
import time
from dataclasses import dataclass

import numpy as np

from engine.arrays import Bools, Floats
from engine.fit.optimise.objective import Objective
from engine.fit.optimise.scored import Scored

# A plain solve costs a tenth of one with sensitivities, so each linearisation tries several dampings.
_LADDER = np.array([1 / 6, 1.0, 6.0])
_MOST_REFUSALS = 5  # steps in a row without a gain
_LONGEST_STEP = 1.5  # in prior standard deviations
_MEMORY = 6  # steps over which progress is judged


@dataclass(frozen=True)
class Stopping:
    """A start also stops when, at its present pace, it would not reach `to_beat` in `patience` steps."""

    tolerance: float = 0.01
    steps: int = 100
    to_beat: float = math.inf
    patience: int = 60
    deadline: float = math.inf  # of time.time()


@dataclass(frozen=True, eq=False)
class Descent:
    points: Floats
    costs: Floats
    curvatures: Floats  # at most one step old
    evaluations: int
    linearisations: int

    @property
    def scored(self) -> Scored:
        return Scored(self.points, self.costs)


def descend(
    objective: Objective,
    starts: Floats,
    stopping: Stopping,
    damping: float | None = None,
    fixed: Bools | None = None,
) -> Descent:
    """`damping` is in units of the prior's precision. By default the first step is short.

    The unknowns that are `fixed` [start, unknown] stay where they start.
    """
    prior, (count, size) = objective.posterior.space.prior, starts.shape
    points, fixed = starts.copy(), np.zeros(starts.shape, bool) if fixed is None else fixed
    around = objective.quadratic(points)
    costs, gradient, curvature = around.cost, around.gradient, around.curvature
    dampings = np.full(count, damping) if damping else np.linalg.norm(gradient * prior.sd, axis=1) + 1e-3
    refusals = np.zeros(count, int)
    history = [np.full(count, np.inf)] * _MEMORY
    going = np.flatnonzero(np.isfinite(costs))
    evaluations, linearisations = 0, count
    for step in range(stopping.steps):
        if not len(going) or time.time() > stopping.deadline:
            break
        tried = dampings[going, None] * _LADDER
        moves = _bounded_steps(
            objective, points[going], gradient[going], curvature[going], tried, fixed[going]
        )
        trials = prior.clip(points[going, None] + moves)
        outcomes = objective.cost(trials.reshape(-1, size)).reshape(tried.shape)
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
            around = objective.quadratic(points[stale])
            gradient[stale], curvature[stale] = around.gradient, around.curvature
            linearisations += len(stale)
            going = np.setdiff1d(going, stale[np.isinf(around.cost)])
    return Descent(points, costs, curvature, evaluations, linearisations)


def definite(matrices: Floats) -> Floats:
    """Very precise data beside a vague prior leave rounding errors larger than the least curvature."""
    size = matrices.shape[-1]
    return matrices * (1 + 1e-14 * (10 + size) * np.eye(size))


def _bounded_steps(
    objective: Objective, points: Floats, gradient: Floats, curvature: Floats, dampings: Floats, fixed: Bools
) -> Floats:
    """[start, damping, unknown]. Unknowns that a step would carry past a bound stop there; the rest adapt."""
    prior, (count, size) = objective.posterior.space.prior, points.shape
    tries = dampings.shape[1]
    points, gradient, matrices = (each.repeat(tries, axis=0) for each in (points, gradient, curvature))
    diagonals = np.einsum("nii->ni", matrices)
    diagonals += dampings.reshape(-1, 1) / prior.sd**2 + 1e-13 * diagonals
    held = ((points <= prior.lower) & (gradient > 0)) | ((points >= prior.upper) & (gradient < 0))
    held |= fixed.repeat(tries, axis=0)
    moves = _solve_holding(matrices, gradient, held, np.zeros_like(points))
    moves /= np.maximum(1, np.abs(moves / prior.sd).max(axis=1, keepdims=True) / _LONGEST_STEP)
    allowed = prior.clip(points + moves) - points
    blocked = (points + moves < prior.lower) | (points + moves > prior.upper)
    again = blocked.any(axis=1)
    if again.any():
        moves[again] = _solve_holding(
            matrices[again], gradient[again], (held | blocked)[again], allowed[again]
        )
        moves /= np.maximum(1, np.abs(moves / prior.sd).max(axis=1, keepdims=True) / _LONGEST_STEP)
    return moves.reshape(count, -1, size)


def _solve_holding(matrices: Floats, gradient: Floats, held: Bools, held_moves: Floats) -> Floats:
    """The minimum of each quadratic when its held unknowns move as given."""
    right = -gradient
    if held.any():
        held_moves = held * held_moves
        right = np.where(held, held_moves, right - (matrices @ held_moves[..., None])[..., 0])
        matrices = np.where(held[:, :, None] | held[:, None, :], np.eye(held.shape[1]), matrices)
    return np.nan_to_num(np.linalg.solve(matrices, right[..., None])[..., 0], posinf=0, neginf=0)
