"""What a model's equations allow, as its Jacobian shows at random states."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Floats
from engine.kernel.calculus import jacobian
from engine.model.expr import TIME, evaluate, symbol
from engine.model.system import System

if TYPE_CHECKING:
    from engine.solve.solver import Plan

_MOST_TRIALS, _FEWEST_TRIALS, _CUBED_STATES = 256, 8, 1e7  # an eigenvalue costs the cube of the states
_DECADES = -6, 12  # of the states that are not zero
_E_FOLDS = 5.0  # within a run: less growth leaves noise small
_ROUNDING = 1e-10  # of the Jacobian's largest entry
_WEAKLY = 1.0  # damping over frequency
_AGES = 1e9  # stands for the length of a search for a steady state


def can_multiply(plan: Plan, vectors: Floats, rng: np.random.Generator) -> bool:
    """Whether states can multiply from nearly nothing, as cells or virus do, at any of these vectors.

    Only then can the noise of a state under a fixed floor grow back into view. Such states form a siphon:
    while they are all zero, so are their rates. They multiply if there an eigenvalue is above zero.
    """
    system, size = plan.solver.given, len(plan.solver.given.states)
    if not size or not plan.runs:
        return False
    trials = _trials(size)
    known, spans = _circumstances(plan, np.resize(vectors, (trials, vectors.shape[1])), rng)
    sizes = 10 ** rng.uniform(*_DECADES, (size, trials))
    is_zero = rng.random((size, trials)) < rng.uniform(0.3, 1.2, trials)
    while True:  # a state that is made from the others cannot stay zero
        known |= dict(zip(system.states, np.where(is_zero, 0.0, sizes), strict=True))
        is_made = is_zero & (
            np.array([np.broadcast_to(r, trials) for r in evaluate(system.rates, known)]) != 0
        )
        if not is_made.any():
            break
        is_zero &= ~is_made
    matrices = _jacobians(system, known) * (is_zero.T[:, :, None] & is_zero.T[:, None, :])
    growth = np.linalg.eigvals(matrices).real.max(axis=1)
    return bool((growth > _E_FOLDS / spans + _ROUNDING * np.abs(matrices).max(axis=(1, 2))).any())


def can_oscillate(plan: Plan, vectors: Floats, rng: np.random.Generator) -> bool:
    """Whether an oscillation can grow at some state, within two decades of these vectors."""
    system, trials = plan.solver.given, _trials(len(plan.solver.given.states))
    decades = rng.uniform(-2, 2, (trials, vectors.shape[1])) * rng.random((trials, 1))
    known, _ = _circumstances(plan, np.resize(vectors, decades.shape) * 10**decades, rng)
    # The states of one trial are within a decade of each other, as they are at many a steady state.
    sizes = 10 ** (rng.normal(0, 2, trials) + rng.uniform(-0.5, 0.5, (len(system.states), trials)))
    eigenvalues = np.linalg.eigvals(_jacobians(system, known | dict(zip(system.states, sizes, strict=True))))
    least = _ROUNDING * np.abs(eigenvalues).max(axis=1, keepdims=True)
    # One that is damped only weakly may well grow at a state nearby.
    return bool(((eigenvalues.imag > least) & (eigenvalues.real > -_WEAKLY * eigenvalues.imag)).any())


def _trials(states: int) -> int:
    return int(np.clip(_CUBED_STATES / states**3, _FEWEST_TRIALS, _MOST_TRIALS))


def _jacobians(system: System, known: dict[str, Floats]) -> Floats:
    """[trial, rate, state]"""
    slopes, size = jacobian(system.rates, list(map(symbol, system.states))), len(system.states)
    matrices = np.zeros((len(known[TIME.name]), size, size))
    for (row, column), slope in zip(slopes, evaluate(slopes.values(), known), strict=True):
        matrices[:, row, column] = slope
    return np.nan_to_num(matrices, posinf=0, neginf=0)


def _circumstances(plan: Plan, vectors: Floats, rng: np.random.Generator) -> tuple[dict[str, Floats], Floats]:
    """For each vector, the unknowns, settings and time at some moment of some run; and that run's length."""
    system, rows, spans = plan.solver.given, [], []
    for vector, number in zip(vectors, rng.integers(len(plan.runs), size=len(vectors)), strict=True):
        run = plan.runs[number]
        schedule = plan.solver.schedules[run.schedule]
        start, end = plan.span_of(run)
        settings = schedule.settings[rng.integers(len(schedule.settings))]
        rows.append([*vector[run.columns], *settings, rng.uniform(start, end)])
        settles = np.isinf(schedule.starts[0]) or np.isinf(run.times).any() or end == start
        spans.append(_AGES if settles else end - start)
    names = (*system.unknowns, *system.settings, TIME.name)
    return dict(zip(names, np.transpose(rows), strict=True)), np.array(spans)
